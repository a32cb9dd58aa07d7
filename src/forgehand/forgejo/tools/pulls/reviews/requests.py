"""Asking people and teams to review a pull request."""

from collections.abc import Sequence
from dataclasses import dataclass

from forgehand.core.errors import InvalidInput
from forgehand.core.names import resolve_each
from forgehand.core.operations import Effect, Id, operation
from forgehand.core.untyped import Json
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.numbering import fetch_pull
from forgehand.forgejo.domain.logins import logins, teams_of, typed_login
from forgehand.forgejo.records import login
from forgehand.forgejo.tools.pulls.branches import require_open
from forgehand.forgejo.tools.pulls.reviews.reading import TEAM, awaited, review_entries


@dataclass(frozen=True)
class Awaited:
    index: int
    requested_reviewers: list[str]


async def resolve_reviewers(repo: Repo, typed: Sequence[str], author: str | None) -> list[str]:
    """Logins, and teams as `team NAME`. The forge would ask those that precede a bad name, and then fail."""
    wanted = await _typed_names(repo, typed)
    if author and author.casefold() in map(str.casefold, wanted):
        raise InvalidInput(f"{author} is the pull request's author, and cannot be its reviewer", "Ask someone else")
    known = [name for name in logins(await repo.get("reviewers")) if name != author]
    if any(name.casefold().startswith(TEAM) for name in wanted):
        known += [TEAM + team["name"] for team in await teams_of(repo) or []]
    return _among("possible reviewer", wanted, known)


async def set_requested(repo: Repo, index: int, names: list[str], *, requested: bool) -> list[str]:
    """Makes or withdraws those requests, and returns all that then stand."""

    async def read() -> Json:
        return {"standing": awaited(await review_entries(repo, index))}

    def each_name(now: Json) -> Json:
        return {f"the request to {name}": name in now["standing"] for name in names}

    write = repo.write(
        "POST" if requested else "DELETE",
        *("pulls", index, "requested_reviewers"),
        reviewers=[name for name in names if not name.startswith(TEAM)],
        team_reviewers=[name.removeprefix(TEAM) for name in names if name.startswith(TEAM)],
    ).unanswered()
    asked, what = each_name({"standing": names if requested else []}), "The reviewers were changed"
    return list((await write.save(asked, read, what, "get_pull_request_by_index", each_name))["standing"])


@operation(Effect.WRITE)
async def add_pull_reviewers(repo: Repo, index: Id, reviewers: list[str]) -> Awaited:
    """Request a review of a pull request: ask people by login, or a team as "team NAME"."""
    pull = await fetch_pull(repo, index)
    require_open(pull, "request a review")
    names = await resolve_reviewers(repo, reviewers, login(pull.get("user")))
    return Awaited(index, await set_requested(repo, index, names, requested=True))


@operation(Effect.WRITE, overwrites=True)
async def remove_pull_reviewers(repo: Repo, index: Id, reviewers: list[str]) -> Awaited:
    """Withdraw or cancel a request to review a pull request, from people or from a team as "team NAME"."""
    standing = awaited(await review_entries(repo, index))
    names = _among("awaited reviewer", await _typed_names(repo, reviewers), standing)
    return Awaited(index, await set_requested(repo, index, names, requested=False))


async def _typed_names(repo: Repo, typed: Sequence[str]) -> list[str]:
    names = [await typed_login(repo.forge, part) for text in typed for part in text.split(",") if part.strip()]
    if not names:
        raise InvalidInput("reviewers names nobody", "Pass at least one login")
    mention = f"{repo.owner}/".casefold()  # a team as one mentions it
    return [TEAM + name[len(mention) :] if name.casefold().startswith(mention) else name for name in names]


def _among(noun: str, wanted: list[str], known: list[str]) -> list[str]:
    return [entry["name"] for entry in resolve_each(noun, wanted, [{"name": name} for name in known])]
