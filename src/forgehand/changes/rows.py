"""A journal entry as one row, for an agent and for a person."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from forgehand.core.journal.entries import Action, Change, Item, Outcome
from forgehand.core.journal.values import Values, differing, in_words, shown, shown_pair
from forgehand.core.replies import first_few, json_only

_MOST_NAMED = 3
_MOST_NUMBERS = 10
_NUMBERED = re.compile(r"(issue|pull request) #(\d+)")
_REMARK = re.compile(r"(?:a )?(comment|note) (?:\d+ )?(?:of|on) (?:issue )?#\d+")
_TELLING_FIELDS = ("title", "subject", "name", "filename", "duration", "message", "body", "notes")


@dataclass(frozen=True)
class Row:
    id: str
    time: datetime
    tool: str
    target: str
    changed: str
    outcome: str | None  # only if it is not "done"
    undo: str
    decision: str | None  # why it was held, and who released it
    can_undo: bool = json_only()
    url: str | None = json_only()
    user: str | None = json_only()
    client: str | None = json_only()

    @classmethod
    def of(cls, change: Change, items: Sequence[Item]) -> Self:
        items = [item for item in items if item.counts] or items
        can_undo, undo = _undoability(change, items)
        in_order = sorted(items, key=_issue_number)  # a bulk's writes overlap, so they end in any order
        return cls(
            id=change.id,
            time=datetime.fromtimestamp(change.time, UTC),
            tool=change.tool,
            target=_target(in_order),
            changed=f"undid {change.undoes}" if change.undoes else _changed(in_order),
            outcome=None if change.outcome is Outcome.DONE else change.outcome.value,
            undo=undo,
            decision=change.decision,
            can_undo=can_undo,
            url=items[0].url,
            user=change.user,
            client=change.client,
        )


def why_one_way(change: Change, item: Item) -> str | None:
    """Why nothing of the item can be undone."""
    if change.one_way:
        return change.one_way
    if item.kind:
        return None
    if item.action is Action.MADE and item.outcome is Outcome.UNKNOWN:
        return "Whether it was made is unknown, so look for it"
    if item.action is Action.REMOVED:
        return item.one_way or "What was deleted cannot be brought back"
    return item.one_way or "The journal holds no way back"


def _undoability(change: Change, items: Sequence[Item]) -> tuple[bool, str]:
    if not change.outcome.may_have_stored:
        return False, "nothing was stored"
    remaining = [item for item in items if not item.is_undone]
    if change.undone_by:
        can_go_on = any(not why_one_way(change, item) for item in remaining)
        return can_go_on, f"{'partly ' if remaining else ''}undone by {change.undone_by}"
    if change.was_undone and not remaining:
        return False, "already as before"
    barriers = [why_one_way(change, item) for item in remaining]
    if remaining and all(barriers):
        return False, f"no: {barriers[0]}"
    caveats = [why for why in barriers if why] + [item.one_way for item in remaining if item.one_way]
    return True, f"partly: {caveats[0]}" if caveats else "yes"


def _target(items: Sequence[Item]) -> str:
    named = _grouped(list(dict.fromkeys(item.what for item in items)))
    place = items[0].place_name or items[0].place
    if place is None or place.isdigit():  # a project's id tells nobody anything
        return named
    return f"{place}: {named}"


def _grouped(names: list[str]) -> str:
    """Such as "issues #1, #2, #3 and 3 comments"."""
    if len(names) <= _MOST_NAMED:
        return ", ".join(names)
    numbers: defaultdict[str, list[str]] = defaultdict(list)
    remarks: defaultdict[str, int] = defaultdict(int)
    others = []
    for name in names:
        if found := _NUMBERED.fullmatch(name):
            numbers[found[1]].append(f"#{found[2]}")
        elif found := _REMARK.fullmatch(name):
            remarks[found[1]] += 1
        else:
            others.append(name)
    groups = []
    for noun, listed in numbers.items():
        groups.append(f"{_noun(noun, len(listed))} {first_few(listed, _MOST_NUMBERS)}")
    groups += [f"{count} {_noun(noun, count)}" for noun, count in remarks.items()]
    if others:
        groups.append(first_few(others, _MOST_NAMED))
    return " and ".join(groups)


def _issue_number(item: Item) -> int:
    found = re.search(r"#(\d+)$", item.what)
    return int(found[1]) if found else 0


def _noun(singular: str, count: int) -> str:
    return singular if count == 1 else f"{singular}s"


def _changed(items: Sequence[Item]) -> str:
    """Where a field had different values on several items, only what they share is told."""
    if len(items) == 1:
        return "; ".join(_phrases(items[0], with_old=True))
    counts: defaultdict[str, int] = defaultdict(int)
    for item in items:
        for phrase in _phrases(item, with_old=len(items) <= _MOST_NAMED):
            counts[phrase] += 1
    phrases = [phrase if count == 1 else f"{phrase} (×{count})" for phrase, count in counts.items()]
    return first_few(phrases, _MOST_NAMED, "; ")


def _phrases(item: Item, *, with_old: bool) -> list[str]:
    if item.outcome is Outcome.HELD:
        return ["nothing"]
    if item.action is not Action.CHANGED:
        text = _gist(item.after or item.before)
        return [f"{item.action}: {in_words(shown(text))}" if text else item.action.value]
    phrases = []
    for name in differing(item.before, item.after):
        before, after = map(in_words, shown_pair(item.before.get(name), item.after.get(name)))
        phrases.append(f"{name}: {before} → {after}" if with_old else f"{name} → {after}")
    return phrases or ["nothing"]


def _gist(values: Values) -> object:
    """What best tells a thing that was made or removed."""
    if hours := values.get("hours"):
        issue = values.get("issue")
        return f"{hours:.4g} h on #{issue['id']}" if issue else f"{hours:.4g} h"
    return next((values[name] for name in _TELLING_FIELDS if values.get(name)), None)
