"""Typed records of server responses, so that mypy checks every field that is read."""

from datetime import datetime
from types import GenericAlias
from typing import TypeVar, cast, get_origin

import msgspec

from forgehand.core.errors import Unavailable

Value = TypeVar("Value")


class Record(msgspec.Struct, frozen=True):
    """Declare only the fields that are read; others are ignored. A field that is null or absent gets its default."""


class Empty(Record, frozen=True):
    """For a response whose content does not matter."""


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
        cause = f"The server's answer has an unexpected form: {error}"
        raise Unavailable(cause, "Check the instance's URL. If it is right, report this with its version") from None


def list_of(kind: type[Value]) -> type[list[Value]]:
    """`list[kind]`, which mypy rejects when `kind` is a variable."""
    return cast(type[list[Value]], GenericAlias(list, kind))


def origin(author: str | None, created: datetime | None) -> str:
    """Text to append to an entry's name, to distinguish it from a duplicate after a write's response was lost."""
    suffix = ""
    if author:
        suffix += f" by {author}"
    if created:
        suffix += f", made at {created.isoformat().replace('+00:00', 'Z')}"
    return suffix
