"""Milestones, by title."""

from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Literal, Self

from forgehand.core.names import resolve_to_delete
from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.core.times import Day
from forgehand.core.untyped import Json
from forgehand.core.writes import Deleted, changes
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.deadlines import deadline, due_day
from forgehand.forgejo.domain.issues.milestones import every_milestone, resolve_milestone
from forgehand.forgejo.domain.titles import free_name


@dataclass(frozen=True)
class Milestone:
    id: int
    title: str
    state: str
    due_date: date | None
    open_issues_count: int
    closed_issues_count: int
    description: str | None

    @classmethod
    def of(cls, milestone: Json) -> Self:
        return cls(
            id=milestone["id"],
            title=milestone["title"],
            state=milestone["state"],
            due_date=due_day(milestone.get("due_on")),
            open_issues_count=milestone.get("open_issues", 0),
            closed_issues_count=milestone.get("closed_issues", 0),
            description=milestone.get("description"),
        )


@operation(Effect.READ)
async def list_milestones(
    repo: Repo, paging: Paging, state: Literal["open", "closed", "all"] = "open"
) -> Page[Milestone]:
    """List a repository's milestones with their due dates and progress."""
    return await repo.page("milestones", paging=paging, view=Milestone.of, state=state)


@operation(Effect.WRITE)
async def create_milestone(
    repo: Repo, title: str, description: str | None = None, due_date: Day | None = None
) -> Milestone:
    """Create a milestone."""
    title = free_name("milestone", title, await every_milestone(repo), key="title")
    asked = {"title": title, "description": description}
    write = repo.write("POST", "milestones", **asked, due_on=due_date and await deadline(repo, due_date))

    async def read() -> Milestone | None:
        return next((Milestone.of(raw) for raw in await every_milestone(repo) if raw["title"] == asked["title"]), None)

    what = f"Milestone {asked['title']} was created"
    return await write.viewed(Milestone.of).save(asked | {"due_date": due_date}, read, what, "list_milestones")


@operation(Effect.WRITE, overwrites=True)
async def update_milestone(
    repo: Repo,
    milestone: str,
    title: str | None = None,
    description: str | None = None,
    due_date: Day | None = None,
    state: Literal["open", "closed"] | None = None,
    clear: list[Literal["description", "due_date"]] | None = None,
) -> Milestone:
    """Close, reopen or rename a milestone, or change its description or due date."""
    asked = changes({"title": title, "description": description, "due_date": due_date, "state": state}, clear)
    milestones = await every_milestone(repo)
    old = resolve_milestone(milestone, milestones)
    repo.call.require_text_kept("a milestone's description", old.get("description"), asked.get("description"))
    if title:
        asked["title"] = free_name("milestone", title, [other for other in milestones if other != old], key="title")
    if asked.get("due_date") == "":
        due_on = (await repo.product()).no_due_date
    else:
        due_on = await deadline(repo, due_date) if due_date else old.get("due_on")
    write = repo.write("PATCH", "milestones", old["id"], **asked | {"due_date": None, "due_on": due_on})
    read, what = partial(repo.get, "milestones", old["id"]), f"Milestone {old['id']} was updated"
    return Milestone.of(await write.save(asked, read, what, "list_milestones", lambda now: vars(Milestone.of(now))))


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def delete_milestone(repo: Repo, milestone: str) -> Deleted:
    """Delete a milestone. Its issues stay, without one."""
    old = resolve_to_delete("milestone", milestone, await every_milestone(repo), key="title")
    return await repo.delete("milestones", old["id"], what=f"milestone {old['title']}", check_with="list_milestones")
