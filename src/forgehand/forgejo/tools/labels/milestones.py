"""Milestones, by title."""

from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Literal, Self

from forgehand.core.names import resolve_to_delete
from forgehand.core.operations import Effect, Page, Paging, Risk, operation
from forgehand.core.times import Day
from forgehand.core.writes import Deleted, Fields, changes
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.deadlines import deadline, due_day
from forgehand.forgejo.domain.issues.milestones import every_milestone, resolve_milestone
from forgehand.forgejo.domain.titles import free_name
from forgehand.forgejo.records import RawMilestone
from forgehand.forgejo.tools.labels.undoing import MilestoneRecord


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
    def of(cls, milestone: RawMilestone) -> Self:
        return cls(
            id=milestone.id,
            title=milestone.title,
            state=milestone.state,
            due_date=due_day(milestone.due_on),
            open_issues_count=milestone.open_issues,
            closed_issues_count=milestone.closed_issues,
            description=milestone.description,
        )


@operation(Effect.READ, words="sprints roadmap")
async def list_milestones(
    repo: Repo, paging: Paging, state: Literal["open", "closed", "all"] = "open"
) -> Page[Milestone]:
    """List a repository's milestones with their due dates and progress."""
    return await repo.page(RawMilestone, "milestones", paging=paging, view=Milestone.of, state=state)


@operation(Effect.WRITE, words="add new sprint")
async def create_milestone(
    repo: Repo, title: str, description: str | None = None, due_date: Day | None = None
) -> Milestone:
    """Create a milestone."""
    title = free_name("milestone", title, await every_milestone(repo), key="title")
    due_on = await deadline(repo, due_date) if due_date else None

    async def read() -> RawMilestone | None:
        return next((raw for raw in await every_milestone(repo) if raw.title == title), None)

    write = repo.write("POST", "milestones", title=title, description=description, due_on=due_on)
    write = write.undone_as(MilestoneRecord)
    asked = {"title": title, "description": description, "due_date": due_date}
    what = f"Milestone {title} was created"
    return Milestone.of(await write.save(asked, read, what, "list_milestones", answer=RawMilestone, fields=_comparable))


@operation(Effect.WRITE, overwrites=True, full_access_if=(Risk.ERASES,), words="edit deadline")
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
    repo.call.require_text_kept("a milestone's description", old.description, asked.get("description"))
    if title:
        asked["title"] = free_name("milestone", title, [other for other in milestones if other != old], key="title")
    if asked.get("due_date") == "":
        due_on = (await repo.product()).no_due_date
    elif due_date:
        due_on = await deadline(repo, due_date)
    elif old.due_on:  # Gitea erases a date that an edit leaves out
        due_on = old.due_on.isoformat().replace("+00:00", "Z")
    else:
        due_on = None

    body = asked | {"due_date": None, "due_on": due_on}
    write = repo.write("PATCH", "milestones", old.id, **body).undone_as(MilestoneRecord)
    read = partial(repo.get, RawMilestone, "milestones", old.id)
    what = f"Milestone {old.id} was updated"
    stored = await write.save(asked, read, what, "list_milestones", answer=RawMilestone, fields=_comparable, old=old)
    return Milestone.of(stored)


@operation(
    Effect.DESTRUCTIVE, overwrites=True, words="remove", one_way="A deleted milestone does not return to its issues"
)
async def delete_milestone(repo: Repo, milestone: str) -> Deleted:
    """Delete a milestone. Its issues stay, without one."""
    old = resolve_to_delete("milestone", milestone, await every_milestone(repo))
    return await repo.delete("milestones", old.id, what=f"milestone {old.title}", check_with="list_milestones", old=old)


def _comparable(stored: RawMilestone) -> Fields:
    return {"due_date": due_day(stored.due_on)}
