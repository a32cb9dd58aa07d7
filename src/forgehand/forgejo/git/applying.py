"""Applies a change that exists already: a commit, or its reverse."""

from dataclasses import dataclass

from forgehand.core.errors import Conflict
from forgehand.core.operations import Effect, operation
from forgehand.forgejo.client import Repo
from forgehand.forgejo.git.destinations import CommitLink, Destination
from forgehand.forgejo.git.pushing import land
from forgehand.forgejo.git.refs import SHORT_SHA, resolve_ref
from forgehand.gitstore.history import changed_paths
from forgehand.gitstore.hunks import MarkedFile
from forgehand.gitstore.merges import replay
from forgehand.gitstore.objects import Person, make_commit, read_commit, tree_of
from forgehand.gitstore.store import Store

NAMED_FILES = 50
SHOWN_CONFLICT_CHARS = 6_000


@dataclass(frozen=True)
class Applied:
    branch: str
    commit: CommitLink
    file_count: int
    files: list[str]
    note: str | None


@operation(Effect.WRITE, overwrites=True)
async def cherry_pick(repo: Repo, sha: str, destination: Destination) -> Applied:
    """Cherry-pick (backport) a commit onto a branch, keeping its author. A merge or squash commit brings its whole
    pull request. A conflict changes nothing."""
    return await _replayed(repo, sha, destination, backwards=False)


@operation(Effect.WRITE, overwrites=True)
async def revert_commit(repo: Repo, sha: str, destination: Destination) -> Applied:
    """Revert (undo, roll back) a commit with a new one. A merge or squash commit undoes its whole pull request. A
    conflict changes nothing."""
    return await _replayed(repo, sha, destination, backwards=True)


async def _replayed(repo: Repo, ref: str, destination: Destination, *, backwards: bool) -> Applied:
    sha = await resolve_ref(repo, ref)
    changed: list[str] = []

    async def build(store: Store, parent: str, me: Person) -> str:
        git, original = store.git, await read_commit(store.git, sha)
        before = next(iter(original.parents), None)  # of a merge, the branch that it went into
        merged = await replay(git, parent, *((sha, before) if backwards else (before, sha)))
        if merged.conflicts:
            shown = ""
            for file in merged.conflicts.values():
                excerpt = (
                    MarkedFile.of(await merged.content(git, file)).excerpt()
                    if len(shown) < SHOWN_CONFLICT_CHARS
                    else ""
                )
                shown += f"\n{file.path!r} ({', '.join(file.kinds)})\n{excerpt}".rstrip("\n")
            if (left := len(shown) - SHOWN_CONFLICT_CHARS) > 0:
                shown = f"{shown[:SHOWN_CONFLICT_CHARS]}\n… and at least {left:,} more characters"
            cause = f"{sha[:SHORT_SHA]} conflicts in {len(merged.conflicts)} files, so nothing was stored"
            next_step = f"Make the change with modify_files. Below, ours is the branch, and theirs the change:{shown}\n"
            raise Conflict(cause, next_step)
        if merged.tree == await tree_of(git, parent):
            state = "lacks" if backwards else "has"
            raise Conflict(f"The branch already {state} the change of {sha[:SHORT_SHA]}", "No commit was made")
        changed[:] = await changed_paths(git, parent, merged.tree)
        if backwards:
            message = f'Revert "{original.subject}"\n\nThis reverts commit {sha}.'
            return await make_commit(git, merged.tree, [parent], destination.message or message, me)
        message = destination.message or f"{original.message}\n\n(cherry picked from commit {sha})"
        return await make_commit(git, merged.tree, [parent], message, me, original.author)

    pushed = await land(repo, destination, build, sha)
    return applied(pushed.branch, pushed.commit, changed)


def applied(branch: str, commit: CommitLink, changed: list[str]) -> Applied:
    note = f"Only the first {NAMED_FILES} files are named. get_commit has all" if changed[NAMED_FILES:] else None
    return Applied(branch, commit, len(changed), changed[:NAMED_FILES], note)
