"""The runs of text in a DOC, with their stored formats."""

import struct
from collections.abc import Iterator
from typing import Any

_PAGE = 512
_LIST_OF_PAGES = 250  # where the main stream holds that list's offset in the table stream


def runs_of(container: Any) -> Iterator[tuple[int, bytes]]:
    """Where each run starts in the main stream, and how its format differs from its style's."""
    main = container.openstream("WordDocument").read()
    flags = int.from_bytes(main[11:12])
    table = "1Table" if flags & 2 else "0Table"
    if len(main) < _LIST_OF_PAGES + 8 or not container.exists(table):
        return
    start, size = struct.unpack_from("<II", main, _LIST_OF_PAGES)
    listing = container.openstream(table).read()[start : start + size]
    if len(listing) % 8 != 4:
        return
    page_count = len(listing) // 8  # the list has n + 1 offsets, then n page numbers
    for (number,) in struct.iter_unpack("<I", listing[4 * page_count + 4 :]):
        page = main[number * _PAGE : (number + 1) * _PAGE]
        if len(page) == _PAGE:
            yield from _runs_on(page)


def _runs_on(page: bytes) -> Iterator[tuple[int, bytes]]:
    count = page[-1]
    for run, half_offset in enumerate(page[4 * count + 4 : 5 * count + 4]):
        if not half_offset:
            continue
        start = int.from_bytes(page[4 * run : 4 * run + 4], "little")
        at = 2 * half_offset
        size = page[at]
        yield start, page[at + 1 : at + 1 + size]
