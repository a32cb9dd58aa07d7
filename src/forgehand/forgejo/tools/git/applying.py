"""Applies an existing change, or reverts it: a commit or a pull request."""

from dataclasses import dataclass
from typing import Annotated

from forgehand.core.errors import Conflict
from forgehand.core.operations import Effect, operation
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.destinations import CommitLink, Destination
from forgehand.forgejo.domain.git.pull_commits import Change, change_at
from forgehand.forgejo.domain.git.pushing import land
from forgehand.forgejo.domain.git.refs import SHORT_SHA, branch_name, resolve_ref
from forgehand.forgejo.effects.merges import MERGE, brings_a_pull
from forgehand.gitstore.history import changed_paths
from forgehand.gitstore.merging.merges import Merged
from forgehand.gitstore.merging.picks import Original, Replayed, replay_each, write_commit
from forgehand.gitstore.merging.versions import versions_of
from forgehand.gitstore.objects import Person, tree_of
from forgehand.gitstore.program import Git
from forgehand.gitstore.store import Store

NAMED_FILES = 50
NAMED_COMMITS = 20
SHOWN_SUBJECT_CHARS = 100
SHOWN_CONFLICT_CHARS = 6_000

OnlyThisCommit = Annotated[bool, "Not the earlier commits of a pull that was rebased or fast-forwarded"]


@dataclass(frozen=True)
class Applied:
    branch: str
    commit: CommitLink
    file_count: int
    files: list[str]
    note: str | None


@dataclass(frozen=True)
class Picked(Applied):
    taken: list[str]  # the original commits, in the order in which they were applied or undone


@operation(Effect.WRITE, overwrites=True)
async def cherry_pick(
    repo: Repo, sha: str, destination: Destination, only_this_commit: OnlyThisCommit = False
) -> Picked:
    """Cherry-pick (backport) a commit onto a branch, keeping its author. A pull request's merge_commit_sha brings
    the whole pull, however it was merged. A conflict changes nothing."""
    return await _replayed(repo, sha, destination, only_this_commit, backwards=False)


@operation(Effect.WRITE, overwrites=True, words="rollback pr")
async def revert_commit(
    repo: Repo, sha: str, destination: Destination, only_this_commit: OnlyThisCommit = False
) -> Picked:
    """Revert (undo, roll back) a commit with a new one. A pull request's merge_commit_sha undoes the whole pull,
    however it was merged. A conflict changes nothing."""
    return await _replayed(repo, sha, destination, only_this_commit, backwards=True)


async def _replayed(repo: Repo, ref: str, destination: Destination, alone: bool, *, backwards: bool) -> Picked:
    sha = await resolve_ref(repo, ref)
    if MERGE in repo.call.denials and not backwards and not destination.new_branch:
        branch = branch_name(destination.branch or (await repo.about()).default_branch)
        if await brings_a_pull(repo.forge, repo.full_name, branch, sha):
            repo.call.denials.require(MERGE)
    await repo.notes.note_code(repo.full_name, sha)
    change = await change_at(repo, sha, alone=alone)
    if not backwards:
        await repo.destinations.note_pick(repo.full_name, sha)
    replayed = Replayed(sha)
    changed: list[str] = []

    async def build(store: Store, parent: str, me: Person) -> str:
        nonlocal replayed, changed
        git = store.git
        replayed = await replay_each(store, parent, change.commits, me, backwards=backwards)
        if replayed.conflict:
            raise await _conflict(git, change, *replayed.conflict)
        changed = await changed_paths(git, parent, replayed.tip)
        if not changed:
            state = "lacks" if backwards else "has"
            what = f"pull request #{change.pull}" if change.pull else sha[:SHORT_SHA]
            raise Conflict(f"The branch already {state} the change of {what}", "No commit was made")
        if not destination.message:
            return replayed.tip
        message = destination.message.replace("\0", "").strip().encode(errors="replace") + b"\n"
        author = None if backwards else replayed.taken[0].author
        return await write_commit(git, await tree_of(git, replayed.tip), parent, message, me, author)

    pushed = await land(repo, destination, build, sha)
    result = applied(pushed.branch, pushed.commit, changed)
    notes = _notes(change, replayed, has_message=bool(destination.message))
    if result.note:
        notes.append(result.note)
    taken = [_named(commit) for commit in replayed.taken[:NAMED_COMMITS]]
    return Picked(result.branch, result.commit, result.file_count, result.files, ". ".join(notes) or None, taken)


def _notes(change: Change, replayed: Replayed, *, has_message: bool) -> list[str]:
    notes = []
    if change.pull:
        notes.append(f"All of pull request #{change.pull} was taken. only_this_commit takes just its last commit")
    if change.is_combined:
        notes.append("It became one commit, since it has merges of its own")
    if has_message and len(replayed.taken) > 1:
        notes.append(f"Its {len(replayed.taken)} commits became one, with your message")
    if replayed.skipped:
        shas = ", ".join(commit.sha[:SHORT_SHA] for commit in replayed.skipped)
        notes.append(f"Skipped, since they would change nothing: {shas}")
    if len(replayed.taken) > NAMED_COMMITS:
        notes.append(f"Only the first {NAMED_COMMITS} of {len(replayed.taken)} commits are named")
    return notes


def _named(commit: Original) -> str:
    subject = commit.subject.decode(errors="replace").strip()
    if len(subject) > SHOWN_SUBJECT_CHARS:
        subject = f"{subject[:SHOWN_SUBJECT_CHARS]}…"
    return f"{commit.sha[:SHORT_SHA]} {subject}"


async def _conflict(git: Git, change: Change, commit: Original, merged: Merged) -> Conflict:
    shown = ""
    for file in merged.conflicts.values():
        shown += f"\n{file.path!r} ({', '.join(file.kinds)})"
        if len(shown) < SHOWN_CONFLICT_CHARS:
            versions = await versions_of(git, merged, file)
            shown += f"\n{versions.marked.excerpt()}".rstrip("\n")
    left = len(shown) - SHOWN_CONFLICT_CHARS
    if left > 0:
        shown = f"{shown[:SHOWN_CONFLICT_CHARS]}\n… and at least {left:,} more characters"
    what = commit.sha[:SHORT_SHA]
    next_step = "Make the change with modify_files"
    if change.pull:
        what += f" of pull request #{change.pull}"
        next_step += ", or pass only_this_commit for just the pull's last commit"
    cause = f"{what} conflicts in {len(merged.conflicts)} files, so nothing was stored"
    return Conflict(cause, f"{next_step}. Below, ours is the branch, and theirs the change:{shown}\n")


def applied(branch: str, commit: CommitLink, changed: list[str]) -> Applied:
    note = None
    if len(changed) > NAMED_FILES:
        note = f"Only the first {NAMED_FILES} files are named. get_commit has all"
    return Applied(branch, commit, len(changed), changed[:NAMED_FILES], note)
