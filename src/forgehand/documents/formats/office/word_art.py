"""WordArt and watermarks in Office 97. Their text is a property of a drawing, which the library skips."""

import re
import struct
from collections.abc import Iterator

_PROPERTIES = re.compile(rb"\x0b\xf0")  # the kind of record that holds a shape's properties
_IS_LONG = 0x8000
_TEXT = 0xC0


def in_stream(stream: bytes) -> Iterator[str]:
    """The WordArt in a DOC, XLS or PPT. Each nests its drawings in its own way, so they are found by their header."""
    for found in _PROPERTIES.finditer(stream, 2, len(stream) - 4):
        (header,) = struct.unpack_from("<H", stream, found.start() - 2)
        count, version = divmod(header, 16)
        (size,) = struct.unpack_from("<I", stream, found.end())
        start = found.end() + 4
        if version != 3 or not 6 * count <= size <= len(stream) - start:
            continue
        at = start + 6 * count  # long values follow the table, in its order
        for key, length in struct.iter_unpack("<HI", stream[start:at]):
            if key & _IS_LONG:
                if key & 0x3FFF == _TEXT and at + length <= start + size:
                    yield stream[at : at + length].decode("utf-16-le", "replace").rstrip("\0")
                at += length
