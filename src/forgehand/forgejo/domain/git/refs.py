"""Pins a ref to a commit. Several endpoints serve the default branch for a ref that they do not know."""

import re
from typing import Literal, overload

from forgehand.core.errors import Conflict, InvalidInput, NotFound
from forgehand.core.names import resolve_name
from forgehand.core.writes import Fields
from forgehand.forgejo.client import Repo
from forgehand.forgejo.records import RawBranch, RawCommit, RawGitRef, RawRepository, RawTag

RefKind = Literal["branch", "tag"]

# The forge skips most of its work on a commit with these off.
BARE_COMMIT: Fields = {"stat": False, "files": False, "verification": False}

_IN_GIT = {"branch": "heads", "tag": "tags"}
_IN_API = {"branch": "branches", "tag": "tags"}
_RECORDS: dict[RefKind, type[RawBranch | RawTag]] = {"branch": RawBranch, "tag": RawTag}

SHORT_SHA = 10  # digits
LONGEST_REF = 100
_RELATIVE = re.compile(r"([^~^]+)((?:\^\{(?:commit)?\}|[~^][0-9]{0,9})+)")
_NOT_IN_A_REF = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock(/|$)|^(@|HEAD)$")


def is_full_sha(ref: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", ref))


def branch_name(name: str) -> str:
    return name.strip().removeprefix("refs/heads/")


def tag_name(name: str) -> str:
    return name.strip().removeprefix("refs/tags/")


def check_new_ref(name: str) -> None:
    """Refuses a branch or tag name that git or the forge would not take."""
    if not 0 < len(name) <= LONGEST_REF or _NOT_IN_A_REF.search(name):
        next_step = f"Use at most {LONGEST_REF} letters, digits and - _ / . with no space"
        raise InvalidInput(f"{name[:200]!r} is not a valid branch or tag name", next_step)


def is_relative(ref: str) -> bool:
    return bool(_RELATIVE.fullmatch(ref))


async def commit_at(repo: Repo, ref: str | None, **options: bool) -> RawCommit:
    """The commit that a branch, tag or sha names, or one like `main~2`. Without a ref, the default branch's newest."""
    wanted = (ref or "").strip()
    if wanted in ("", "@"):
        wanted = "HEAD"
    if relative := _RELATIVE.fullmatch(wanted):
        ancestor = await _ancestor(repo, *relative.groups())
        if not options:
            return ancestor
        wanted = ancestor.sha
    response = await repo.response("git", "commits", wanted, **{**BARE_COMMIT, **options})
    if response.ok:
        return response.decode(RawCommit)
    if response.status not in (404, 409, 422, 500):
        raise await repo.failure(response, "git", "commits", wanted)
    if (await repo.get(RawRepository)).empty:
        raise NotFound(f"{repo.full_name} is empty: it has no commits yet", "create_file makes the first")
    if response.status == 500:
        raise await repo.failure(response)
    raise NotFound(f"{repo.full_name} has no branch, tag or commit {wanted!r}", "Check the ref")


async def _ancestor(repo: Repo, start: str, steps: str) -> RawCommit:
    """The single-commit endpoint rejects steps such as `~2`, but the commit list passes them to git."""
    sha = await resolve_ref(repo, start)
    found = await repo.find(list[RawCommit], "commits", sha=sha + steps, page=1, limit=1, **BARE_COMMIT)
    if not found:
        cause = f"{repo.full_name} has no commit {start + steps!r}: {start} has no such ancestor"
        raise NotFound(cause, "get_commit shows a commit's parents")
    return found[0]


async def resolve_ref(repo: Repo, ref: str | None) -> str:
    return (await commit_at(repo, ref)).sha


@overload
async def existing_ref(repo: Repo, kind: Literal["branch"], name: str) -> RawBranch: ...
@overload
async def existing_ref(repo: Repo, kind: Literal["tag"], name: str) -> RawTag: ...
async def existing_ref(repo: Repo, kind: RefKind, name: str) -> RawBranch | RawTag:
    """The branch or tag of that name, in any letter case. If there is none, the error lists the candidates."""
    record = _RECORDS[kind]
    if name and (found := await repo.find(record, _IN_API[kind], name)):
        return found
    meant = resolve_name(kind, name, list(await tips_of(repo, kind)))
    return await repo.get(record, _IN_API[kind], meant)


async def check_ref_is_free(repo: Repo, kind: RefKind, name: str) -> None:
    """Refuses a new branch or tag that is not valid, or that conflicts with an existing one."""
    check_new_ref(name)
    for other in await tips_of(repo, kind):
        # The forge's own record of tags ignores letter case.
        if other == name or (kind == "tag" and other.lower() == name.lower()):
            raise Conflict(f"The {kind} {other} already exists", "Use it, or choose another name")
        if other.startswith(f"{name}/") or name.startswith(f"{other}/"):
            raise Conflict(f"Git cannot have {name} beside the {kind} {other}", "Choose another name")


async def remove_ref(repo: Repo, kind: RefKind, name: str) -> None:
    async def is_listed() -> bool:
        return name in await tips_of(repo, kind)

    await repo.delete(_IN_API[kind], name, what=f"{kind} {name}", check_with=f"list_{_IN_API[kind]}", find=is_listed)


async def tips_of(repo: Repo, kind: RefKind) -> dict[str, str]:
    """All names with their shas, in one request. The branch and tag lists would load a commit for each."""
    refs = await repo.find(list[RawGitRef], "git", "refs", _IN_GIT[kind])
    if refs is None:
        await repo.get(RawRepository)  # distinguishes a missing repository from an empty list
        return {}
    return {ref.ref.split("/", 2)[2]: ref.object.sha for ref in refs}
