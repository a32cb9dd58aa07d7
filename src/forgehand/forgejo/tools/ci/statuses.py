"""CI checks on a commit."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from forgehand.core.errors import InvalidInput
from forgehand.core.journal.entries import Action
from forgehand.core.operations import Effect, Page, Paging, json_only, operation
from forgehand.core.writes import Fields
from forgehand.forgejo import uris
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.checks import Check, RawStatus, checks_on, latest_statuses, overall_state
from forgehand.forgejo.domain.git.refs import SHORT_SHA, resolve_ref
from forgehand.forgejo.domain.subjects import recorded
from forgehand.forgejo.products import SKIPPED_STATUS

SETTLED_SECONDS = 10


@dataclass(frozen=True)
class CommitStatus:
    sha: str
    state: str
    total_count: int
    counts: dict[str, int]  # of checks, by outcome
    note: str | None
    statuses: Page[Check]
    uri: str = json_only()
    commit_uri: str = json_only()


@dataclass(frozen=True, kw_only=True)
class PostedCheck(Check):
    sha: str


def _lifetime(status: CommitStatus, _: Mapping[str, str]) -> float:
    is_settled = status.total_count and "pending" not in status.counts
    return SETTLED_SECONDS if is_settled else 0


@operation(
    Effect.READ, listed=True, resource=replace(uris.STATUS, lifetime=_lifetime), words="list build green passing pr"
)
async def get_commit_statuses(repo: Repo, ref: str, paging: Paging) -> CommitStatus:
    """Get the CI checks of a sha, branch or tag.

    Gives their overall state, failures first.
    """
    sha = await resolve_ref(repo, ref)
    checks = await checks_on(repo, sha)
    state = overall_state(checks)
    pinned = paging.with_arguments(ref=sha)
    return CommitStatus(
        sha=sha,
        state=state,
        total_count=len(checks),
        counts=dict(Counter(check.outcome for check in checks)),
        note="get_ci_failures shows why" if state == "failure" else None,
        statuses=pinned.slice_whole(checks),
        uri=repo.uri(uris.STATUS, sha=sha),
        commit_uri=repo.uri(uris.COMMIT, sha=sha),
    )


@operation(
    Effect.WRITE, overwrites=True, words="set report", one_way="A status cannot be taken back, only followed by another"
)
async def create_commit_status(
    repo: Repo,
    ref: str,
    state: Literal["pending", "success", "failure", "error", "warning", "skipped"],
    context: Annotated[str, "The check's name, such as ci/lint"],
    description: str | None = None,
    target_url: str | None = None,
) -> PostedCheck:
    """Post a CI check's status on a commit, to mark it passed or failed. It replaces the last of that context."""
    if not context.strip():
        raise InvalidInput("context is blank", "Name the check, such as ci/lint")
    if target_url and not target_url.strip().lower().startswith(("http://", "https://")):
        raise InvalidInput("target_url is not a web address", "Begin it with https:// or http://")
    if state == "skipped":  # an older forge stores this state but counts it as another
        (await repo.product()).require(SKIPPED_STATUS)
    sha = await resolve_ref(repo, ref)
    asked = {"state": state, "context": context, "description": description, "target_url": target_url}

    async def read() -> RawStatus | None:
        return (await latest_statuses(repo, sha)).get(context.strip())

    def held(status: RawStatus) -> Fields:
        check = Check.of(repo, status)
        return {"state": check.state, "target_url": check.target_url}

    write = repo.write("POST", "statuses", sha, **asked)
    posted = {"state": state, "description": description}
    with recorded(repo, Action.SENT, f"check {context} on {sha[:SHORT_SHA]}", after=posted):
        stored = await write.save(
            asked, read, "The status was posted", "get_commit_statuses", answer=RawStatus, fields=held
        )
    return PostedCheck(**vars(Check.of(repo, stored)), sha=sha)
