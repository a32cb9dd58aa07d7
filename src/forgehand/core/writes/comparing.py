"""Compares what a server holds with what was asked."""

from collections.abc import Iterable, Mapping
from typing import Any

from forgehand.core.errors import Conflict, InvalidInput

Fields = Mapping[str, Any]  # what is asked or sent, by name; a server's response is a `Record`


def differences(asked: Fields, stored: Fields) -> list[str]:
    """The fields that differ from what was asked. A None value is not checked, and the order of lists is ignored."""
    return [name for name, value in asked.items() if value is not None and _plain(value) != _plain(stored[name])]


def confirm(what: str, asked: Fields, stored: Fields, why: str | None = None) -> None:
    """Raises unless every field was stored. `what` says what happened regardless, as in "Issue #7 was created"."""
    if missed := differences(asked, stored):
        took = [name for name, value in asked.items() if value is not None and name not in missed]
        details = "; ".join(f"{name} is {_brief(stored[name])}, not {_brief(asked[name])}" for name in missed)
        cause = f"{what}, but not as asked: {details}" + (f". Stored as asked: {', '.join(took)}" if took else "")
        why = why or "The user may lack the right to set that"
        raise Conflict(cause, f"{why}. Do not repeat the parts that were stored")


def changes(fields: Fields, clear: Iterable[str] | None = None) -> dict[str, Any]:
    """What an update asks for: the fields that are not None, and "" for each one to clear."""
    asked = {name: value for name, value in fields.items() if value is not None}
    for name in clear or ():
        if asked.get(name):
            raise InvalidInput(f"{name} is both given and in clear", "Do one or the other")
        asked[name] = ""
    if not asked:
        raise InvalidInput("Nothing to change was given", f"Pass at least one of {', '.join(fields)}")
    return asked


def _plain(value: Any) -> Any:
    """Normalises the differences that do not matter: line ends, outer spaces, order, and kinds of empty value."""
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip() or None
    if isinstance(value, list | tuple | set):
        return sorted({repr(_plain(member)) for member in value}) or None
    return value


def _brief(value: Any) -> str:
    if _plain(value) is None:
        return "empty"
    text = repr(value) if isinstance(value, str | list) else str(value)
    return text if len(text) <= 120 else f"{text[:120]}…"
