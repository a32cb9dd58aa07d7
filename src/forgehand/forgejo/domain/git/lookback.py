"""Reads a list from its newest entry back, and tells how far it got. The forge can search no commit message."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from forgehand.core.errors import Forbidden, NotFound
from forgehand.core.operations import OffsetPaging
from forgehand.core.untyped import Json
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.commits import Signature
from forgehand.forgejo.domain.git.refs import BARE_COMMIT
from forgehand.forgejo.records import moment

FIRST_BATCH = 50
COMMENTS_PER_PULL = 2


@dataclass(frozen=True)
class Stretch:
    """The newest entries of a list."""

    entries: list[Json]
    whole: bool
    extent: str  # in words


@dataclass(frozen=True)
class Lookback:
    repo: Repo
    most: int
    since: datetime | None  # no further batch is read once one ends before this

    async def commits(self, head: str, without: str | None = None) -> Stretch:
        query = {"sha": head, "not": without, **BARE_COMMIT}
        return await self._read("commits", query, lambda commit: Signature.of(commit, "committer").date)

    async def pulls(self) -> Stretch:
        query = {"state": "all", "sort": "recentupdate"}
        try:
            return await self._read("pulls", query, lambda pull: moment(pull.get("updated_at")))
        except NotFound:
            return Stretch([], True, "none: they are switched off, or hidden from this token")

    async def comments(self) -> Stretch:
        """Of all issues and pull requests. This list starts with the oldest, so its end is read."""
        path, again = ("issues", "comments"), self.repo.call.again()
        query: Json = {"since": self.since and self.since.isoformat(), "view": dict}
        try:
            page = await self.repo.page(*path, paging=OffsetPaging(again, 0, FIRST_BATCH), **query)
        except (NotFound, Forbidden):
            return Stretch([], True, "none: they are hidden from this token")
        total, most = page.total or 0, self.most * COMMENTS_PER_PULL
        if page.more or total > most:
            page = await self.repo.page(*path, paging=OffsetPaging(again, max(total - most, 0), most), **query)
        extent = f"all {total}" if total <= most else f"the newest {most} of {total}"
        return Stretch(list(page.items), total <= most, extent + (f" since {self.since.date()}" if self.since else ""))

    async def _read(self, path: str, query: Json, time_of: Callable[[Json], datetime | None]) -> Stretch:
        entries: list[Json] = []
        while True:
            # Batches grow, so that a short search reads little and a long one reads its pages at once.
            size = min(max(FIRST_BATCH, 3 * len(entries)), self.most - len(entries))
            batch = OffsetPaging(self.repo.call.again(), len(entries), size)
            page = await self.repo.page(path, paging=batch, view=dict, **query)
            entries += page.items
            if not page.more:
                return Stretch(entries, True, f"all {len(entries)}")
            oldest = time_of(entries[-1])
            if len(entries) >= self.most or (self.since and oldest and oldest < self.since):
                back_to = f", back to {oldest.astimezone(UTC).date()}" if oldest else ""
                return Stretch(entries, False, f"the newest {len(entries)} of {page.total or 'more'}{back_to}")
