"""What every write does about the truth: compare what was stored, and look when the answer is lost."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from forgehand.core.errors import Conflict, Failure, InvalidInput, NotFound, OutcomeUnknown

Value = TypeVar("Value")


@dataclass(frozen=True)
class Deleted:
    deleted: str  # such as "branch fix-login"


async def or_look(write: Awaitable[Value], look: Callable[[], Awaitable[Value | None]], check_with: str) -> Value:
    """The write's answer or, if that is lost, what `look` finds. `check_with` names the tool that shows it.

    For a write that brings about a state, which is as good whoever brought it about.
    A 404 counts as lost, since some servers answer so after storing. Look up what the write names beforehand.
    """
    try:
        return await write
    except (OutcomeUnknown, NotFound) as lost:
        return await _after_loss(lost, look, check_with)


async def or_unknown(write: Awaitable[Value], look: Callable[[], Awaitable[str | None]], check_with: str) -> Value:
    """For a write that adds one more of something, such as a comment.

    If its answer is lost, an equal one that has turned up may be another caller's. So `look` only describes it,
    as in "comment 7 by ann", and the outcome stays unknown.
    """
    try:
        return await write
    except (OutcomeUnknown, NotFound) as lost:
        next_step = (
            f"A match has turned up: {await _after_loss(lost, look, check_with)}. That is this write unless the "
            "same was sent twice at once, so send it again only if you know that it was"
        )
        raise OutcomeUnknown(lost.cause, next_step, status=lost.status) from None


async def _after_loss(lost: Failure, look: Callable[[], Awaitable[Value | None]], check_with: str) -> Value:
    if isinstance(lost, NotFound) and lost.status != 404:
        raise lost
    try:
        if (found := await look()) is not None:
            return found
    except Failure as failure:
        if isinstance(failure, NotFound) and isinstance(lost, NotFound):
            raise lost from None
    next_step = f"It has not shown up so far. Look with {check_with}, and send it again only if it is not there"
    raise OutcomeUnknown(lost.cause, next_step, status=lost.status) from None


def differences(asked: Mapping[str, Any], stored: Mapping[str, Any]) -> list[str]:
    """The fields that do not hold what was asked. None asks for nothing; lists are compared in any order."""
    return [name for name, value in asked.items() if value is not None and _plain(value) != _plain(stored[name])]


def confirm(what: str, asked: Mapping[str, Any], stored: Mapping[str, Any], why: str | None = None) -> None:
    """Raises unless all took. `what` says what is true regardless, as in "Issue #7 was created"."""
    if missed := differences(asked, stored):
        took = [name for name, value in asked.items() if value is not None and name not in missed]
        details = "; ".join(f"{name} is {_brief(stored[name])}, not {_brief(asked[name])}" for name in missed)
        cause = f"{what}, but not as asked: {details}" + (f". Stored as asked: {', '.join(took)}" if took else "")
        raise Conflict(
            cause, f"{why or 'The user may lack the right to set that'}. Do not repeat the parts that were stored"
        )


def changes(fields: Mapping[str, Any], clear: Iterable[str] | None = None) -> dict[str, Any]:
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
    """Without the differences that servers make and nobody means: line ends, outer spaces, order, kinds of empty."""
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip() or None
    if isinstance(value, list | tuple | set):
        return sorted({repr(_plain(member)) for member in value}) or None
    return value


def _brief(value: Any) -> str:
    text = "empty" if _plain(value) is None else repr(value) if isinstance(value, str | list) else str(value)
    return text if len(text) <= 120 else f"{text[:120]}…"
