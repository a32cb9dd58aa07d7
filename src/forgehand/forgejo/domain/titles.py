"""The names and titles of labels, milestones, issues and pull requests: what the forge would cut or confuse."""

from collections.abc import Sequence

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.untyped import Raw
from forgehand.forgejo.client import Api

LONGEST_NAME = 255


async def fitting_title(api: Api, typed: str, what: str = "title") -> str:
    """The title of an issue or a pull request. The forge cuts a longer one without a word."""
    title = typed.strip()
    # Neither product counts a character for more than its bytes, so a short title needs no look at which this is.
    is_short = len(title.encode(errors="replace")) <= LONGEST_NAME
    return _within_limit(what, title, *((0, "") if is_short else (await api.product()).title_size(title)))


def free_name(noun: str, typed: str, others: Sequence[Raw], key: str = "name") -> str:
    """The forge allows twins, which no name could then tell apart."""
    name = _within_limit(key, typed.strip(), len(typed.strip()), "characters")
    for other in others:
        if other[key].casefold().split() == name.casefold().split():
            raise Conflict(f"There is a {noun} {other[key]!r} already (id {other['id']})", f"Use it, or another {key}")
    return name


def _within_limit(what: str, name: str, size: int, unit: str) -> str:
    if not name:
        raise InvalidInput(f"The {what} is blank", "Pass some text")
    if size > LONGEST_NAME:
        raise InvalidInput(f"The {what} takes {size} {unit}, and the forge keeps {LONGEST_NAME}", "Shorten it")
    return name
