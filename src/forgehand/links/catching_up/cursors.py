"""Where the last call stopped. Times are whole seconds since 1970, each by its own instance's clock."""

import base64
import hashlib
import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from forgehand.core.config.instances import Instance
from forgehand.core.times import parse_moment

_PREFIX = "cursor-"
_MARK = struct.Struct(">6sI")
_LATEST = 2**32 - 1
_FIRST = bytes(6)  # the key under which a cursor's text holds `first`
_CHECK_BYTES = 2
_DAMAGED = "must be a date, a time, or a cursor exactly as a reply gave it"


@dataclass(frozen=True)
class Cursor:
    """Each time is the first second that has not been reported."""

    first: int  # for an instance that no call has read yet
    marks: Mapping[bytes, int] = field(default_factory=dict)  # for instances, and for their parts that lag behind

    def at(self, instance: Instance, part: str = "") -> int:
        return self.marks.get(key_of(instance, part), self.marks.get(key_of(instance), self.first))

    def moved(self, changes: Mapping[bytes, int | None]) -> Self:
        """None removes a mark."""
        marks = {**self.marks, **changes}
        return type(self)(self.first, {key: time for key, time in marks.items() if time is not None})

    def __str__(self) -> str:
        packed = b"".join(_MARK.pack(*mark) for mark in [(_FIRST, self.first), *sorted(self.marks.items())])
        return _PREFIX + base64.urlsafe_b64encode(packed + _check(packed)).decode().rstrip("=")

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            data = base64.urlsafe_b64decode(text.removeprefix(_PREFIX) + "==")
            packed, check = data[:-_CHECK_BYTES], data[-_CHECK_BYTES:]
            marks = dict(_MARK.iter_unpack(packed))
        except (ValueError, struct.error):
            raise ValueError(_DAMAGED) from None
        if check != _check(packed) or _FIRST not in marks:
            raise ValueError(_DAMAGED)
        return cls(marks.pop(_FIRST), marks)


@dataclass(frozen=True)
class Period:
    """What `since` stands for. A marker's call also fixes the end, and says how many rows the first page counted."""

    start: Cursor
    end: Cursor | None = None
    rows: int = 0

    def __str__(self) -> str:
        return f"{self.start}.{self.end}.{self.rows}"


def parse_period(typed: str) -> Period:
    text = typed.strip()
    if not text.startswith(_PREFIX):
        second = int(parse_moment(text).timestamp())
        return Period(Cursor(min(max(second, 1), _LATEST)))
    if fixed := re.fullmatch(r"([^.]+)\.([^.]+)\.([0-9]{1,9})", text):
        return Period(Cursor.parse(fixed[1]), Cursor.parse(fixed[2]), int(fixed[3]))
    return Period(Cursor.parse(text))


def key_of(instance: Instance, part: str = "") -> bytes:
    """A hash, so that a cursor is short and names nothing private."""
    name = f"{instance.backend.name}\n{instance.name}\n{part.casefold()}"
    return hashlib.sha256(name.encode()).digest()[: len(_FIRST)]


def _check(packed: bytes) -> bytes:
    return hashlib.sha256(packed).digest()[:_CHECK_BYTES]
