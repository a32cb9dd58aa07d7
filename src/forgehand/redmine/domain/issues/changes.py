"""Puts a journal's details into words: names in place of ids, and a diff in place of two long texts."""

import asyncio
import difflib
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import Self

from forgehand.core.errors import Forbidden, NotFound
from forgehand.core.untyped import Json, Raw
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.custom_fields.labels import HELD_BY_ID, Labels, add_labels
from forgehand.redmine.domain.issues.relations import relation_name
from forgehand.redmine.records import RawIssue, RawJournal

LONGEST_INLINE_VALUE = 255  # any subject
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


@dataclass(frozen=True)
class Wording:
    """Words for the details of one issue's journals."""

    names: Mapping[tuple[str, str], str]  # by attribute (or `cf`) and id
    formats: Mapping[int, str]  # of custom fields

    @classmethod
    async def load(cls, redmine: Redmine, issue: RawIssue, journals: Sequence[RawJournal]) -> Self:
        """Looks up, all at once, the ids in `journals` that the issue does not name itself."""
        labels = await add_labels(redmine, "issue", [issue | {"journals": journals}])
        names = {(attribute, str(entry["id"])): entry["name"] for attribute, entry in _named_in(issue, labels)}
        unknown: dict[str, set[int]] = {}
        for detail in (detail for journal in journals for detail in journal.get("details", [])):
            if (attribute := _attribute(detail, labels.formats)) in _NAMED_BY_ID:
                for value in _values(detail):
                    if value.isdecimal() and (attribute, value) not in names:
                        unknown.setdefault(attribute, set()).add(int(value))
        asked = [
            _if_visible(attribute, lookup)
            for attribute, ids in unknown.items()
            for lookup in _lookups(redmine, issue["project"]["id"], attribute, ids)
        ]
        for found in await asyncio.gather(*asked):
            names = found | names
        return cls(names, labels.formats)

    def change(self, detail: Json) -> str:
        field = self._field(detail)
        if _is_long(detail):
            return f"{field} edited"
        old, new = (value and self._value(detail, value) for value in _values(detail))
        if old and new:
            return f"{field}: {old} → {new}"
        return f"{field}: +{new}" if new else f"{field}: -{old}" if old else f"{field} cleared"

    def diff(self, details: Sequence[Json]) -> str:
        """What changed in the description and in long custom fields."""
        edits = (detail for detail in details if _is_long(detail))
        return "\n".join(line for edit in edits for line in (f"@ {self._field(edit)}", *diff_lines(*_values(edit))))

    def _field(self, detail: Json) -> str:
        kind, name = detail["property"], str(detail["name"])
        if kind == "attr":
            return _FIELD_NAMES.get(name, name.removesuffix("_id"))
        if kind == "cf":
            return self.names.get(("cf", name), f"custom field {name}")
        return relation_name(name) if kind == "relation" else f"{kind} {name}"

    def _value(self, detail: Json, value: str) -> str:
        attribute = _attribute(detail, self.formats)
        if detail["property"] == "relation" or attribute in ("parent_id", "child_id"):
            return f"#{value}"
        if attribute == "is_private":
            return "false" if value in ("0", "false") else "true"
        is_id = attribute in _NAMED_BY_ID or attribute.startswith("cf_")
        return self.names.get((attribute, value), f"id {value}") if is_id else value


def diff_lines(old: str, new: str) -> Iterator[str]:
    """The lines removed and added. A paragraph is one long line, so `…` stands for what both versions share."""
    before, after = old.splitlines(), new.splitlines()
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        removed, added = before[start:end], after[new_start:new_end]
        if kind == "replace" and len(removed) == len(added):
            for pair in zip(removed, added, strict=True):
                yield from (sign + line for sign, line in zip("-+", _around_change(*pair), strict=True))
        elif kind != "equal":
            yield from (f"-{line}" for line in removed)
            yield from (f"+{line}" for line in added)


def _around_change(old: str, new: str) -> list[str]:
    head = len(commonprefix([old, new]))  # noqa: RUF071
    tail = len(commonprefix([old[head:][::-1], new[head:][::-1]]))  # noqa: RUF071
    head, tail = max(head - DIFF_CONTEXT, 0), max(tail - DIFF_CONTEXT, 0)
    return [("…" if head else "") + line[head : len(line) - tail] + ("…" if tail else "") for line in (old, new)]


def _attribute(detail: Json, formats: Mapping[int, str]) -> str:
    """A custom field that holds ids counts as the attribute that has the same kind, or else as `cf_ID`."""
    if detail["property"] != "cf":
        return str(detail["name"]) if detail["property"] == "attr" else ""
    kind = formats.get(int(detail["name"]), "")
    alike = {"user": "assigned_to_id", "version": "fixed_version_id"}
    return alike.get(kind, f"cf_{detail['name']}") if kind in HELD_BY_ID else ""


def _values(detail: Json) -> tuple[str, str]:
    return str(detail.get("old_value") or ""), str(detail.get("new_value") or "")


def _is_long(detail: Json) -> bool:
    is_description = (detail["property"], detail["name"]) == ("attr", "description")
    return is_description or any(len(value) > LONGEST_INLINE_VALUE or "\n" in value for value in _values(detail))


def _named_in(issue: Raw, labels: Labels) -> Iterator[tuple[str, Json]]:
    for attribute in _NAMED_BY_ID:
        if current := issue.get(attribute.removesuffix("_id")):
            yield attribute, current
    people = [issue.get("author"), *(journal.get("user") for journal in issue.get("journals", []))]
    yield from (("assigned_to_id", person) for person in people if person)
    yield from (("status_id", status) for status in issue.get("allowed_statuses", []))
    for field in issue.get("custom_fields", []):
        yield "cf", field
        attribute = _attribute({"property": "cf", "name": field["id"]}, labels.formats)
        current = {field["value"]: field["label"]} if isinstance(field.get("label"), str) else {}
        for value, label in (labels.choices.get(field["id"], {}) | current).items():
            yield attribute, {"id": value, "name": label}


def _lookups(redmine: Redmine, project_id: int, attribute: str, ids: set[int]) -> list[Awaitable[Json | list[Json]]]:
    if attribute == "assigned_to_id":
        # Only the members name a group or a locked user, and only its own page someone who has left.
        return [*(lookups.user(redmine, user_id) for user_id in ids), lookups.members(redmine, project_id)]
    if attribute == "project_id":
        return [lookups.project(redmine, other_id) for other_id in ids]
    of_project = {"fixed_version_id": lookups.versions, "category_id": lookups.categories}
    of_site = {"status_id": lookups.statuses, "tracker_id": lookups.trackers, "priority_id": lookups.priorities}
    return [of_project[attribute](redmine, project_id) if attribute in of_project else of_site[attribute](redmine)]


async def _if_visible(attribute: str, lookup: Awaitable[Json | list[Json]]) -> dict[tuple[str, str], str]:
    """What is hidden or deleted stays an id."""
    try:
        found = await lookup
    except (NotFound, Forbidden):
        return {}
    return {(attribute, str(entry["id"])): entry["name"] for entry in (found if isinstance(found, list) else [found])}
