"""Waits for what someone else does on an issue or a pull request."""

import re
import time
from dataclasses import dataclass, field, replace
from typing import Annotated, Self

from forgehand.core.operations import Effect, Id, ParsedBy, json_only, operation
from forgehand.core.waiting import DEFAULT_SECONDS, Seconds, Sight, Waited, as_much_as_fits, more_news, wait
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.numbering import fetch_issue, state_of
from forgehand.forgejo.records import RawIssue, login
from forgehand.forgejo.tools.issues.replies.happenings import Happening, News, as_news, happenings

# The forge's times are whole seconds, so one vouches for all that was read only once that second has surely passed.
SETTLING_SECONDS = 2


@dataclass(frozen=True)
class Cursor:
    last_id: int
    quiet_at: int | None = None  # while the issue was last updated at this time, nothing follows `last_id`

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"([0-9]{1,19})(?:-([0-9]{1,12}))?", text.strip())
        if not found:
            raise ValueError("must be as an earlier reply gave it, or 0 for everything")
        return cls(int(found[1]), int(found[2]) if found[2] else None)

    def __str__(self) -> str:
        if self.quiet_at is None:
            return str(self.last_id)
        return f"{self.last_id}-{self.quiet_at}"


@dataclass(frozen=True, kw_only=True)
class Replies(Waited):
    after: str = json_only()
    events: list[News] = field(default_factory=list)


@operation(
    Effect.READ,
    words="poll watch until answer responds feedback approval person pr",
    includes=("get_issue_timeline", "list_issue_comments", "get_issue_comment"),
)
async def wait_for_reply(
    repo: Repo,
    index: Id,
    seconds: Seconds = DEFAULT_SECONDS,
    after: Annotated[Cursor | None, ParsedBy(Cursor.parse), "From the last reply. Default: my last comment"] = None,
) -> Replies:
    """Wait for someone else's next comment, review, merge or change on an issue or pull request, and get its text.
    The reply's next call goes on, and misses nothing."""
    return await wait(repo.call, seconds, "Waiting for a reply", _Watch(repo, index, after).look)


@dataclass
class _Watch:
    repo: Repo
    index: int
    cursor: Cursor | None
    _first_seen: dict[int, float] = field(default_factory=dict)  # when this call met each time of update

    async def look(self, is_last: bool) -> Sight[Replies]:
        issue = await fetch_issue(self.repo.unnoted, self.index)
        updated = int(issue.updated_at.timestamp()) if issue.updated_at else 0
        me = await self.repo.forge.unnoted.me_if_known()
        if self.cursor is None or self.cursor.quiet_at != updated:
            is_settled = time.monotonic() - self._first_seen.setdefault(updated, time.monotonic()) >= SETTLING_SECONDS
            found = await happenings(self.repo.unnoted, issue)
            self.cursor = Cursor(self.cursor.last_id if self.cursor else _start(issue, found, me))
            if _by_others(found, me, self.cursor.last_id):
                return Sight(await self._report(issue, me, self.cursor.last_id, found[-1].event.id), is_final=True)
            if is_settled:
                self.cursor = replace(self.cursor, quiet_at=updated)
        reply = self._reply(issue, me, self.cursor, "Nothing new yet")
        return Sight(reply, is_final=False, changed_at=issue.updated_at)

    async def _report(self, issue: RawIssue, me: str | None, last_id: int, newest_id: int) -> Replies:
        """Stops at what the look before has seen: of what comes during a reading, that may have missed a part."""
        new = [one for one in _by_others(await happenings(self.repo, issue), me, last_id) if one.event.id <= newest_id]
        news = await as_news(self.repo, self.index, new)
        issue = await fetch_issue(self.repo.unnoted, self.index)  # for the state that these have left

        def showing(count: int) -> Replies:
            cursor = Cursor(new[count - 1].event.id if count < len(new) else newest_id)
            return replace(self._reply(issue, me, cursor, more_news(len(new) - count)), events=news[:count])

        return as_much_as_fits(self.repo.call, len(new), showing)

    def _reply(self, issue: RawIssue, me: str | None, cursor: Cursor, note: str | None) -> Replies:
        if me is None:
            note = ". ".join(filter(None, [note, "The forge does not say who you are, so your own changes count too"]))
        going_on = self.repo.call.again(after=str(cursor))
        return Replies(state=state_of(issue), note=note, next=str(going_on), after=str(cursor))


def _start(issue: RawIssue, found: list[Happening], me: str | None) -> int:
    """The caller's last words, since an answer may have come before a later change of theirs."""
    own = [one.event for one in found if me and login(one.event.user) == me]
    if said := [event.id for event in own if event.type in ("comment", "review", "code")]:
        return said[-1]
    if login(issue.user) == me or not found:
        return 0
    return own[0].id if own else found[-1].event.id


def _by_others(found: list[Happening], me: str | None, last_id: int) -> list[Happening]:
    return [one for one in found if one.event.id > last_id and (me is None or login(one.event.user) != me)]
