"""Custom values as people see them. The API gives a bare id for a key/value, user, version or file field."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

from forgehand.core.client import CACHED_SECONDS
from forgehand.core.errors import Failure
from forgehand.core.parallel import gather_limited
from forgehand.core.untyped import Raw
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.days import end_of, start_of
from forgehand.redmine.domain.web.pages import CustomField, Record, WebPage, web_page
from forgehand.redmine.records import RawAttachment, RawCustomValue, RawIssue

HELD_BY_ID = ("enumeration", "user", "version", "attachment")
FORMATS_KEPT_SECONDS = 3600  # a field's format never changes


def values_of(field: RawCustomValue) -> list[str]:
    value = field.get("value")
    return [str(item) for item in (value if isinstance(value, list) else [value]) if item]


def filled_fields(raw: Raw) -> dict[str, Any]:
    """With the labels that `add_labels` has found."""
    return {
        field["name"]: field.get("label", field["value"]) for field in raw.get("custom_fields", []) if values_of(field)
    }


@dataclass(frozen=True)
class Labels:
    """What this user's pages have told so far, by the field's id."""

    formats: dict[int, str]
    choices: dict[int, dict[str, str]]

    @classmethod
    def known(cls, redmine: Redmine) -> Self:
        http = redmine.http
        formats: dict[int, str] = http.shared.kept((http.instance, "formats"), FORMATS_KEPT_SECONDS, dict)
        return cls(formats, http.shared.kept((http.instance, http.token, "choices"), CACHED_SECONDS, dict))

    def learn(self, fields: Iterable[CustomField]) -> None:
        for field in fields:
            if field.format:
                self.formats[field.id] = field.format
                self.choices.setdefault(field.id, {}).update(field.choices or {})

    def may_be_ids(self, field_id: int, values: Sequence[str]) -> bool:
        return bool(values) and all(map(str.isdecimal, values)) and self.formats.get(field_id, "user") in HELD_BY_ID

    def lacks(self, field_id: int, values: Sequence[str]) -> bool:
        return self.may_be_ids(field_id, values) and not self.choices.get(field_id, {}).keys() >= set(values)


async def add_labels(redmine: Redmine, kind: Record | str, records: Sequence[Raw]) -> Labels:
    """Gives each custom value that is an id its `label`. `kind` is that of a form's record, or `user`."""
    labels = Labels.known(redmine)
    shown: dict[tuple[object, ...], str] = {}

    def wanting(record: Raw) -> set[tuple[object, ...]]:
        fields = record.get("custom_fields", [])
        return {_key(field) for field in fields if labels.lacks(field["id"], values_of(field))} - shown.keys()

    async def read(record: Raw) -> None:
        with suppress(Failure):  # the values then stay ids
            page = await _PAGES[kind](redmine, record)
            form = page and page.form("issue")
            labels.learn(form.custom_fields if form and kind == "issue" else [])
            row = f"#time-entry-{record['id']}" if kind == "time_entry" else ""
            for field in record.get("custom_fields", []):
                if page and (seen := page.shown(field, row)):
                    labels.learn([CustomField(field["id"], field["name"], seen.format)])
                    shown[_key(field)] = seen.text

    # The first page mostly tells that the others are not needed.
    unlabelled = [record for record in records if wanting(record) or _has_ids_in_history(labels, record)]
    await gather_limited(read, unlabelled[:1])
    await gather_limited(read, {key: record for record in records for key in wanting(record)}.values())
    for field in (field for record in records for field in record.get("custom_fields", [])):
        if labels.may_be_ids(field["id"], values_of(field)):
            field["label"] = _label(labels, field, shown.get(_key(field)))
    return labels


async def files_in_fields(redmine: Redmine, issue: RawIssue) -> list[RawAttachment]:
    """The attachments that an issue's file fields hold, which Redmine leaves out of its `attachments`."""
    labels = await add_labels(redmine, "issue", [issue])
    fields = (field for field in issue.get("custom_fields", []) if labels.formats.get(field["id"]) == "attachment")
    ids = (file_id for field in fields for file_id in values_of(field))
    found = await gather_limited(lambda file_id: redmine.find_visible("attachments", file_id), ids)
    return [answer["attachment"] for answer in found if answer]


def _label(labels: Labels, field: RawCustomValue, shown: str | None) -> str | list[str]:
    values, kind = values_of(field), labels.formats.get(field["id"])
    if kind == "attachment":
        return f"{shown or 'a file'} (attachment {values[0]})"
    if shown and labels.lacks(field["id"], values):
        is_number = shown.replace(",", "") == values[0] and kind is None
        texts = values if is_number else parts if len(parts := shown.split(", ")) == len(values) else [shown]
    else:
        texts = [labels.choices.get(field["id"], {}).get(value, f"id {value}" if kind else value) for value in values]
    return texts if isinstance(field["value"], list) else texts[0]


def _key(field: RawCustomValue) -> tuple[object, ...]:
    return field["id"], *values_of(field)


def _has_ids_in_history(labels: Labels, issue: Raw) -> bool:
    details = (detail for journal in issue.get("journals", []) for detail in journal.get("details", []))
    return any(
        labels.lacks(int(detail["name"]), [value])
        for detail in details
        for value in (detail.get("old_value"), detail.get("new_value"))
        if detail["property"] == "cf" and value
    )


def _list_with(redmine: Redmine, entry: Raw) -> Awaitable[WebPage | None]:
    """A time entry has no page of its own."""
    columns = {"c[]": [f"cf_{field['id']}" for field in entry["custom_fields"]]}
    day = date.fromisoformat(entry["spent_on"])
    near = {"from": start_of(day), "to": end_of(day)}
    near |= {"user_id": entry["user"]["id"], "issue_id": entry.get("issue", {}).get("id")}
    return web_page(redmine, "projects", entry["project"]["id"], "time_entries", set_filter=1, **columns, **near)


def _own_page(route: str) -> Callable[[Redmine, Raw], Awaitable[WebPage | None]]:
    return lambda redmine, record: web_page(redmine, route, record["id"])


_PAGES = {kind: _own_page(f"{kind}s") for kind in ("issue", "project", "version", "user")} | {"time_entry": _list_with}
