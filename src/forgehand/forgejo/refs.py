"""Pins a ref to a commit. Several endpoints serve the default branch for a ref that they do not know."""

import re

from forgehand.core.errors import InvalidInput, NotFound
from forgehand.forgejo.client import Json, Repo

# The forge skips most of its work on a commit with these off.
BARE_COMMIT = {"stat": False, "files": False, "verification": False}

LONGEST_REF = 100
_NOT_IN_A_REF = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock(/|$)|^(@|HEAD)$")


def is_full_sha(ref: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", ref))


def branch_name(name: str) -> str:
    return name.strip().removeprefix("refs/heads/")


def check_new_ref(name: str) -> None:
    """Refuses a branch or tag name that git or the forge would not take."""
    if not 0 < len(name) <= LONGEST_REF or _NOT_IN_A_REF.search(name):
        next_step = f"Use at most {LONGEST_REF} letters, digits and - _ / . with no space"
        raise InvalidInput(f"{name[:200]!r} is not a valid branch or tag name", next_step)


async def commit_at(repo: Repo, ref: str | None, **options: bool) -> Json:
    """The commit that a branch, tag or sha names; without one, the default branch's newest."""
    wanted = (ref or "").strip() or "HEAD"
    response = await repo.send("GET", "git", "commits", wanted, query=BARE_COMMIT | options)
    if response.ok:
        commit: Json = response.json()
        return commit
    if response.status not in (404, 409, 422, 500):
        raise await repo.failure(response, "git", "commits", wanted)
    if (await repo.get())["empty"]:
        raise NotFound(f"{repo.full_name} is empty: it has no commits yet", "create_file makes the first")
    if response.status == 500:
        raise await repo.failure(response)
    raise NotFound(f"{repo.full_name} has no branch, tag or commit {wanted!r}", "Check the ref")


async def resolve_ref(repo: Repo, ref: str | None) -> str:
    return str((await commit_at(repo, ref))["sha"])
