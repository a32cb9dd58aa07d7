"""Bytes to text, for files as people save them. The libraries are imported on use, since most text is UTF-8."""

import re

# Tabs, line ends and the escapes of a coloured log are normal in text.
_CONTROLS = bytes(set(range(32)) - set(b"\a\b\t\n\v\f\r\x1a\x1b"))
_MOST_CONTROLS = 0.02  # compressed or random bytes have about 0.09
_HEAD_BYTES = 8192
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")


def decode(data: bytes) -> tuple[str, str]:
    """The text, without any byte order mark, and the name of the encoding that it was read in."""
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(data, user_encodings=["utf-8"])
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"


def without_terminal_codes(text: str) -> str:
    return _ESCAPE.sub("", text)


def is_utf8(data: bytes) -> bool:
    """Only such text can be written back as it was read."""
    return data.isascii() or data.decode(errors="replace").encode() == data


def marked_encoding(data: bytes) -> str | None:
    """The encoding that a byte order mark names."""
    from bs4.dammit import EncodingDetector

    return EncodingDetector.strip_byte_order_mark(data[:4].ljust(4, b"?"))[1]


def is_binary(data: bytes) -> bool:
    head = data[:_HEAD_BYTES]
    controls = len(head) - len(head.translate(None, _CONTROLS))
    if not controls or marked_encoding(head):
        return False
    import filetype

    return controls > len(head) * _MOST_CONTROLS or filetype.guess(head) is not None
