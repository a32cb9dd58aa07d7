"""The form that a client shows about a held write, and what its answer means."""

from typing import Any

import mcp_types as types

from forgehand.core.privacy.held import Decision, Hold
from forgehand.server.applications import Application

MOST_ROWS = 100
_COLUMNS = 72
_FIELD_COLUMNS = 56  # what is left beside a field's title in a terminal of 80
_FIELD = "decision"
_NOT_NOW = "Not now"
_END = "End of the write"
_MAY_BE_CUT = f"Approve only if you can read down to “{_END}”."  # Codex drops what is below its window


def question_about(hold: Hold, application: Application) -> types.ElicitRequestFormParams | None:
    """None if it is too long. A part would not do, since the secret could be in the rest."""
    from forgehand.core.privacy.prompt import TITLE, in_columns  # imported late, for a quicker start

    columns = _FIELD_COLUMNS if application.cuts_dialogs else _COLUMNS
    if len(hold.text) > MOST_ROWS * columns or len(rows := in_columns(hold, columns)) > MOST_ROWS:
        return None
    if application.cuts_dialogs:
        message = f"{TITLE}\nRead all {len(rows)} lines. The decision is below them."
        fields = _as_fields(rows)
    else:
        # Without the fence, a client that renders Markdown would hide comments and load images.
        message = "\n".join([TITLE, _MAY_BE_CUT, "```", *rows, _END, "```"])
        fields = {}
    # Neither the default nor the first choice approves, since some clients accept a form as it comes.
    choices = [_NOT_NOW, *(choice.label for choice in hold.choices)]
    fields[_FIELD] = {"type": "string", "title": "Decision", "enum": choices, "default": _NOT_NOW}
    schema = {"type": "object", "properties": fields, "required": [_FIELD]}
    return types.ElicitRequestFormParams(message=message, requested_schema=schema)


def decision_in(answer: object, hold: Hold) -> Decision | None:
    if not isinstance(answer, types.ElicitResult) or answer.action == "cancel":
        return None
    if answer.action == "decline":
        return Decision.DECLINED
    chosen = (answer.content or {}).get(_FIELD)
    return next((choice for choice in hold.choices if choice.label == chosen), None)


def _as_fields(rows: list[str]) -> dict[str, Any]:
    """A field's description is shown as it is, but only one line of it. Titles and values would be quoted and cut."""
    return {
        f"line{number:03}": {"type": "string", "title": str(number), "description": row, "enum": ["·"], "default": "·"}
        for number, row in enumerate(rows, 1)
    }
