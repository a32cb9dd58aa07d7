"""A request that changes something. Each way to send it checks what the server then holds, and sends it only once."""

from collections.abc import AsyncIterable, Awaitable, Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn, Protocol, Self, TypeVar

from forgehand.core.errors import Conflict, Failure, NotFound, OutcomeUnknown, UnreadableAnswer
from forgehand.core.http.responses import Response
from forgehand.core.journal.entries import Item
from forgehand.core.journal.recording import Recorder, open_item
from forgehand.core.writes.comparing import Fields, confirm, differences
from forgehand.core.writes.lost_answers import checking_accepted, found_after_loss, possible_duplicate
from forgehand.core.writes.tracking import REST_KIND, Shape


class ListEntry(Protocol):
    @property
    def id(self) -> int: ...

    @property
    def origin(self) -> str:
        """Who made it and when, to append to its name, as in " by dev, made at 2030-01-01T10:00:00Z"."""


class Kind(Protocol):
    @property
    def kind(self) -> str: ...


Stored = TypeVar("Stored")
Entry = TypeVar("Entry", bound=ListEntry)
Read = Callable[[], Awaitable[Stored | None]]


@dataclass(frozen=True)
class Deleted:
    deleted: str  # such as "branch fix-login"


@dataclass(frozen=True)
class Write:
    """A write that is not yet sent. In each method, `check_with` names the tool for checking an unknown outcome."""

    _send: Callable[[], Awaitable[Response]]
    _refusal: Callable[[Response], Awaitable[Failure]]
    _naming: Callable[[str], str]  # how fields are named in an error
    _recorder: Recorder
    shape: Shape
    _kind: str = REST_KIND
    _made: Callable[[Any], Item] | None = None

    __await__ = None  # so that mypy reports a write that is awaited, or made and then dropped

    def explaining(self, explain: Callable[[Response], Awaitable[Failure | None]]) -> Self:
        """The same write, with clearer messages for some refusals. `explain` returns None for the others."""

        async def refusal(response: Response) -> Failure:
            return await explain(response) or await self._refusal(response)

        return replace(self, _refusal=refusal)

    def undone_as(self, kind: Kind) -> Self:
        """The same write, for a record whose undo needs that subclass of `RestRecord`."""
        return replace(self, _kind=kind.kind)

    def making(self, made: Callable[[Any], Item]) -> Self:
        """The same write, for a new record that a DELETE of its path does not undo. `made` is given that record."""
        return replace(self, _made=made)

    def tracked(self, item: Item) -> AbstractContextManager[Item]:
        """Records the write as that item, unless the tool has opened one of its own."""
        return nullcontext(item) if open_item() else self._recorder.writing(item)

    async def save(
        self,
        asked: Fields,
        read: Read[Stored],
        what: str | Callable[[Stored], str],
        check_with: str,
        *,
        answer: type[Stored] | None = None,
        fields: Callable[[Stored], Fields] | None = None,
        old: object = None,
    ) -> Stored:
        """Changes a record, or creates one under an unused name. Returns it if it matches `asked`.

        `read` fetches the record. If `answer` gives the type of the server's response, `read` is needed only when the
        response is lost. `what` says what happened regardless, as in "Label 7 was updated". `fields` gives the values
        that are not attributes of the record. `old` is the record before an edit, from which its undo is derived.
        """

        async def stored(response: Response) -> Stored | None:
            return self._answer(response, answer) or await read()

        async def if_lost(lost: Failure) -> Stored:
            return await found_after_loss(lost, lambda: _if_as_asked(read, asked, fields), check_with)

        is_new = old is None and not open_item() and (self.shape.method == "POST" or self._made is not None)
        if old is not None:
            intent = self.shape.changing(old, self._kind)
        else:
            intent = self.shape.making(asked) if is_new else self.shape.bare(asked)
        with self.tracked(intent) as item:
            record = await self.checked_by(stored, if_lost)
            if record is not None and is_new:
                self._note_made(item, record)
            elif record is not None and old is not None:
                item.stored(self.shape.changed(record))
            return _confirmed(record, asked, what, check_with, fields, self._naming)

    async def add(
        self,
        asked: Fields,
        entries: Callable[[], Awaitable[Sequence[Entry]]],
        name: Callable[[Entry], str],
        check_with: str,
        *,
        answer: type[Entry] | None = None,
        fields: Callable[[Entry], Fields] | None = None,
        before: Sequence[Entry] | None = None,
        match_by: Collection[str] | None = None,
    ) -> Entry:
        """Adds to a list that allows duplicates, such as comments. `name` describes an entry, as in "comment 7".

        If the server does not return the new entry, it is found by comparing the fields in `match_by`. If the response
        was lost, the match may be another caller's, so it is shown as a possible duplicate and the outcome stays
        unknown.
        """
        earlier = await entries() if before is None else before
        last_id = max((entry.id for entry in earlier), default=0)
        sought = {key: value for key, value in asked.items() if match_by is None or key in match_by}

        async def matches() -> list[Entry]:
            new = [entry for entry in await entries() if entry.id > last_id]
            return [entry for entry in new if not differences(sought, _held(entry, sought, fields))]

        async def stored(response: Response) -> Entry:
            found = self._answer(response, answer) if answer else next(iter(await matches()), None)
            if found is None:
                await if_lost(OutcomeUnknown("The server's answer arrived with no body that shows the result"))
            return found

        async def described() -> str | None:
            return ", ".join(name(entry) + entry.origin for entry in await matches()) or None

        async def if_lost(lost: Failure) -> NoReturn:
            raise await possible_duplicate(lost, described, check_with)

        with self.tracked(self.shape.making(asked)) as item:
            entry = await self.checked_by(stored, if_lost)
            self._note_made(item, entry)
        title = name(entry)
        what = f"{title[:1].upper()}{title[1:]} was created"
        return _confirmed(entry, asked, what, check_with, fields, self._naming)

    async def ensure(self, find: Read[Stored], check_with: str, otherwise: str) -> Stored:
        """Sets a state that has no fields, such as a membership. `find` returns None or False until it is set.

        `otherwise` completes the sentence "The server accepted the request, but …".
        """

        async def found() -> Stored | None:
            return await find() or None

        async def stored(response: Response) -> Stored | None:
            return await found()

        with self.tracked(self.shape.bare()):
            result = await self.checked_by(stored, lambda lost: found_after_loss(lost, found, check_with))
            if result is None:
                raise Conflict(f"The server accepted the request, but {otherwise}", f"Look with {check_with}")
        return result

    async def checked_by(
        self, check: Callable[[Response], Awaitable[Stored]], if_lost: Callable[[Failure], Awaitable[Stored]]
    ) -> Stored:
        """For a write that the other methods do not fit, such as a merge. `check` gets the successful response.

        `if_lost` gets the error if the outcome is unknown. That includes a 404, since some servers return it after
        storing the write. So check beforehand that everything the write names exists.
        """
        with self.tracked(self.shape.bare()):
            return await self._checked(check, if_lost)

    async def _checked(
        self, check: Callable[[Response], Awaitable[Stored]], if_lost: Callable[[Failure], Awaitable[Stored]]
    ) -> Stored:
        try:
            response = await self._send()
            if not response.ok:
                raise await self._refusal(response)
            if response.is_page:  # an API never responds with a web page
                source = response.source.capitalize()
                raise OutcomeUnknown(f"{source} answered with something other than JSON, such as a login page")
        except NotFound as failure:
            if failure.status != 404:
                raise
            return await if_lost(failure)
        except OutcomeUnknown as lost:
            return await if_lost(lost)
        try:
            with checking_accepted():
                return await check(response)
        except UnreadableAnswer as unreadable:
            return await if_lost(unreadable)

    async def unverifiable(self, why: str, if_lost: str) -> Response:
        """For a write whose result cannot be read back. `why` documents the reason, and `if_lost` is the next step."""

        async def accepted(response: Response) -> Response:
            return response

        async def unknown(lost: Failure) -> NoReturn:
            if isinstance(lost, NotFound):
                raise lost
            raise OutcomeUnknown(lost.cause, if_lost, status=lost.status)

        return await self.checked_by(accepted, unknown)

    def _note_made(self, item: Item, record: object) -> None:
        item.found_as(self._made(record) if self._made else self.shape.made(record, self._kind))

    def _answer(self, response: Response, kind: type[Stored] | None) -> Stored | None:
        """None if the response is empty or unreadable. A read must then show the result."""
        if kind is None or not response.body.strip():
            return None
        try:
            return response.decode(kind, self.shape.key) if response.json() else None
        except UnreadableAnswer:
            return None


@dataclass(frozen=True)
class Step:
    write: Write
    asked: Fields  # the fields that this request stores, used to recognise it if its response is lost


async def save_in_steps(
    steps: AsyncIterable[Step],
    asked: Fields,
    read: Read[Stored],
    what: str,
    check_with: str,
    *,
    fields: Callable[[Stored], Fields] | None = None,
) -> Stored:
    """`save` for a change that takes several requests. Each is sent as it is yielded, and one read checks them all."""

    async def left_to_the_end(response: Response) -> object:
        return None

    def look(step: Step, lost: Failure) -> Awaitable[object]:
        return found_after_loss(lost, lambda: _if_as_asked(read, step.asked, fields), check_with)

    has_sent = False
    async for step in steps:
        await step.write.checked_by(left_to_the_end, partial(look, step))
        has_sent = True
    with checking_accepted() if has_sent else nullcontext():
        record = await read()
    return _confirmed(record, asked, what, check_with, fields, str)


async def _if_as_asked(read: Read[Stored], asked: Fields, fields: Callable[[Stored], Fields] | None) -> Stored | None:
    record = await read()
    if record is None or differences(asked, _held(record, asked, fields)):
        return None
    return record


def _held(record: Stored, asked: Fields, fields: Callable[[Stored], Fields] | None) -> Fields:
    """What the record holds for each field that was asked: from `fields`, or else its attribute of that name."""
    given = fields(record) if fields else {}
    wanted = [name for name, value in asked.items() if value is not None]
    return {name: given[name] if name in given else getattr(record, name) for name in wanted}


def _confirmed(
    record: Stored | None,
    asked: Fields,
    what: str | Callable[[Stored], str],
    check_with: str,
    fields: Callable[[Stored], Fields] | None,
    naming: Callable[[str], str],
) -> Stored:
    if record is None:
        done = what if isinstance(what, str) else "It was stored"
        raise OutcomeUnknown(f"{done}, the server says, but it cannot be read back", f"Look with {check_with}")
    held = _held(record, asked, fields)
    shown_asked = {naming(name): asked[name] for name in held}
    shown_held = {naming(name): value for name, value in held.items()}
    confirm(what if isinstance(what, str) else what(record), shown_asked, shown_held)
    return record
