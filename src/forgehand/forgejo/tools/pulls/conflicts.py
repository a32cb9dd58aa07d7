"""A pull request's conflicts with its base branch, and the merge commit that resolves them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated

from forgehand.core.errors import Conflict, Failure, InvalidInput
from forgehand.core.operations import Effect, Id, Offset, Page, Paging, Text, operation
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.destinations import CommitLink, Destination, turn_at
from forgehand.forgejo.domain.git.pushing import push
from forgehand.forgejo.domain.git.recording import STAYS_MERGED
from forgehand.forgejo.domain.git.refs import resolve_ref
from forgehand.forgejo.domain.git.store import committer, holding
from forgehand.forgejo.domain.issues.numbering import fetch_pull
from forgehand.forgejo.effects.merges import MERGE, update_is_a_merge
from forgehand.forgejo.records import RawPull
from forgehand.forgejo.tools.pulls.branches import HeadSha, Sha, head_repo, require_head, require_open
from forgehand.forgejo.tools.pulls.resolutions import Resolution, resolved_tree
from forgehand.gitstore.merging.merges import SIDES, Conflicted, Merged, merge
from forgehand.gitstore.merging.versions import versions_of
from forgehand.gitstore.objects import make_commit
from forgehand.gitstore.store import Store

MOST_NAMED = 20
_READ_AGAIN = "Nothing was changed. Read the conflicts again with get_pull_request_conflicts"


@dataclass(frozen=True)
class ConflictingFile:
    path: str
    kind: str
    hunk_count: int | None
    missing_in: str | None  # the side that has no such file
    hunks: Text


@dataclass(frozen=True)
class Conflicts:
    ours: str
    theirs: str
    head_sha: str
    base_sha: str
    note: str | None
    files: Page[ConflictingFile]


@dataclass(frozen=True)
class Resolved:
    index: int
    branch: str
    commit: CommitLink
    resolved: list[str]


@operation(Effect.READ, words="pr")
async def get_pull_request_conflicts(
    repo: Repo, index: Id, paging: Paging, filepath: str | None = None, offset: Offset = 0
) -> Conflicts:
    """Show a pull request's merge conflicts: each conflicting file with both sides' hunks. ours is the pull's branch,
    and theirs its base. resolve_pull_request_conflicts settles them."""
    if offset and not filepath:
        raise InvalidInput("offset continues one file's hunks", "Pass filepath too")
    pull = await fetch_pull(repo, index)
    require_open(pull, "look for conflicts")
    await repo.notes.note_code(repo.full_name, pull)
    async with _merging(repo, pull) as (store, base, merged):
        if paging.position or offset:
            _require_as_read(repo, index, merged)
        repo.seen.note(_name(index), _fingerprint(merged))
        if filepath and filepath not in merged.conflicts:
            raise InvalidInput(f"{filepath} does not conflict", "Leave out filepath")

        async def shown(file: Conflicted) -> ConflictingFile:
            versions = await versions_of(store.git, merged, file)
            again = repo.continuation("get_pull_request_conflicts", index=index, filepath=file.path)
            missing = " and ".join(side for side in SIDES if side not in file.stages)
            hunks = Text.window(versions.marked.excerpt(), again, offset, ("\n@@ hunk ", "\n"))
            hunks = hunks.exact_from_line(1, f" of the hunks of {file.path}")
            count = len(versions.hunks) or None
            return ConflictingFile(file.path, ", ".join(file.kinds), count, missing or None, hunks)

        page = paging.slice([file for file in merged.conflicts.values() if filepath in (None, file.path)])
        files = paging.wrap([await shown(file) for file in page.items], page.total)
    return Conflicts(pull.head.ref, pull.base.ref, pull.head.sha, base, _note(merged), files)


@operation(
    Effect.WRITE,
    overwrites=True,
    one_way=STAYS_MERGED,
    words="pr",
    includes=("update_pull_request_branch", "update_file", "edit_file"),
)
async def resolve_pull_request_conflicts(
    repo: Repo,
    index: Id,
    files: list[Resolution],
    head_sha: HeadSha | None = None,
    base_sha: Annotated[Sha | None, "Refuse if the base has moved from this"] = None,
    message: str | None = None,
) -> Resolved:
    """Resolve (fix) a pull request's merge conflicts with one merge commit on its branch. Give each file of
    get_pull_request_conflicts one of take, hunks or content. ours is the pull's branch, and theirs its base."""
    pull = await fetch_pull(repo, index)
    require_open(pull, "resolve conflicts")
    require_head(pull, head_sha)
    await repo.notes.note_code(repo.full_name, pull)
    home = head_repo(repo, pull)
    if MERGE in repo.call.denials and await update_is_a_merge(repo.forge, pull):
        repo.call.denials.require(MERGE)
    head = pull.head.sha
    branch = pull.head.ref
    async with turn_at(home, Destination(branch=branch)) as target, _merging(repo, pull) as (store, base, merged):
        if base_sha and not base.startswith(base_sha):
            raise Conflict(f"{pull.base.ref} is at {base}, not {base_sha}", _READ_AGAIN)
        if not merged.conflicts:
            cause = f"Pull request #{index} has no conflict"
            raise InvalidInput(cause, "Merge it, or bring it up to date with update_pull_request_branch")
        _require_as_read(repo, index, merged)
        tree = await resolved_tree(store, merged, files)
        message = message or f"Merge branch '{pull.base.ref}' into {branch}"
        commit = await make_commit(store.git, tree, [head, base], message, await committer(home, target.about))
        if not await push(target, store, commit, head, source=repo):
            raise Conflict(f"Someone has just pushed to {branch}", _READ_AGAIN)
    return Resolved(index, branch, target.link(commit), list(merged.conflicts))


async def conflicting_files(repo: Repo, pull: RawPull) -> list[str] | None:
    """Distinguishes a conflict from a check that is still running. The forge reports both as "not mergeable"."""
    if pull.merge_base in (pull.head.sha, pull.base.sha):
        return []
    try:
        async with _merging(repo, pull) as (_, _, merged):
            return list(merged.conflicts)
    except Failure:  # treat it as if git were missing: this only explains the forge's verdict
        return None


def named_files(paths: list[str]) -> str:
    names = ", ".join(paths[:MOST_NAMED])
    if len(paths) > MOST_NAMED:
        names += f" and {len(paths) - MOST_NAMED} more"
    return names


@asynccontextmanager
async def _merging(repo: Repo, pull: RawPull) -> AsyncIterator[tuple[Store, str, Merged]]:
    # Reading a pull request needs no permission to read code, but resolving its base does.
    base = await resolve_ref(repo, f"refs/heads/{pull.base.ref}")
    async with holding(repo, pull.head.sha, base) as store:
        yield store, base, await merge(store, pull.head.sha, base)


def _note(merged: Merged) -> str | None:
    if not merged.conflicts:
        return "It has no conflict"
    if merged.remarks:
        return f"These files will stay where their side put them: {named_files(merged.remarks)}"
    return None


def _name(index: int) -> str:
    return f"The conflict of #{index}"


def _fingerprint(merged: Merged) -> str:
    return repr([(file.path, file.stages) for file in merged.conflicts.values()])


def _require_as_read(repo: Repo, index: int, merged: Merged) -> None:
    """Hunks are identified by number, and a push to either side can change which code a number refers to."""
    repo.seen.require_unchanged(_name(index), _fingerprint(merged), "get_pull_request_conflicts")
