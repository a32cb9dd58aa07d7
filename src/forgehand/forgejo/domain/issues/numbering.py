"""Issues and pull requests share one numbering. Fetches either by its number, and explains a miss."""

from collections.abc import Awaitable
from typing import TypeVar

from forgehand.core.errors import Failure, NotFound, Unsupported
from forgehand.forgejo.client import Repo
from forgehand.forgejo.records import RawIssue, RawPull
from forgehand.forgejo.uris import Kind

Value = TypeVar("Value")


def kind_of(issue: RawIssue) -> Kind:
    return "pr" if issue.get("pull_request") else "issue"


def state_of(issue: RawIssue) -> str:
    """`open`, `closed` or `merged`, of an issue or of a pull request in either of its shapes."""
    return "merged" if (issue.get("pull_request") or issue).get("merged") else str(issue["state"])


async def fetch_issue(repo: Repo, index: int) -> RawIssue:
    """An issue, or a pull request in the shape of one."""
    issue: RawIssue | None = await repo.find("issues", index)
    if issue is None:
        raise await _missing(repo, f"issue #{index}", "has_issues", "list_repo_issues shows the numbers")
    return issue


async def fetch_pull(repo: Repo, index: int) -> RawPull:
    pull: RawPull | None = await repo.find("pulls", index)
    if pull is not None:
        return pull
    issue = await repo.send("GET", "issues", index)
    if issue.ok and kind_of(issue.json()) == "issue":
        cause = f"#{index} of {repo.full_name} is an issue, not a pull request"
        raise NotFound(cause, "Read it with get_issue_by_index", status=404)
    raise await _missing(repo, f"pull request #{index}", "has_pull_requests", "Check the number")


async def below(repo: Repo, kind: Kind, index: int, part: Awaitable[Value]) -> Value:
    """Awaits a part of an issue or pull request. When that itself is missing, the forge may answer a blank 500."""
    try:
        return await part
    except Failure as failure:
        if failure.status in (404, 500):
            await (fetch_pull if kind == "pr" else fetch_issue)(repo, index)
        raise


async def of_tracker(repo: Repo, setting: str | None, what: str, part: Awaitable[Value]) -> Value:
    """Awaits something that needs the repository's issue tracker and, if one is named, that setting of it."""
    try:
        return await part
    except Failure as failure:
        if failure.status not in (400, 404):
            raise
        tracker = (await repo.get()).get("internal_tracker")
        if not tracker or (setting and not tracker.get(setting)):
            cause = f"{repo.full_name} has {what} switched off"
            raise Unsupported(cause, "Its administrator can change that in its settings") from None
        raise


async def _missing(repo: Repo, what: str, feature: str, next_step: str) -> NotFound:
    if (await repo.get()).get(feature) is False:
        next_step = "They are switched off in this repository's settings"
    return NotFound(f"{repo.full_name} has no {what}", next_step, status=404)
