"""Tags that a release depends on."""

from forgehand.core.errors import Conflict
from forgehand.forgejo.client import Repo


async def check_unreleased(repo: Repo, tag: str, next_step: str) -> None:
    if release := await repo.find("releases", "tags", tag):
        noun = "draft release" if release.get("draft") else "release"
        raise Conflict(f"The tag {release['tag_name']} belongs to {noun} {release['id']}", next_step)
