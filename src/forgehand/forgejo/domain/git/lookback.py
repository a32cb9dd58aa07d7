"""Reads a list from its newest entry backwards, and reports how far it got. The forge cannot search commit messages."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from forgehand.core.errors import Forbidden, NotFound
from forgehand.core.operations import OffsetPaging, Page
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.commits import Signature
from forgehand.forgejo.domain.git.refs import BARE_COMMIT
from forgehand.forgejo.records import RawComment, RawCommit, RawPull, moment

Item = TypeVar("Item")

FIRST_BATCH = 50
COMMENTS_PER_PULL = 2


@dataclass(frozen=True)
class Stretch(Generic[Item]):
    """The newest entries of a list."""

    entries: list[Item]
    whole: bool
    extent: str  # how far it reaches, in words


@dataclass(frozen=True)
class Lookback:
    repo: Repo
    most: int
    since: datetime | None  # no further batch is read once one ends before this

    async def commits(self, head: str, without: str | None = None) -> Stretch[RawCommit]:
        query = {"sha": head, "not": without, **BARE_COMMIT}
        return await self._read(RawCommit, "commits", query, lambda commit: Signature.of(commit, "committer").date)

    async def pulls(self) -> Stretch[RawPull]:
        query = {"state": "all", "sort": "recentupdate"}
        try:
            return await self._read(RawPull, "pulls", query, lambda pull: moment(pull.updated_at))
        except NotFound:
            return Stretch([], True, "none: they are switched off, or hidden from this token")

    async def comments(self) -> Stretch[RawComment]:
        """The comments on all issues and pull requests. This list starts with the oldest, so its end is read."""
        query = {"since": self.since.isoformat() if self.since else None}
        path = ("issues", "comments")
        try:
            page = await self._page(RawComment, path, 0, FIRST_BATCH, query)
        except (NotFound, Forbidden):
            return Stretch([], True, "none: they are hidden from this token")
        total = page.total or 0
        most = self.most * COMMENTS_PER_PULL
        is_whole = total <= most
        if page.more or not is_whole:
            page = await self._page(RawComment, path, max(total - most, 0), most, query)
        extent = f"all {total}" if is_whole else f"the newest {most} of {total}"
        if self.since:
            extent += f" since {self.since.date()}"
        return Stretch(list(page.items), is_whole, extent)

    async def _read(
        self, kind: type[Item], path: str, query: dict[str, Any], time_of: Callable[[Item], datetime | None]
    ) -> Stretch[Item]:
        entries: list[Item] = []
        while True:
            # Batches grow, so that a short search reads little and a long one reads its pages at once.
            size = min(max(FIRST_BATCH, 3 * len(entries)), self.most - len(entries))
            page = await self._page(kind, (path,), len(entries), size, query)
            entries += page.items
            if not page.more:
                return Stretch(entries, True, f"all {len(entries)}")
            oldest = time_of(entries[-1])
            is_far_enough = self.since and oldest and oldest < self.since
            if len(entries) >= self.most or is_far_enough:
                extent = f"the newest {len(entries)} of {page.total or 'more'}"
                if oldest:
                    extent += f", back to {oldest.astimezone(UTC).date()}"
                return Stretch(entries, False, extent)

    async def _page(
        self, kind: type[Item], path: tuple[str, ...], offset: int, size: int, query: dict[str, Any]
    ) -> Page[Item]:
        paging = OffsetPaging(self.repo.call.again(), offset, size)
        return await self.repo.page(kind, *path, paging=paging, view=lambda entry: entry, **query)
