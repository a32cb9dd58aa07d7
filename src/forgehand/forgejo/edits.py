"""Edits a file's bytes as text, whatever their encoding."""

import codecs

from forgehand.core.edits import Edit, edit_text
from forgehand.core.errors import InvalidInput

# The longer mark first: UTF-32's begins with UTF-16's.
_WIDE_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def edit_bytes(data: bytes, edits: list[Edit], name: str) -> bytes:
    text, codec = _reversible_text(data, name)
    if codec != "utf-8" and not all((edit.old + edit.new).isascii() for edit in edits):
        raise InvalidInput(
            f"{name} is not UTF-8, so the bytes of non-ASCII text in it are unknown",
            "Keep old and new to ASCII, or send the whole file to update_file as content_base64",
        )
    return edit_text(text, edits, name).encode(codec)


def _reversible_text(data: bytes, name: str) -> tuple[str, str]:
    """Text that encodes back to exactly `data`. Latin-1 stands for any legacy encoding: one character a byte."""
    codec = next((codec for mark, codec in _WIDE_ENCODINGS.items() if data.startswith(mark)), "utf-8")
    try:
        text = data.decode(codec)
    except UnicodeDecodeError:
        text, codec = data.decode("latin-1"), "latin-1"
    if "\0" in text:
        raise InvalidInput(f"{name} is binary, so it cannot be edited as text", "Send it whole as content_base64")
    return text, codec
