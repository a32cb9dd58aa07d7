"""New issues, from nothing or as copies."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from forgehand.core import writes
from forgehand.core.errors import Conflict, Failure, Forbidden, InvalidInput, looking_up
from forgehand.core.operations import Effect, operation
from forgehand.redmine import lookups
from forgehand.redmine.client import PAGE_CAP, Redmine
from forgehand.redmine.custom_fields.known import fields_of_tracker
from forgehand.redmine.custom_fields.labels import add_labels, values_of
from forgehand.redmine.custom_fields.values import WITH_CHOICES, CustomValues, resolve_values, typed_fields
from forgehand.redmine.issues.argument import IssueRef
from forgehand.redmine.issues.fields import IssueFields, Wanted, difference, explained, state_of
from forgehand.redmine.issues.relations import count_subtasks
from forgehand.redmine.issues.writes.checks import check_fields, check_private_issue, check_private_on, check_right
from forgehand.redmine.issues.writes.side_effects import NEW_SUBTASK, AffectedIssues, parent_step
from forgehand.redmine.lookups.people import resolve_person
from forgehand.redmine.projects.argument import Project
from forgehand.redmine.records import RawCustomValue, RawIssue
from forgehand.redmine.uploads import AttachedFile, NewFile, attached, send_files
from forgehand.redmine.web_pages import Form, blank_form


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


@operation(Effect.WRITE, listed=True)
async def create_issue(
    project: Project,
    subject: str,
    fields: IssueFields,
    watchers: list[str] | None = None,
    files: list[NewFile] | None = None,
) -> NewIssue:
    """Create an issue. Fields take names."""
    wanted = await _wanted(project, subject, fields)
    affected = await _below(project.redmine, fields.parent_id)
    people = await _watchers(project, watchers or [])
    sent = await send_files(project.redmine, files or [])
    lists = {"watcher_user_ids": list(people), "uploads": [file.entry for file in sent]}
    issue = await _post(project, replace(wanted, lists={name: items for name, items in lists.items() if items}))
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
    wanted = await _wanted(project, subject or original["subject"], fields, original)
    if not fields.parent_id and (parent := affected.before.get(parent_id or 0)) and parent["status"].get("is_closed"):
        wanted = replace(wanted, standard={**wanted.standard, "parentId": ""})
    counts = {
        "attachments": len(original["attachments"]) if attachments else 0,
        "subtasks": await count_subtasks(redmine, ref.id) if subtasks else 0,
    }
    switches = {"copy_attachments": attachments, "copy_subtasks": subtasks, "link_copy": link}
    options = {name: "1" for name, on in switches.items() if on}
    copy_id = (await _post(project, wanted, copy_from=ref.id, **options))["id"]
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


async def _wanted(project: Project, subject: str, fields: IssueFields, original: RawIssue | None = None) -> Wanted:
    redmine, trackers = project.redmine, [tracker["id"] for tracker in project.raw["trackers"]]
    if not trackers:
        raise InvalidInput(f"{project.name} has no tracker that this user may see", "Choose another project")
    standard = writes.changes({"subject": subject.strip(), **await fields.resolved(project)})
    inherited = original["tracker"]["id"] if original and original["tracker"]["id"] in trackers else None
    tracker_id = standard["tracker"].id if "tracker" in standard else inherited
    await check_right(redmine, project.id, "Creating an issue", "add_issues")
    await check_fields(redmine, project.id, tracker_id or trackers[0], standard)
    changes_privacy = fields.private not in (None, bool(original and original.get("is_private")))
    if changes_privacy:
        await check_private_issue(redmine, project.id, own=True)
    form, typed, status = None, fields.custom_fields, standard.get("status")
    if original or typed or status or changes_privacy:
        with looking_up(typed_fields(typed) if typed else "what a new issue may have"):
            state = {"tracker_id": tracker_id, "status_id": status and status.id}
            form = await blank_form(redmine, "POST", *project.path, "issues", record="issue", **state)
    _check_on_form(form, standard, hides=changes_privacy and bool(fields.private))
    custom = CustomValues()
    if typed:
        with looking_up(typed_fields(typed)):
            alike, gap = ([], None) if form else await fields_of_tracker(project, tracker_id or trackers[0])
        known = [RawCustomValue(id=raw["id"], name=raw["name"]) for raw in alike]
        custom = await resolve_values(redmine, project.id, typed, form, known, gap)
    return (
        await _without_outdated(project, Wanted(standard, custom), original, form)
        if original
        else Wanted(standard, custom)
    )


def _check_on_form(form: Form | None, standard: Mapping[str, Any], *, hides: bool) -> None:
    if hides and form is None:
        cause = "Redmine's form could not be read, so it is not known whether the issue would be private"
        raise Forbidden(f"{cause}. Nothing was stored", "Use the web page, or let Redmine's pages through the proxy")
    if hides and form:
        check_private_on(form)
    for noun in ("tracker", "status"):
        choices = form.choices(f"{noun}_id") if form and noun in standard else {}
        if choices and str(standard[noun].id) not in choices:
            cause = f"This user cannot give a new issue the {noun} {standard[noun]}. Nothing was stored"
            raise Forbidden(cause, f"Allowed: {', '.join(choices.values())}. updateIssue may change it afterwards")


async def _without_outdated(project: Project, wanted: Wanted, original: RawIssue, form: Form | None) -> Wanted:
    """An old issue may keep what a new one cannot get: a closed version, someone who has left, a dropped choice."""
    state, custom = state_of(original), list(wanted.custom.values)
    cleared: dict[str, str] = {}
    if version := state["version"]:
        usable = (raw["id"] for raw in await lookups.versions(project.redmine, project.id) if raw["status"] == "open")
        cleared |= {} if version.id in usable else {"version": ""}
    if form and state["assignee"] and form.offers("assigned_to_id"):
        cleared |= {} if str(state["assignee"].id) in form.choices("assigned_to_id") else {"assignee": ""}
    held = {raw["id"]: values_of(raw) for raw in original.get("custom_fields", [])}
    for field in form.custom_fields if form else []:
        if field.format in WITH_CHOICES and all(field.id != given.id for given, _ in custom):
            usable_values = [value for value in held.get(field.id, []) if value in (field.choices or {})]
            custom += [] if usable_values == held.get(field.id, []) else [(field, usable_values)]
    return Wanted({**cleared, **wanted.standard}, CustomValues(custom))


async def _post(project: Project, wanted: Wanted, **options: Any) -> RawIssue:
    async def newest(limit: int = PAGE_CAP) -> list[RawIssue]:
        query = {"author_id": "me", "status_id": "*", "sort": "id:desc", "limit": limit}
        return list((await project.redmine.get(*project.path, "issues", **query))["issues"])

    body = {"issue": wanted.body(), **options}
    write = project.redmine.write_json("POST", *project.path, "issues", key="issue", body=body)
    asked, before = wanted.asked(), await newest(1)
    try:
        return await write.add(
            asked,
            newest,
            lambda new: f"issue #{new['id']}",
            "listIssues",
            wanted.stored,
            before=before,
            match_by=["subject"],
        )
    except InvalidInput as refusal:
        raise explained(refusal) from None
