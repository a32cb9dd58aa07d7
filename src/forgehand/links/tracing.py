"""The trail from a Redmine issue to the work on it in a repository."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, TypeVar

from forgehand.core.config.instances import FORGEJO, REDMINE
from forgehand.core.operations import Call, Effect, Id, Page, Paging, Range, operation
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.lookback import Lookback
from forgehand.forgejo.tools.pulls.references import TracedBranch, TracedComment, TracedCommit, TracedPull, Trail
from forgehand.links.mentions import Mentions
from forgehand.redmine.client import Redmine
from forgehand.redmine.records import name_of
from forgehand.redmine.tools.issues.history.changesets import Changeset, changesets_of

Item = TypeVar("Item")

USUAL_DEPTH = 500
GREATEST_DEPTH = 10_000
CLOCK_SLACK = timedelta(days=1)  # a commit's time comes from its author's machine

Depth = Annotated[
    int,
    Range(1, GREATEST_DEPTH),
    f"Commits and pulls to read, at most {GREATEST_DEPTH}. Default: back to the issue's creation, or {USUAL_DEPTH}",
]
Part = Literal["pulls", "commits", "branches", "comments", "other_changesets"]


@dataclass(frozen=True)
class Trace:
    issue_id: int
    subject: str
    status: str | None
    created: datetime
    searched: dict[str, str]
    note: str | None
    further: str | None  # the call that searches further back
    pulls: Page[TracedPull] | None
    commits: Page[TracedCommit] | None
    branches: Page[TracedBranch] | None
    comments: Page[TracedComment] | None
    other_changesets: Page[Changeset] | None  # in another repository, or beyond the search


@operation(
    Effect.READ,
    needs=(FORGEJO, REDMINE),
    words="linked related prs",
    includes=("getIssue", "list_commits", "list_repo_pull_requests", "list_issue_comments"),
)
async def trace_issue(
    repo: Repo,
    issue_id: Id,
    paging: Paging,
    depth: Depth | None = None,
    only: Annotated[Part | None, "show just that list"] = None,
    redmine_instance: str | None = None,
) -> Trace:
    """Find the Forgejo commits, branches, pull requests and comments that mention or fixed a Redmine issue (ticket),
    with each pull's reviews, CI and merge state."""
    redmine = Redmine.provide(repo.call, redmine_instance)
    issue = await redmine.issue(issue_id, "changesets")
    changesets = changesets_of(redmine, issue)
    since = None if depth else issue.created_on - CLOCK_SLACK
    back = Lookback(repo, depth or USUAL_DEPTH, since)
    mentions = Mentions(issue_id, redmine.http.instance.url)
    trail = await Trail.follow(back, mentions.match, issue_id, {changeset.revision for changeset in changesets})
    is_mentioned = trail.commits or trail.branches or trail.pulls or trail.comments
    shas = {commit.sha for commit in trail.commits}

    def listed(part: Part, items: Sequence[Item]) -> Page[Item] | None:
        if only not in (None, part):
            return None
        return paging.with_arguments(only=part).slice(items)

    pulls: Page[Any] | None = listed("pulls", trail.pulls)
    if pulls:  # only those on this page are loaded
        loaded = await asyncio.gather(*(TracedPull.load(repo, pull, match) for pull, match in pulls.items))
        pulls = replace(pulls, items=loaded)
    return Trace(
        issue_id=issue_id,
        subject=issue.subject,
        status=name_of(issue.status),
        created=issue.created_on,
        searched=trail.searched,
        note=None if is_mentioned else "Nothing that was searched mentions it.",
        further=None if trail.whole else _further(repo.call, back.most),
        pulls=pulls,
        commits=listed("commits", trail.commits),
        branches=listed("branches", trail.branches),
        comments=listed("comments", trail.comments),
        other_changesets=listed("other_changesets", [c for c in changesets if c.revision not in shas]),
    )


def _further(call: Call, depth: int) -> str:
    if depth == GREATEST_DEPTH:
        return "This is the greatest depth. list_commits and list_repo_pull_requests reach what is older."
    return str(call.again(depth=min(4 * depth, GREATEST_DEPTH), page=None))
