"""A repository's milestones, by title."""

from forgehand.core.names import resolve
from forgehand.forgejo.client import Repo
from forgehand.forgejo.records import RawIssue, RawMilestone


def milestone_title(issue: RawIssue) -> str | None:
    return issue.milestone.title if issue.milestone else None


async def every_milestone(repo: Repo) -> list[RawMilestone]:
    return await repo.get_all(RawMilestone, "milestones", state="all")


def resolve_milestone(title: str, milestones: list[RawMilestone]) -> RawMilestone:
    return resolve("milestone", title, milestones)
