"""Lists of pull requests."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import Literal, Self

from forgehand.core.errors import NotFound
from forgehand.core.operations import Effect, Page, Paging, json_only, operation
from forgehand.core.parallel import gather_limited
from forgehand.core.untyped import Json
from forgehand.forgejo import uris
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.checks import Check, checks_on, overall_state
from forgehand.forgejo.domain.git.refs import branch_name
from forgehand.forgejo.domain.issues.labels import UsableLabels, label_names
from forgehand.forgejo.domain.issues.numbering import state_of
from forgehand.forgejo.domain.logins import author_of, resolve_person
from forgehand.forgejo.records import RawPull, day, login
from forgehand.forgejo.tools.pulls.branches import BranchTip
from forgehand.forgejo.tools.pulls.reviews.reading import review_entries, standing


@dataclass(frozen=True)
class PullRow:
    index: int
    title: str
    head: str | None
    base: str | None
    author: str | None
    labels: list[str]
    updated: date | None
    ended: str | None  # merged or closed, at no cost in a list of open ones
    ci: str | None = None  # these two only for an open one
    reviews: list[str] = field(default_factory=list)
    state: str = json_only()
    draft: bool = json_only()  # the title shows it
    uri: str = json_only()

    @classmethod
    def of(cls, repo: Repo, pull: RawPull) -> Self:
        return cls(
            index=pull["number"],
            title=pull["title"],
            head=BranchTip.of(repo, pull.get("head") or {}).label,
            base=(pull.get("base") or {}).get("ref"),
            author=author_of(pull),
            labels=label_names(pull),
            updated=day(pull.get("updated_at")),
            ended=None if pull["state"] == "open" else state_of(pull),
            state=state_of(pull),
            draft=bool(pull.get("draft")),
            uri=repo.uri(uris.PULL, index=pull["number"]),
        )


@operation(Effect.READ, listed=True)
async def list_repo_pull_requests(
    repo: Repo,
    paging: Paging,
    state: Literal["open", "closed", "merged", "all"] = "open",
    base: str | None = None,
    author: str | None = None,
    labels: list[str] | None = None,
) -> Page[PullRow]:
    """List pull requests with CI and reviews."""
    query: Json = {"state": "closed" if state == "merged" else state}
    conditions: list[Callable[[RawPull], bool]] = [lambda pull: bool(pull.get("merged"))] * (state == "merged")
    if base:
        conditions.append(lambda pull: pull["base"]["ref"] == branch_name(base))
    if author:
        query["poster"] = name = await resolve_person(repo, author)
        conditions.append(lambda pull: str(login(pull.get("user"))).casefold() == name.casefold())
    if labels:
        ids = {label["id"] for label in (await UsableLabels.load(repo, labels)).resolve(labels)}
        query["labels"] = min(ids, default=None)  # given several, the products differ
        conditions.append(lambda pull: ids <= {label["id"] for label in pull.get("labels") or []})

    def keep(pull: RawPull) -> bool:
        return all(holds(pull) for holds in conditions)

    async def row(pull: RawPull) -> PullRow:
        if pull["state"] != "open":
            return PullRow.of(repo, pull)
        checks, entries = await asyncio.gather(checks_of(repo, pull), review_entries(repo, pull["number"]))
        return replace(PullRow.of(repo, pull), ci=overall_state(checks) if checks else None, reviews=standing(entries))

    read = partial(repo.page_where, keep=keep) if conditions else repo.page
    page: Page[RawPull] = await read("pulls", paging=paging, view=lambda pull: pull, **query)
    if base and not page.items and not await repo.find("branches", branch_name(base)):
        return replace(paging.slice([]), note=f"{repo.full_name} has no branch {base}")
    return paging.wrap(await gather_limited(row, page.items), page.total, more=page.more)


async def checks_of(repo: Repo, pull: RawPull) -> list[Check]:
    """None where an imported pull request came without its commits."""
    with suppress(NotFound):
        return await checks_on(repo, pull["head"]["sha"]) if pull["head"].get("sha") else []
    return []
