"""Custom values as people see them. The API returns a bare id for a key/value, user, version or file field."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any, Literal, Protocol, TypeVar

from forgehand.core.errors import Failure
from forgehand.core.journal.values import named
from forgehand.core.parallel import gather_limited
from forgehand.redmine.audience.screening import marked_like
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import web
from forgehand.redmine.domain.days import end_of, start_of
from forgehand.redmine.records import RawAttachment, RawCustomValue, RawIssue, RawTimeEntry

Label = str | list[str]
Value = Label | list[str | None] | None
_Key = tuple[int | str, ...]  # a field's id and its values


class HasCustomFields(Protocol):
    @property
    def id(self) -> int: ...

    @property
    def custom_fields(self) -> Sequence[RawCustomValue]: ...


Holder = TypeVar("Holder", bound=HasCustomFields)


def values_of(field: RawCustomValue) -> list[str]:
    items = field.value if isinstance(field.value, list) else [field.value]
    return [item for item in items if item]


def for_journal(redmine: Redmine, field_id: int, held: list[str], field: web.CustomField | None = None) -> list[Any]:
    """Each value with its label, where `field` or an earlier page has told it. It sends no request."""
    learnt = web.Learnt.by(redmine)
    is_bool = "bool" in (learnt.formats.get(field_id), field and field.format)
    labels = {"0": "No", "1": "Yes"} if is_bool else {}
    labels |= learnt.choices.get(field_id, {})
    if field and field.choices:
        labels |= field.choices
    return [named(value, labels[value]) if labels.get(value, value) != value else value for value in held]


@dataclass(frozen=True)
class Labels:
    """The labels for the custom values that are stored as ids, for a set of records."""

    _by_value: Mapping[_Key, Label]

    def of(self, field: RawCustomValue) -> Label | None:
        return self._by_value.get(_key(field))

    def shown(self, field: RawCustomValue) -> Value:
        """Its label, or else its value."""
        return self._by_value.get(_key(field), field.value)

    def filled(self, fields: Sequence[RawCustomValue]) -> dict[str, Value]:
        """What is shown for each field that is not empty, by name."""
        return {field.name: self.shown(field) for field in fields if values_of(field)}


NO_LABELS = Labels({})


async def find_labels(
    redmine: Redmine, kind: Literal["issue", "project", "version", "user"], records: Sequence[HasCustomFields]
) -> Labels:
    """For an issue, the choices that its journals name are learnt too."""
    return await _find(redmine, records, lambda raw: web.shown_values(redmine, kind, raw.id, raw.custom_fields))


async def find_time_labels(redmine: Redmine, entries: Sequence[RawTimeEntry]) -> Labels:
    def shown_in(entry: RawTimeEntry) -> Awaitable[dict[int, str]]:
        day = date.fromisoformat(entry.spent_on)
        return web.shown_in_time_entry(redmine, entry, start_of(day), end_of(day))

    return await _find(redmine, entries, shown_in)


async def files_in_fields(redmine: Redmine, issue: RawIssue) -> list[RawAttachment]:
    """The attachments in an issue's file fields, which its `attachments` leave out. Find its labels first."""
    formats = web.Learnt.by(redmine).formats
    file_ids = []
    for field in issue.custom_fields:
        if formats.get(field.id) == "attachment":
            file_ids += values_of(field)

    return [file for file in await gather_limited(partial(_file_in, redmine, issue), file_ids) if file]


async def _file_in(redmine: Redmine, holder: RawIssue | RawTimeEntry, file_id: str) -> RawAttachment | None:
    return await redmine.in_fields_of(holder).find_visible(RawAttachment, "attachments", file_id, key="attachment")


async def _screened_file_names(redmine: Redmine, record: HasCustomFields) -> dict[int, str]:
    """A web page shows a file's name without its author, who may be an outsider where the project is public."""
    formats = web.Learnt.by(redmine).formats
    fields = [field for field in record.custom_fields if formats.get(field.id) == "attachment" and values_of(field)]
    if not fields or not isinstance(record, RawIssue | RawTimeEntry):
        return {}
    if not (await redmine.audiences.place(record.project.id)).audience.may_be_public:
        return {}
    files = {field.id: await _file_in(redmine, record, values_of(field)[0]) for field in fields}
    return {field_id: file.filename if file else "" for field_id, file in files.items()}


async def _find(
    redmine: Redmine, records: Sequence[Holder], shown_in: Callable[[Holder], Awaitable[dict[int, str]]]
) -> Labels:
    learnt = web.Learnt.by(redmine)
    shown: dict[_Key, str] = {}

    def missing(record: Holder) -> list[_Key]:
        keys = [_key(field) for field in record.custom_fields if learnt.lacks_labels(field.id, values_of(field))]
        return [key for key in keys if key not in shown]

    async def read(record: Holder) -> None:
        with suppress(Failure):  # the values then stay ids
            texts = await shown_in(record) | await _screened_file_names(redmine, record)
            shown.update({_key(field): texts[field.id] for field in record.custom_fields if field.id in texts})

    # The labels learnt from the first record usually cover the others too.
    unlabelled = [record for record in records if missing(record) or _has_ids_in_history(learnt, record)]
    await gather_limited(read, unlabelled[:1])
    holders: dict[_Key, Holder] = {}
    for record in records:
        holders |= dict.fromkeys(missing(record), record)
    await gather_limited(read, holders.values())

    labels = {}
    for record in records:
        for field in record.custom_fields:
            if learnt.may_be_ids(field.id, values_of(field)):
                labels[_key(field)] = _label(learnt, field, shown.get(_key(field)))
    return Labels(labels)


def _label(learnt: web.Learnt, field: RawCustomValue, shown: str | None) -> Label:
    values = values_of(field)
    field_format = learnt.formats.get(field.id)
    if field_format == "attachment":
        return marked_like(shown, f"{shown or 'a file'} (attachment {values[0]})")
    if shown and learnt.lacks_labels(field.id, values):
        texts = _split(shown, values, field_format)
    else:
        choices = learnt.choices.get(field.id, {})
        prefix = "id " if field_format else ""
        texts = [choices.get(value, prefix + value) for value in values]
    return texts if isinstance(field.value, list) else texts[0]


def _split(shown: str, values: list[str], field_format: str | None) -> list[str]:
    """Splits the one text that is shown for several values into a label for each, where that is possible."""
    is_number = field_format is None and shown.replace(",", "") == values[0]
    if is_number:
        return values
    parts = shown.split(", ")
    return parts if len(parts) == len(values) else [shown]


def _key(field: RawCustomValue) -> _Key:
    return field.id, *values_of(field)


def _has_ids_in_history(learnt: web.Learnt, record: HasCustomFields) -> bool:
    if not isinstance(record, RawIssue):
        return False
    for journal in record.journals:
        for detail in journal.details:
            if detail.property != "cf":
                continue
            values = [value for value in (detail.old_value, detail.new_value) if value]
            if any(learnt.lacks_labels(int(detail.name), [value]) for value in values):
                return True
    return False
