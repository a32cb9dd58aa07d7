"""The types that this package returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Final, Literal

RecordKind = Literal["issue", "project", "version", "time_entry"]


class Unknown(Enum):
    """Redmine did not reveal the answer. It is falsy, so `if await may_set(…)` means "certainly may"."""

    UNKNOWN = "unknown"

    def __bool__(self) -> Literal[False]:
        return False


UNKNOWN: Final = Unknown.UNKNOWN


@dataclass(frozen=True)
class CustomField:
    """A property that Redmine did not reveal is None."""

    id: int
    name: str
    format: str | None = None
    multiple: bool | None = None
    required: bool | None = None
    choices: Mapping[str, str] | None = None  # the label of each value
