"""Keeps a write from storing a reply's markers, or from dropping hidden text unnoticed."""

from forgehand.core.errors import Conflict
from forgehand.core.invisible import only_invisible, stretches
from forgehand.core.journal.entries import Action, Item
from forgehand.core.operations import Call
from forgehand.core.operations.index import CHANGES
from forgehand.core.privacy.markup import without_hidden
from forgehand.core.privacy.reading import OUTSIDERS_TEXT
from forgehand.core.privacy.restoring import MARKER
from forgehand.core.replies import first_few

_EDITABLE = ("body", "description", "notes", "text", "content")  # the field to which a tool's `edits` apply
_MOST_NAMED = 3


async def require_fields_kept(call: Call, item: Item) -> None:
    """Checks each text that the item replaces. An undo puts back whole texts that no reply has altered."""
    if item.action is Action.CHANGED and call.operation.area != CHANGES:
        for name, new in item.after.items():
            old = item.before.get(name) or ""
            if isinstance(old, str) and isinstance(new, str):
                await require_hidden_kept(call, name, old, new)


async def require_hidden_kept(call: Call, name: str, old: str, new: str) -> None:
    """Clearing a text, and an edit that names a hidden part, remove it on purpose."""
    if old == new or not new.strip():
        return
    is_editable = name in _EDITABLE and "edits" in call.operation.input_schema["properties"]
    if markers := sorted(set(MARKER.findall(new)) - set(MARKER.findall(old))):
        cause = f"The new {name} holds {first_few(markers, _MOST_NAMED)}, a reply's marker, so it was not stored"
        if is_editable:
            raise Conflict(cause, "Read the text again, or change only passages with edits")
        raise Conflict(cause, f"Leave {name} as it is, or send it without the marker to drop the hidden text")
    if is_editable and call.values.get("edits"):
        return
    lost = first_few(await _lost(call, name, old, new), _MOST_NAMED)
    if lost and is_editable:
        cause = f"The new {name} would drop hidden text, {lost}, so it was not stored"
        next_step = "Keep each marker in the text, or use edits. An edit with a marker as old removes that hidden text"
        raise Conflict(cause, next_step)
    if lost:
        call.dropped[f"{lost} of the old {name}"] = None


async def _lost(call: Call, name: str, old: str, new: str) -> list[str]:
    """The markers of the hidden parts that `new` lacks."""
    invisible = only_invisible(new)
    lost = [found.marker for found in stretches(old) if found.hidden not in invisible]
    if call.reading.hides_outsiders:
        withheld = {OUTSIDERS_TEXT: old}
    else:
        markup = call.markup_on(call.operation.backend)
        withheld = {} if name in ("title", "subject") else without_hidden(old, markup)[1]
    plain = new.replace("\r\n", "\n")
    if missing := [marker for marker, part in withheld.items() if part.replace("\r\n", "\n").strip() not in plain]:
        await call.reading.settle()  # only now does it matter who wrote it
        if old in call.reading.outsiders_texts:
            lost += missing
    return list(dict.fromkeys(lost))
