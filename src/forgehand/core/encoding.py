"""Bytes to text, for files as people save them. The libraries are imported on use, since most text is UTF-8."""

import re

# Tabs, line ends and the escapes of a coloured log are normal in text.
_CONTROLS = bytes(set(range(32)) - set(b"\a\b\t\n\v\f\r\x0e\x0f\x1a\x1b"))
_MOST_CONTROLS = 0.02  # compressed or random bytes have about 0.09
_HEAD_BYTES = 8192
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_BELL_AND_SHIFTS = "\a\x0e\x0f"
_WIDER_THAN_IN_PYTHON = {"gbk": "gb18030", "iso-2022-jp": "iso2022_jp_ext"}


def decode(data: bytes, *labels: str | None) -> tuple[str, str]:
    """The text, without any byte order mark, and the name of the encoding that it was read in.

    `labels` are charsets that the sender named. The first that fits the bytes is believed.
    """
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(data, [widened(label) for label in labels if label], user_encodings=["utf-8"])
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"


def widened(label: str) -> str:
    """The encoding that programs really write under a label, as browsers know it: windows-1252 for iso-8859-1."""
    import webencodings

    known = webencodings.lookup(label)
    # Browsers refuse a few encodings, and take other bytes under the label ASCII for Western when most are UTF-8.
    if not known or known.name in ("replacement", "x-user-defined", "utf-16le") or "ascii" in label.lower():
        return label
    return _WIDER_THAN_IN_PYTHON.get(known.name) or str(known.codec_info.name)


def without_terminal_codes(text: str) -> str:
    """Takes out colours, cursor movements and titles, and what a backspace erased."""
    if "\x1b" in text:  # much faster than the search
        text = _ESCAPE.sub("", text)
    for code in _BELL_AND_SHIFTS:
        if code in text:
            text = text.replace(code, "")
    if "\b" not in text:
        return text
    kept: list[str] = []
    for typed in re.split("(\b)", text):
        if typed != "\b":
            kept += typed
        elif kept and kept[-1] not in "\r\n":
            kept.pop()
    return "".join(kept)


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
