"""Issues and pull requests share one numbering. Fetches either by its number, and explains why if it is not found."""

from collections.abc import Awaitable
from typing import Literal, TypeVar

from forgehand.core.errors import Failure, NotFound, Unsupported
from forgehand.core.records import Record
from forgehand.forgejo.client import Repo
from forgehand.forgejo.records import RawIssue, RawPull
from forgehand.forgejo.uris import Kind

Value = TypeVar("Value")
TrackerSetting = Literal["enable_issue_dependencies", "enable_time_tracker"]


class _RawTracker(Record, frozen=True):
    enable_issue_dependencies: bool = False
    enable_time_tracker: bool = False

    def has(self, setting: TrackerSetting | None) -> bool:
        match setting:
            case "enable_issue_dependencies":
                return self.enable_issue_dependencies
            case "enable_time_tracker":
                return self.enable_time_tracker
            case None:
                return True


class _RawUnits(Record, frozen=True):
    """The parts of a repository that can be switched off."""

    has_issues: bool = True
    has_pull_requests: bool = True
    internal_tracker: _RawTracker | None = None


def kind_of(issue: RawIssue) -> Kind:
    return "pr" if issue.pull_request else "issue"


def list_type(kind: Kind | None) -> str | None:
    """The `type` that keeps a list of issues to one kind."""
    return {"issue": "issues", "pr": "pulls", None: None}[kind]


def state_of(issue: RawIssue) -> str:
    """`open`, `closed` or `merged`, of an issue or of a pull request in either of its shapes."""
    if issue.pull_request and issue.pull_request.merged:
        return "merged"
    if isinstance(issue, RawPull) and issue.merged:
        return "merged"
    return issue.state


async def fetch_issue(repo: Repo, index: int) -> RawIssue:
    """An issue, or a pull request in the shape of one."""
    issue = await repo.find(RawIssue, "issues", index)
    if issue is not None:
        return issue
    units = await repo.get(_RawUnits)
    raise _missing(repo, f"issue #{index}", "list_repo_issues shows the numbers", is_enabled=units.has_issues)


async def fetch_pull(repo: Repo, index: int) -> RawPull:
    pull = await repo.find(RawPull, "pulls", index)
    if pull is not None:
        return pull
    response = await repo.response("issues", index)
    if response.ok and kind_of(response.decode(RawIssue)) == "issue":
        cause = f"#{index} of {repo.full_name} is an issue, not a pull request"
        raise NotFound(cause, "Read it with get_issue_by_index", status=404)
    units = await repo.get(_RawUnits)
    raise _missing(repo, f"pull request #{index}", "Check the number", is_enabled=units.has_pull_requests)


async def below(repo: Repo, kind: Kind, index: int, part: Awaitable[Value]) -> Value:
    """Awaits a part of an issue or pull request. If the issue itself is missing, the forge may return an empty 500."""
    try:
        return await part
    except Failure as failure:
        if failure.status in (404, 500):
            fetch = fetch_pull if kind == "pr" else fetch_issue
            await fetch(repo, index)
        raise


async def of_tracker(repo: Repo, setting: TrackerSetting | None, what: str, part: Awaitable[Value]) -> Value:
    """Awaits something that needs the repository's issue tracker and, if one is named, that setting of it."""
    try:
        return await part
    except Failure as failure:
        if failure.status not in (400, 404):
            raise
        tracker = (await repo.get(_RawUnits)).internal_tracker
        if tracker is None or not tracker.has(setting):
            cause = f"{repo.full_name} has {what} switched off"
            raise Unsupported(cause, "Its administrator can change that in its settings") from None
        raise


def _missing(repo: Repo, what: str, next_step: str, *, is_enabled: bool) -> NotFound:
    if not is_enabled:
        next_step = "They are switched off in this repository's settings"
    return NotFound(f"{repo.full_name} has no {what}", next_step, status=404)
