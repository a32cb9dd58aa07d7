"""Bytes to text, for files as people save them."""

import codecs

WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)  # UTF-32 LE starts as UTF-16 LE does


def decode(data: bytes) -> tuple[str, str]:
    """The text, without any byte order mark, and the name of the encoding that it was read in."""
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(data, user_encodings=["utf-8"])
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
