"""How much of a document the caller asks for."""

from dataclasses import dataclass
from typing import Annotated

from forgehand.core.arguments import Id, Offset, Range
from forgehand.core.operations import Group

DEFAULT_CHARS = 30_000
MOST_CHARS = 200_000


@dataclass(frozen=True)
class AppliedLimits:
    max_chars: int
    part_limit: int
    note: str | None = None


@dataclass(frozen=True)
class ReadOptions(Group):
    max_chars: Annotated[int, Range(1), f"Default {DEFAULT_CHARS}, most {MOST_CHARS}"] | None = None
    part_limit: Annotated[int, Range(1)] | None = None
    part: str | None = None
    offset: Annotated[int, "Negative: from the end"] = 0
    query: Annotated[str | None, "Only the places with this text"] = None
    page: Annotated[Id | None, "Of a PDF, as an image"] = None
    ocr: bool = False
    skip_parts: Offset = 0
    context: Annotated[int, Range(0, 100), "Lines around a match"] = 0

    def applied(self) -> AppliedLimits:
        total = self.max_chars or DEFAULT_CHARS
        each = self.part_limit or total
        note = f"Lowered to the ceiling of {MOST_CHARS} characters." if max(total, each) > MOST_CHARS else None
        return AppliedLimits(min(total, MOST_CHARS), min(each, MOST_CHARS), note)
