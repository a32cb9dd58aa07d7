"""Makes invisible characters visible in a reply's data, whoever wrote them."""

import dataclasses
from collections.abc import Iterator
from itertools import islice
from typing import Any

from forgehand.core.invisible import invisible_runs, marked, may_hold_invisible
from forgehand.core.replies import Handle, Outsider, Page, Text, is_record, leaves

# A later call needs these as they are, so both forms escape their invisible characters as JSON does.
_EXACT_FIELDS = frozenset(
    {"path", "from_path", "name", "parent", "target", "resolved", "local_path", "file", "folder", "diff", "code"}
    | {"ref", "branch", "default_branch", "head", "base", "ours", "theirs", "tag", "labels", "milestone"}
    | {"page_title", "wiki_page_title"}
)
_MOST_LINES = 10


def may_need_marks(rendered: str) -> bool:
    """A quick check of a reply that was rendered without them."""
    return "\\u" in rendered or may_hold_invisible(rendered)


def with_marks(data: Any, *, is_exact: bool = False) -> Any:
    if isinstance(data, str):
        if not may_hold_invisible(data):
            return data
        if (is_exact or isinstance(data, Handle)) and not isinstance(data, Outsider):
            return Handle(data)
        return type(data)(marked(data))
    if isinstance(data, Text):
        return data if data.line_at else dataclasses.replace(data, content=marked(data.content))
    if isinstance(data, Page):
        return dataclasses.replace(data, items=with_marks(data.items), note=with_marks(data.note))
    if isinstance(data, list | tuple):
        return [with_marks(item, is_exact=is_exact) for item in data]
    if isinstance(data, dict):
        return type(data)({with_marks(key): _field_with_marks(key, value) for key, value in data.items()})
    if is_record(data):
        names = [field.name for field in dataclasses.fields(data)]
        return dataclasses.replace(data, **{name: _field_with_marks(name, getattr(data, name)) for name in names})
    return data


def without_escapes(fields: Any) -> Any:
    """For JSON that is sent as data and not as text, where nothing can be escaped."""
    if isinstance(fields, list):
        return [without_escapes(item) for item in fields]
    if isinstance(fields, dict):
        return {name: without_escapes(value) for name, value in fields.items()}
    return marked(fields) if isinstance(fields, str) else fields


def lines_with_invisible(data: Any) -> str | None:
    """Names the lines of the texts that stay exact."""
    lines = list(islice(_lines(data), _MOST_LINES + 1))
    if not lines:
        return None
    more = " and more" if lines[_MOST_LINES:] else ""
    return f"line {', '.join(lines[:_MOST_LINES])}{more}"


def _field_with_marks(name: str, value: Any) -> Any:
    return with_marks(value, is_exact=name in _EXACT_FIELDS)


def _lines(data: Any) -> Iterator[str]:
    for text in leaves(data):
        if isinstance(text, Text) and text.line_at:
            line_end = -1
            for start, _ in invisible_runs(text.content, in_code=True):
                if start > line_end:
                    yield marked(text.line_at(start))
                    line_end = text.content.find("\n", start) % (len(text.content) + 1)
