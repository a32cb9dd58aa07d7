"""The branch that a commit goes to. This process's writes to one branch are queued."""

import asyncio
import random
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from typing import Annotated, ClassVar

from forgehand.core.errors import Conflict, Forbidden, NotFound, Unauthenticated, Unavailable
from forgehand.core.operations import Group
from forgehand.core.parallel import both
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.refs import branch_name, check_new_ref
from forgehand.forgejo.domain.git.store import holding, remote_of
from forgehand.forgejo.records import RawBranch, RawRepository
from forgehand.gitstore.remote import Remote
from forgehand.gitstore.store import Store

MOST_ATTEMPTS = 25
USE_NEW_BRANCH = "Pass new_branch with a name that is not protected, and open a pull request"


@dataclass(frozen=True)
class Destination(Group):
    message: str | None = None
    branch: str | None = None
    new_branch: Annotated[str | None, "Create from branch, and commit there"] = None


@dataclass(frozen=True)
class CommitLink:
    sha: str
    url: str


@dataclass(frozen=True)
class Target:
    repo: Repo
    about: RawRepository
    base: str  # the branch to build on
    branch: str  # the one to write to

    check_with: ClassVar[str] = "list_commits"

    @property
    def is_new(self) -> bool:
        return self.base != self.branch

    def effects(self, kinds: set[str]) -> list[str]:
        """The tools that make such changes to its files: "create", "update" or "delete"."""
        return [f"{kind}_file" for kind in sorted(kinds)]

    async def tip(self) -> str | None:
        found = await self.repo.find(RawBranch, "branches", self.branch)
        return found.commit.id if found else None

    async def remote(self) -> Remote:
        return await remote_of(self.repo)

    def holding(self, commit: str) -> AbstractAsyncContextManager[Store]:
        return holding(self.repo, commit)

    async def parent(self) -> str | None:
        """The commit to build on; None in an empty repository."""
        _, base = await both(self._require_absent(), self.repo.find(RawBranch, "branches", self.base))
        if base is None and self.about.empty:
            check_new_ref(self.branch)
            self.repo.call.also_written["branch"] = self.branch  # the first commit makes it
            return None
        if base is None:
            cause = f"{self.repo.full_name} has no branch {self.base}"
            if self.is_new:
                raise NotFound(cause, "To start from another ref, use create_branch")
            raise NotFound(cause, "To create it, pass it as new_branch")
        return base.commit.id

    async def _require_absent(self) -> None:
        if self.is_new:
            check_new_ref(self.branch)
            if await self.tip():
                raise Conflict(f"The branch {self.branch} already exists", "To add to it, pass it as branch")

    async def require_free_name(self) -> None:
        for other in await self.repo.get_all(RawBranch, "branches"):
            name = other.name
            if name.startswith(f"{self.branch}/") or self.branch.startswith(f"{name}/"):
                raise Conflict(f"Git cannot have {self.branch} beside the branch {name}", "Choose another name")

    def link(self, commit: str) -> CommitLink:
        return CommitLink(commit, f"{self.about.html_url}/commit/{commit}")

    def kept_moving(self) -> Unavailable:
        return Unavailable(f"{self.branch} kept moving, so nothing was stored", "Try again when it is quieter")


async def back_off(attempt: int) -> None:
    """Waits after losing a race, so that the retries do not collide again."""
    await asyncio.sleep(random.uniform(0, min(0.2 * attempt, 2)))


@dataclass
class _Queue:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    # Parallel calls that name one `new_branch` all mean the branch that the first of them creates.
    made_branch: bool = False


@asynccontextmanager
async def turn_at(repo: Repo, destination: Destination) -> AsyncIterator[Target]:
    """Leave the block without an error only once the commit is on the branch."""
    about = await repo.about()
    if not repo.http.token:
        raise Unauthenticated("Writing needs a token", repo.call.how_to_give_token(repo.http.instance))
    if about.archived:
        raise Forbidden(f"{repo.full_name} is archived", "Its owner must unarchive it first")
    if about.mirror:
        raise Forbidden(f"{repo.full_name} is a mirror", "Write to the repository that it copies")
    await repo.notes.note_files(repo.full_name)
    base = branch_name(destination.branch or about.default_branch)
    branch = branch_name(destination.new_branch or base)
    repo.call.settings.branch_patterns.require(branch)  # as the gate will, but also for a dry run
    if branch != base:
        repo.call.denials.require("create_branch")
    queue = repo.call.shared.get_or_create((repo.http.instance, about.id, branch), _Queue)
    async with queue.turn:
        if queue.made_branch:
            base = branch
        yield Target(repo, about, base, branch)
        if base != branch and not repo.call.recorder.is_dry_run:
            queue.made_branch = True
