"""The two ways to ask for part of a list: `page` and `limit`, or `offset` and `limit`."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self, TypeVar

from forgehand.core.arguments import Id, Offset, Range
from forgehand.core.operations.call import Call
from forgehand.core.operations.declaration import Group
from forgehand.core.replies import Continuation, Page

Item = TypeVar("Item")

MOST_ITEMS = 1_000
Limit = Annotated[int, Range(1, MOST_ITEMS), f"At most {MOST_ITEMS}"]


@dataclass(frozen=True)
class Paging(Group):
    """Paging by page number, as on Forgejo."""

    origin: Continuation
    position: int = 0  # how many pages come before this one
    asked_limit: int | None = None
    default_limit: int = 30

    @classmethod
    def provide(cls, call: Call, page: Id = 1, limit: Limit | None = None) -> Self:
        return cls(call.again(), page - 1, limit)

    @property
    def limit(self) -> int:
        return self.asked_limit or self.default_limit

    @property
    def offset(self) -> int:
        return self.position * self.limit

    def whole_by_default(self) -> Self:
        """For lists that are usually wanted in full: with no `limit`, a page holds as much as fits the reply."""
        return self.with_default_limit(MOST_ITEMS)

    def with_arguments(self, **changes: Any) -> Self:
        """The same page, continued with other arguments, such as the sha that a branch stood for."""
        return dataclasses.replace(self, origin=self.origin.with_arguments(**changes))

    def with_default_limit(self, default_limit: int) -> Self:
        return dataclasses.replace(self, default_limit=default_limit)

    def wrap(self, items: Sequence[Item], total: int | None, *, more: bool = False) -> Page[Item]:
        """The page made of `items`, which were fetched for this offset and limit."""
        more = more or (total is not None and bool(items) and self.offset + len(items) < total)
        return Page(items, total, self._rest, self.offset, more, snap=self._snap)

    def slice(self, everything: Sequence[Item]) -> Page[Item]:
        return self.wrap(everything[self.offset : self.offset + self.limit], len(everything))

    def slice_whole(self, everything: Sequence[Item]) -> Page[Item]:
        return self.whole_by_default().slice(everything)

    def _rest(self, shown: int) -> Continuation:
        if shown == self.limit:
            return self.origin.with_arguments(page=self.position + 2, limit=self.asked_limit)
        limit = _page_size_ending_at(self.offset + shown)
        return self.origin.with_arguments(page=(self.offset + shown) // limit + 1, limit=limit)

    def _snap(self, count: int) -> int:
        # A page must start where the last one stopped, so stop where a page of useful size can start.
        return next(n for n in range(count, 0, -1) if _page_size_ending_at(self.offset + n) >= min(n, 50))


@dataclass(frozen=True)
class OffsetPaging(Paging):
    """Paging by item number, as on Redmine: `position` counts items."""

    default_limit: int = 25

    @classmethod
    def provide(cls, call: Call, offset: Offset = 0, limit: Limit | None = None) -> Self:
        return cls(call.again(), offset, limit)

    @property
    def offset(self) -> int:
        return self.position

    def _rest(self, shown: int) -> Continuation:
        return self.origin.with_arguments(offset=self.offset + shown)

    def _snap(self, count: int) -> int:
        return count


def _page_size_ending_at(end: int) -> int:
    return next(size for size in range(max(min(end, MOST_ITEMS), 1), 0, -1) if end % size == 0)
