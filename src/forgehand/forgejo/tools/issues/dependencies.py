"""Which issues and pull requests block which."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Self

from forgehand.core.errors import Conflict, Failure, InvalidInput, NotFound, Unsupported
from forgehand.core.http.responses import Response
from forgehand.core.journal.values import Values
from forgehand.core.operations import Effect, Group, Id, Page, Paging, ParsedBy, operation
from forgehand.core.writes import Deleted, Write
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.blockers import linked_issues, open_blockers, reference_to
from forgehand.forgejo.domain.issues.fields import require_triage
from forgehand.forgejo.domain.issues.numbering import below, fetch_issue, state_of
from forgehand.forgejo.domain.issues.switches import Switch
from forgehand.forgejo.records import RawIssue


def _parse_reference(typed: str) -> tuple[str | None, str | None, int]:
    found = re.fullmatch(r"(?:(?:([\w.-]+)/)?([\w.-]+) ?[#!]|[#!])?([1-9][0-9]{0,17})", typed.strip())
    if not found:
        raise ValueError("must be a number, or owner/repo#number")
    return found[1], found[2], int(found[3])


Reference = Annotated[tuple[str | None, str | None, int], ParsedBy(_parse_reference), "7 or owner/repo#7"]


@dataclass(frozen=True)
class _End:
    """One end of a dependency, with its repository as the forge spells it."""

    repo: Repo
    index: int

    @classmethod
    def of(cls, near: Repo, issue: RawIssue) -> Self:
        home = issue.repository
        return cls(near.forge.repo(home.owner, home.name), issue.number)

    @property
    def name(self) -> str:
        return f"{self.repo.full_name}#{self.index}"

    async def blockers(self) -> list[Self]:
        linked = await linked_issues(self.repo, self.index, "dependencies")
        return [self.of(self.repo, issue) for issue in linked if issue.repository.full_name]


@dataclass(frozen=True)
class _Link(Group):
    blocked: _End
    blocker: _End

    @classmethod
    async def provide(
        cls, repo: Repo, index: Id, blocked_by: Reference | None = None, blocks: Reference | None = None
    ) -> Self:
        reference = blocked_by or blocks
        if reference is None or (blocked_by and blocks):
            raise InvalidInput("The other issue is unclear", "Pass one of blocked_by and blocks")
        owner, name, number = reference
        there = repo.forge.repo(owner or repo.owner, name or repo.name)
        issue, other_issue = await asyncio.gather(fetch_issue(repo, index), fetch_issue(there, number))
        this = _End.of(repo, issue)
        other = _End.of(repo, other_issue)
        if blocked_by:
            return cls(blocked=this, blocker=other)
        return cls(blocked=other, blocker=this)

    async def exists(self) -> bool:
        return self.blocker.name in [end.name for end in await self.blocked.blockers()]

    async def turn(self, *, on: bool) -> None:
        record = DependencyRecord(
            self.blocked.repo, self.blocked.index, self.blocker.repo.full_name, self.blocker.index
        )
        await record.turn(on=on, was_on=not on)


@dataclass(frozen=True)
class DependencyRecord(Switch):
    kind: ClassVar[str] = "issue dependency"
    field: ClassVar[str] = "blocked"
    check_with: ClassVar[str] = "list_issue_dependencies"

    blocker_repo: str
    blocker_index: int

    @property
    def what(self) -> str:
        home = "" if self.blocker_repo == self.repo.full_name else self.blocker_repo
        return f"dependency of #{self.index} on {home}#{self.blocker_index}"

    @property
    def link(self) -> _Link:
        there = self.repo.forge.repo(*self.blocker_repo.split("/", 1))
        return _Link(_End(self.repo, self.index), _End(there, self.blocker_index))

    async def is_on(self) -> bool:
        return await self.link.exists()

    async def request(self, *, on: bool) -> Write:
        await require_triage(self.repo, ["dependencies"])  # otherwise the forge would return 404
        blocker = self.link.blocker
        other = {"owner": blocker.repo.owner, "repo": blocker.repo.name, "index": blocker.index}
        return self.repo.write("POST" if on else "DELETE", "issues", self.index, "dependencies", **other)

    async def obstacles(self, wanted: Values, now: Values) -> dict[str, str]:
        if wanted[self.field] and (cycle := await _cycle(self.link)):
            return {self.field: f"that would make a cycle: {' is blocked by '.join(cycle)}"}
        return {}


@dataclass(frozen=True)
class Dependency:
    relation: Literal["blocked_by", "blocks"]
    issue: str
    state: str
    title: str


@dataclass(frozen=True)
class StoredDependency:
    issue: str
    blocked_by: str


@operation(Effect.READ, words="blockers")
async def list_issue_dependencies(repo: Repo, index: Id, paging: Paging) -> Page[Dependency]:
    """List what an issue or pull request depends on (is blocked by), and what it blocks."""

    async def rows(relation: Literal["blocked_by", "blocks"], path: str) -> list[Dependency]:
        linked = await linked_issues(repo, index, path)
        return [Dependency(relation, reference_to(issue), state_of(issue), issue.title) for issue in linked]

    both = asyncio.gather(rows("blocked_by", "dependencies"), rows("blocks", "blocks"))
    blockers, blocked = await below(repo, "issue", index, both)
    return paging.slice_whole(blockers + blocked)


@operation(Effect.WRITE, words="blocker")
async def add_issue_dependency(link: _Link) -> StoredDependency:
    """Make an issue or pull request depend on another (blocked_by), or block another, also across repositories."""
    if await link.exists():
        raise Conflict(f"{link.blocked.name} is already blocked by {link.blocker.name}", "Nothing needs doing")
    if cycle := await _cycle(link):
        cause = f"That would make a cycle, in which none could be closed: {' is blocked by '.join(cycle)}"
        raise Conflict(cause, "Remove one of those dependencies first")
    await link.turn(on=True)
    return StoredDependency(link.blocked.name, link.blocker.name)


@operation(Effect.WRITE, overwrites=True, words="blocker")
async def remove_issue_dependency(link: _Link) -> Deleted:
    """Remove a dependency between two issues or pull requests, to unblock one."""
    if not await link.exists():
        cause = f"{link.blocked.name} is not blocked by {link.blocker.name}"
        raise NotFound(cause, "list_issue_dependencies shows both directions")
    await link.turn(on=False)
    return Deleted(f"dependency of {link.blocked.name} on {link.blocker.name}")


async def blocked_from_closing(repo: Repo, index: int, refusal: Response) -> Failure | None:
    """The error that names the open issues that block this one, if that is why the forge did not close it."""
    if refusal.status != 412:
        return None
    blockers = await open_blockers(repo, index)
    if not blockers:
        return None
    named = [f"{name} {title!r}" if title else name for name, title in blockers]
    cause = f"#{index} is blocked by {', '.join(named)}. Nothing was changed"
    return Conflict(cause, "Close those first, or use remove_issue_dependency")


async def _cycle(link: _Link) -> list[str] | None:
    """The cycle that the link would create. The forge detects only a cycle of two, and returns an empty 500."""
    chains = {link.blocker.name: [link.blocked.name, link.blocker.name]}
    waiting = [link.blocker]
    while waiting and link.blocked.name not in chains:
        end = waiting.pop(0)
        with suppress(NotFound, Unsupported):  # a repository that is hidden, or has no dependencies
            for blocker in await end.blockers():
                if blocker.name not in chains:
                    chains[blocker.name] = [*chains[end.name], blocker.name]
                    waiting.append(blocker)
    return chains.get(link.blocked.name)
