"""Which repositories are archived. An issue names its repository without saying that."""

from collections.abc import Collection

from forgehand.core.parallel import gather_limited
from forgehand.forgejo.client import Forge
from forgehand.forgejo.records import RawRepository


async def archived_among(forge: Forge, full_names: Collection[str]) -> set[str]:
    """Makes one request per repository. A repository that this token may not read counts as active."""

    async def is_archived(full_name: str) -> bool:
        about = await forge.repo(*full_name.split("/")).find_visible(RawRepository)
        return about is not None and about.archived

    names = sorted(full_names)
    answers = await gather_limited(is_archived, names)
    return {name for name, archived in zip(names, answers, strict=True) if archived}
