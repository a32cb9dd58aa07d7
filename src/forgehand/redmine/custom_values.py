"""The values to write to an issue's custom fields, as Redmine stores them."""

from collections.abc import Mapping
from typing import Any

from forgehand.core.errors import Failure, InvalidInput
from forgehand.redmine.client import Json
from forgehand.redmine.custom_fields import SWITCH, fields_of_tracker, resolve_field
from forgehand.redmine.scope import Project

_ANSWER = {"yes": "1", "no": "0"}


async def resolve_values(project: Project, tracker_id: int, typed: Mapping[str, Any], issue: Json | None) -> list[Json]:
    """The `id`, `name` and `value` to send for each. `issue` is one that is known to have the right fields."""
    try:
        known, gap = (issue.get("custom_fields", []), None) if issue else await fields_of_tracker(project, tracker_id)
    except Failure as failure:
        cause = f"Could not look up the custom field {', '.join(typed)}, so nothing was stored: {failure.cause}"
        raise type(failure)(cause, failure.next_step, status=failure.status) from None
    resolved: dict[int, Json] = {}
    for name, value in typed.items():
        field = resolve_field(name, known, gap)
        if field["id"] in resolved:
            raise InvalidInput(f"The custom field {field['name']} was given twice", "Pass it once")
        texts = [_text(field, item) for item in (value if isinstance(value, list) else [value])]
        texts = [text for text in texts if text.strip()] or [""]
        resolved[field["id"]] = {"id": field["id"], "name": field["name"], "value": texts if texts[1:] else texts[0]}
    return list(resolved.values())


def _text(field: Json, value: Any) -> str:
    if isinstance(value, dict | list):
        raise InvalidInput(f"{field['name']} takes a text, a number, true, false or a list of texts", "Correct it")
    if isinstance(value, str):
        # A yes/no field stores any word, but only "1" means yes. What the field holds is the only sign of its type.
        words = SWITCH | _ANSWER if field.get("value") in ("0", "1") else {} if field.get("value") else SWITCH
        return words.get(value.strip().lower(), value)
    if value is None:
        return ""
    return str(value if isinstance(value, float) and not value.is_integer() else int(value))
