"""The names and titles of labels, milestones, issues and pull requests: what the forge would cut or confuse."""

from collections.abc import Sequence

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.names import Named
from forgehand.forgejo.client import Api

LONGEST_NAME = 255


async def fitting_title(api: Api, typed: str, what: str = "title") -> str:
    """The title of an issue or a pull request. The forge cuts a longer one silently."""
    title = typed.strip()
    # Neither product counts a character as more than its bytes, so a short title needs no check of the product.
    size = len(title.encode(errors="replace"))
    unit = "bytes"
    if size > LONGEST_NAME:
        size, unit = (await api.product()).title_size(title)
    return _within_limit(what, title, size, unit)


def free_name(noun: str, typed: str, others: Sequence[Named], key: str = "name") -> str:
    """Checks that the name is unused: the forge allows duplicates, which would be ambiguous.

    `key` is what messages call the name.
    """
    name = _within_limit(key, typed.strip(), len(typed.strip()), "characters")
    for other in others:
        if other.name.casefold().split() == name.casefold().split():
            raise Conflict(f"There is a {noun} {other.name!r} already (id {other.id})", f"Use it, or another {key}")
    return name


def _within_limit(what: str, name: str, size: int, unit: str) -> str:
    if not name:
        raise InvalidInput(f"The {what} is blank", "Pass some text")
    if size > LONGEST_NAME:
        raise InvalidInput(f"The {what} takes {size} {unit}, and the forge keeps {LONGEST_NAME}", "Shorten it")
    return name
