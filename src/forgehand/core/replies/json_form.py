"""Data as JSON: the form that programs may rely on."""

from collections.abc import Callable
from datetime import UTC, date, datetime
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from forgehand.core.arguments import Schema, shape_of
from forgehand.core.replies import Image, Page, Text, field_names, fields_of, is_record

Naming = Callable[[str], str]


def to_json(data: Any, naming: Naming, *, keep_empty: bool = False) -> Any:
    """Plain JSON values. A cut field `x` gains a sibling `x_truncated` that holds the marker."""
    if isinstance(data, Page):
        about = {"total": data.total, "note": data.note, "truncated": data.truncated}
        return {"items": to_json(data.items, naming)} | {k: v for k, v in about.items() if v is not None}
    if is_record(data):
        return _record(data, naming, keep_empty)
    if isinstance(data, list | tuple):
        return [to_json(item, naming) for item in data]
    if isinstance(data, dict):
        return {key: to_json(value, naming) for key, value in data.items()}
    if isinstance(data, datetime):
        return data.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return data.isoformat() if isinstance(data, date) else data


def _record(record: Any, naming: Naming, keep_empty: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in fields_of(record).items():
        if isinstance(value, Image):
            continue
        inner = value.content if isinstance(value, Text) else value.items if isinstance(value, Page) else value
        plain = to_json(inner, naming)
        if keep_empty or plain not in (None, "", [], {}):
            fields[naming(name)] = plain
        if isinstance(value, Page) and value.note:
            fields[naming(f"{name}_note")] = value.note
        if isinstance(value, Text | Page) and value.truncated:
            fields[naming(f"{name}_truncated")] = value.truncated
    return fields


def output_schema(hint: Any, naming: Naming) -> Schema:
    """The schema of what `to_json` makes of that type. Only numbers and booleans are never left out."""
    if get_origin(hint) is list:
        return {"type": "array", "items": output_schema(get_args(hint)[0], naming)}
    if is_record(hint) and hint is not Text:
        declared = get_type_hints(hint)
        hints = {name: declared[name] for name in field_names(hint, in_text=False)}
        present = {name: _without_none(member) for name, member in hints.items()}
        properties = {naming(n): output_schema(h, naming) for n, h in present.items() if h is not Image}
        required = [naming(name) for name, member in hints.items() if member in (int, float, bool)]
        return {"type": "object", "properties": properties} | ({"required": required} if required else {})
    return {"type": "string"} if hint in (date, datetime, Text) else shape_of(hint).schema


def _without_none(hint: Any) -> Any:
    if get_origin(hint) in (Union, UnionType):
        return next(member for member in get_args(hint) if member is not NoneType)
    return hint
