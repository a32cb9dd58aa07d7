"""How an issue, a comment or a release shows its attachments."""

from dataclasses import dataclass
from typing import Self

from forgehand.core.untyped import Raw


@dataclass(frozen=True)
class Attachment:
    """An attachment as it stands below its issue or comment."""

    id: int
    filename: str
    filesize: int | None

    @classmethod
    def all_of(cls, holder: Raw) -> list[Self]:
        return [cls(asset["id"], asset["name"], asset.get("size")) for asset in holder.get("assets") or []]
