"""The values to write to custom fields. Each is read by its field's format, never by what it looks like."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from forgehand.core.errors import Forbidden, InvalidInput, looking_up
from forgehand.core.http.connection import Segment
from forgehand.core.names import resolve, resolve_each
from forgehand.core.times import parse_day
from forgehand.redmine.client import Json, Raw, Redmine
from forgehand.redmine.custom_fields.known import resolve_field
from forgehand.redmine.custom_fields.labels import HELD_BY_ID, Labels, values_of
from forgehand.redmine.lookups.people import resolve_person
from forgehand.redmine.records import RawCustomValue
from forgehand.redmine.web_pages import CustomField, Form, Record, blank_form

CustomFields = Annotated[dict[str, Any] | None, "Name: text, list, boolean or null"]

WITH_CHOICES = ("list", "enumeration", "user", "version")
ANSWERS = dict.fromkeys(("true", "yes", "on", "1"), "1") | dict.fromkeys(("false", "no", "off", "0"), "0")


@dataclass(frozen=True)
class CustomValues:
    """What one write asks of custom fields, as Redmine stores it."""

    values: Sequence[tuple[CustomField, list[str]]] = ()

    def body(self) -> list[Json] | None:
        return [{"id": field.id, "value": held if held[1:] else "".join(held)} for field, held in self.values] or None

    def asked(self) -> dict[str, Any]:
        return {key_of(field.name): _comparable(field, held) for field, held in self.values}

    def stored(self, record: Raw) -> dict[str, Any]:
        """What the record holds, under every name in `asked`."""
        held = {raw["id"]: values_of(raw) for raw in record.get("custom_fields", [])}
        return {key_of(field.name): _comparable(field, held.get(field.id, [])) for field, _ in self.values}


def key_of(name: str) -> str:
    return f"customFields.{name}"


def typed_fields(typed: Mapping[str, Any]) -> str:
    return f"the custom field {', '.join(typed)}"


async def values_by_form(
    redmine: Redmine,
    typed: Mapping[str, Any] | None,
    method: str,
    *path: Segment,
    record: Record,
    project_id: int | None,
    old: Raw | None = None,
) -> CustomValues:
    """For a record whose form is submitted to `path`. `old` is the one to be changed."""
    if not typed:
        return CustomValues()
    with looking_up(typed_fields(typed)):
        form = await blank_form(redmine, method, *path, record=record)
    held = (old or {}).get("custom_fields", [])
    gap = None if old else "Redmine's form could not be read"
    return await resolve_values(redmine, project_id, typed, form, held, gap)


async def resolve_values(
    redmine: Redmine,
    project_id: int | None,
    typed: Mapping[str, Any],
    form: Form | None,
    held: Sequence[RawCustomValue],
    gap: str | None = None,
) -> CustomValues:
    """`held` are the fields as the API shows them. Without a form they are all that is known, but for the `gap`."""
    offered = {field.id: field for field in form.custom_fields} if form else {}
    (Labels.known(redmine)).learn(offered.values())
    known = {field.id: {"id": field.id, "name": field.name} for field in offered.values()} | {r["id"]: r for r in held}
    resolved: dict[int, tuple[CustomField, list[str]]] = {}
    for name, value in typed.items():
        raw = resolve_field(name, list(known.values()), None if form else gap)
        if raw["id"] in resolved:
            raise InvalidInput(f"The custom field {raw['name']} was given twice", "Pass it once")
        if form and raw["id"] not in offered:
            cause = f"The custom field {raw['name']} is read-only for this user here. Nothing was stored"
            raise Forbidden(cause, "Leave it out, or ask a manager of the project")
        field = offered.get(raw["id"]) or CustomField(raw["id"], raw["name"])
        values = await stored_as(redmine, project_id, field, value)
        if values[1:] and field.multiple is False:
            raise InvalidInput(f"The custom field {field.name} takes one value", "Pass one")
        await _check_file(redmine, field, values_of(raw), values)
        resolved[field.id] = (field, values)
    return CustomValues(list(resolved.values()))


async def stored_as(redmine: Redmine, project_id: int | None, field: CustomField, value: Any) -> list[str]:
    """What Redmine holds for a value, or for a list of them."""
    values: list[str] = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict | list):
            raise InvalidInput(f"{field.name} takes a text, a number, true, false or a list of texts", "Correct it")
        if isinstance(item, bool):
            text = str(int(item)) if field.format is None else str(item).lower()
        else:
            text = "" if item is None else str(int(item) if isinstance(item, float) and item.is_integer() else item)
        if text.strip() and field.format in WITH_CHOICES:
            values += await _chosen(redmine, project_id, field, text)
        elif text.strip():
            values.append(_plain(field, text))
    return list(dict.fromkeys(values))


async def _chosen(redmine: Redmine, project_id: int | None, field: CustomField, text: str) -> list[str]:
    noun, choices = f"choice of {field.name}", field.choices or {}
    entries = [{"id": value, "name": label} for value, label in choices.items()]
    try:
        found = resolve_each(noun, [text], entries) if field.multiple else [resolve(noun, text, entries)]
    except InvalidInput:
        if field.format == "user":
            with suppress(InvalidInput):  # a login, a first name or `me`
                if (person := str((await resolve_person(redmine, project_id, text))["id"])) in choices:
                    return [person]
        raise
    return [entry["id"] for entry in found]


def _plain(field: CustomField, text: str) -> str:
    word = text.strip().lower()
    if field.format == "bool":
        answers = {label.lower(): value for value, label in (field.choices or {}).items()} | ANSWERS
        if word not in answers:
            raise InvalidInput(f"{field.name} is a yes/no field, and cannot hold {text[:80]!r}", "Pass true or false")
        return answers[word]
    if field.format == "date":
        try:
            return parse_day(text).isoformat()
        except ValueError as error:
            raise InvalidInput(f"{field.name} {error}", "Correct it") from None
    if field.format in ("int", "float"):
        return re.sub(r"^([+-]?\d+),(\d{1,2})$", r"\1.\2", word)
    if field.format is None and word in ANSWERS and not word.isdecimal():
        cause = f"Redmine's form could not be read, so it is not known whether {field.name} is a yes/no field"
        raise InvalidInput(cause, "If it is, pass true or false without quotes")
    return text


async def _check_file(redmine: Redmine, field: CustomField, old: list[str], new: list[str]) -> None:
    """Any other value destroys the file that a file field holds."""
    may_hold_one = field.format is None and len(old) == 1 and old[0].isdecimal()
    if new == old or not (
        field.format == "attachment" or (may_hold_one and await redmine.find_visible("attachments", *old))
    ):
        return
    if new:
        cause = f"{field.name} {'may be' if may_hold_one else 'is'} a file field, and takes no text. Nothing was stored"
        raise InvalidInput(cause, "Attach the file to the issue instead, or use the web page")
    redmine.call.require_full_access(f"Emptying {field.name} deletes its file, and so")


def _comparable(field: CustomField, values: list[str]) -> str | list[str]:
    if field.format in HELD_BY_ID:
        values = [f"{(field.choices or {}).get(value, '')} (id {value})".lstrip() for value in values]
    return values if values[1:] else "".join(values)
