"""The runs of text in a DOC, with their stored formats."""

import struct
from collections.abc import Iterator
from typing import Any

_PAGE = 512
_LIST_OF_PAGES = 250  # where the main stream says at which place of the table stream it is


def runs_of(container: Any) -> Iterator[tuple[int, bytes]]:
    """Where each run starts in the main stream, and how its format differs from its style's."""
    main = container.openstream("WordDocument").read()
    table = "1Table" if int.from_bytes(main[11:12]) & 2 else "0Table"
    if len(main) < _LIST_OF_PAGES + 8 or not container.exists(table):
        return
    start, size = struct.unpack_from("<II", main, _LIST_OF_PAGES)
    listing = container.openstream(table).read()[start : start + size]
    numbers = listing[len(listing) - (len(listing) - 4) // 8 * 4 :] if len(listing) % 8 == 4 else b""
    for (number,) in struct.iter_unpack("<I", numbers):
        page = main[number * _PAGE : (number + 1) * _PAGE]
        count = page[-1] if len(page) == _PAGE else 0
        for run, half in enumerate(page[4 * count + 4 : 5 * count + 4]):
            if at := 2 * half:
                yield int.from_bytes(page[4 * run : 4 * run + 4], "little"), page[at + 1 : at + 1 + page[at]]
