"""Waits for someone else's note or change on an issue."""

from dataclasses import dataclass, field, replace
from typing import Annotated

from forgehand.core.operations import Effect, Offset, json_only, operation
from forgehand.core.waiting import DEFAULT_SECONDS, MOST_NEWS, Seconds, Sight, Waited, as_much_as_fits, more_news, wait
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.records import RawIssue, RawJournal, RawNamed, RawUser
from forgehand.redmine.tools.issues.history.journals import Journal, in_order, journals_of


@dataclass(frozen=True, kw_only=True)
class Replies(Waited):
    after: int = json_only()
    journals: list[Journal] = field(default_factory=list)


@operation(
    Effect.READ,
    words="ticket poll watch until answer responds comment feedback person",
    includes=("getIssue", "listIssueJournals", "getIssueJournal"),
)
async def wait_for_reply(
    ref: IssueRef,
    seconds: Seconds = DEFAULT_SECONDS,
    after: Annotated[Offset | None, "A journal's id. Default: my last note."] = None,
) -> Replies:
    """Wait for someone else's next note or change on an issue, and get its text. The reply's next call goes on, and
    misses nothing."""
    return await wait(ref.redmine.call, seconds, "Waiting for a reply", _Watch(ref, after).look)


@dataclass
class _Watch:
    ref: IssueRef
    after: int | None

    async def look(self, is_last: bool) -> Sight[Replies]:
        # The journals are read each time, since a new relation leaves the issue's own time of update as it was.
        issue = await self.ref.redmine.unshown.issue(self.ref.id, "journals")
        me = await self.ref.redmine.confirmed_user()
        if self.after is None:
            self.after = _start(issue, me)
        if _by_others(issue, me, self.after):
            return Sight(await self._report(me, self.after), is_final=True)
        return Sight(self._reply(issue, self.after, "Nothing new yet"), is_final=False, changed_at=issue.updated_on)

    async def _report(self, me: RawUser | None, after: int) -> Replies:
        redmine = self.ref.redmine
        redmine.call.forget()  # the key is confirmed anew: with a revoked one, the cursor would pass private notes
        issue = await self.ref.read("journals")
        new = _by_others(issue, me, after)
        journals = [journal.with_short_diff() for journal in await journals_of(redmine, issue, new[:MOST_NEWS])]

        def showing(count: int) -> Replies:
            shown = journals[:count]
            last_id = max((journal.id for journal in shown), default=after)
            return replace(self._reply(issue, last_id, more_news(len(new) - count)), journals=shown)

        return as_much_as_fits(redmine.call, len(new), showing)

    def _reply(self, issue: RawIssue, after: int, note: str | None) -> Replies:
        going_on = self.ref.redmine.call.again(after=after)
        return Replies(state=issue.status.name, note=note, next=str(going_on), after=after)


def _start(issue: RawIssue, me: RawUser | None) -> int:
    """The caller's last words, since an answer may have come before a later change of theirs."""
    own = [journal for journal in issue.journals if _is(me, journal.user)]
    said = [journal.id for journal in own if journal.notes]
    if said or _is(me, issue.author):
        return max(said, default=0)
    now = max((journal.id for journal in issue.journals), default=0)
    return min((journal.id for journal in own), default=now)


def _by_others(issue: RawIssue, me: RawUser | None, after: int) -> list[RawJournal]:
    return [journal for journal in in_order(issue) if journal.id > after and not _is(me, journal.user)]


def _is(me: RawUser | None, user: RawNamed | None) -> bool:
    return bool(me and user and user.id == me.id)
