"""The free text among a write's arguments: whatever can carry a message."""

from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any

from forgehand.core.replies import fields_of, is_record

# These only pick something that exists. Any other argument counts as free text, so that a new one is checked.
_REFERENCES = frozenset({"owner", "repo", "instance", "state", "labels", "add_labels", "remove_labels", "assignees"})


def free_texts(tool: str, values: Mapping[str, Any]) -> dict[str, str]:
    """By the argument's name, such as `files.1.content`."""
    return dict(_texts("", values))


def _texts(path: str, value: Any) -> Iterator[tuple[str, str]]:
    if is_record(value):
        value = fields_of(value)
    if isinstance(value, Mapping):
        for name, member in value.items():
            if name not in _REFERENCES:
                yield from _texts(f"{path}.{name}".lstrip("."), member)
    elif isinstance(value, list | tuple):
        for number, member in enumerate(value, 1):
            yield from _texts(f"{path}.{number}", member)
    elif isinstance(value, str) and not isinstance(value, Enum) and value.strip():
        yield path, value
