"""What an operation returns: dataclasses of plain values, in which `Page` and `Text` may be cut."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from types import NoneType
from typing import Annotated, Any, Generic, Self, TypeVar

from forgehand.core.errors import InvalidInput
from forgehand.core.escapes import for_json
from forgehand.core.invisible import clean_cut
from forgehand.core.names import spelling

Item = TypeVar("Item")
Other = TypeVar("Other")

# Most values are of exactly these types, so one look-up avoids a chain of `isinstance` checks.
PLAIN_TYPES = frozenset({str, int, float, bool, date, datetime, NoneType})

STRUCTURED = "structured"
# As a return type, it gives the tool an output schema, and the reply's JSON is sent beside its text.
Structured = Annotated[Item, STRUCTURED]


def compact_json(value: Any) -> str:
    return for_json(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def json_only(default: Any = dataclasses.MISSING) -> Any:
    """A field for programs, such as a `uri`, that would cost a model tokens and tell it nothing."""
    return dataclasses.field(default=default, kw_only=True, metadata={"in_text": False})


def text_only() -> Any:
    """A field that tells a model in fewer tokens what `json_only` fields tell a program."""
    return dataclasses.field(default=None, kw_only=True, metadata={"in_text": True})


@dataclass(frozen=True)
class ToolCall:
    tool: str
    arguments: Mapping[str, Any]

    def with_arguments(self, **changes: Any) -> Self:
        """The same call with other arguments, under their wire names. None removes one."""
        return dataclasses.replace(self, arguments={**self.arguments, **changes})

    def __str__(self) -> str:
        return f"{self.tool}({compact_json(_without_password(self._given))})"

    @property
    def has_password(self) -> bool:
        return _without_password(self._given) != self._given

    @property
    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in self.arguments.items() if value is not None}


def _without_password(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """No reply repeats a password, not even among the arguments that one tool passes to another."""
    kept = {name: value for name, value in arguments.items() if spelling(name) != "password"}
    if isinstance(kept.get("arguments"), Mapping):
        kept["arguments"] = _without_password(kept["arguments"])
    return kept


class Continuation(ToolCall):
    """The call that gets more of what a reply showed. It appears in a truncation marker."""


class Delegation(ToolCall):
    """Returned by an operation that wants the dispatcher to run another in its place."""


def start_of(text: str | None, characters: int) -> str | None:
    """The start of a text on one line, for a table row. It ends in … if it was truncated."""
    line = " ".join((text or "").split())
    if len(line) > characters:
        return f"{line[:characters]}…"
    return line or None


def first_few(names: Sequence[str], most: int, separator: str = ", ") -> str:
    """Such as "a, b and 7 more"."""
    listed = separator.join(names[:most])
    return f"{listed} and {len(names) - most:,} more" if names[most:] else listed


class Marker(str):
    """Says what was cut. Unlike people's text that looks the same, it is never quoted."""


class Outsider(str):
    """The name of an author who cannot write in that place. A reply says so beside it."""


class Handle(str):
    """A name that a later call needs exactly. Its invisible characters are escaped, and get no marker."""

    @classmethod
    def of(cls, name: str) -> str:
        return name if isinstance(name, Outsider) else cls(name)


class Altered(str):
    """People's text with a part withheld."""

    original: str

    @classmethod
    def of(cls, shown: str, original: str) -> Self:
        altered = cls(shown)
        altered.original = original
        return altered


def marker(shown: str, rest: Continuation) -> Marker:
    if rest.has_password:
        shown += "; pass the password again"
    return Marker(f"[truncated: showing {shown}; next: {rest}]")


@dataclass(frozen=True)
class Text:
    """People's text, shown verbatim. To fit a reply it is cut, preferably at the first of `borders`."""

    content: str
    explain_cut: Callable[[int], str]  # the marker, given how many characters are kept
    borders: tuple[str, ...] = ("\n",)
    truncated: str | None = None
    line_at: Callable[[int], str] | None = None  # see `exact`

    @classmethod
    def window(cls, whole: str | None, rest: Continuation, offset: int = 0, borders: tuple[str, ...] = ("\n",)) -> Self:
        """`whole` from `offset` on. If it is cut, `rest` continues it through its `offset` argument."""
        total = len(whole or "")
        if whole is not None and offset > total:
            raise InvalidInput(f"offset {offset} is past the text's {total} characters", "Lower it")

        def explain_cut(kept: int) -> str:
            end = offset + kept
            return marker(f"characters {offset}-{end} of {total}", rest.with_arguments(offset=end))

        return cls((whole or "")[offset:], explain_cut, borders)

    def exact(self, line_at: Callable[[int], str]) -> Self:
        """For a file or a diff, whose invisible characters stay. `line_at` names the line at a place in `content`."""
        return dataclasses.replace(self, line_at=line_at)

    def exact_from_line(self, first: int, where: str = "") -> Self:
        return self.exact(lambda position: str(first + self.content.count("\n", 0, position)) + where)

    def cut_to(self, characters: int) -> Self:
        if len(self.content) <= characters:
            return self
        breaks = (self.content.rfind(border, characters // 2, characters) + 1 for border in self.borders)
        kept = next(filter(None, breaks), clean_cut(self.content, characters))
        return dataclasses.replace(self, content=self.content[:kept], truncated=self.explain_cut(kept))


@dataclass(frozen=True)
class Page(Generic[Item]):
    """Some items of a list. `forgehand.core.operations.paging` makes most of these."""

    items: Sequence[Item]
    total: int | None  # None where the instance does not say
    rest: Callable[[int], Continuation]  # the call for what is left, given how many items are shown
    offset: int = 0
    more: bool = False  # whether items exist beyond those held
    keeps_newest: bool = False  # cut from the front
    snap: Callable[[int], int] = int  # lowers a number of items to one that `rest` can continue from
    note: str | None = None

    @classmethod
    def newest(cls, items: Sequence[Item], rest: Continuation) -> Self:
        """A thread, oldest first, that drops its oldest items when it must shrink. `rest` lists all of it."""
        return cls(items, len(items), lambda _: rest, keeps_newest=True)

    def with_items(self, items: Sequence[Other]) -> "Page[Other]":
        """The same page, with another view of each item."""
        return Page(items, self.total, self.rest, self.offset, self.more, self.keeps_newest, self.snap, self.note)

    def cut_to(self, count: int) -> Self:
        if count >= len(self.items):
            return self
        kept = self.items[-count:] if self.keeps_newest else self.items[: self.snap(count)]
        return dataclasses.replace(self, items=kept, more=True)

    @property
    def truncated(self) -> str | None:
        if not self.more:
            return None
        count = len(self.items)
        span = f"the newest {count}" if self.keeps_newest else f"{self.offset + 1}-{self.offset + count}"
        return marker(f"{span} of {self.total or 'more'}", self.rest(count))


@dataclass(frozen=True)
class Image:
    """Sent as an MCP image beside the reply's text."""

    data: bytes
    mime_type: str


class RawJson(dict[str, Any]):
    """JSON that stays JSON in the text form too, such as a schema."""


class SelfSized:
    """A base class for data that limits its own size, and so is not cut to the reply limit."""


@dataclass(frozen=True)
class Reply:
    text: str
    images: Sequence[Image] = ()
    structured: dict[str, Any] | None = None
    is_error: bool = False
    held: str | None = None  # the id of a write that waits for a person


def is_record(value: Any) -> bool:
    return hasattr(value, "__dataclass_fields__") and not isinstance(value, (Text, Page, Image))


def fields_of(record: Any, *, in_text: bool = False) -> dict[str, Any]:
    """The fields of the text form or of the JSON form."""
    kind: type = type(record)
    return {name: getattr(record, name) for name in field_names(kind, in_text)}


@cache
def field_names(kind: type, in_text: bool) -> list[str]:
    return [field.name for field in dataclasses.fields(kind) if field.metadata.get("in_text", in_text) == in_text]


def leaves(data: Any) -> list[Any]:
    """Every `Text`, `Image` and plain value inside `data`. A dict's keys count, since they may be people's text."""
    found: list[Any] = []
    _collect_leaves([data], found)
    return found


def _collect_leaves(values: Iterable[Any], found: list[Any]) -> None:
    for value in values:
        if type(value) in PLAIN_TYPES:
            found.append(value)
        elif isinstance(value, (list, tuple)):
            _collect_leaves(value, found)
        elif isinstance(value, dict):
            _collect_leaves([*value, *value.values()], found)
        elif isinstance(value, Page):
            _collect_leaves(value.items, found)
        elif is_record(value):
            _collect_leaves(fields_of(value).values(), found)
        else:
            found.append(value)
