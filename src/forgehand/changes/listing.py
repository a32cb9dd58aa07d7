"""What the caller has changed."""

from dataclasses import dataclass, replace
from typing import Annotated

from forgehand.changes.own import SEALED, OwnJournal, unknown_change
from forgehand.changes.rows import Row, why_one_way
from forgehand.core.errors import InvalidInput
from forgehand.core.journal.entries import Change, Item, Outcome
from forgehand.core.journal.store import Search
from forgehand.core.journal.values import differing, in_words, is_withheld, shown
from forgehand.core.operations import Effect, Id, Offset, Page, Paging, Text, operation
from forgehand.core.operations.paging import Limit
from forgehand.core.replies import Continuation
from forgehand.core.times import Moment

_USUAL_ROWS = 30
_MOST_SCANNED = 2_000  # in one call, if most of them turn out to be hidden


@dataclass(frozen=True)
class Detail:
    number: int
    target: str
    action: str
    field: str | None
    before: str | None
    after: str | None
    outcome: str | None
    cannot_undo: str | None
    url: str | None


@dataclass(frozen=True)
class WholeValue:
    target: str
    field: str
    text: Text


@operation(Effect.READ, words="journal audit history log what did the agent do recent writes edits")
async def list_my_changes(
    own: OwnJournal,
    since: Annotated[Moment | None, "Only changes from this day or time on"] = None,
    before: Annotated[str | None, "A change's id"] = None,
    limit: Limit | None = None,
) -> Page[Row]:
    """List what I changed through this server, one row a call, newest first, and whether undo_change can reverse it.
    get_change shows one in full."""
    limit = limit or _USUAL_ROWS
    search = Search(since=since.timestamp() if since else 0.0)
    if before:
        search = replace(search, before=(await own.named(before)).position)
    rows: list[Row] = []
    scanned = sealed = 0
    more = True
    while more and len(rows) <= limit and scanned < _MOST_SCANNED:
        batch = await own.find(search, limit + 1)
        more = len(batch) > limit
        scanned += len(batch)
        entries = [found.entry for found in batch if found.entry]
        sealed += len(batch) - len(entries)
        for entry, items in zip(entries, await own.visible(entries), strict=True):
            if items:
                rows.append(Row.of(entry.change, own.to_show(entry, items)))
        if batch:
            search = replace(search, before=batch[-1].position)

    def rest(count: int) -> Continuation:
        assert search.before
        return own.call.again(before=rows[count - 1].id if count < len(rows) else search.before.id)

    if not own.owners:
        own.require_every_instance()
    notes = [f"Changes on {instance.url} are left out ({failure})" for instance, failure in own.unasked.items()]
    if sealed:
        notes.append(f"{sealed} more are {SEALED}")
    note = ". ".join(notes) or None
    return Page(rows[:limit], None, rest, more=more or len(rows) > limit, note=note)


@operation(Effect.READ, words="journal audit details old values")
async def get_change(own: OwnJournal, change_id: str, paging: Paging) -> Page[Detail]:
    """Show one change from list_my_changes: each target, with its values before and after.
    get_change_text gives the whole of a value that ends in …."""
    change, items = await _opened(own, change_id)
    details = []
    for number, item in enumerate(items, 1):
        for name in differing(item.before, item.after) or [""]:
            details.append(_detail(change, number, item, name))
    return replace(paging.slice_whole(details), note=change.decision)


@operation(Effect.READ, words="journal old previous body description lost recover")
async def get_change_text(
    own: OwnJournal,
    change_id: str,
    field: str,
    number: Annotated[Id, "The target's, from get_change"] = 1,
    after: Annotated[bool, "The new text, in place of the old"] = False,
    offset: Offset = 0,
) -> WholeValue:
    """Read the whole text that a field held before one of my changes, or after it."""
    _, items = await _opened(own, change_id)
    if number > len(items):
        raise InvalidInput(f"The change has {len(items)} targets", "get_change numbers them")
    item = items[number - 1]
    if field not in item.before | item.after:
        raise InvalidInput(f"It holds no field {field[:80]!r}", f"Choose from: {', '.join(item.before | item.after)}")
    value = (item.after if after else item.before).get(field)
    text = value if isinstance(value, str) else in_words(shown(value))
    return WholeValue(item.what, field, Text.window(text, own.call.again(), offset))


async def _opened(own: OwnJournal, change_id: str) -> tuple[Change, list[Item]]:
    entry, items = await own.opened(await own.named(change_id))
    if not items:
        raise unknown_change(change_id)
    return entry.change, own.to_show(entry, items)


def _detail(change: Change, number: int, item: Item, name: str) -> Detail:
    def cell(value: object) -> str | None:
        return in_words(shown(value)) if value is not None else None

    why = why_one_way(change, item) or item.one_way
    if is_withheld(item.before.get(name)):
        why = why or "The journal does not keep its old value"
    return Detail(
        number=number,
        target=item.what,
        action=item.action.value,
        field=name,
        before=cell(item.before.get(name)),
        after=cell(item.after.get(name)),
        outcome=None if item.outcome is Outcome.DONE else item.outcome.value,
        cannot_undo=why if item.counts else None,
        url=item.url,
    )
