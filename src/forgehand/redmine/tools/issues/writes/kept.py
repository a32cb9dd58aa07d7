"""An issue's fields as the journal keeps them, and the way back from those to a write."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from forgehand.core.journal.values import Values, named
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import web
from forgehand.redmine.domain.custom_fields.labels import for_journal, values_of
from forgehand.redmine.domain.custom_fields.values import CustomValues, key_of
from forgehand.redmine.domain.issues.fields import KEYS, Named, Wanted, state_of
from forgehand.redmine.records import RawIssue, RawJournal

_BY_ATTRIBUTE = {key: name for name, key in KEYS.items()} | {"parent_id": "parentId"}


@dataclass(frozen=True)
class Kept:
    redmine: Redmine
    field_ids: Mapping[str, int]  # of custom fields, by the name that each had when it was written
    described: Sequence[web.CustomField] = ()  # those that a write has looked up, with their labels

    @classmethod
    def of(cls, redmine: Redmine, issue: RawIssue) -> Self:
        return cls(redmine, {}).knowing(issue)

    def knowing(self, issue: RawIssue) -> Self:
        """With the issue's other custom fields."""
        known = set(self.field_ids.values())
        others = {key_of(raw.name): raw.id for raw in issue.custom_fields if raw.id not in known}
        return replace(self, field_ids={**others, **self.field_ids})

    def labelled_by(self, wanted: Wanted) -> Self:
        return replace(self, described=[field for field, _ in wanted.custom.values])

    def held(self, issue: RawIssue) -> dict[str, Any]:
        state = state_of(issue)
        values = {name: _plain(state[name]) for name in KEYS}
        for raw in issue.custom_fields:
            values[self._name(raw.id, raw.name)] = self._custom(raw.id, values_of(raw))
        return values

    def asked(self, wanted: Wanted) -> dict[str, Any]:
        values = {name: _plain(value) for name, value in wanted.standard.items()}
        for field, held in wanted.custom.values:
            values[self._name(field.id, field.name)] = self._custom(field.id, held)
        return values

    def wanted(self, values: Values) -> Wanted:
        standard: dict[str, Any] = {}
        custom = []
        for name, value in values.items():
            if name not in KEYS:
                field = web.CustomField(self.field_ids[name], name.removeprefix(key_of("")))
                custom.append((field, texts_of(value)))
            elif isinstance(value, dict):
                standard[name] = Named(value["id"], value["name"])
            else:
                standard[name] = "" if value is None else value
        return Wanted(standard, CustomValues(custom))

    def changed_in(self, journals: Iterable[RawJournal]) -> set[str]:
        details = [detail for journal in journals for detail in journal.details]
        names = {_BY_ATTRIBUTE.get(detail.name, "") for detail in details if detail.property == "attr"}
        return names | {self._name(int(detail.name), "") for detail in details if detail.property == "cf"}

    def ids_of(self, names: Collection[str]) -> dict[str, int]:
        return {name: field_id for name, field_id in self.field_ids.items() if name in names}

    def is_file(self, name: str) -> bool:
        return web.Learnt.by(self.redmine).formats.get(self.field_ids.get(name, 0)) == "attachment"

    def _name(self, field_id: int, current: str) -> str:
        return next((name for name, known in self.field_ids.items() if known == field_id), key_of(current))

    def _custom(self, field_id: int, held: list[str]) -> Any:
        field = next((field for field in self.described if field.id == field_id), None)
        values = for_journal(self.redmine, field_id, held, field)
        if len(values) > 1:
            return values
        return values[0] if values else None


def texts_of(value: Any) -> list[str]:
    """What Redmine stores for a kept custom value."""
    members = value if isinstance(value, list) else [value]
    return [member["id"] if isinstance(member, dict) else member for member in members if member]


def _plain(value: Any) -> Any:
    if isinstance(value, Named):
        return named(value.id, value.name)
    return None if value == "" else value
