"""The values to write to custom fields. Each is read by its field's format, never by what it looks like."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any

from forgehand.core.errors import Forbidden, InvalidInput, looking_up
from forgehand.core.http.connection import Segment
from forgehand.core.names import Choice, resolve, resolve_each
from forgehand.core.operations import Risk
from forgehand.core.records import Empty, Record
from forgehand.core.times import has_relative_day, parse_day, with_dates
from forgehand.core.writes import Fields
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups, web
from forgehand.redmine.domain.custom_fields.known import KnownField, resolve_field
from forgehand.redmine.domain.custom_fields.labels import HasCustomFields, values_of
from forgehand.redmine.domain.days import today
from forgehand.redmine.domain.lookups.people import resolve_person
from forgehand.redmine.domain.web import CustomField
from forgehand.redmine.records import RawCustomValue

CustomFields = Annotated[dict[str, Any] | None, "Name: text, list, boolean or null"]

WITH_CHOICES = ("list", "enumeration", "user", "version")
FREE_TEXT = ("string", "text", "link")
PLACEHOLDER = "(to follow)"
ANSWERS = dict.fromkeys(("true", "yes", "on", "1"), "1") | dict.fromkeys(("false", "no", "off", "0"), "0")


class _RawHolder(Record, frozen=True):
    """A time entry, a version or a project."""

    custom_fields: list[RawCustomValue] = []


@dataclass(frozen=True)
class CustomValues:
    """What one write asks of custom fields, as Redmine stores it."""

    values: Sequence[tuple[CustomField, list[str]]] = ()

    def body(self) -> list[Fields] | None:
        if not self.values:
            return None
        return [{"id": field.id, "value": _text_or_list(held)} for field, held in self.values]

    def without_text(self) -> "CustomValues":
        """For a record that may turn out public.

        Texts that may be required get a placeholder, and the others are left out.
        """
        kept = []
        for field, held in self.values:
            may_be_required = field.required or (field.required is None and field.format)
            if not _is_text(field, held):
                kept.append((field, held))
            elif may_be_required:
                kept.append((field, [PLACEHOLDER]))
        return CustomValues(kept)

    def ids(self) -> dict[str, int]:
        return {key_of(field.name): field.id for field, _ in self.values}

    def asked(self) -> dict[str, Any]:
        return {key_of(field.name): _comparable(field, held) for field, held in self.values}

    def stored(self, record: HasCustomFields) -> dict[str, Any]:
        """What the record holds, under every name in `asked`."""
        held = {raw.id: values_of(raw) for raw in record.custom_fields}
        return {key_of(field.name): _comparable(field, held.get(field.id, [])) for field, _ in self.values}


def key_of(name: str) -> str:
    return f"customFields.{name}"


def typed_fields(typed: Mapping[str, Any]) -> str:
    return f"the custom field {', '.join(typed)}"


async def values_for_record(
    redmine: Redmine,
    typed: Mapping[str, Any] | None,
    kind: web.RecordKind,
    project_id: int | None,
    old: HasCustomFields | None = None,
) -> CustomValues:
    """For a time entry, a version or a project. `old` is the one to be changed."""
    if not typed:
        return CustomValues()
    with looking_up(typed_fields(typed)):
        described = await web.describe_for_record(redmine, typed, kind, project_id)
        if old:
            held = old.custom_fields
            gap = None
        else:
            held = await _fields_of_another(redmine, kind, project_id)
            gap = "Redmine shows this user no whole list of them"
    return await resolve_values(redmine, project_id, typed, web.UNKNOWN, held, gap, described)


async def _fields_of_another(redmine: Redmine, kind: web.RecordKind, project_id: int | None) -> list[RawCustomValue]:
    """The fields of another record, without their values."""

    async def listed(*path: Segment, **query: Any) -> list[_RawHolder] | None:
        return await redmine.unshown.find_visible(list[_RawHolder], *path, key=str(path[-1]), **query)

    if kind == "time_entry":
        others = await listed("time_entries", limit=1)
    elif kind == "version" and project_id:
        others = await listed("projects", project_id, "versions")
    else:
        others = await listed("projects", limit=1)
    if not others:
        return []
    return [RawCustomValue(raw.id, raw.name) for raw in others[0].custom_fields]


async def resolve_values(
    redmine: Redmine,
    project_id: int | None,
    typed: Mapping[str, Any],
    settable: Sequence[CustomField] | web.Unknown,
    held: Sequence[RawCustomValue],
    gap: str | None = None,
    described: Mapping[int, CustomField] | None = None,
) -> CustomValues:
    """`settable` are the only fields that may be set, and `held` are the fields as the API shows them.

    `gap` says why those two may lack some. `described` has formats and choices from elsewhere.
    """
    offered = {field.id: field for field in settable or ()}
    learnt = web.Learnt.by(redmine)
    learnt.add(offered.values())
    fields = {**offered, **(described or {})}
    nameable = fields if gap else offered
    known = {field.id: KnownField(field.id, field.name) for field in nameable.values()}
    known |= {raw.id: KnownField(raw.id, raw.name) for raw in held}
    old_values = {raw.id: values_of(raw) for raw in held}

    resolved: dict[int, tuple[CustomField, list[str]]] = {}
    for name, value in typed.items():
        meant = resolve_field(name, list(known.values()), gap)
        if meant.id in resolved:
            raise InvalidInput(f"The custom field {meant.name} was given twice", "Pass it once")
        if settable is not web.UNKNOWN and meant.id not in offered:
            cause = f"The custom field {meant.name} is read-only for this user here. Nothing was stored"
            raise Forbidden(cause, "Leave it out, or ask a manager of the project")
        if meant.id in fields:
            field = replace(fields[meant.id], name=meant.name)
        else:
            field = CustomField(meant.id, meant.name, learnt.formats.get(meant.id))
        values = await stored_as(redmine, project_id, field, value)
        if len(values) > 1 and field.multiple is False:
            raise InvalidInput(f"The custom field {field.name} takes one value", "Pass one")
        await _check_file(redmine, field, old_values.get(field.id, []), values)
        resolved[field.id] = (field, values)
    return CustomValues(list(resolved.values()))


async def stored_as(redmine: Redmine, project_id: int | None, field: CustomField, value: Any) -> list[str]:
    """What Redmine holds for a value, or for a list of them."""
    items = value if isinstance(value, list) else [value]
    values: list[str] = []
    for item in items:
        text = _as_text(field, item)
        if not text.strip():
            continue
        if field.format in WITH_CHOICES:
            values += await _chosen(redmine, project_id, field, text)
        else:
            values.append(_plain(field, await with_callers_dates(redmine, field, text)))
    return list(dict.fromkeys(values))


async def with_callers_dates(redmine: Redmine, field: CustomField, text: str) -> str:
    """Only in a date field is `today` a day. Elsewhere it is a word."""
    if field.format == "date" and has_relative_day(text):
        return with_dates(text, await today(redmine))
    return text


def _as_text(field: CustomField, item: object) -> str:
    if isinstance(item, dict | list):
        raise InvalidInput(f"{field.name} takes a text, a number, true, false or a list of texts", "Correct it")
    if item is None:
        return ""
    if isinstance(item, bool):
        return str(int(item)) if field.format is None else str(item).lower()
    if isinstance(item, float) and item.is_integer():
        return str(int(item))
    return str(item)


async def _chosen(redmine: Redmine, project_id: int | None, field: CustomField, text: str) -> list[str]:
    if field.choices is None:
        return [await _without_choices(redmine, project_id, field, text.strip())]
    noun = f"choice of {field.name}"
    choices = [Choice(value, label) for value, label in field.choices.items()]
    try:
        found = resolve_each(noun, [text], choices) if field.multiple else [resolve(noun, text, choices)]
    except InvalidInput:
        if field.format == "user":
            with suppress(InvalidInput):  # a login, a first name or `me`
                person = await resolve_person(redmine, project_id, text)
                if str(person.id) in field.choices:
                    return [str(person.id)]
        raise
    return [str(choice.id) for choice in found]


async def _without_choices(redmine: Redmine, project_id: int | None, field: CustomField, text: str) -> str:
    """Redmine itself refuses a value that is not one of the choices."""
    if field.format == "user":
        return str((await resolve_person(redmine, project_id, text)).id)
    if field.format == "version" and project_id:
        return str(resolve("version", text, await lookups.versions(redmine, project_id)).id)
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
        cause = f"The format of {field.name} could not be read, so it is not known whether it is a yes/no field"
        raise InvalidInput(cause, "If it is, pass true or false without quotes")
    return text


async def may_hold_file(redmine: Redmine, field_format: str | None, held: list[str]) -> bool:
    if field_format is not None:
        return field_format == "attachment"
    if len(held) != 1 or not held[0].isdecimal():
        return False
    return await redmine.find_visible(Empty, "attachments", held[0]) is not None


async def _check_file(redmine: Redmine, field: CustomField, old: list[str], new: list[str]) -> None:
    """Any other value destroys the file that a file field holds."""
    if new == old or not await may_hold_file(redmine, field.format, old):
        return
    if new:
        verb = "is" if field.format else "may be"
        cause = f"{field.name} {verb} a file field, and takes no text. Nothing was stored"
        raise InvalidInput(cause, "Attach the file to the issue instead, or use the web page")
    redmine.call.require_full_access(Risk.ERASES, f"Emptying {field.name} deletes its file, and so")


def _is_text(field: CustomField, values: list[str]) -> bool:
    if field.format is None:
        return bool(re.search(r"[^\d.+-]", "".join(values)))
    return field.format in FREE_TEXT


def _comparable(field: CustomField, values: list[str]) -> str | list[str]:
    if field.format in web.HELD_BY_ID:
        choices = field.choices or {}
        values = [f"{choices.get(value, '')} (id {value})".lstrip() for value in values]
    return _text_or_list(values)


def _text_or_list(values: list[str]) -> str | list[str]:
    return values if len(values) > 1 else "".join(values)
