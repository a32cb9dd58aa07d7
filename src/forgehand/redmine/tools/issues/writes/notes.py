"""A note on an issue, as something that an undo edits or removes."""

from dataclasses import dataclass
from typing import Any, ClassVar

from forgehand.core.journal.entries import Item
from forgehand.core.journal.values import Values, same
from forgehand.core.undoing import Stateful, Undone
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.issues.checks import check_private_note
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.records import RawIssue, RawJournal, id_of
from forgehand.redmine.tools.issues.writes.saving import Note


def note_values(journal: RawJournal) -> dict[str, Any]:
    return {"notes": journal.notes, "privateNotes": journal.private_notes}


@dataclass(frozen=True)
class TicketNote(Stateful):
    kind: ClassVar[str] = "redmine note"

    redmine: Redmine
    issue_id: int
    journal_id: int | None
    follows: int = 0  # until its own id is known, that of the journal before it

    @property
    def what(self) -> str:
        number = f"note {self.journal_id}" if self.journal_id else "a note"
        return f"{number} on issue #{self.issue_id}"

    @property
    def url(self) -> str:
        page = self.redmine.page_of(["issues", self.issue_id])
        return f"{page}#change-{self.journal_id}" if self.journal_id else page

    async def read(self, names: list[str]) -> Values | None:
        journal = await self._journal()
        return note_values(journal) if journal and journal.notes else None

    async def undo(self, item: Item, *, dry_run: bool) -> Undone:
        if self.journal_id:
            return await super().undo(item, dry_run=dry_run)
        me = await self.redmine.me()
        issue = await self.redmine.issue(self.issue_id, "journals")
        for journal in sorted(issue.journals, key=lambda journal: journal.id):
            if journal.id > self.follows and id_of(journal.user) == me.id and same(journal.notes, item.after["notes"]):
                return await TicketNote(self.redmine, self.issue_id, journal.id).undo(item, dry_run=dry_run)
        return Undone()

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        journal = await self._journal()
        if journal and journal.updated_by and journal.updated_by.id != id_of(journal.user):
            return f"{journal.updated_by.name} has edited it"
        return await super().why_kept(made_with, now)

    async def remove(self, now: Values) -> None:
        async def is_gone() -> bool:
            return await self.read([]) is None

        write = self.redmine.write("PUT", "journals", self.journal_id or 0, key="journal", notes="")
        with self.removing(now) as item:
            item.kind = None
            item.one_way = "A removed note cannot return to its place"
            await write.ensure(is_gone, "getIssue", otherwise="the note is still there")

    async def restore(self, wanted: Values, now: Values) -> None:
        if "privateNotes" in wanted:
            await check_private_note(self.redmine, (await self.redmine.issue(self.issue_id)).project.id)
        await self.edit(wanted, now)

    async def edit(self, asked: Values, old: Values) -> RawJournal:
        async def read() -> RawJournal | None:
            journal = await self._journal()
            if journal:
                item.stored({name: note_values(journal)[name] for name in asked})
            return journal

        fields = {"notes": asked.get("notes"), "private_notes": asked.get("privateNotes")}
        write = self.redmine.write("PUT", "journals", self.journal_id or 0, key="journal", **fields)
        what = f"Note {self.journal_id} was saved"
        with self.changing({name: old[name] for name in asked}, asked) as item:
            if not old["notes"]:
                item.kind = None
                item.one_way = "The entry had no note before"
            journal = await write.save(asked, read, what, "getIssueJournal", fields=note_values)
        if "notes" in asked:
            self.redmine.seen.note(f"Note {self.journal_id}", journal.notes)
        return journal

    async def _journal(self) -> RawJournal | None:
        issue = await self.redmine.issue(self.issue_id, "journals")
        return next((raw for raw in issue.journals if raw.id == self.journal_id), None)


async def new_note_item(redmine: Redmine, issue: RawIssue, project_id: int, note: Note) -> Item:
    last = max((journal.id for journal in issue.journals), default=0)
    item = TicketNote(redmine, issue.id, None, last).made({"notes": note.text, "privateNotes": note.private})
    if await rights.may(redmine, project_id, "edit_issue_notes", "edit_own_issue_notes") is False:
        item.one_way = "This user may not remove a note"
        item.kind = None
    return item
