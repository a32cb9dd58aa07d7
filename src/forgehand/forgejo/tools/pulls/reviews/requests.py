"""Asking people and teams to review a pull request."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from forgehand.core.errors import InvalidInput
from forgehand.core.journal.values import Values
from forgehand.core.names import Choice, resolve_each
from forgehand.core.operations import Effect, Id, operation
from forgehand.core.writes import Fields
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.numbering import fetch_pull, state_of
from forgehand.forgejo.domain.issues.switches import OfIssue
from forgehand.forgejo.domain.logins import logins, teams_of, typed_login
from forgehand.forgejo.records import RawUser, login
from forgehand.forgejo.tools.pulls.branches import require_open
from forgehand.forgejo.tools.pulls.reviews.reading import TEAM, awaited, review_entries


@dataclass(frozen=True)
class Awaited:
    index: int
    requested_reviewers: list[str]


@dataclass(frozen=True)
class ReviewRequests(OfIssue):
    """Each person or team is a field of its own, so one's answer does not keep the other requests standing."""

    kind: ClassVar[str] = "review requests"

    @property
    def what(self) -> str:
        return f"review requests of pull request #{self.index}"

    async def read(self, names: list[str]) -> Values:
        standing = awaited(await review_entries(self.repo, self.index))
        return {name: name in standing for name in names}

    async def obstacles(self, wanted: Values, now: Values) -> dict[str, str]:
        state = state_of(await fetch_pull(self.repo, self.index))
        return {name: f"the pull request is {state}" for name in wanted if wanted[name] and state != "open"}

    async def restore(self, wanted: Values, now: Values) -> None:
        standing = [name for name in now if now[name]]
        for requested in (False, True):
            if names := [name for name in wanted if wanted[name] == requested]:
                await set_requested(self.repo, self.index, names, standing, requested=requested)


async def resolve_reviewers(repo: Repo, typed: Sequence[str], author: str | None) -> list[str]:
    """Logins, and teams as `team NAME`. The forge would request the reviewers before a bad name, and then fail."""
    wanted = await _typed_names(repo, typed)
    if author and author.casefold() in map(str.casefold, wanted):
        raise InvalidInput(f"{author} is the pull request's author, and cannot be its reviewer", "Ask someone else")
    people = await repo.get(list[RawUser], "reviewers")
    known = [name for name in logins(people) if name != author]
    if any(name.casefold().startswith(TEAM) for name in wanted):
        known += [TEAM + team.name for team in await teams_of(repo) or []]
    return _among("possible reviewer", wanted, known)


async def set_requested(repo: Repo, index: int, names: list[str], before: list[str], *, requested: bool) -> list[str]:
    """Makes or withdraws those requests, and returns all that are then pending. `before` are those that were."""

    async def read() -> list[str]:
        return awaited(await review_entries(repo, index))

    def each_name(standing: list[str]) -> Fields:
        return {f"the request to {name}": name in standing for name in names}

    method = "POST" if requested else "DELETE"
    people = [name for name in names if not name.startswith(TEAM)]
    teams = [name.removeprefix(TEAM) for name in names if name.startswith(TEAM)]
    write = repo.write(method, "pulls", index, "requested_reviewers", reviewers=people, team_reviewers=teams)
    asked = {f"the request to {name}": requested for name in names}
    old = {name: name in before for name in names}
    what = "The reviewers were changed"
    with ReviewRequests(repo, index).changing(old, dict.fromkeys(names, requested)):
        return await write.save(asked, read, what, "get_pull_request_by_index", fields=each_name)


@operation(Effect.WRITE, words="pr assign")
async def add_pull_reviewers(repo: Repo, index: Id, reviewers: list[str]) -> Awaited:
    """Request a review of a pull request: ask people by login, or a team as "team NAME"."""
    pull, entries = await asyncio.gather(fetch_pull(repo, index), review_entries(repo, index))
    require_open(pull, "request a review")
    names = await resolve_reviewers(repo, reviewers, login(pull.user))
    return Awaited(index, await set_requested(repo, index, names, awaited(entries), requested=True))


@operation(Effect.WRITE, overwrites=True, words="pr unassign")
async def remove_pull_reviewers(repo: Repo, index: Id, reviewers: list[str]) -> Awaited:
    """Withdraw or cancel a request to review a pull request, from people or from a team as "team NAME"."""
    standing = awaited(await review_entries(repo, index))
    names = _among("awaited reviewer", await _typed_names(repo, reviewers), standing)
    return Awaited(index, await set_requested(repo, index, names, standing, requested=False))


async def _typed_names(repo: Repo, typed: Sequence[str]) -> list[str]:
    mention = f"{repo.owner}/".casefold()  # how a team is written in a mention
    names = []
    for part in ",".join(typed).split(","):
        if not part.strip():
            continue
        name = await typed_login(repo.forge, part)
        if name.casefold().startswith(mention):
            name = TEAM + name[len(mention) :]
        names.append(name)
    if not names:
        raise InvalidInput("reviewers names nobody", "Pass at least one login")
    return names


def _among(noun: str, wanted: list[str], known: list[str]) -> list[str]:
    choices = [Choice(name, name) for name in known]
    return [choice.name for choice in resolve_each(noun, wanted, choices)]
