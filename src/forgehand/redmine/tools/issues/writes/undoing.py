"""An issue, as something whose fields an undo puts back, or that it closes if the call made it."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import ClassVar

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.journal.entries import Action, Item
from forgehand.core.journal.values import Values, differing, named, same
from forgehand.core.undoing import Stateful, Undone
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.custom_fields.labels import find_labels
from forgehand.redmine.domain.issues.fields import state_of
from forgehand.redmine.domain.issues.losses import subtree
from forgehand.redmine.records import RawIssue, RawStatus, RawTimeEntry, id_of, related_ids
from forgehand.redmine.tools.issues.writes.kept import Kept
from forgehand.redmine.tools.issues.writes.obstacles import DECIDING, checked_again, obstacles_to, reason_of
from forgehand.redmine.tools.issues.writes.recording import TICKET_KIND, save_recorded
from forgehand.redmine.tools.issues.writes.saving import Guard, description_of

_DISCARDING = ("reject", "invalid", "cancel", "withdraw", "won't", "wont", "declin", "obsolete")


@dataclass(frozen=True)
class Ticket(Stateful):
    kind: ClassVar[str] = TICKET_KIND
    removal: ClassVar[str] = "closed"

    redmine: Redmine
    issue_id: int
    field_ids: dict[str, int] = field(default_factory=dict)
    lasting: list[str] = field(default_factory=list)  # what the write did that no undo takes back

    @property
    def what(self) -> str:
        return f"issue #{self.issue_id}"

    @property
    def url(self) -> str:
        return self.redmine.page_of(["issues", self.issue_id])

    def locked(self) -> AbstractAsyncContextManager[object]:
        return self.redmine.lock("description", self.issue_id)

    async def read(self, names: list[str]) -> Values | None:
        issue = await self.redmine.issue(self.issue_id)
        if self.field_ids:
            await find_labels(self.redmine, "issue", [issue])  # which `held` then knows
        return self._kept(issue).held(issue)

    async def undo(self, item: Item, *, dry_run: bool) -> Undone:
        if item.action is Action.MADE and await self._is_closed(await self.redmine.issue(self.issue_id)):
            undone = Undone()
        else:
            undone = await super().undo(item, dry_run=dry_run)
        undone.left += self.lasting
        return undone

    async def obstacles(self, wanted: Values, now: Values) -> dict[str, str]:
        issue = await self._whole()
        return await obstacles_to(self._kept(issue), issue, wanted)

    async def restore(self, wanted: Values, now: Values) -> dict[str, str]:
        """Redmine refuses a whole request for one bad value, so then each field is tried alone."""
        try:
            return await self._write(wanted, now)
        except InvalidInput as refusal:
            if len(wanted) == 1:
                return dict.fromkeys(wanted, reason_of(refusal))
        refused: dict[str, str] = {}
        for name in sorted(wanted, key=lambda name: DECIDING.index(name) if name in DECIDING else len(DECIDING)):
            held = await self.read([]) or {}
            if same(held.get(name), now.get(name)):
                why = await self.obstacles({name: wanted[name]}, held)
                refused |= why or await self.restore({name: wanted[name]}, held)
            elif not same(held.get(name), wanted[name]):
                refused[name] = "it changed meanwhile"
        return refused

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        issue = await self._whole()
        below = await subtree(self.redmine, issue)
        if len(below) > made_with.get("subtasks", 0) and not all([await self._is_closed(raw) for raw in below]):
            return "it has been given subtasks since"
        for raw in (issue, *[await self._whole(raw.id) for raw in below]):
            if why := await self._why_in_use(raw):
                return why if raw is issue else f"its subtask #{raw.id}: {why}"
        if not below and await self._closing_status(issue) is None:
            return "the workflow, or a blocker, does not let this user close it"
        return None

    async def remove(self, now: Values) -> None:
        """The subtasks that a copy came with are closed first, since an open one keeps its parent open."""
        issue = await self._whole()
        for child in issue.children:
            subtask = await self.redmine.issue(child.id)
            if not await self._is_closed(subtask):
                await Ticket(self.redmine, child.id).remove(self._kept(subtask).held(subtask))
        if issue.children:
            issue = await self._whole()
            now = self._kept(issue).held(issue)
        status = await self._closing_status(issue)
        if status is None:
            raise Conflict(f"The workflow does not let this user close #{self.issue_id}")
        if refused := await self.restore({"status": named(status.id, status.name)}, now):
            raise Conflict(f"Issue #{self.issue_id} was not closed: {refused['status']}")

    async def _write(self, wanted: Values, now: Values) -> dict[str, str]:
        """Returns the fields that Redmine dropped."""
        issue = await self._whole()
        kept = self._kept(issue)
        if changed := differing(now, kept.held(issue)):
            raise Conflict(f"Someone changed {', '.join(changed)} at the same moment", "Call it again")
        checked = await checked_again(kept, issue, kept.wanted(wanted))
        guard = Guard(None, False, follows_other_writes=True, state=state_of(issue))
        after = (await save_recorded(checked, guard)).issue
        if "description" in wanted:
            self.redmine.seen.advance(description_of(issue.id), issue.description, after.description)
        held = kept.held(after)
        dropped = [name for name, value in wanted.items() if not same(value, held.get(name))]
        return dict.fromkeys(dropped, "Redmine did not store it: it may be read-only, derived or outside the workflow")

    async def _why_in_use(self, issue: RawIssue) -> str | None:
        me = await self.redmine.me()
        workers = [issue.author, *(journal.user for journal in issue.journals)]
        if issue.spent_hours:
            entries = await self.redmine.get_all(RawTimeEntry, "time_entries", key="time_entries", issue_id=issue.id)
            workers += [entry.user for entry in entries]
        for worker in workers:
            if worker and id_of(worker) != me.id:
                return f"{worker.name} has worked on it"
        if await self.redmine.issues_by_id(related_ids(issue, ["duplicated"]), status_id="o"):
            return "closing it would close its duplicates"
        return None

    async def _closing_status(self, issue: RawIssue) -> RawStatus | None:
        """Prefers a status that says that the work was not done."""
        closed = await lookups.closed_statuses(self.redmine)
        offered = issue.allowed_statuses
        if offered is None:
            offered = await lookups.statuses(self.redmine)
        closing = [status for status in offered if status.id in closed]
        discarding = [status for status in closing if any(word in status.name.lower() for word in _DISCARDING)]
        return next(iter(discarding or closing), None)

    async def _is_closed(self, issue: RawIssue) -> bool:
        return issue.status.id in await lookups.closed_statuses(self.redmine)

    async def _whole(self, issue_id: int | None = None) -> RawIssue:
        return await self.redmine.issue(
            issue_id or self.issue_id, "allowed_statuses", "journals", "relations", "children"
        )

    def _kept(self, issue: RawIssue) -> Kept:
        return Kept(self.redmine, self.field_ids).knowing(issue)
