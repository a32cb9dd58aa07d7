"""A repository's milestones, by title."""

from forgehand.core.names import resolve
from forgehand.core.untyped import Json
from forgehand.forgejo.client import Repo
from forgehand.forgejo.records import RawIssue


def milestone_title(issue: RawIssue) -> str | None:
    return (issue.get("milestone") or {}).get("title")


async def every_milestone(repo: Repo) -> list[Json]:
    return await repo.get_all("milestones", state="all")


def resolve_milestone(title: str, milestones: list[Json]) -> Json:
    return resolve("milestone", title, milestones, key="title")
