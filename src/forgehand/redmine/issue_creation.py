"""New issues, from nothing or as copies."""

import asyncio
from dataclasses import dataclass
from typing import Any

from forgehand.core import writes
from forgehand.core.arguments import Id
from forgehand.core.errors import Conflict, Failure, InvalidInput
from forgehand.core.operation import Effect, operation
from forgehand.redmine import reach
from forgehand.redmine.client import PAGE_CAP, Json, Redmine
from forgehand.redmine.issue_checks import check_fields, check_private_issue, check_right
from forgehand.redmine.issue_fields import IssueFields, Wanted, difference, explained, state_of
from forgehand.redmine.parents import ParentWatch
from forgehand.redmine.relations import count_subtasks
from forgehand.redmine.scope import Project

AREA = "issues"


@dataclass(frozen=True)
class NewIssue:
    id: int
    stored: dict[str, Any]  # with the defaults that Redmine filled in
    parent_changed: dict[str, str]
    updated_on: str


@dataclass(frozen=True)
class IssueCopy:
    id: int
    unlike_original: dict[str, Any]
    not_copied: list[str]
    attachments: int | None
    subtasks: int | None
    linked: bool
    parent_changed: dict[str, str]
    updated_on: str


@operation(Effect.WRITE, listed=True)
async def create_issue(project: Project, subject: str, fields: IssueFields) -> NewIssue:
    """Create an issue. Fields take names."""
    wanted = await _wanted(project, subject, fields)
    parent = await ParentWatch.start(project.redmine, fields.parent_id)
    issue = await _post(project, wanted)
    writes.confirm(f"Issue #{issue['id']} was created", wanted.asked(), wanted.stored(issue))
    state = state_of(issue)
    obvious = {"private": False, "doneRatio": 0} | {name: state[name] for name in ("project", "subject", "description")}
    return NewIssue(issue["id"], difference(obvious, state)[0], await parent.changes(), issue["updated_on"])


@operation(Effect.WRITE, confined=True)
async def copy_issue(
    redmine: Redmine,
    issue_id: Id,
    fields: IssueFields,
    project_id: str | None = None,
    subject: str | None = None,
    attachments: bool = True,
    subtasks: bool = True,
    link: bool = True,
) -> IssueCopy:
    """Copy (duplicate, clone) an issue with its attachments and subtasks, to the same or another project.
    Fields that are given replace the original's."""
    original = await redmine.issue(issue_id, "attachments", "children")
    if subtasks:
        await reach.require_subtasks(redmine, original)
    if fields.parent_id is None:  # the copy gets the original's
        await reach.require_parent(redmine, original)
    home = await Project.of(redmine, original)
    project = await Project.provide(redmine, project_id) if project_id else home
    await check_right(redmine, home.id, "Copying an issue", "copy_issues")
    wanted = await _wanted(project, subject or original["subject"], fields, original)
    counts = {
        "attachments": len(original["attachments"]) if attachments else 0,
        "subtasks": await count_subtasks(redmine, issue_id) if subtasks else 0,
    }
    switches = {"copy_attachments": attachments, "copy_subtasks": subtasks, "link_copy": link}
    options = {name: "1" for name, on in switches.items() if on}
    parent = await ParentWatch.start(redmine, fields.parent_id or original.get("parent", {}).get("id"))
    copy_id = (await _post(project, wanted, copy_from=issue_id, **options))["id"]
    done = f"Issue #{copy_id} was created as a copy"
    try:
        copy, below = await asyncio.gather(
            redmine.issue(copy_id, "attachments", "relations"), count_subtasks(redmine, copy_id)
        )
    except Failure as failure:
        raise Conflict(f"{done}, but could not be read back: {failure.cause}", "Do not copy it again") from None
    files = len(copy["attachments"])
    writes.confirm(done, wanted.asked() | counts, wanted.stored(copy) | {"attachments": files, "subtasks": below})
    unlike, lost = difference(state_of(original), state_of(copy))
    linked = any(relation["relation_type"] == "copied_to" for relation in copy.get("relations", []))
    return IssueCopy(
        copy_id, unlike, lost, files or None, below or None, linked, await parent.changes(), copy["updated_on"]
    )


async def _wanted(project: Project, subject: str, fields: IssueFields, original: Json | None = None) -> Wanted:
    redmine, trackers = project.redmine, [tracker["id"] for tracker in project.raw["trackers"]]
    if not trackers:
        raise InvalidInput(f"{project.name} has no tracker that this user may see", "Choose another project")
    standard = writes.changes({"subject": subject.strip(), **await fields.resolved(project)})
    inherited = original["tracker"]["id"] if original and original["tracker"]["id"] in trackers else trackers[0]
    tracker_id = standard["tracker"].id if "tracker" in standard else inherited
    await check_right(redmine, project.id, "Creating an issue", "add_issues")
    await check_fields(redmine, project.id, tracker_id, standard)
    wanted = Wanted(standard, await fields.custom(project, tracker_id))
    if fields.private not in (None, bool(original and original.get("is_private"))):
        await check_private_issue(redmine, project.id, own=True)
    return wanted


async def _post(project: Project, wanted: Wanted, **options: Any) -> Json:
    redmine = project.redmine

    async def newest(limit: int) -> list[Json]:
        query = {"author_id": "me", "status_id": "*", "sort": "id:desc", "limit": limit}
        return list((await redmine.get(*project.path, "issues", **query))["issues"])

    async def send() -> Json:
        answer = await redmine.request("POST", *project.path, "issues", json={"issue": wanted.body(), **options})
        return dict(answer.json()["issue"])

    async def look() -> Json | None:
        new = [issue for issue in await newest(PAGE_CAP) if issue["id"] > last_id]
        return next((issue for issue in reversed(new) if issue["subject"] == wanted.standard["subject"]), None)

    # An older issue with the same subject must not pass for this one.
    last_id = max((issue["id"] for issue in await newest(1)), default=0)
    try:
        return await writes.or_look(send(), look, "listIssues")
    except InvalidInput as refusal:
        raise explained(refusal) from None
