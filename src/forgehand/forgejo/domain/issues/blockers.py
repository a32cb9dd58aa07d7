"""The open issues that block another."""

from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.numbering import of_tracker
from forgehand.forgejo.records import RawIssue


async def open_blockers(repo: Repo, index: int) -> list[tuple[str, str]]:
    """The name and title of each open issue that blocks this one. A hidden one has no state, so it counts."""
    linked = await linked_issues(repo, index, "dependencies")
    return [(reference_to(issue), issue.title) for issue in linked if issue.state != "closed"]


def reference_to(issue: RawIssue) -> str:
    if not issue.repository.full_name:
        return "an issue in a hidden repository"
    return f"{issue.repository.full_name}#{issue.number}"


async def linked_issues(repo: Repo, index: int, path: str) -> list[RawIssue]:
    """An issue that --allow excludes keeps only its state, much like one that the forge hides."""

    def screened(issue: RawIssue) -> RawIssue:
        if repo.policy.allows(issue.repository.full_name):
            return issue
        return RawIssue(state=issue.state)

    reading = repo.get_all(RawIssue, "issues", index, path)
    linked = await of_tracker(repo, "enable_issue_dependencies", "dependencies", reading)
    return [screened(issue) for issue in linked]
