"""Verified writes. A `Write` cannot be awaited: each way of sending it checks what the server then holds."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from forgehand.core.arguments import camel_case
from forgehand.core.errors import Conflict, Failure, InvalidInput, NotFound, OutcomeUnknown

Record = TypeVar("Record")
Fields = Mapping[str, Any]


@dataclass(frozen=True)
class Deleted:
    deleted: str  # such as "branch fix-login"


@dataclass(frozen=True)
class Write:
    """A request that changes something, not yet sent. It is sent once, even if its answer is lost.

    `send` gives the record that the server answered with, if any. `check_with` names the tool that shows the result.
    """

    send: Callable[[], Awaitable[Any]]
    naming: Callable[[str], str] = str  # of fields, in an error

    def viewed(self, view: Callable[[Any], Any]) -> "Write":
        """The same write, with its answer turned into the type that `read` gives."""

        async def send() -> Any:
            return view(await self.send())

        return Write(send, self.naming)

    def unanswered(self) -> "Write":
        """The same write, judged only by reading back."""
        return self.viewed(lambda answer: None)

    async def save(
        self,
        asked: Fields,
        read: Callable[[], Awaitable[Record | None]],
        what: str | Callable[[Record], str],
        check_with: str,
        fields: Callable[[Record], Fields] | None = None,
    ) -> Record:
        """Updates a record, or creates one under a name that was free. Returns it if its `fields` are as `asked`.

        `read` gives the record where the answer does not. `what` is true regardless, as in "Label 7 was updated".
        """
        record: Record | None = await self.step(check_with, read, asked, fields) or await read()
        if record is None:
            raise OutcomeUnknown(f"{what}, the server says, but it cannot be read back", f"Look with {check_with}")
        self._confirm(what if isinstance(what, str) else what(record), asked, _fields(record, fields))
        return record

    async def add(
        self,
        asked: Fields,
        entries: Callable[[], Awaitable[Sequence[Record]]],
        name: Callable[[Record], str],
        check_with: str,
        fields: Callable[[Record], Fields] | None = None,
        *,
        before: Sequence[Record] | None = None,
        match_by: Collection[str] | None = None,
    ) -> Record:
        """Adds one more to a list of `entries`, such as a comment. `name` words one, as in "comment 7".

        If the answer is lost, a new entry that is equal in the fields `match_by` may be another caller's. It is
        shown, but the outcome stays unknown.
        """
        ids = [_fields(entry, fields)["id"] for entry in (await entries() or () if before is None else before)]
        sought = {key: value for key, value in asked.items() if match_by is None or key in match_by}

        async def match() -> str | None:
            held = ((entry, _fields(entry, fields)) for entry in await entries() or ())
            new = (entry for entry, now in held if now["id"] > max(ids, default=0) and not differences(sought, now))
            return ", ".join(name(entry) + _origin(_fields(entry, fields)) for entry in new) or None

        record: Record = await self.viewed(_present).unprovable(check_with, match)
        self._confirm(f"{name(record)[:1].upper()}{name(record)[1:]} was created", asked, _fields(record, fields))
        return record

    async def ensure(self, find: Callable[[], Awaitable[Record | None]], check_with: str, otherwise: str) -> Record:
        """For a write with no fields to compare. Returns what `find` finds; `otherwise` words it if that is nothing."""

        async def found() -> Record | None:
            return await find() or None

        try:
            await self.send()
        except (OutcomeUnknown, NotFound) as lost:
            return await _after_loss(lost, found, check_with)
        if record := await found():
            return record
        raise Conflict(f"The server accepted the request, but {otherwise}", f"Look with {check_with}")

    async def step(
        self,
        check_with: str,
        read: Callable[[], Awaitable[Record | None]],
        asked: Fields | None = None,
        fields: Callable[[Record], Fields] | None = None,
    ) -> Any:
        """One of several requests, whose result the caller compares at the end with `confirm`.

        Returns the answer or, if that is lost, what `read` finds, provided that it is as `asked`. A 404 counts as
        lost, since some servers answer so after storing: look up beforehand what the write names.
        """

        async def as_asked() -> Record | None:
            record = await read()
            return None if not record or (asked and differences(asked, _fields(record, fields))) else record

        try:
            return await self.send()
        except (OutcomeUnknown, NotFound) as lost:
            return await _after_loss(lost, as_asked, check_with)

    async def unprovable(self, check_with: str, match: Callable[[], Awaitable[str | None]]) -> Any:
        """A `step` that no later read can tell from another caller's. `match` words an equal one that has turned up."""
        try:
            return await self.send()
        except (OutcomeUnknown, NotFound) as lost:
            next_step = (
                f"A match has turned up: {await _after_loss(lost, match, check_with)}. That is this write unless the "
                "same was sent twice at once, so send it again only if you know that it was"
            )
            raise OutcomeUnknown(lost.cause, next_step, status=lost.status) from None

    def _confirm(self, what: str, asked: Fields, stored: Fields) -> None:
        names = {self.naming(name): name for name, value in asked.items() if value is not None}
        shown_asked = {shown: asked[name] for shown, name in names.items()}
        confirm(what, shown_asked, {shown: stored[name] for shown, name in names.items()})


def _fields(record: Any, fields: Callable[[Any], Fields] | None) -> Fields:
    """The record's own fields, under their names on Redmine's tools too, and those that `fields` gives."""
    own = record if isinstance(record, Mapping) else vars(record)
    return {**{camel_case(name): value for name, value in own.items()}, **own, **(fields(record) if fields else {})}


def _present(answer: Any) -> Any:
    if answer is None:
        raise OutcomeUnknown("The server's answer arrived without what it made")
    return answer


def _origin(entry: Fields) -> str:
    user = entry.get("user")
    author = (user.get("login") or user.get("name")) if isinstance(user, Mapping) else entry.get("user_name")
    created = entry.get("created_at") or entry.get("created_on") or entry.get("created")
    return (f" by {author}" if author else "") + (f", made at {created}" if created else "")


async def _after_loss(lost: Failure, find: Callable[[], Awaitable[Record | None]], check_with: str) -> Record:
    if isinstance(lost, NotFound) and lost.status != 404:
        raise lost
    seen = "It has not shown up so far"
    try:
        if (found := await find()) is not None:
            return found
    except NotFound:
        if isinstance(lost, NotFound):
            raise lost from None
    except Failure as failure:
        seen = f"Whether it was stored could not be checked ({failure.kind})"
    next_step = f"{seen}. Look with {check_with}, and send it again only if it is not there"
    raise OutcomeUnknown(lost.cause, next_step, status=lost.status) from None


def differences(asked: Fields, stored: Fields) -> list[str]:
    """The fields that do not hold what was asked. None asks for nothing; lists are compared in any order."""
    return [name for name, value in asked.items() if value is not None and _plain(value) != _plain(stored[name])]


def confirm(what: str, asked: Fields, stored: Fields, why: str | None = None) -> None:
    """Raises unless all took. `what` says what is true regardless, as in "Issue #7 was created"."""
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
    """Without the differences that servers make and nobody means: line ends, outer spaces, order, kinds of empty."""
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip() or None
    if isinstance(value, list | tuple | set):
        return sorted({repr(_plain(member)) for member in value}) or None
    return value


def _brief(value: Any) -> str:
    text = "empty" if _plain(value) is None else repr(value) if isinstance(value, str | list) else str(value)
    return text if len(text) <= 120 else f"{text[:120]}…"
