"""Lists of pull requests."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Literal, Self

from forgehand.core.errors import NotFound
from forgehand.core.operations import Effect, Page, Paging, json_only, operation
from forgehand.core.parallel import gather_limited
from forgehand.core.records import Empty
from forgehand.forgejo import uris
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.checks import Check, checks_on, overall_state
from forgehand.forgejo.domain.git.refs import branch_name
from forgehand.forgejo.domain.issues.labels import UsableLabels, label_names
from forgehand.forgejo.domain.issues.numbering import state_of
from forgehand.forgejo.domain.logins import author_of, resolve_person
from forgehand.forgejo.records import RawPull, day, login
from forgehand.forgejo.tools.pulls.branches import BranchTip
from forgehand.forgejo.tools.pulls.conflicts import conflicting_files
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
    ended: str | None  # merged or closed; costs no tokens in a list of open ones
    ci: str | None = None  # these three are set only for an open pull request
    reviews: list[str] = field(default_factory=list)
    conflicts: Literal["yes", "maybe"] | None = None
    state: str = json_only()
    draft: bool = json_only()  # the title shows it
    uri: str = json_only()

    @classmethod
    def of(cls, repo: Repo, pull: RawPull) -> Self:
        return cls(
            index=pull.number,
            title=pull.title,
            head=BranchTip.of(repo, pull.head).label,
            base=pull.base.ref or None,
            author=author_of(pull),
            labels=label_names(pull),
            updated=day(pull.updated_at),
            ended=None if pull.state == "open" else state_of(pull),
            state=state_of(pull),
            draft=pull.draft,
            uri=repo.uri(uris.PULL, index=pull.number),
        )


@operation(Effect.READ, listed=True, words="prs open mrs find merged")
async def list_repo_pull_requests(
    repo: Repo,
    paging: Paging,
    state: Literal["open", "closed", "merged", "all"] = "open",
    base: str | None = None,
    author: str | None = None,
    labels: list[str] | None = None,
) -> Page[PullRow]:
    """List pull requests with CI and reviews."""
    query: dict[str, Any] = {"state": state}
    conditions: list[Callable[[RawPull], bool]] = []
    if state == "merged":
        query["state"] = "closed"
        conditions.append(lambda pull: pull.merged)
    if base:
        conditions.append(lambda pull: pull.base.ref == branch_name(base))
    if author:
        name = await resolve_person(repo, author)
        query["poster"] = name
        conditions.append(lambda pull: str(login(pull.user)).casefold() == name.casefold())
    if labels:
        usable = await UsableLabels.load(repo, labels)
        ids = {label.id for label in usable.resolve(labels)}
        query["labels"] = min(ids, default=None)  # the products handle several labels differently
        conditions.append(lambda pull: ids <= {label.id for label in pull.labels})

    def keep(pull: RawPull) -> bool:
        return all(holds(pull) for holds in conditions)

    async def row(pull: RawPull) -> PullRow:
        if pull.state != "open":
            return PullRow.of(repo, pull)
        checks, entries, conflicts = await asyncio.gather(
            checks_of(repo, pull), review_entries(repo, pull.number), _conflicts(repo, pull)
        )
        ci = overall_state(checks) if checks else None
        return replace(PullRow.of(repo, pull), ci=ci, reviews=standing(entries), conflicts=conflicts)

    if conditions:
        page = await repo.page_where(RawPull, "pulls", paging=paging, view=lambda pull: pull, keep=keep, **query)
    else:
        page = await repo.page(RawPull, "pulls", paging=paging, view=lambda pull: pull, **query)
    if base and not page.items and not await repo.find(Empty, "branches", branch_name(base)):
        return replace(paging.slice([]), note=f"{repo.full_name} has no branch {base}")
    return paging.wrap(await gather_limited(row, page.items), page.total, more=page.more)


async def _conflicts(repo: Repo, pull: RawPull) -> Literal["yes", "maybe"] | None:
    """After each push to the base, the forge calls every pull request unmergeable for a while. So git decides."""
    if pull.mergeable or pull.draft:
        return None
    files = await conflicting_files(repo, pull)
    if files is None:
        return "maybe"
    return "yes" if files else None


async def checks_of(repo: Repo, pull: RawPull) -> list[Check]:
    """Empty where an imported pull request came without its commits."""
    if not pull.head.sha:
        return []
    try:
        return await checks_on(repo, pull.head.sha)
    except NotFound:
        return []
