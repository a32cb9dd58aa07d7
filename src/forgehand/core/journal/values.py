"""The values that the journal keeps for a field, and how they are compared and shown.

A value is plain JSON: a text, number or boolean, None for an empty field, a `named` reference, a `withheld` text, or a
list of these, whose order does not matter.
"""

import hashlib
import json
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import msgspec

Values = Mapping[str, Any]

_SHOWN_CHARACTERS = 120
_CONTEXT = 20
_NAMING_FIELDS = ("name", "login", "title", "filename")


def named(id_: int | str, name: str | None) -> dict[str, Any]:
    """A reference, such as a label. It is compared by id, since it may be renamed, and shown by name."""
    return {"id": id_, "name": name}


def withheld(value: Any) -> dict[str, str]:
    """Stands for a value that must not be stored. It can be compared, but not restored."""
    return {"withheld": hashlib.sha256(json.dumps(_comparable(value)).encode()).hexdigest()}


def is_withheld(value: Any) -> bool:
    return isinstance(value, dict) and "withheld" in value


def as_value(raw: Any) -> Any:
    """A field of a server's record as a value: a date becomes text, and a nested record a reference."""
    raw = msgspec.to_builtins(raw)
    if isinstance(raw, list | tuple):
        return [as_value(member) for member in raw]
    if isinstance(raw, dict) and "id" in raw:
        return named(raw["id"], name_in(raw))
    return raw


def as_values(raw: Values) -> dict[str, Any]:
    return {name: as_value(value) for name, value in raw.items()}


def name_in(record: Values) -> str | None:
    return next((str(record[field]) for field in _NAMING_FIELDS if record.get(field)), None)


def same(one: Any, other: Any) -> bool:
    """Ignores line ends, outer spaces, the order of a list, and the kind of empty value."""
    if is_withheld(one) != is_withheld(other):
        return bool(withheld(one) == other or withheld(other) == one)
    return bool(_comparable(one) == _comparable(other))


def differing(before: Values, after: Values) -> list[str]:
    return [name for name in {**before, **after} if not same(before.get(name), after.get(name))]


def without(members: list[Any] | None, others: list[Any] | None) -> list[Any]:
    """The members that are not among the others."""
    return [member for member in members or [] if not any(same(member, other) for other in others or [])]


def shown(value: Any) -> Any:
    """A value as a reply shows it. A long text ends in …."""
    if isinstance(value, list):
        return [shown(member) for member in value]
    if is_withheld(value):
        return "[not kept]"
    if isinstance(value, dict) and "id" in value:
        return value.get("name") or value["id"]
    if isinstance(value, str) and len(value) > _SHOWN_CHARACTERS:
        return f"{value[:_SHOWN_CHARACTERS]}…"
    return value


def shown_pair(before: Any, after: Any) -> tuple[Any, Any]:
    """Like `shown`, but two long texts are shown from where they differ."""
    if isinstance(before, str) and isinstance(after, str) and max(len(before), len(after)) > _SHOWN_CHARACTERS:
        start = sum(takewhile(bool, map(str.__eq__, before, after))) - _CONTEXT
        if start > 0:
            return shown(f"…{before[start:]}"), shown(f"…{after[start:]}")
    return shown(before), shown(after)


def in_words(value: Any) -> str:
    """A `shown` value, for a sentence."""
    if value is None or value in ("", []):
        return "none"
    if isinstance(value, list):
        return f"[{', '.join(map(in_words, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return " ".join(str(value).split())


def digest(*parts: object) -> str:
    return hashlib.sha256("\n".join(map(str, parts)).encode(errors="replace")).hexdigest()[:32]


def _comparable(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip() or None
    if isinstance(value, list):
        return sorted({repr(_comparable(member)) for member in value}) or None
    if isinstance(value, dict) and "id" in value:
        return value["id"]
    if value is False:
        return None
    return value
