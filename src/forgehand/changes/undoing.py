"""Reverses one call."""

import asyncio
import re
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from forgehand.changes.kinds import KINDS
from forgehand.changes.own import OwnJournal, unknown_change
from forgehand.changes.rows import why_one_way
from forgehand.changes.screening import screened_text
from forgehand.core.client import Client
from forgehand.core.config.instances import Instance
from forgehand.core.errors import OUTAGES, Conflict, Failure, NotFound, OutcomeUnknown, Unsupported
from forgehand.core.journal.entries import Entry, Item, Outcome
from forgehand.core.journal.store import Search
from forgehand.core.journal.values import Values, differing, shown_pair
from forgehand.core.operations import Effect, Risk, operation
from forgehand.core.operations.call import Target
from forgehand.core.operations.progress import reporting
from forgehand.core.operations.registry import Registry
from forgehand.core.undoing import Undone
from forgehand.core.undoing.subjects import CHANGED_SINCE
from forgehand.core.writes.holding import foresee
from forgehand.core.writes.judging import has_policy, rehearse

_STAYS = "Mails, webhooks and workflow runs that it set off are not taken back."
_SHA = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_FOR_AN_EARLIER = "For an earlier change, pass its change_id from list_my_changes"


@dataclass(frozen=True)
class Reversal:
    target: str
    did: str | None
    before: dict[str, Any]  # only in a dry run
    restored: dict[str, Any]


@dataclass(frozen=True)
class UndoReport:
    change_id: str
    tool: str
    dry_run: bool | None
    left: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)  # what the call itself said that no undo takes back
    undone: list[Reversal] = field(default_factory=list)
    already_as_before: list[str] = field(default_factory=list)
    note: str = _STAYS


@operation(
    Effect.WRITE,
    listed=True,
    overwrites=True,
    full_access_if=tuple(Risk),
    words="revert rollback restore take back mistake put back reverse",
)
async def undo_change(
    own: OwnJournal, registry: Registry, change_id: str | None = None, dry_run: bool = False
) -> UndoReport:
    """Reverse my last write, or one from list_my_changes. Others' later work is kept."""
    call = own.call
    async with call.shared.get_or_create(("undo", *own.clients), asyncio.Lock):
        entry, visible = await _chosen(own, change_id)
        change = entry.change
        _require_undoable(entry)
        tool = registry.tool(change.tool)
        registry.authorise(tool)
        if change.needs_full_access or tool.effect is Effect.DESTRUCTIVE:  # which this undo's own entry then keeps
            call.require_full_access(Risk.CHANGES_ACCESS, f"Like the call of {change.tool} itself, its undo")
        await _require_permitted(own, entry, visible, dry_run=dry_run)
        call.recorder.undoes = change.id
        await _declare_restored(own, entry, visible)
        report = UndoReport(change.id, change.tool, dry_run or None)
        try:
            failures = await _undo_each(own, entry, visible, report)
        finally:
            if not dry_run:
                await _mark(own, entry, report)
    if any(isinstance(failure, OutcomeUnknown) for failure in failures):
        next_step = f"Call it again with change_id {change.id}: nothing is undone twice"
        done = f"{_summary(report)}. " if report.undone else ""
        raise OutcomeUnknown(f"{done}Not known to be undone: {'; '.join(report.left)}", next_step)
    if report.left and not report.undone:
        kind = type(failures[0]) if failures else Conflict
        cause = f"Change {change.id} ({change.tool}) was not undone. {'; '.join(report.left)}"
        raise kind(cause) if change_id else kind(cause, _FOR_AN_EARLIER)
    return report


async def _chosen(own: OwnJournal, change_id: str | None) -> tuple[Entry, list[Item]]:
    if change_id:
        entry, visible = await own.opened(await own.named(change_id))
        if not visible:
            raise unknown_change(change_id)
        return entry, visible
    own.require_every_instance("Your last change may be there, so pass a change_id for one elsewhere")
    for found in await own.find(Search(awaits_undo=True), 1):
        entry, visible = await own.opened(found)
        if not visible:  # an earlier change is unlikely to be the one that was meant
            cause = "Your last change was to something that is now gone, hidden from you or outside --allow"
            raise NotFound(cause, "Pass a change_id from list_my_changes")
        return entry, visible
    raise NotFound("The journal holds no change of yours that is not undone", "list_my_changes shows them")


def _require_undoable(entry: Entry) -> None:
    change = entry.change
    name = f"Change {change.id} ({change.tool})"
    remaining = [item for item in entry.items if item.counts and not item.is_undone]
    if not remaining and change.undone_by:
        raise Conflict(f"{name} is undone already", f"To make it again, undo {change.undone_by}")
    if not remaining:
        raise Conflict(f"{name} stored nothing that is left to undo", _FOR_AN_EARLIER)
    barriers = [why_one_way(change, item) for item in remaining]
    if all(barriers):
        raise Unsupported(f"{name} cannot be undone. {barriers[0]}", _FOR_AN_EARLIER)


async def _declare_restored(own: OwnJournal, entry: Entry, visible: list[Item]) -> None:
    """Their place may have been private when the old texts were in it."""
    call = own.call
    items = [item for item in visible if item.counts and item.kind]
    for number, item in enumerate(items, 1):
        for name in differing(item.before, item.after):
            if isinstance(text := item.before.get(name), str) and text.strip() and not _SHA.fullmatch(text):
                call.outgoing.restored[f"{number}.{name}"] = text
    if call.recorder.is_dry_run:
        instance = own.client_for(entry).http.instance
        await foresee(call, (_target_of(instance, item) for item in items))


def _target_of(instance: Instance, item: Item) -> Target:
    """An undo writes where the change did."""
    action, _, path = item.requests[0].rpartition(" ")
    return Target(instance, item.place, action, path)


async def _require_permitted(own: OwnJournal, entry: Entry, visible: list[Item], *, dry_run: bool) -> None:
    """The gate alone would refuse an item only after those before it were undone, and never in a dry run."""
    items = [item for item in visible if item.counts and not item.is_undone]
    if not has_policy(own.call) or (len(items) == 1 and not dry_run):
        return
    for item in items:
        if item.kind in KINDS and not why_one_way(entry.change, item):
            subject = KINDS[item.kind].at(own.client_for(entry), item.address)
            await rehearse(partial(subject.undo, item, dry_run=False))


async def _undo_each(own: OwnJournal, entry: Entry, visible: list[Item], report: UndoReport) -> list[Failure]:
    """Takes the last item first, since it may build on an earlier one. One that fails does not stop the others."""
    call = own.call
    items = [item for item in reversed(visible) if item.counts and not item.is_undone]
    if hidden := sum(item.counts for item in entry.items) - sum(item.counts for item in visible):
        report.left.append(f"{hidden} of its targets are now gone, hidden from you or outside --allow")
    failures: list[Failure] = []
    async with reporting(call, "Undoing") as stage:
        for count, item in enumerate(items, 1):
            stage.doing = f"Undoing {count} of {len(items)}"
            try:
                undone = await _undo(own, entry, item, dry_run=bool(report.dry_run))
                _add(report, item, await _screened(own.client_for(entry), item, undone))
            except Failure as failure:
                failures.append(failure)
                if isinstance(failure, OutcomeUnknown):
                    failure.next_step = ""  # the undo as a whole can be repeated
                stored = f" Already accepted: {', '.join(call.stored)}." if call.stored else ""
                report.left.append(f"{item.what}: {failure}{stored}")
                if isinstance(failure, OUTAGES):
                    report.left.extend(f"{untried.what}: not tried" for untried in items[count:])
                    break
            except BaseException:  # the deadline, a stop or a fault, which the dispatcher reports
                call.steps_report.append(f"{_summary(report)}. Cut off at {item.what}")
                raise
            finally:
                call.stored.clear()
    report.undone.reverse()
    return failures


async def _undo(own: OwnJournal, entry: Entry, item: Item, *, dry_run: bool) -> Undone:
    if why := why_one_way(entry.change, item):
        return Undone(left=[why])
    if item.kind not in KINDS:
        return Undone(left=["it was recorded by a newer forgehand"])
    subject = KINDS[item.kind].at(own.client_for(entry), item.address)
    first = len(own.call.recorder.items)
    try:
        undone = await subject.undo(item, dry_run=dry_run)
    except OUTAGES as outage:  # between two of its requests
        if not own.call.stored:
            raise
        for written in own.call.recorder.items[first:]:
            if written.outcome is Outcome.PARTLY:
                written.outcome = Outcome.UNKNOWN
        raise OutcomeUnknown(f"Its undo was sent, but could not be confirmed. {outage.cause}") from outage
    finally:
        for written in own.call.recorder.items[first:]:
            written.place = written.place or item.place
            if written.address == item.address or not written.kind:  # a subject may know only its path
                written.what, written.url = item.what, item.url
    if not dry_run:
        item.restored += undone.restored
        may_yet_land = item.outcome is Outcome.UNKNOWN and not (undone.did or undone.restored)
        item.is_undone = not undone.left and not may_yet_land
    return undone


async def _screened(client: Client, item: Item, undone: Undone) -> Undone:
    """The reply quotes old and present texts, which may be an outsider's."""
    reading = client.call.reading
    await reading.settle()

    def shown(values: Values) -> dict[str, Any]:
        screened = dict(values)
        for name, value in values.items():
            if isinstance(value, str) and (whose := item.outsiders.get(name) or reading.outsiders_texts.get(value)):
                screened[name] = screened_text(client, name, value, whose)
        return screened

    left = undone.left
    if item.outsiders or reading.outsiders_texts:
        left = [why.partition(CHANGED_SINCE)[0] + "changed since" if CHANGED_SINCE in why else why for why in left]
    return replace(undone, restored=shown(undone.restored), replaced=shown(undone.replaced), left=left)


def _add(report: UndoReport, item: Item, undone: Undone) -> None:
    report.left.extend(f"{item.what}: {why}" for why in undone.left)
    if undone.did or undone.restored:
        pairs = {name: shown_pair(undone.replaced.get(name), value) for name, value in undone.restored.items()}
        before = {name: pair[0] for name, pair in pairs.items()} if report.dry_run else {}
        report.undone.append(Reversal(item.what, undone.did, before, {name: pair[1] for name, pair in pairs.items()}))
    elif not undone.left:
        report.already_as_before.append(item.what)
    if item.one_way and item.one_way not in undone.left:
        unsaid = [caveat for caveat in item.one_way.split("; ") if caveat not in undone.left]
        if unsaid:
            report.caveats.append(f"{item.what}: {'; '.join(unsaid)}")


async def _mark(own: OwnJournal, entry: Entry, report: UndoReport) -> None:
    """Notes in the change's own entry what is undone."""
    change = entry.change
    if not report.undone and (report.left or not report.already_as_before):
        return
    change.was_undone = True
    if undo := own.call.recorder.change:
        change.undone_by = undo.id
    await own.journal.save(change, dict(enumerate(entry.items)))
    if change.undoes and not report.left:
        await _reopen(own, change.undoes)


async def _reopen(own: OwnJournal, change_id: str) -> None:
    """A change whose undo is undone stands again."""
    for found in await own.find(Search(id=change_id), 1):
        if found.entry:
            found.entry.change.was_undone = False
            found.entry.change.undone_by = None
            for item in found.entry.items:
                item.restored = []
                item.is_undone = False
            await own.journal.save(found.entry.change, dict(enumerate(found.entry.items)))


def _summary(report: UndoReport) -> str:
    return f"Undone: {', '.join(reversal.target for reversal in report.undone) or 'nothing'}"
