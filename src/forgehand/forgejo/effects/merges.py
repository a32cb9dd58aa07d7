"""Recognises the merge of a pull request that goes by another route than the forge's own."""

from forgehand.core.parallel import gather_limited
from forgehand.core.records import Empty
from forgehand.core.writes import Fields
from forgehand.forgejo.effects.requests import Reader
from forgehand.forgejo.records import RawPull, RawRepository

MERGE = "merge_pull_request"


async def brings_a_pull(forge: Reader, full_name: str, branch: str, commit: str) -> bool:
    """Whether `commit` is one of the commits of an open pull request into `branch`, or has its head in its history."""
    home = ("repos", *full_name.split("/"))

    async def contains(tip: str, ancestor: str) -> bool:
        query: Fields = {"sha": ancestor, "not": tip, "stat": False, "files": False, "verification": False}
        return tip == ancestor or await forge.find(list[Empty], *home, "commits", page=1, limit=1, **query) == []

    async def is_brought(pull: RawPull) -> bool:
        if await contains(commit, pull.head.sha):
            return not await contains(pull.base.sha, pull.head.sha)
        return await contains(pull.head.sha, commit) and not await contains(pull.base.sha, commit)

    return any(await gather_limited(is_brought, await open_pulls_into(forge, full_name, branch)))


async def update_is_a_merge(forge: Reader, pull: RawPull) -> bool:
    """An update merges the base into the head, so a pull request that is opened backwards would merge a topic."""
    home = pull.head.repo
    if home is None:
        return False
    is_own = pull.base.repo is not None and pull.base.repo.id == home.id
    if is_own and pull.head.ref == home.default_branch:
        return True
    return await brings_a_pull(forge, home.full_name, pull.head.ref, pull.base.sha)


async def open_pulls_into(forge: Reader, full_name: str, branch: str) -> list[RawPull]:
    home = ("repos", *full_name.split("/"))
    about = await forge.get(RawRepository, *home)
    if about.empty or not about.has_pull_requests:
        return []
    return [pull for pull in await forge.get_all(RawPull, *home, "pulls", state="open") if pull.base.ref == branch]
