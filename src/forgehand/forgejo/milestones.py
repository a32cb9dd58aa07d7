"""Milestones by title."""

from forgehand.core.names import resolve
from forgehand.forgejo.client import Json, Repo


def milestone_title(issue: Json) -> str | None:
    return (issue.get("milestone") or {}).get("title")


async def every_milestone(repo: Repo) -> list[Json]:
    return await repo.every("milestones", state="all")


def resolve_milestone(title: str, milestones: list[Json]) -> Json:
    return resolve("milestone", title, milestones, key="title")
