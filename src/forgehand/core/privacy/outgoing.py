"""What a write carries. Its free text is whatever among its arguments can hold a message."""

import asyncio
import base64
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

from forgehand.core.names import spelling
from forgehand.core.privacy.held import Hold
from forgehand.core.replies import fields_of, is_record

_Path = tuple[str | int, ...]
_Leaf = tuple[_Path, Any]

# These only pick something that exists, or are a quantity. Any other counts as free text, so that a new one is checked.
_REFERENCES = """
instance owner repo org team teams project_id parent group change_id workflow rule
user users add_users remove_users assignee assignees reviewers watchers roles
approve_teams approve_users merge_teams merge_users push_teams push_users
label labels add_labels remove_labels milestone version category reassign_to status priority tracker trackers activity
modules events units reaction blocked_by blocks
tick untick remove
base branch head ref tag sha base_sha head_sha body_sha files.sha sha256 files.sha256 updated_on
filepath from_path files.from_path comments.path glob page_title parent_title edits.old files.edits.old
copy_from local_path files.copy_from files.local_path
color due_date start_date spent_on duration hours estimated_hours
"""
_NEW_NAMES = {"create_file": "filepath", "createWikiPage": "page_title"}
_OLD_NAMES = {
    "delete_ci_variable": "name",
    "delete_tag_protection": "pattern",
    "resolve_pull_request_conflicts": "files.path",
    "update_repo": "default_branch",
}
_MOST_PAIRED = 8
_SEAM_CHARACTERS = 100


@dataclass
class Outgoing:
    """What one call carries beside its arguments, and how far it is cleared."""

    restored: dict[str, str] = field(default_factory=dict)  # old texts. Nobody words them now, so they retell nothing
    copied: list[bytes] = field(default_factory=list)  # from a public place
    edited: list[bytes] = field(default_factory=list)  # files as they already are at the destination
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)  # for a call that sends several requests at once
    cleared_for: object = None  # what the call carried when its places were released
    approvals: list[Hold] = field(default_factory=list)  # that it has used
    hold: Hold | None = None
    foreseen: str | None = None  # in a dry run, why the write would be held


def free_texts(tool: str, values: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, str]:
    """By the argument's name, such as `files.1.content`. `schema` tells which arguments are fixed choices."""
    references = {*_REFERENCES.split(), *_OLD_NAMES.get(tool, "").split()} - {_NEW_NAMES.get(tool)}
    if values.get("from_path"):
        references.discard("filepath")
    if values.get("private_notes") is True:  # the tools refuse such a note unless it can be private
        references.add("notes")
    texts = {}
    for path, value in _leaves((), values, schema, references):
        if isinstance(value, str) and value.strip():
            texts[_name(path)] = _decoded(value) if path[-1] == "content_base64" else value
    return texts


def all_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """Each plain value among the arguments, named as the free texts are."""
    return {_name(path): value for path, value in _leaves((), values, {}, None) if value is not None}


def put_together(texts: Mapping[str, str]) -> list[str]:
    """The ways in which a reader could join them, so that a passage is found though it is split."""
    alike = defaultdict(list)
    for name, text in texts.items():
        alike[tuple(part for part in name.split(".") if not part.isdigit())].append(text)
    joined = ["\n".join(texts.values())]
    if len(alike) > 1:
        joined += ["\n".join(group) for group in alike.values() if len(group) > 1]
    if len(texts) <= _MOST_PAIRED:
        pairs = permutations(texts.values(), 2)
        joined += [f"{first[-_SEAM_CHARACTERS:]}\n{second[:_SEAM_CHARACTERS]}" for first, second in pairs]
    return joined


def _leaves(path: _Path, value: Any, schema: Mapping[str, Any], references: set[str] | None) -> Iterator[_Leaf]:
    name = ".".join(part for part in path if isinstance(part, str))
    if (references and name in references) or "enum" in schema:
        return
    if is_record(value):
        value = fields_of(value)
        if references and value.get("operation", "create") != "create" and not value.get("from_path"):
            del value["path"]  # a file that exists
    if isinstance(value, Mapping):
        properties = {spelling(key): member for key, member in schema.get("properties", {}).items()}
        if name == "inputs":  # the caller chooses their names too
            yield path, " ".join(value)
        for key, member in value.items():
            yield from _leaves((*path, key), member, properties.get(spelling(key), {}), references)
    elif isinstance(value, list | tuple) and value:
        for number, member in enumerate(value, 1):
            yield from _leaves((*path, number), member, schema.get("items", {}), references)
    else:
        yield path, value


def _name(path: _Path) -> str:
    return ".".join(map(str, path))


def _decoded(encoded: str) -> str:
    """So that the person who decides can read it. What is no UTF-8 stays as it is."""
    with suppress(ValueError):
        return base64.b64decode("".join(encoded.split()), altchars="-_", validate=True).decode()
    return encoded
