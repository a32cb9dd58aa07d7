"""The values to write to custom fields. Each is read by its field's format, never by what it looks like."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

from forgehand.core.errors import Forbidden, InvalidInput, looking_up
from forgehand.core.names import resolve, resolve_each
from forgehand.core.times import parse_day
from forgehand.core.untyped import Json, Raw
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.custom_fields import formats
from forgehand.redmine.domain.custom_fields.known import resolve_field
from forgehand.redmine.domain.custom_fields.labels import HELD_BY_ID, Labels, values_of
from forgehand.redmine.domain.lookups.people import resolve_person
from forgehand.redmine.domain.web.pages import CustomField, Form, Record
from forgehand.redmine.records import RawCustomValue

CustomFields = Annotated[dict[str, Any] | None, "Name: text, list, boolean or null"]

WITH_CHOICES = ("list", "enumeration", "user", "version")
FREE_TEXT = ("string", "text", "link")
PLACEHOLDER = "(to follow)"
ANSWERS = dict.fromkeys(("true", "yes", "on", "1"), "1") | dict.fromkeys(("false", "no", "off", "0"), "0")


@dataclass(frozen=True)
class CustomValues:
    """What one write asks of custom fields, as Redmine stores it."""

    values: Sequence[tuple[CustomField, list[str]]] = ()

    def body(self) -> list[Json] | None:
        return [{"id": field.id, "value": held if held[1:] else "".join(held)} for field, held in self.values] or None

    def without_text(self) -> "CustomValues":
        """For a record that may turn out public. A text that may be required is replaced, and others are left out."""
        kept = []
        for field, held in self.values:
            is_text = field.format in FREE_TEXT or (field.format is None and re.search(r"[^\d.+-]", "".join(held)))
            if not is_text:
                kept.append((field, held))
            elif field.required or (field.required is None and field.format):
                kept.append((field, [PLACEHOLDER]))
        return CustomValues(kept)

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


async def values_for_record(
    redmine: Redmine, typed: Mapping[str, Any] | None, record: Record, project_id: int | None, old: Raw | None = None
) -> CustomValues:
    """For a time entry, a version or a project. `old` is the one to be changed."""
    if not typed:
        return CustomValues()
    sources: list[formats.Source] = []
    if record == "time_entry":
        sources.append(partial(formats.on_issue_form, redmine, record, project_id))
    sources.append(partial(formats.in_definitions, redmine, record))
    sources.append(partial(formats.in_filters, redmine, record, project_id))
    if record == "time_entry":
        sources.append(partial(formats.on_issue_form, redmine, record, None))
    with looking_up(typed_fields(typed)):
        described = await formats.describe(typed, sources)
        held = old.get("custom_fields", []) if old else await _fields_of_another(redmine, record, project_id)
    gap = None if old else "Redmine shows this user no whole list of them"
    return await resolve_values(redmine, project_id, typed, None, held, gap, described)


async def _fields_of_another(redmine: Redmine, record: Record, project_id: int | None) -> list[RawCustomValue]:
    """Without their values."""
    if record == "time_entry":
        key, answer = "time_entries", await redmine.find_visible("time_entries", limit=1)
    elif record == "version" and project_id:
        key, answer = "versions", await redmine.find_visible("projects", project_id, "versions")
    else:
        key, answer = "projects", await redmine.find_visible("projects", limit=1)
    if not answer or not answer[key]:
        return []
    return [RawCustomValue(id=raw["id"], name=raw["name"]) for raw in answer[key][0].get("custom_fields", [])]


async def resolve_values(
    redmine: Redmine,
    project_id: int | None,
    typed: Mapping[str, Any],
    form: Form | None,
    held: Sequence[RawCustomValue],
    gap: str | None = None,
    described: Mapping[int, CustomField] | None = None,
) -> CustomValues:
    """`form` has just the fields that may be set, and `held` are the fields as the API shows them.

    `gap` says why those two may lack some. `described` has formats and choices from elsewhere.
    """
    labels = Labels.known(redmine)
    offered = {field.id: field for field in form.custom_fields} if form else {}
    labels.learn(offered.values())
    fields = {**offered, **(described or {})}
    known: dict[int, Any] = {}
    for field in fields.values() if gap else offered.values():
        known[field.id] = {"id": field.id, "name": field.name}
    known |= {raw["id"]: raw for raw in held}
    resolved: dict[int, tuple[CustomField, list[str]]] = {}
    for name, value in typed.items():
        raw = resolve_field(name, list(known.values()), gap)
        if raw["id"] in resolved:
            raise InvalidInput(f"The custom field {raw['name']} was given twice", "Pass it once")
        if form and raw["id"] not in offered:
            cause = f"The custom field {raw['name']} is read-only for this user here. Nothing was stored"
            raise Forbidden(cause, "Leave it out, or ask a manager of the project")
        field = fields.get(raw["id"]) or CustomField(raw["id"], raw["name"], labels.formats.get(raw["id"]))
        field = replace(field, name=raw["name"])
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
    if field.choices is None:
        return [await _without_choices(redmine, project_id, field, text.strip())]
    noun, choices = f"choice of {field.name}", field.choices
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


async def _without_choices(redmine: Redmine, project_id: int | None, field: CustomField, text: str) -> str:
    """Redmine itself refuses a value that is no choice."""
    if field.format == "user":
        return str((await resolve_person(redmine, project_id, text))["id"])
    if field.format == "version" and project_id:
        return str(resolve("version", text, await lookups.versions(redmine, project_id))["id"])
    if field.format == "list":
        return text
    if by_id := re.fullmatch("id ([0-9]+)", text):
        return by_id[1]
    cause = f"{field.name} holds ids, and their labels could not be read. Nothing was stored"
    raise InvalidInput(cause, "Try again, or pass the choice's id, written as `id 7`")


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


async def may_hold_file(redmine: Redmine, field_format: str | None, held: list[str]) -> bool:
    if field_format is not None:
        return field_format == "attachment"
    return len(held) == 1 and held[0].isdecimal() and bool(await redmine.find_visible("attachments", held[0]))


async def _check_file(redmine: Redmine, field: CustomField, old: list[str], new: list[str]) -> None:
    """Any other value destroys the file that a file field holds."""
    if new == old or not await may_hold_file(redmine, field.format, old):
        return
    if new:
        cause = f"{field.name} {'is' if field.format else 'may be'} a file field, and takes no text. Nothing was stored"
        raise InvalidInput(cause, "Attach the file to the issue instead, or use the web page")
    redmine.call.require_full_access(f"Emptying {field.name} deletes its file, and so")


def _comparable(field: CustomField, values: list[str]) -> str | list[str]:
    if field.format in HELD_BY_ID:
        values = [f"{(field.choices or {}).get(value, '')} (id {value})".lstrip() for value in values]
    return values if values[1:] else "".join(values)
