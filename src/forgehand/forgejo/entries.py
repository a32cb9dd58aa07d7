"""Steps that the writes of labels, milestones, issues, comments and tracked times share."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.http import Segment
from forgehand.core.writes import Deleted, differences, or_look
from forgehand.forgejo.client import Api, Json

LONGEST_NAME = 255


def fitting_name(what: str, typed: str) -> str:
    """The forge cuts a longer title without a word."""
    name = typed.strip()
    if not name:
        raise InvalidInput(f"The {what} is blank", "Pass some text")
    width = sum(2 if unicodedata.east_asian_width(character) in ("W", "F") else 1 for character in name)
    if width > LONGEST_NAME:
        cause = f"The {what} takes {width} characters, a wide one counting twice, and the forge keeps {LONGEST_NAME}"
        raise InvalidInput(cause, "Shorten it")
    return name


def free_name(noun: str, typed: str, others: Sequence[Json], key: str = "name") -> str:
    """The forge allows twins, which no name could then tell apart."""
    name = fitting_name(key, typed)
    for other in others:
        if other[key].casefold().split() == name.casefold().split():
            raise Conflict(f"There is a {noun} {other[key]!r} already (id {other['id']})", f"Use it, or another {key}")
    return name


def added(before: Sequence[Json], now: Sequence[Json], **fields: Any) -> Json | None:
    """The entry that is newer than all from `before` and holds those fields. An older twin proves nothing."""
    newest = max((entry["id"] for entry in before), default=0)
    return next((entry for entry in now if entry["id"] > newest and not differences(fields, entry)), None)


async def remove(api: Api, path: Sequence[Segment], what: str, check_with: str) -> Deleted:
    """Deletes what is known to be at that path, and sees that it is gone."""

    async def is_gone() -> bool | None:
        return await api.find(*path) is None or None

    if await or_look(api.write("DELETE", *path), is_gone, check_with) or await is_gone():
        return Deleted(what)
    raise Conflict(f"The forge accepted the request, but {what} is still there", f"Look with {check_with}")
