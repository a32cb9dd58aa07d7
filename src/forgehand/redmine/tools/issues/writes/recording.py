"""Sends a checked update, and tells the journal what it did to the issue, and what no undo takes back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from forgehand.core.journal.entries import Action, Item, Outcome
from forgehand.core.journal.values import differing, named
from forgehand.core.replies import first_few
from forgehand.redmine.domain.issues.losses import moved_along
from forgehand.redmine.domain.issues.side_effects import SideEffects
from forgehand.redmine.domain.uploads import Sent
from forgehand.redmine.records import RawIssue, RawJournal, id_of, related_ids
from forgehand.redmine.tools.issues.writes.change import Checked, surely_may_hide
from forgehand.redmine.tools.issues.writes.kept import Kept
from forgehand.redmine.tools.issues.writes.notes import TicketNote, new_note_item, note_values
from forgehand.redmine.tools.issues.writes.saving import Guard, new_journals, new_note, save

TICKET_KIND = "redmine issue"
_FILE_KIND = "redmine attachment"
_MOST_NAMED = 10


@dataclass(frozen=True)
class Saved:
    issue: RawIssue
    note: RawJournal | None
    effects: SideEffects


def foreseen(checked: Checked) -> tuple[dict[str, Any], dict[str, Any]]:
    """The old and the new values of the fields that will change."""
    change = checked.change
    kept = Kept.of(change.project.redmine, change.issue).labelled_by(checked.wanted)
    old = kept.held(change.issue)
    new: dict[str, Any] = {loss.field: None for loss in checked.losses if loss.field}
    for tracker in change.project.raw.trackers:
        if tracker.id == change.tracker_id:
            new["tracker"] = named(tracker.id, tracker.name)
    new |= kept.asked(checked.wanted)
    names = differing(old, old | new)
    return {name: old.get(name) for name in names}, {name: new[name] for name in names}


def file_items(issue_id: int, sent: Sequence[Sent], url: str) -> list[Item]:
    items = []
    for file in sent:
        address = {"issue_id": issue_id, "attachment_id": file.id}
        values = {"filename": file.filename, "filesize": file.filesize}
        what = f"{file.filename} on issue #{issue_id}"
        items.append(Item(Action.MADE, what, _FILE_KIND, address, after=values, url=url))
    return items


async def save_recorded(checked: Checked, guard: Guard, sent: Sequence[Sent] = ()) -> Saved:
    change = checked.change
    redmine = change.project.redmine
    before = change.issue
    note = checked.note
    wanted = checked.wanted
    if sent:
        wanted = replace(wanted, lists={"uploads": [file.entry for file in sent]})
    is_private = change.standard.get("private", before.is_private)
    private_first = bool(change.new.get("private")) and not await surely_may_hide(change)
    note_last = bool(is_private and "status" in change.new and checked.affected.before)

    url = redmine.page_of(["issues", before.id])
    old, new = foreseen(checked)
    kept = Kept(redmine, wanted.custom.ids()).knowing(before).labelled_by(wanted)
    address = {"issue_id": before.id, "field_ids": kept.ids_of(old)}
    fields = Item(Action.CHANGED, f"issue #{before.id}", TICKET_KIND, address, old, new, url=url)
    notes = [await new_note_item(redmine, before, change.project.id, note)] if note else []
    files = file_items(before.id, sent, url)
    items = notes + files
    if new or not items:
        items.insert(0, fields)
    for item in items:
        item.place = str(before.project.id)

    with redmine.call.recorder.writing(*items):
        after = await save(redmine, before, wanted, note, guard, private_first=private_first, note_last=note_last)
        journal = await new_note(redmine, before, after, note) if note else None
        contested = await _note_fields(fields, kept.knowing(after), before, after)
        _note_added(notes, files, TicketNote(redmine, before.id, journal.id if journal else None), journal, after)
    effects = await checked.affected.side_effects(change.standard.get("parentId") or id_of(before.parent))
    lasting = contested + _lasting(checked, after)
    if lasting:
        fields.address["lasting"] = lasting
    caveats = _one_way_fields(checked, kept, fields, after) + lasting + _may_last(checked, after, effects)
    fields.one_way = "; ".join(caveats) or None
    return Saved(after, journal, effects)


async def _note_fields(item: Item, kept: Kept, before: RawIssue, after: RawIssue) -> list[str]:
    """Records what has changed, except the fields that someone else wrote meanwhile. Returns a remark on those."""
    me = await kept.redmine.me()
    theirs = kept.changed_in(journal for journal in new_journals(before, after) if id_of(journal.user) != me.id)
    contested = [name for name in item.after if name in theirs]
    old, new = kept.held(before), kept.held(after)
    names = [name for name in differing(old, new) if name not in theirs]
    item.before = {name: old.get(name) for name in names}
    item.address["field_ids"] = kept.ids_of(names)
    item.stored({name: new.get(name) for name in names})
    return [f"Someone else wrote {name} at the same moment" for name in contested]


def _note_added(
    notes: list[Item], files: list[Item], subject: TicketNote, journal: RawJournal | None, after: RawIssue
) -> None:
    for item in notes:
        if journal is None:
            item.outcome = Outcome.REFUSED
        else:
            item.what, item.address, item.url = subject.what, subject.address, subject.url
            item.stored(note_values(journal))
    attached = {raw.id: raw for raw in after.attachments}
    for item in files:
        if raw := attached.get(item.address["attachment_id"]):
            item.stored({"filename": raw.filename, "filesize": raw.filesize})
        else:
            item.outcome = Outcome.REFUSED


def _one_way_fields(checked: Checked, kept: Kept, item: Item, after: RawIssue) -> list[str]:
    """What an undo will find in its way, as far as that shows now."""
    old = checked.change.issue.status
    reasons = [f"The file in {name} is deleted" for name in item.before if kept.is_file(name)]
    if "status" in item.before and checked.change.keeps_workflow and after.allowed_statuses is not None:
        allowed = {status.id for status in after.allowed_statuses}
        if old.id not in allowed:
            reasons.append(f"This user may not go back from {after.status.name} to {old.name}")
    return reasons


def _lasting(checked: Checked, after: RawIssue) -> list[str]:
    """What the update did outside the issue's own fields."""
    before = checked.change.issue
    cut = related_ids(before) - related_ids(after)
    lasting = [f"The relation of #{before.id} to #{other} is not brought back" for other in sorted(cut)]
    if losing := {loss.issue_id for loss in checked.losses if loss.issue_id != before.id}:
        lasting.append(f"What {_listed(losing)} lost is not brought back")
    return lasting


def _may_last(checked: Checked, after: RawIssue, effects: SideEffects) -> list[str]:
    """Redmine reschedules a follower again after an undo, but not always to the dates that it had."""
    before = checked.change.issue
    following = {raw.id for raw in moved_along(before, checked.below)} if "project" in checked.change.new else set()
    for issue in (before, after):
        following |= _deriving_ancestors(issue, checked.affected.before)
    if others := set(effects.changed_ids) - following:
        return [f"What Redmine changed on {_listed(others)} may stay after an undo"]
    return []


def _deriving_ancestors(issue: RawIssue, known: dict[int, RawIssue]) -> set[int]:
    """Those that Redmine derives anew after an undo. One that had no subtask before has lost its own values."""
    ancestors = set()
    while issue.parent and issue.parent.id in known:
        issue = known[issue.parent.id]
        if issue.children:
            ancestors.add(issue.id)
    return ancestors


def _listed(ids: set[int]) -> str:
    return first_few([f"#{number}" for number in sorted(ids)], _MOST_NAMED)
