"""Data as JSON: the form that programs may rely on."""

from collections.abc import Callable
from datetime import UTC, date, datetime
from typing import Any

from forgehand.core.replies import Image, Outsider, Page, Text, fields_of, is_record

Naming = Callable[[str], str]


def to_json(data: Any, naming: Naming, *, keep_empty: bool = False) -> Any:
    """Plain JSON values. A cut field `x` gains a sibling `x_truncated` that holds the marker."""
    if data is None or isinstance(data, (str, int, float)):
        return data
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
        inner = value
        if isinstance(value, Text):
            inner = value.content
        elif isinstance(value, Page):
            inner = value.items
        plain = to_json(inner, naming)
        if keep_empty or plain not in (None, "", [], {}):
            fields[naming(name)] = plain
        if isinstance(value, Outsider):
            fields["outsider"] = True
        if isinstance(value, Page) and value.note:
            fields[naming(f"{name}_note")] = value.note
        if isinstance(value, Text | Page) and value.truncated:
            fields[naming(f"{name}_truncated")] = value.truncated
    return fields
