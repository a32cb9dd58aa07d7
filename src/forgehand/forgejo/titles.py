"""The names and titles of labels, milestones, issues and pull requests: what the forge would cut or confuse."""

import unicodedata
from collections.abc import Sequence

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.forgejo.client import Json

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
