"""Custom fields by name. Only an administrator may list them, so they are learnt from issues."""

from collections.abc import Mapping, Sequence
from typing import Any

from forgehand.core.errors import Failure, InvalidInput
from forgehand.core.names import resolve
from forgehand.redmine.client import Json
from forgehand.redmine.scope import Project

_SWITCH = {"true": "1", "false": "0"}
_ANSWER = {"yes": "1", "no": "0"}


async def resolve_values(project: Project, tracker_id: int, typed: Mapping[str, Any], issue: Json | None) -> list[Json]:
    """The `id`, `name` and `value` to send for each. `issue` is one that is known to have the right fields."""
    try:
        known, exact = (issue.get("custom_fields", []), True) if issue else await _fields_for(project, tracker_id)
    except Failure as failure:
        cause = f"Could not look up the custom field {', '.join(typed)}, so nothing was stored: {failure.cause}"
        raise type(failure)(cause, failure.next_step, status=failure.status) from None
    resolved: dict[int, Json] = {}
    for name, value in typed.items():
        field = _field(name, known, exact)
        if field["id"] in resolved:
            raise InvalidInput(f"The custom field {field['name']} was given twice", "Pass it once")
        texts = [_text(field, item) for item in (value if isinstance(value, list) else [value])]
        texts = [text for text in texts if text.strip()] or [""]
        resolved[field["id"]] = {"id": field["id"], "name": field["name"], "value": texts if texts[1:] else texts[0]}
    return list(resolved.values())


async def _fields_for(project: Project, tracker_id: int) -> tuple[list[Json], bool]:
    """The fields of such an issue, and whether the list is exact."""
    query = {"tracker_id": tracker_id, "status_id": "*", "limit": 1}
    for alike in (await project.redmine.get(*project.path, "issues", subproject_id="!*", **query))["issues"]:
        return alike.get("custom_fields", []), True
    # Redmine 5.0 leaves the fields that all projects share out of a project's list.
    elsewhere = (await project.redmine.get("issues", **query))["issues"]
    fields = [*project.raw.get("issue_custom_fields", []), *(f for i in elsewhere for f in i.get("custom_fields", []))]
    return list({field["id"]: field for field in fields}.values()), False


def _field(name: str, known: Sequence[Json], exact: bool) -> Json:
    try:
        return resolve("custom field", name, known)
    except InvalidInput as unknown:
        if exact:
            raise
        if name.isascii() and name.isdecimal():
            return {"id": int(name), "name": name}
        next_step = f"{unknown.next_step}. The project has no such issue yet, so a field may be known by its id alone"
        raise InvalidInput(unknown.cause, next_step) from None


def _text(field: Json, value: Any) -> str:
    if isinstance(value, dict | list):
        raise InvalidInput(f"{field['name']} takes a text, a number, true, false or a list of texts", "Correct it")
    if isinstance(value, str):
        # A yes/no field stores any word, but only "1" means yes. What the field holds is the only sign of its type.
        words = _SWITCH | _ANSWER if field.get("value") in ("0", "1") else {} if field.get("value") else _SWITCH
        return words.get(value.strip().lower(), value)
    if value is None:
        return ""
    return str(value if isinstance(value, float) and not value.is_integer() else int(value))
