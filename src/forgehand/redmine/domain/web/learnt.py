"""Remembers the formats and choices of custom fields between calls, which saves reading pages again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from forgehand.core.client import CACHED_SECONDS
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.web.answers import CustomField

HELD_BY_ID = ("enumeration", "user", "version", "attachment")
FORMATS_KEPT_SECONDS = 3600  # a field's format never changes


@dataclass(frozen=True)
class Learnt:
    """What has been learnt for this user so far, by field id."""

    formats: dict[int, str]
    choices: dict[int, dict[str, str]]

    @classmethod
    def by(cls, redmine: Redmine) -> Self:
        http = redmine.http
        formats: dict[int, str] = http.shared.kept((http.instance, "formats"), FORMATS_KEPT_SECONDS, dict)
        return cls(formats, http.shared.kept((http.instance, http.token, "choices"), CACHED_SECONDS, dict))

    def add(self, fields: Iterable[CustomField]) -> None:
        for field in fields:
            if field.format:
                self.formats[field.id] = field.format
                self.choices.setdefault(field.id, {}).update(field.choices or {})

    def may_be_ids(self, field_id: int, values: Sequence[str]) -> bool:
        if not values or not all(value.isdecimal() for value in values):
            return False
        return field_id not in self.formats or self.formats[field_id] in HELD_BY_ID

    def lacks_labels(self, field_id: int, values: Sequence[str]) -> bool:
        choices = self.choices.get(field_id, {})
        return self.may_be_ids(field_id, values) and any(value not in choices for value in values)
