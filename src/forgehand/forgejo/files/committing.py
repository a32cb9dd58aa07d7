"""Lands one commit on a branch: in turn with this process's other writes, and again after a lost race."""

import asyncio
import random
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated

from forgehand.core.errors import Conflict, Failure, Forbidden, NotFound, OutcomeUnknown, Unauthenticated, Unavailable
from forgehand.core.http.responses import Response
from forgehand.core.operations import Group
from forgehand.forgejo.client import Json, Repo
from forgehand.forgejo.files.changes import Change, Step, check_changes, plan
from forgehand.forgejo.files.trees import Tree
from forgehand.forgejo.git.refs import BARE_COMMIT, branch_name, check_new_ref

MOST_ATTEMPTS = 25
_USE_NEW_BRANCH = "Pass new_branch with a name that is not protected, and open a pull request"


@dataclass(frozen=True)
class Destination(Group):
    message: str | None = None
    branch: str | None = None
    new_branch: Annotated[str | None, "create it from branch"] = None


@dataclass(frozen=True)
class CommitLink:
    sha: str
    url: str


@dataclass(frozen=True)
class Landed:
    steps: list[Step]
    shas: list[str | None]  # each step's blob
    branch: str
    commit: CommitLink
    note: str | None = None


@dataclass
class _Queue:
    """The writes that are waiting for one branch."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    # Parallel calls that name one `new_branch` all mean the branch that the first of them makes.
    made_branch: bool = False


async def commit_changes(repo: Repo, changes: list[Change], destination: Destination) -> Landed:
    check_changes(changes)
    about = await repo.get()
    _check_writable(repo, about)
    base = branch_name(destination.branch or about["default_branch"])
    target = branch_name(destination.new_branch or base)
    queue = repo.call.shared.get_or_create((repo.http.instance, about["id"], target), _Queue)
    async with queue.turn:
        writer = _Writer(repo, about, target if queue.made_branch else base, target)
        landed = await writer.land(changes, destination.message or _message(changes))
        queue.made_branch |= base != target
        return landed


@dataclass(frozen=True)
class _Writer:
    repo: Repo
    about: Json
    base: str
    target: str

    async def land(self, changes: list[Change], message: str) -> Landed:
        head = await self._checked_head()
        for attempt in range(1, MOST_ATTEMPTS + 1):
            steps = await plan(Tree(self.repo, head), changes)
            if head and self.base == self.target and all(step.changes_nothing for step in steps):
                return await self._held(steps, head, "The content was already the same, so no commit was made.")
            try:
                response = await self._send(steps, message, head)
                if response.ok:
                    return await self._confirmed(steps, response.json())
                if response.status > 500:  # a gateway gave up on the forge, which may have gone on
                    raise response.failure()
            except OutcomeUnknown as lost:
                if landed := await self._look_up(steps, head, message):
                    return landed
                next_step = (
                    f"It is not on {self.target} yet. Read the file in a moment; send it again only if unchanged"
                )
                raise OutcomeUnknown(lost.cause, next_step) from None
            if response.status == 500:
                await asyncio.sleep(random.uniform(0, min(0.2 * attempt, 2)))
            # Each product has its own status for a race, so judge by whether the branch has moved.
            if await self._head(self.target) == (head if self.base == self.target else None):
                raise await self._refusal(response)
            if response.status == 500 and (landed := await self._look_up(steps, head, message)):
                return landed
            head = await self._checked_head()
        raise Unavailable(f"{self.target} kept moving, so nothing was stored", "Try again when it is quieter")

    async def _head(self, branch: str) -> str | None:
        found = await self.repo.find("branches", branch)
        return str(found["commit"]["id"]) if found else None

    async def _checked_head(self) -> str | None:
        """The commit to build on; None in an empty repository."""
        if self.base != self.target:
            check_new_ref(self.target)
            if await self._head(self.target):
                raise Conflict(f"The branch {self.target} already exists", "To add to it, pass it as branch")
        branch = await self.repo.find("branches", self.base)
        if branch is None and self.about["empty"]:
            check_new_ref(self.target)
            return None
        if branch is None:
            raise NotFound(f"{self.repo.full_name} has no branch {self.base}", "To create it, pass it as new_branch")
        return str(branch["commit"]["id"])

    async def _send(self, steps: list[Step], message: str, head: str | None) -> Response:
        body = {"files": [step.request() for step in steps], "message": message, "branch": self.target}
        if head and self.base != self.target:
            body |= {"branch": self.base, "new_branch": self.target}
        return await self.repo.send("POST", "contents", json=body)

    async def _confirmed(self, steps: list[Step], answer: Json | None) -> Landed:
        commit = ((answer or {}).get("commit") or {}).get("sha")
        if not answer or not commit:
            raise OutcomeUnknown("Forgejo accepted the commit but did not name it")
        told = {file["path"]: file["sha"] for file in answer.get("files") or [] if file}
        shas = [told.get(step.path) for step in steps]
        if all(map(Step.is_stored_as, steps, shas)):
            return Landed(steps, shas, self.target, self._link(commit))
        return await self._held(steps, commit)

    async def _held(self, steps: list[Step], commit: str, note: str | None = None) -> Landed:
        """The result, as read from the commit itself."""
        tree = Tree(self.repo, commit)
        entries = await asyncio.gather(*(tree.entry(step.path) for step in steps))
        shas = [entry.sha if entry else None for entry in entries]
        if wrong := [step.path for step, sha in zip(steps, shas, strict=True) if not step.is_stored_as(sha)]:
            cause = f"Commit {commit} is on {self.target}, but does not hold what was sent for {', '.join(wrong)}"
            raise Conflict(cause, "Read those files, and correct them")
        return Landed(steps, shas, self.target, self._link(commit), note)

    async def _look_up(self, steps: list[Step], head: str | None, message: str) -> Landed | None:
        """The commit of a write whose answer was lost or was an error, if the forge made it all the same."""
        with suppress(Failure):
            for commit in await self.repo.get("commits", sha=self.target, page=1, limit=50, **BARE_COMMIT):
                if commit["sha"] == head:
                    break
                if commit["commit"]["message"].split() == message.split():
                    with suppress(Conflict):
                        return await self._held(steps, commit["sha"], "The answer was lost; this commit was found.")
        return None

    async def _refusal(self, response: Response) -> Failure:
        """Why the forge stored nothing, though nobody else had written."""
        reason = response.reason("message")
        if response.status == 403 and "scope" not in reason:
            if not self.about.get("permissions", {}).get("push"):
                return Forbidden(f"The user may only read {self.repo.full_name}", "Ask for write access, or fork it")
            if "path is protected" in reason:
                return Forbidden(f"A protection rule of {self.target} covers one of these files", _USE_NEW_BRANCH)
            return Forbidden(f"The branch {self.target} is protected against this write", _USE_NEW_BRANCH)
        if response.status in (400, 409, 422) and "sha" in reason.lower():
            cause = "A file has changed since its sha, so nothing was stored"
            return Conflict(cause, "Read it again and redo the change")
        if response.status != 500:
            return await self.repo.failure(response, "contents")
        if self.base != self.target:
            names = [branch["name"] for branch in await self.repo.get_all("branches")]
            for name in names:
                if name.startswith(f"{self.target}/") or self.target.startswith(f"{name}/"):
                    return Conflict(f"Git cannot have {self.target} beside the branch {name}", "Choose another name")
            cause = f"The forge refused to create {self.target}: a protection rule may cover it"
            return Forbidden(cause, _USE_NEW_BRANCH)
        cause = f"Forgejo failed and stored nothing ({reason or 'it gave no reason'})"
        next_step = "A protected file or a git hook can cause this: try new_branch, or ask an administrator"
        return Unavailable(cause, next_step)

    def _link(self, commit: str) -> CommitLink:
        return CommitLink(commit, f"{self.about['html_url']}/commit/{commit}")


def _check_writable(repo: Repo, about: Json) -> None:
    if not repo.http.token:
        raise Unauthenticated("Writing needs a token", repo.call.how_to_give_token(repo.http.instance))
    if about.get("archived"):
        raise Forbidden(f"{repo.full_name} is archived", "Its owner must unarchive it first")
    if about.get("mirror"):
        raise Forbidden(f"{repo.full_name} is a mirror", "Write to the repository that it copies")


def _message(changes: list[Change]) -> str:
    first = changes[0]
    if len(changes) > 1:
        return f"Change {len(changes)} files"
    if first.moves:
        return f"Move {first.source} to {first.path}"
    return f"{first.operation.title()} {first.path}"
