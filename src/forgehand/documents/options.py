"""How much of a document the caller asks for."""

from dataclasses import dataclass, field
from typing import Annotated

from forgehand.core.arguments import Id, Offset, Range
from forgehand.core.operations import Group

DEFAULT_CHARS = 30_000
MOST_CHARS = 200_000
_LIMITS = f"Default {DEFAULT_CHARS}, at most {MOST_CHARS}"
_PART_LIMITS = f"Default: the total, at most {MOST_CHARS}"


@dataclass(frozen=True)
class AppliedLimits:
    max_chars: int
    part_limit: int
    note: str | None = None


@dataclass(frozen=True)
class ReadOptions(Group):
    max_chars: Annotated[int, Range(1), f"Over all parts. {_LIMITS}"] | None = None
    part_limit: Annotated[int, Range(1), f"Per part. {_PART_LIMITS}"] | None = None
    part: Annotated[str | None, "One entry of an archive or mail"] = None
    offset: Annotated[int, "In characters; negative: from the end"] = 0
    query: Annotated[str | None, "Only the places with this text"] = None
    page: Annotated[Id | None, "Of a PDF or tall image, as an image"] = None
    ocr: Annotated[bool, "Read text in images and scans"] = False
    skip_parts: Annotated[Offset, "Continues a list of parts"] = 0
    context: Annotated[int, Range(0, 100), "Lines around a match, at most 100"] = 0
    password: str | None = field(default=None, repr=False)

    def applied(self) -> AppliedLimits:
        total = self.max_chars or DEFAULT_CHARS
        each = self.part_limit or total
        note = None
        if max(total, each) > MOST_CHARS:
            note = f"Lowered to the ceiling of {MOST_CHARS} characters."
        return AppliedLimits(min(total, MOST_CHARS), min(each, MOST_CHARS), note)
