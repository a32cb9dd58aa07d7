"""Tags that a release depends on."""

from forgehand.core.errors import Conflict
from forgehand.core.records import Record
from forgehand.forgejo.client import Repo


class _RawRelease(Record, frozen=True):
    id: int = 0
    tag_name: str = ""
    draft: bool = False


async def check_unreleased(repo: Repo, tag: str, next_step: str) -> None:
    if release := await repo.find(_RawRelease, "releases", "tags", tag):
        noun = "draft release" if release.draft else "release"
        raise Conflict(f"The tag {release.tag_name} belongs to {noun} {release.id}", next_step)
