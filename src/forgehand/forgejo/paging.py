"""Reads any stretch of a list that the forge serves in pages."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from forgehand.core.errors import Unsupported
from forgehand.core.http.responses import Response
from forgehand.core.parallel import gather_limited
from forgehand.core.records import Record, converted

MOST_LISTED = 50_000
_COUNTED_IN_BODY = ("workflow_runs", "jobs", "artifacts")  # the `total_count` of other lists covers only their page


class Span(NamedTuple):
    items: list[object]
    total: int | None  # of the whole list, if the forge tells it
    more: bool  # without a total, whether more may follow


class _Counted(Record, frozen=True):
    total_count: int | None = None


class _SmallerPages(Exception):
    """A list has a cap of its own, as commits do."""

    def __init__(self, size: int) -> None:
        self.size = size


@dataclass(frozen=True)
class PagedList:
    get: Callable[..., Awaitable[Response]]  # takes `page` and `limit`
    key: str | None  # the field that holds the list, if it is wrapped

    async def span(self, positions: range, page_cap: int) -> Span:
        size = min(len(positions), page_cap)
        while True:
            first, skipped = divmod(positions.start, size)
            pages = range(first, (positions.stop - 1) // size + 1)
            try:
                items, total = await self._pages(pages, size)
            except _SmallerPages as cap:
                size = cap.size
                continue
            more = total is None and (len(items) == len(pages) * size or len(items) > skipped + len(positions))
            return Span(items[skipped : skipped + len(positions)], total, more)

    async def _pages(self, pages: range, size: int) -> tuple[list[object], int | None]:
        fetch = partial(self._page, size=size)
        batch, total = await fetch(pages[0])
        if len(batch) > size and total in (None, len(batch)):  # this endpoint ignores paging, and sent everything
            return batch[pages[0] * size :], len(batch)
        items = list(batch)
        if total is not None:
            if len(pages) * size > MOST_LISTED - size and total > MOST_LISTED:
                raise too_long()
            later = await gather_limited(fetch, (page for page in pages[1:] if page * size < total))
            items += [item for found, _ in later for item in found]
        else:
            for page in pages[1:]:
                if len(batch) != size:
                    break
                previous = batch
                batch, _ = await fetch(page)
                if batch == previous:  # paging is ignored, and the list happens to be one page long
                    break
                items += batch
        return items, total

    async def _page(self, page: int, size: int) -> tuple[list[object], int | None]:
        response = await self.get(page=page + 1, limit=size)
        if 0 < (served := int(response.headers.get("x-perpage", size))) < size:
            raise _SmallerPages(served)
        body = response.json()
        items = converted(list[object], body, self.key)
        if self.key in _COUNTED_IN_BODY:
            return items, converted(_Counted, body).total_count
        total = response.headers.get("x-total-count")
        return items, None if total is None else int(total)


def too_long() -> Unsupported:
    return Unsupported(f"The list has over {MOST_LISTED:,} entries", "Narrow it with a filter")
