"""Makes one commit on a branch through the forge's API, and retries if another write got there first."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace

from forgehand.core.errors import (
    Conflict,
    Failure,
    Forbidden,
    NotFound,
    OutcomeUnknown,
    Unavailable,
    Unsupported,
)
from forgehand.core.http.responses import Response
from forgehand.core.journal.entries import Outcome
from forgehand.core.parallel import both
from forgehand.core.records import Record
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.files.changes import Change, Step, check_changes, plan, with_copies
from forgehand.forgejo.domain.files.conversion import as_git_stores, attribute_files
from forgehand.forgejo.domain.files.trees import Tree
from forgehand.forgejo.domain.git.destinations import (
    MOST_ATTEMPTS,
    USE_NEW_BRANCH,
    CommitLink,
    Destination,
    Target,
    back_off,
    turn_at,
)
from forgehand.forgejo.domain.git.recording import committing, described
from forgehand.forgejo.domain.git.refs import BARE_COMMIT
from forgehand.forgejo.records import RawCommit, RawSha
from forgehand.gitstore.attributes import is_attributes_file

_UNCHANGED = "The content was already the same, so no commit was made."


class _RawFile(Record, frozen=True):
    path: str = ""
    sha: str | None = None


class _RawCommitted(Record, frozen=True):
    commit: RawSha = RawSha()
    files: list[_RawFile | None] = []  # null for a file that was deleted


class _Refused(Exception):
    """The forge did not accept the commit. The reason depends on whether the branch has moved."""

    def __init__(self, response: Response) -> None:
        self.response = response


@dataclass(frozen=True)
class Landed:
    steps: list[Step]
    shas: list[str | None]  # each step's blob
    branch: str
    commit: CommitLink
    note: str | None = None


async def commit_changes(repo: Repo, changes: list[Change], destination: Destination) -> Landed:
    changes = await with_copies(repo.call, changes)
    check_changes(changes)
    async with turn_at(repo, destination) as target:
        writer = _Writer(target.repo, target.about, target.base, target.branch)
        landed = await writer.land(changes, destination.message or _message(changes))
    converted = [step.path for step in landed.steps if step.is_converted]
    if not converted:
        return landed
    named = converted[0]
    if len(converted) > 1:
        named += f" and {len(converted) - 1:,} more"
    note = f"As .gitattributes asks, {named} got git's own line ends or encoding."
    return replace(landed, note=f"{note} {landed.note or ''}".strip())


async def steps_on(repo: Repo, head: str | None, changes: list[Change]) -> list[Step]:
    tree = Tree(repo, head)
    steps, rules = await both(plan(tree, changes), attribute_files(tree, (one.path for one in changes)))
    return await as_git_stores(tree, steps, rules)


def require_parent(head: str | None) -> str:
    """For steps that need git."""
    if head is None:
        cause = "A repository's first commit cannot hold an executable, or an empty file in LFS"
        raise Unsupported(cause, "Add that in a second commit")
    return head


class _Writer(Target):
    async def land(self, changes: list[Change], message: str) -> Landed:
        head = await self.parent()
        for attempt in range(1, MOST_ATTEMPTS + 1):
            steps = await steps_on(self.repo, head, changes)
            if head and not self.is_new and all(step.changes_nothing for step in steps):
                return await self._held(steps, head, _UNCHANGED)
            if any(step.needs_git for step in steps):
                landed = await self._pushed(steps, message, head)
            else:
                landed = await self._posted(steps, message, head, attempt)
            if landed:
                return landed
            head = await self.parent()
        raise self.kept_moving()

    async def _pushed(self, steps: list[Step], message: str, head: str | None) -> Landed | None:
        """Commits with git. None if another write got there first."""
        from forgehand.forgejo.domain.files.through_git import push_steps  # imported late, for a quicker start

        commit = await push_steps(self, steps, message, require_parent(head))
        if commit is None:
            return None
        if commit == head:
            return await self._held(steps, commit, _UNCHANGED)
        return await self._held(steps, commit)

    async def _posted(self, steps: list[Step], message: str, head: str | None, attempt: int) -> Landed | None:
        """Commits through the API. None if another write got there first."""
        paths = dict.fromkeys(file.path for step in steps for file in (step.before, step) if file)
        intended = described(head, message, list(paths))
        with committing(self.repo, self.branch, intended, made_branch=self.is_new and head is not None) as item:
            landed = await self._attempt(steps, message, head, attempt)
            if landed is None:
                item.outcome = Outcome.REFUSED
                return None
            # The forge builds on the branch as it is by then, so only the commit itself tells its parent.
            item.stored({"commit": landed.commit.sha, "message": intended["message"], "paths": intended["paths"]})
            item.url = landed.commit.url
            return landed

    async def _attempt(self, steps: list[Step], message: str, head: str | None, attempt: int) -> Landed | None:
        try:
            return await self._send(steps, message, head)
        except _Refused as refused:
            response = refused.response
        has_failed = response.status == 500
        if has_failed:
            await back_off(attempt)
        expected_tip = None if self.is_new else head
        try:
            # Each product has its own status for a race, so judge by whether the branch has moved.
            if await self.tip() != expected_tip:
                return await self._look_up(steps, head, message) if has_failed else None
        except Failure:
            if not has_failed:
                raise
            cause = f"The forge answered 500, and whether the commit is on {self.branch} could not be checked"
            raise OutcomeUnknown(cause, "Read the file; send it again only if unchanged") from None
        raise await self._refusal(response)

    async def _send(self, steps: list[Step], message: str, head: str | None) -> Landed:
        # The forge decides on LFS file by file, by the attributes that it has stored so far.
        ordered = sorted(steps, key=lambda step: not is_attributes_file(step.path))
        body = {"files": [step.request() for step in ordered], "message": message, "branch": self.branch}
        if head and self.is_new:
            body |= {"branch": self.base, "new_branch": self.branch}

        async def explain(response: Response) -> Failure:
            if response.status > 500:  # a gateway timed out, but the forge may have continued
                return response.failure()
            raise _Refused(response)

        async def check(response: Response) -> Landed:
            try:
                return await self._confirmed(steps, response.decode(_RawCommitted))
            except OutcomeUnknown as lost:
                return await if_lost(lost)

        async def if_lost(lost: Failure) -> Landed:
            seen = f"Whether it is on {self.branch} could not be checked"
            with suppress(Failure):
                if landed := await self._look_up(steps, head, message):
                    return landed
                seen = f"It is not on {self.branch} yet"
            next_step = f"{seen}. Read the file in a moment; send it again only if unchanged"
            raise OutcomeUnknown(lost.cause, next_step) from None

        return await self.repo.write("POST", "contents", **body).explaining(explain).checked_by(check, if_lost)

    async def _confirmed(self, steps: list[Step], answer: _RawCommitted) -> Landed:
        commit = answer.commit.sha
        if not commit:
            raise OutcomeUnknown("The forge accepted the commit but did not name it")
        told = {file.path: file.sha for file in answer.files if file}
        shas = [told.get(step.path) for step in steps]
        if all(map(Step.is_stored_as, steps, shas)):
            return Landed(steps, shas, self.branch, self.link(commit))
        return await self._held(steps, commit)

    async def _held(self, steps: list[Step], commit: str, note: str | None = None) -> Landed:
        """The result, as read back from the commit."""
        tree = Tree(self.repo, commit)
        entries = await asyncio.gather(*(tree.entry(step.path) for step in steps))
        shas = [entry.sha if entry else None for entry in entries]
        wrong = [step.path for step, sha in zip(steps, shas, strict=True) if not step.is_stored_as(sha)]
        if wrong:
            cause = f"Commit {commit} is on {self.branch}, but does not hold what was sent for {', '.join(wrong)}"
            raise Conflict(cause, "Read those files, and correct them")
        return Landed(steps, shas, self.branch, self.link(commit), note)

    async def _look_up(self, steps: list[Step], head: str | None, message: str) -> Landed | None:
        """Finds the commit of a write whose response was lost or was an error, in case the forge made it anyway."""
        with suppress(NotFound):  # the branch was not made
            newest = await self.repo.get(list[RawCommit], "commits", sha=self.branch, page=1, limit=50, **BARE_COMMIT)
            for commit in newest:
                if commit.sha == head:
                    break
                if commit.commit.message.split() == message.split():
                    with suppress(Conflict):
                        return await self._held(steps, commit.sha, "The answer was lost; this commit was found.")
        return None

    async def _refusal(self, response: Response) -> Failure:
        """Why the forge stored nothing, although there was no competing write."""
        reason = response.reason("message")
        if response.status == 403 and "scope" not in reason:
            if not self.about.permissions.push:
                return Forbidden(f"The user may only read {self.repo.full_name}", "Ask for write access, or fork it")
            if "path is protected" in reason:
                return Forbidden(f"A protection rule of {self.branch} covers one of these files", USE_NEW_BRANCH)
            return Forbidden(f"The branch {self.branch} is protected against this write", USE_NEW_BRANCH)
        if response.status in (400, 409, 422) and "sha" in reason.lower():
            cause = "A file has changed since its sha, so nothing was stored"
            return Conflict(cause, "Read it again and redo the change")
        if response.status != 500:
            return await self.repo.failure(response, "contents")
        if self.is_new:
            await self.require_free_name()
            cause = f"The forge refused to create {self.branch}: a protection rule may cover it"
            return Forbidden(cause, USE_NEW_BRANCH)
        cause = f"The forge failed and stored nothing ({reason or 'it gave no reason'})"
        next_step = "A protected file or a git hook can cause this: try new_branch, or ask an administrator"
        return Unavailable(cause, next_step)


def _message(changes: list[Change]) -> str:
    first = changes[0]
    if len(changes) > 1:
        return f"Change {len(changes)} files"
    if first.moves:
        return f"Move {first.source} to {first.path}"
    return f"{first.operation.title()} {first.path}"
