"""Describes a journal's details: names in place of ids, and a diff in place of two long texts."""

import asyncio
import difflib
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import Self

from msgspec.structs import replace

from forgehand.core.errors import Forbidden, NotFound
from forgehand.core.replies import Outsider
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups, web
from forgehand.redmine.domain.custom_fields.labels import Labels, find_labels
from forgehand.redmine.domain.issues.relations import relation_name
from forgehand.redmine.records import RawDetail, RawIssue, RawJournal, RawNamed, name_of

LONGEST_INLINE_VALUE = 255  # long enough for any subject
DIFF_CONTEXT = 30  # characters

_FIELD_NAMES = {
    "assigned_to_id": "assignee",
    "fixed_version_id": "version",
    "child_id": "subtask",
    "start_date": "startDate",
    "due_date": "dueDate",
    "done_ratio": "doneRatio",
    "estimated_hours": "estimatedHours",
    "is_private": "private",
}
_NAMED_BY_ID = (
    "status_id",
    "tracker_id",
    "priority_id",
    "assigned_to_id",
    "fixed_version_id",
    "category_id",
    "project_id",
)

_Names = dict[tuple[str, str], str]  # by attribute (or `cf`) and id
_Lookup = Awaitable[RawNamed | Sequence[RawNamed]]


@dataclass(frozen=True)
class Wording:
    """Describes the details of one issue's journals."""

    names: _Names
    formats: Mapping[int, str]  # of custom fields

    @classmethod
    async def load(cls, redmine: Redmine, issue: RawIssue, journals: Sequence[RawJournal]) -> Self:
        """Looks up, all at once, the ids in `journals` that the issue does not name itself."""
        labels = await find_labels(redmine, "issue", [replace(issue, journals=list(journals))])
        learnt = web.Learnt.by(redmine)
        names = _standard_names(issue) | _custom_names(issue, labels, learnt)
        asked = []
        for attribute, ids in _unnamed_ids(journals, names, learnt.formats).items():
            for lookup in _lookups(redmine, issue.project.id, attribute, ids):
                asked.append(_if_visible(attribute, lookup))
        for found in await asyncio.gather(*asked):
            names = found | names
        return cls(names, learnt.formats)

    def change(self, detail: RawDetail) -> str:
        field = self._field(detail)
        if _is_long(detail):
            return f"{field} edited"
        old = self._value(detail, detail.old_value)
        new = self._value(detail, detail.new_value)
        if old and new:
            return f"{field}: {old} → {new}"
        if new:
            return f"{field}: +{new}"
        if old:
            return f"{field}: -{old}"
        return f"{field} cleared"

    def diff(self, details: Sequence[RawDetail]) -> str:
        """What changed in the description and in long custom fields."""
        lines = []
        for detail in details:
            if _is_long(detail):
                lines.append(f"@ {self._field(detail)}")
                lines += diff_lines(*_values(detail))
        return "\n".join(lines)

    def _field(self, detail: RawDetail) -> str:
        name = detail.name
        if detail.property == "attr":
            return _FIELD_NAMES.get(name, name.removesuffix("_id"))
        if detail.property == "cf":
            return self.names.get(("cf", name), f"custom field {name}")
        if detail.property == "relation":
            return relation_name(name)
        return f"{detail.property} {name}"

    def _value(self, detail: RawDetail, value: str | None) -> str:
        if not value:
            return ""
        attribute = _attribute(detail, self.formats)
        if detail.property == "relation" or attribute in ("parent_id", "child_id"):
            return f"#{value}"
        if attribute == "is_private":
            return "false" if value in ("0", "false") else "true"
        if attribute in _NAMED_BY_ID or attribute.startswith("cf_"):
            return self.names.get((attribute, value), f"id {value}")
        return value


def quotes_outsider(journal: RawJournal) -> bool | None:
    """True for a member's change that shows an outsider's text."""
    is_by_member = not isinstance(name_of(journal.user), Outsider)
    return (is_by_member and any(detail.by_outsider for detail in journal.details)) or None


def diff_lines(old: str, new: str) -> Iterator[str]:
    """The lines removed and added. A paragraph is one long line, so `…` stands for what both versions share."""
    before = old.splitlines()
    after = new.splitlines()
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        removed = before[start:end]
        added = after[new_start:new_end]
        if kind == "replace" and len(removed) == len(added):
            for old_line, new_line in zip(removed, added, strict=True):
                yield from _around_change(old_line, new_line)
        elif kind != "equal":
            yield from (f"-{line}" for line in removed)
            yield from (f"+{line}" for line in added)


def _around_change(old: str, new: str) -> tuple[str, str]:
    same_head = len(commonprefix([old, new]))  # noqa: RUF071
    same_tail = len(commonprefix([old[same_head:][::-1], new[same_head:][::-1]]))  # noqa: RUF071
    head = max(same_head - DIFF_CONTEXT, 0)
    tail = max(same_tail - DIFF_CONTEXT, 0)
    opening = "…" if head else ""
    closing = "…" if tail else ""

    def cut(line: str) -> str:
        return opening + line[head : len(line) - tail] + closing

    return f"-{cut(old)}", f"+{cut(new)}"


def _attribute(detail: RawDetail, formats: Mapping[int, str]) -> str:
    if detail.property == "attr":
        return detail.name
    if detail.property == "cf":
        return _custom_attribute(int(detail.name), formats)
    return ""


def _custom_attribute(field_id: int, formats: Mapping[int, str]) -> str:
    """A custom field that holds ids is treated as the attribute of the same kind, or else as `cf_ID`."""
    field_format = formats.get(field_id)
    if field_format == "user":
        return "assigned_to_id"
    if field_format == "version":
        return "fixed_version_id"
    return f"cf_{field_id}" if field_format in web.HELD_BY_ID else ""


def _values(detail: RawDetail) -> tuple[str, str]:
    return detail.old_value or "", detail.new_value or ""


def _is_long(detail: RawDetail) -> bool:
    is_description = detail.property == "attr" and detail.name == "description"
    return is_description or any(len(value) > LONGEST_INLINE_VALUE or "\n" in value for value in _values(detail))


def _standard_names(issue: RawIssue) -> _Names:
    """The names that the issue itself has for the ids of standard fields."""
    named: dict[str, Sequence[RawNamed | None]] = {
        "status_id": [issue.status, *(issue.allowed_statuses or [])],
        "tracker_id": [issue.tracker],
        "priority_id": [issue.priority],
        "assigned_to_id": [issue.assigned_to, issue.author, *(journal.user for journal in issue.journals)],
        "fixed_version_id": [issue.fixed_version],
        "category_id": [issue.category],
        "project_id": [issue.project],
    }
    names: _Names = {}
    for attribute, entries in named.items():
        names |= {(attribute, str(entry.id)): entry.name for entry in entries if entry}
    return names


def _custom_names(issue: RawIssue, labels: Labels, learnt: web.Learnt) -> _Names:
    """The names of its custom fields, and the labels of their choices."""
    names: _Names = {}
    for field in issue.custom_fields:
        names["cf", str(field.id)] = field.name
        attribute = _custom_attribute(field.id, learnt.formats)
        for value, choice in learnt.choices.get(field.id, {}).items():
            names[attribute, value] = choice
        label = labels.of(field)
        if isinstance(label, str) and isinstance(field.value, str):
            names[attribute, field.value] = label
    return names


def _unnamed_ids(journals: Sequence[RawJournal], names: _Names, formats: Mapping[int, str]) -> dict[str, set[int]]:
    unnamed: dict[str, set[int]] = {}
    for journal in journals:
        for detail in journal.details:
            attribute = _attribute(detail, formats)
            if attribute not in _NAMED_BY_ID:
                continue
            for value in _values(detail):
                if value.isdecimal() and (attribute, value) not in names:
                    unnamed.setdefault(attribute, set()).add(int(value))
    return unnamed


def _lookups(redmine: Redmine, project_id: int, attribute: str, ids: set[int]) -> list[_Lookup]:
    match attribute:
        case "assigned_to_id":
            # Only the member list names a group or a locked user. Someone who has left is named only on their user
            # page.
            return [*(lookups.user(redmine, user_id) for user_id in ids), lookups.members(redmine, project_id)]
        case "project_id":
            return [lookups.project(redmine, other_id) for other_id in ids]
        case "fixed_version_id":
            return [lookups.versions(redmine, project_id)]
        case "category_id":
            return [lookups.categories(redmine, project_id)]
        case "status_id":
            return [lookups.statuses(redmine)]
        case "tracker_id":
            return [lookups.trackers(redmine)]
        case _:
            return [lookups.priorities(redmine)]


async def _if_visible(attribute: str, lookup: _Lookup) -> _Names:
    """Anything hidden or deleted is shown as its id."""
    try:
        found = await lookup
    except (NotFound, Forbidden):
        return {}
    entries = found if isinstance(found, Sequence) else [found]
    return {(attribute, str(entry.id)): entry.name for entry in entries}
