"""New issues, from nothing or as copies."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from forgehand.core import writes
from forgehand.core.errors import Conflict, Failure, InvalidInput
from forgehand.core.operations import Effect, operation
from forgehand.core.untyped import Json
from forgehand.redmine.api import PAGE_CAP
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.custom_fields.labels import add_labels
from forgehand.redmine.domain.custom_fields.of_issues import values_for_state
from forgehand.redmine.domain.custom_fields.values import CustomValues
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.domain.issues.checks import check_fields, check_private_issue, check_right
from forgehand.redmine.domain.issues.fields import IssueFields, Named, Wanted, difference, explained, state_of
from forgehand.redmine.domain.issues.side_effects import NEW_SUBTASK, AffectedIssues, parent_step
from forgehand.redmine.domain.lookups.people import resolve_person
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.uploads import AttachedFile, NewFile, attached, send_files
from forgehand.redmine.records import RawIssue
from forgehand.redmine.tools.issues.relations import count_subtasks
from forgehand.redmine.tools.issues.writes import copies, new_private
from forgehand.redmine.tools.issues.writes.saving import Guard, save


@dataclass(frozen=True)
class NewIssue:
    id: int
    stored: dict[str, Any]  # with the defaults that Redmine filled in
    files: list[AttachedFile]
    watchers: list[str]
    parent_changed: dict[str, str]
    also_changed: list[str]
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
    also_changed: list[str]
    updated_on: str


@dataclass(frozen=True)
class _Plan:
    wanted: Wanted
    text_later: bool  # the issue is to be private, and that is not certain to take


@operation(Effect.WRITE, listed=True)
async def create_issue(
    project: Project,
    subject: str,
    fields: IssueFields,
    watchers: list[str] | None = None,
    files: list[NewFile] | None = None,
) -> NewIssue:
    """Create an issue. Fields take names."""
    plan = await _plan(project, subject, fields)
    affected = await _below(project.redmine, fields.parent_id)
    people = await _watchers(project, watchers or [])
    sent = await send_files(project.redmine, files or [])
    lists = {"watcher_user_ids": list(people), "uploads": [file.entry for file in sent]}
    wanted = replace(plan.wanted, lists={name: items for name, items in lists.items() if items})
    issue = await _create(project, wanted, text_later=plan.text_later)
    done, now = f"Issue #{issue['id']} was created", issue
    if people or sent:
        try:
            now = await project.redmine.issue(issue["id"], "attachments", "watchers")
        except Failure as failure:
            cause = f"{done}, but its files and watchers could not be read back: {failure.cause}"
            raise Conflict(cause, "Do not create it again") from None
    watching = {watcher["id"] for watcher in now.get("watchers", [])}
    held = [name for person_id, name in people.items() if person_id in watching]
    writes.confirm(done, {"watchers": list(people.values())}, {"watchers": held}, "A watcher must be an active member")
    added = attached(done, sent, now), held
    effects = await affected.side_effects(fields.parent_id)
    await add_labels(project.redmine, "issue", [issue])
    state = state_of(issue)
    obvious = {"private": False, "doneRatio": 0} | {name: state[name] for name in ("project", "subject", "description")}
    return NewIssue(issue["id"], difference(obvious, issue)[0], *added, **vars(effects), updated_on=issue["updated_on"])


@operation(Effect.WRITE)
async def copy_issue(
    ref: IssueRef,
    fields: IssueFields,
    project_id: str | None = None,
    subject: str | None = None,
    attachments: bool = True,
    subtasks: bool = True,
    link: bool = True,
) -> IssueCopy:
    """Copy (duplicate, clone) an issue with its attachments and subtasks, to the same or another project.
    Fields that are given replace the original's."""
    redmine = ref.redmine
    original = await ref.read("attachments", "children")
    if subtasks:
        await redmine.policy.require_subtasks(original)
    home = await Project.of(redmine, original)
    project = await Project.provide(redmine, project_id) if project_id else home
    await check_right(redmine, home.id, "Copying an issue", "copy_issues")
    was_hidden = original.get("is_private") or not home.raw["is_public"]
    stays_hidden = original.get("is_private") if fields.private is None else fields.private
    if was_hidden and not stays_hidden and (original.get("is_private") or project.raw["is_public"]):
        redmine.call.require_full_access("A visible copy of a private issue")
    parent_id = fields.parent_id or original.get("parent", {}).get("id")
    affected = await (
        _below(redmine, parent_id) if fields.parent_id else AffectedIssues.trace(redmine, parent_step(original))
    )
    plan = await _plan(project, subject or original["subject"], fields, original)
    wanted = await copies.without_outdated(project, plan.wanted, original)
    if not fields.parent_id and (parent := affected.before.get(parent_id or 0)) and parent["status"].get("is_closed"):
        wanted = replace(wanted, standard={**wanted.standard, "parentId": ""})
    counts = {
        "attachments": len(original["attachments"]) if attachments else 0,
        "subtasks": await count_subtasks(redmine, ref.id) if subtasks else 0,
    }
    switches = {"copy_attachments": attachments, "copy_subtasks": subtasks, "link_copy": link}
    options = {name: "1" for name, on in switches.items() if on}
    copy_id = (await _create(project, wanted, original, text_later=plan.text_later, copy_from=ref.id, **options))["id"]
    done = f"Issue #{copy_id} was created as a copy"
    try:
        copy, below = await asyncio.gather(
            redmine.issue(copy_id, "attachments", "relations"), count_subtasks(redmine, copy_id)
        )
    except Failure as failure:
        raise Conflict(f"{done}, but could not be read back: {failure.cause}", "Do not copy it again") from None
    files = len(copy["attachments"])
    writes.confirm(done, counts, {"attachments": files, "subtasks": below})
    await add_labels(redmine, "issue", [copy])
    unlike, lost = difference(state_of(original), copy)
    linked = any(relation["relation_type"] == "copied_to" for relation in copy.get("relations", []))
    effects = vars(await affected.side_effects(parent_id))
    return IssueCopy(
        copy_id, unlike, lost, files or None, below or None, linked, **effects, updated_on=copy["updated_on"]
    )


async def _watchers(project: Project, typed: list[str]) -> dict[int, str]:
    for permission in ("add_issue_watchers", "view_issue_watchers") if typed else ():
        await check_right(project.redmine, project.id, "Naming watchers", permission)
    people = [await resolve_person(project.redmine, project.id, name) for name in typed]
    return {person["id"]: person["name"] for person in people}


async def _below(redmine: Redmine, parent_id: int | None) -> AffectedIssues:
    return await AffectedIssues.trace(redmine, [(parent_id, NEW_SUBTASK, f"Issue {parent_id}")] if parent_id else [])


async def _plan(project: Project, subject: str, fields: IssueFields, original: RawIssue | None = None) -> _Plan:
    redmine, trackers = project.redmine, [tracker["id"] for tracker in project.raw["trackers"]]
    if not trackers:
        raise InvalidInput(f"{project.name} has no tracker that this user may see", "Choose another project")
    standard = writes.changes({"subject": subject.strip(), **await fields.resolved(project)})
    inherited = original["tracker"]["id"] if original and original["tracker"]["id"] in trackers else None
    tracker_id = standard["tracker"].id if "tracker" in standard else inherited or trackers[0]
    await check_right(redmine, project.id, "Creating an issue", "add_issues")
    await check_fields(redmine, project.id, tracker_id, standard)
    changes_privacy = fields.private not in (None, bool(original and original.get("is_private")))
    if changes_privacy:
        await check_private_issue(redmine, project.id, own=True)
    hides = changes_privacy and fields.private
    if not hides and not fields.custom_fields:
        return _Plan(Wanted(standard), text_later=False)
    status_id = await _first_status(redmine, tracker_id, standard.get("status"))
    text_later = False
    if hides and not (status_id and await new_private.is_surely_private(project, tracker_id, status_id)):
        await new_private.check_may_add_text_later(project, original)
        text_later = True
    custom = CustomValues()
    if fields.custom_fields:
        custom = await values_for_state(project, fields.custom_fields, tracker_id, status_id)
    return _Plan(Wanted(standard, custom), text_later)


async def _first_status(redmine: Redmine, tracker_id: int, asked: Named | None) -> int | None:
    """None if one other than the default is asked for, since Redmine may or may not start an issue in that."""
    for tracker in await lookups.trackers(redmine):
        default: int | None = tracker.get("default_status", {}).get("id")
        if tracker["id"] == tracker_id and (asked is None or asked.id == default):
            return default
    return None


async def _create(
    project: Project, wanted: Wanted, original: RawIssue | None = None, *, text_later: bool, **options: Any
) -> RawIssue:
    """The new issue, if all is stored as asked."""
    first = new_private.without_text(wanted) if text_later else wanted
    issue = await _post_without_refused(project, first, original, options)
    if text_later:
        if not issue["is_private"]:
            await new_private.withdraw(project, issue["id"])
        issue = await _complete(project, issue, new_private.only_text(wanted), "its text and files")
    status = wanted.standard.get("status")
    if status and status.id != issue["status"]["id"]:
        # Most workflows start every issue in one status, and let it move on from there.
        allowed = (await project.redmine.find_visible("issues", issue["id"], include="allowed_statuses")) or {}
        if status in map(Named.of, allowed.get("issue", {}).get("allowed_statuses", [])):
            issue = await _complete(project, issue, Wanted({"status": status}), "its status")
    writes.confirm(f"Issue #{issue['id']} was created", wanted.asked(), wanted.stored(issue))
    return issue


async def _complete(project: Project, issue: RawIssue, rest: Wanted, what: str) -> RawIssue:
    before = issue | {"journals": issue.get("journals", [])}
    try:
        return await save(project.redmine, before, rest, None, Guard(None, False), private_first=False, note_last=False)
    except Failure as failure:
        cause = f"Issue #{issue['id']} was created, but setting {what} failed: {failure.cause}"
        raise Conflict(cause, "Do not create it again. Read it with getIssue, and finish it with updateIssue") from None


async def _post_without_refused(project: Project, wanted: Wanted, original: RawIssue | None, options: Json) -> RawIssue:
    """Only Redmine's refusal, which stores nothing, tells some of what a copy cannot inherit."""
    try:
        return await _post(project, wanted, options)
    except InvalidInput as refusal:
        for attempt in copies.attempts_after(refusal, wanted, original) if original else []:
            with suppress(InvalidInput):
                return await _post(project, attempt, options)
        raise


async def _post(project: Project, wanted: Wanted, options: Json) -> RawIssue:
    async def newest(limit: int = PAGE_CAP) -> list[RawIssue]:
        query = {"author_id": "me", "status_id": "*", "sort": "id:desc", "limit": limit}
        return list((await project.redmine.get(*project.path, "issues", **query))["issues"])

    body = {"issue": wanted.body(), **options}
    write = project.redmine.write_json("POST", *project.path, "issues", key="issue", body=body)
    asked, before = {"subject": wanted.standard["subject"]}, await newest(1)
    try:
        return await write.add(asked, newest, lambda new: f"issue #{new['id']}", "listIssues", before=before)
    except InvalidInput as refusal:
        raise explained(refusal) from None
