"""How an issue, a comment or a release shows its attachments."""

from dataclasses import dataclass
from typing import Protocol, Self

from forgehand.forgejo.records import RawAsset


class HasAssets(Protocol):
    @property
    def assets(self) -> list[RawAsset]: ...


@dataclass(frozen=True)
class Attachment:
    """An attachment as shown below its issue or comment."""

    id: int
    filename: str
    filesize: int | None

    @classmethod
    def all_of(cls, holder: HasAssets) -> list[Self]:
        return [cls(asset.id, asset.name, asset.size) for asset in holder.assets]


def own_attachment(attachment_id: int) -> str:
    """The name under which the caller's upload is noted as seen."""
    return f"Own attachment {attachment_id}"
