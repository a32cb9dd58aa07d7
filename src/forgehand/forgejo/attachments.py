"""Files attached to issues, pull requests and comments."""

from dataclasses import dataclass
from typing import Self

from forgehand.forgejo.client import Json


@dataclass(frozen=True)
class Attachment:
    id: int
    name: str
    size: int | None

    @classmethod
    def all_of(cls, holder: Json) -> list[Self]:
        return [cls(asset["id"], asset["name"], asset.get("size")) for asset in holder.get("assets") or []]
