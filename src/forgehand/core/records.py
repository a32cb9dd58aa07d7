"""Typed records of what a server answers, so that mypy checks every field that is read."""

from typing import TypeVar, get_origin

import msgspec

Value = TypeVar("Value")


class Record(msgspec.Struct, frozen=True):
    """Declare only the fields that are read; others are ignored. A field that is null or absent gets its default."""


class Empty(Record, frozen=True):
    """For an answer of which only its existence matters."""


class UnexpectedForm(Exception):
    """The message names the field, and what it should have been."""


def without_nulls(fields: dict[str, object]) -> dict[str, object]:
    """The JSON decoder's hook for objects. Servers write null for an empty list, text or reference alike."""
    return {name: value for name, value in fields.items() if value is not None}


def converted(kind: type[Value], decoded: object, key: str | None = None) -> Value:
    """`key` names the field that wraps the value, if one does."""
    if key and isinstance(decoded, dict):
        decoded = decoded.get(key)
    if decoded is None and get_origin(kind) is list:
        decoded = []
    try:
        return msgspec.convert(decoded, kind, strict=False)
    except msgspec.ValidationError as error:
        raise UnexpectedForm(str(error)) from None
