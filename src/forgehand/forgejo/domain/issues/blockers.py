"""The open issues that block another."""

from forgehand.core.untyped import home_of
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.numbering import of_tracker
from forgehand.forgejo.records import RawIssue


async def open_blockers(repo: Repo, index: int) -> list[tuple[str, str]]:
    """The name and title of each open issue that blocks this one. A hidden one has no state, so it counts."""
    linked = await linked_issues(repo, index, "dependencies")
    return [(reference_to(issue), issue["title"]) for issue in linked if issue["state"] != "closed"]


def reference_to(issue: RawIssue) -> str:
    home = issue.get("repository")
    return f"{home['full_name']}#{issue['number']}" if home else "an issue in a hidden repository"


async def linked_issues(repo: Repo, index: int, path: str) -> list[RawIssue]:
    """One that --allow excludes is left as bare as the forge leaves one that it hides."""
    linked = await of_tracker(repo, "enable_issue_dependencies", "dependencies", repo.get_all("issues", index, path))
    return [
        issue if repo.policy.allows(home_of(issue)) else RawIssue(state=issue["state"], title="") for issue in linked
    ]
