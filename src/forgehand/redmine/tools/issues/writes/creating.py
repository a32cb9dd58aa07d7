"""New issues, from nothing or as copies."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from forgehand.core import writes
from forgehand.core.errors import Conflict, Failure, InvalidInput
from forgehand.core.journal.entries import Action, Item
from forgehand.core.journal.values import named
from forgehand.core.operations import Effect, Risk, operation
from forgehand.core.parallel import both
from forgehand.redmine.api import PAGE_CAP
from forgehand.redmine.audience.destinations import Request
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.custom_fields.labels import find_labels
from forgehand.redmine.domain.custom_fields.of_issues import values_for_state
from forgehand.redmine.domain.custom_fields.values import CustomValues
from forgehand.redmine.domain.days import instant
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.domain.issues.checks import check_fields, check_private_issue, check_right
from forgehand.redmine.domain.issues.fields import IssueFields, Named, Wanted, difference, explained, state_of
from forgehand.redmine.domain.issues.side_effects import NEW_SUBTASK, AffectedIssues, Step, parent_step
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.domain.lookups.people import resolve_person
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.uploads import AttachedFile, NewFile, Sent, attached, send_files
from forgehand.redmine.records import RawIssue, id_of
from forgehand.redmine.tools.issues.namesakes import open_with_subject
from forgehand.redmine.tools.issues.plugins.reading import not_copied
from forgehand.redmine.tools.issues.relations import count_subtasks
from forgehand.redmine.tools.issues.writes import copies, new_private
from forgehand.redmine.tools.issues.writes.saving import Guard, save
from forgehand.redmine.tools.issues.writes.undoing import Ticket


@dataclass(frozen=True)
class NewIssue:
    id: int
    stored: dict[str, Any]  # with the defaults that Redmine filled in
    files: list[AttachedFile]
    watchers: list[str]
    open_with_same_subject: list[int]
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
    text_later: bool  # the issue should be private, but Redmine may make it public


@operation(
    Effect.WRITE,
    listed=True,
    words="ticket new open bug subtask",
    includes_if={"files": "attachFileToIssue", "watchers": "addIssueWatcher"},
    own_steps=("updateIssue", "deleteIssue"),
)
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
    creation = Request("POST", (*project.path, "issues"), {"issue": plan.wanted.body()})
    sent = await send_files(project.redmine, files or [], creation)
    lists: dict[str, Sequence[object]] = {}
    if people:
        lists["watcher_user_ids"] = list(people)
    if sent:
        lists["uploads"] = [file.entry for file in sent]
    creating = _create(project, replace(plan.wanted, lists=lists), text_later=plan.text_later)
    issue, namesakes = await both(creating, open_with_subject(project, subject))
    attached_files, watching = await _confirm_lists(project.redmine, issue.id, people, sent)
    effects = await affected.side_effects(fields.parent_id)
    labels = await find_labels(project.redmine, "issue", [issue])
    state = state_of(issue)
    obvious = {"private": False, "doneRatio": 0} | {name: state[name] for name in ("project", "subject", "description")}
    stored, _ = difference(obvious, issue, labels)
    return NewIssue(
        id=issue.id,
        stored=stored,
        files=attached_files,
        watchers=watching,
        open_with_same_subject=[number for number in namesakes if number != issue.id],
        parent_changed=effects.parent_changed,
        also_changed=effects.also_changed,
        updated_on=instant(issue.updated_on),
    )


@operation(
    Effect.WRITE,
    full_access_if=(Risk.CHANGES_ACCESS,),
    words="ticket",
    includes=("createIssue",),
    own_steps=("updateIssue", "deleteIssue"),
)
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
    if _reveals(original, home, project, fields.private):
        redmine.call.require_full_access(Risk.CHANGES_ACCESS, "A visible copy of a private issue")
    if fields.parent_id:
        affected = await _below(redmine, fields.parent_id)
    else:
        affected = await AffectedIssues.trace(redmine, parent_step(original))
    plan = await _plan(project, subject or original.subject, fields, original)
    wanted = await copies.without_outdated(project, plan.wanted, original)
    if original.parent and not fields.parent_id:
        parent = affected.before.get(original.parent.id)
        if parent and parent.status.is_closed:
            wanted = replace(wanted, standard={**wanted.standard, "parentId": ""})

    counts = {"attachments": 0, "subtasks": 0}
    options: dict[str, Any] = {"copy_from": ref.id}
    if attachments:
        counts["attachments"] = len(original.attachments)
        options["copy_attachments"] = "1"
    if subtasks:
        counts["subtasks"] = await count_subtasks(redmine, ref.id)
        options["copy_subtasks"] = "1"
    if link:
        options["link_copy"] = "1"
    created = await _create(
        project, wanted, original, text_later=plan.text_later, subtasks=counts["subtasks"], **options
    )
    copy = await _confirm_copy(redmine, created.id, counts)

    labels = await find_labels(redmine, "issue", [copy])
    unlike, lost = difference(state_of(original), copy, labels)
    effects = await affected.side_effects(fields.parent_id or id_of(original.parent))
    return IssueCopy(
        id=copy.id,
        unlike_original=unlike,
        not_copied=lost + await not_copied(ref, copy.id),
        attachments=counts["attachments"] or None,
        subtasks=counts["subtasks"] or None,
        linked=any(relation.relation_type == "copied_to" for relation in copy.relations),
        parent_changed=effects.parent_changed,
        also_changed=effects.also_changed,
        updated_on=instant(copy.updated_on),
    )


def _reveals(original: RawIssue, home: Project, target: Project, private: bool | None) -> bool:
    """Whether the copy would be seen by people from whom the original is hidden."""
    if original.is_private:
        return private is False
    return not private and target.raw.is_public and not home.raw.is_public


async def _confirm_copy(redmine: Redmine, copy_id: int, counts: writes.Fields) -> RawIssue:
    """The copy, if it has that many attachments and subtasks."""
    done = f"Issue #{copy_id} was created as a copy"
    try:
        copy, subtasks = await asyncio.gather(
            redmine.issue(copy_id, "attachments", "relations"), count_subtasks(redmine, copy_id)
        )
    except Failure as failure:
        raise Conflict(f"{done}, but could not be read back: {failure.cause}", "Do not copy it again") from None
    writes.confirm(done, counts, {"attachments": len(copy.attachments), "subtasks": subtasks})
    return copy


async def _confirm_lists(
    redmine: Redmine, issue_id: int, people: dict[int, str], sent: Sequence[Sent]
) -> tuple[list[AttachedFile], list[str]]:
    """The new issue's files and the names of its watchers, if it has them all."""
    if not people and not sent:
        return [], []
    done = f"Issue #{issue_id} was created"
    try:
        issue = await redmine.issue(issue_id, "attachments", "watchers")
    except Failure as failure:
        cause = f"{done}, but its files and watchers could not be read back: {failure.cause}"
        raise Conflict(cause, "Do not create it again") from None
    watching = {watcher.id for watcher in issue.watchers or []}
    held = [name for person_id, name in people.items() if person_id in watching]
    writes.confirm(done, {"watchers": list(people.values())}, {"watchers": held}, "A watcher must be an active member")
    return attached(done, sent, issue), held


async def _watchers(project: Project, typed: list[str]) -> dict[int, str]:
    if not typed:
        return {}
    for permission in ("add_issue_watchers", "view_issue_watchers"):
        await check_right(project.redmine, project.id, "Naming watchers", permission)
    people = [await resolve_person(project.redmine, project.id, name) for name in typed]
    return {person.id: person.name for person in people}


async def _below(redmine: Redmine, parent_id: int | None) -> AffectedIssues:
    if not parent_id:
        return AffectedIssues(redmine)
    return await AffectedIssues.trace(redmine, [Step(parent_id, NEW_SUBTASK, f"Issue {parent_id}")])


async def _plan(project: Project, subject: str, fields: IssueFields, original: RawIssue | None = None) -> _Plan:
    redmine = project.redmine
    if not project.raw.trackers:
        raise InvalidInput(f"{project.name} has no tracker that this user may see", "Choose another project")
    standard = writes.changes({"subject": subject.strip(), **await fields.resolved(project)})
    tracker_id = _tracker_id(project, standard.get("tracker"), original)
    await check_right(redmine, project.id, "Creating an issue", "add_issues")
    await check_fields(redmine, project.id, tracker_id, standard)
    was_private = original is not None and original.is_private
    if fields.private not in (None, was_private):
        await check_private_issue(redmine, project.id, own=True)
    hides = fields.private and not was_private
    if not hides and not fields.custom_fields:
        return _Plan(Wanted(standard), text_later=False)
    status_id = await _first_status(redmine, tracker_id, standard.get("status"))
    text_later = False
    if hides:
        text_later = status_id is None or not await new_private.is_surely_private(project, tracker_id, status_id)
    if text_later:
        await new_private.check_may_add_text_later(project, original)
    custom = CustomValues()
    if fields.custom_fields:
        custom = await values_for_state(project, fields.custom_fields, tracker_id, status_id)
    return _Plan(Wanted(standard, custom), text_later)


def _tracker_id(project: Project, asked: Named | None, original: RawIssue | None) -> int:
    """The tracker that Redmine will give the new issue."""
    if asked:
        return asked.id
    offered = [tracker.id for tracker in project.raw.trackers]
    if original and original.tracker.id in offered:
        return original.tracker.id
    return offered[0]


async def _first_status(redmine: Redmine, tracker_id: int, asked: Named | None) -> int | None:
    """None if a non-default status is requested, since Redmine may or may not allow it for a new issue."""
    for tracker in await lookups.trackers(redmine):
        default = id_of(tracker.default_status)
        if tracker.id == tracker_id and (asked is None or asked.id == default):
            return default
    return None


async def _create(
    project: Project,
    wanted: Wanted,
    original: RawIssue | None = None,
    *,
    text_later: bool,
    subtasks: int = 0,
    **options: Any,
) -> RawIssue:
    """The new issue, if all is stored as asked."""
    redmine = project.redmine
    values = {"subject": wanted.standard["subject"], "project": named(project.id, project.name)}
    if subtasks:
        values["subtasks"] = subtasks
    item = Item(Action.MADE, "a new issue", after=values, url=redmine.page_of(project.path), place=str(project.id))
    may_close = await rights.may(redmine, project.id, "edit_issues", "edit_own_issues") is not False
    first = new_private.without_text(wanted) if text_later else wanted
    with redmine.call.recorder.writing(item):
        issue = await _post_without_refused(project, first, original, options)
        item.found_as(Ticket(redmine, issue.id).made(values))
        if not may_close:
            item.kind = None
            item.one_way = "This user may not close an issue"
        return await _finish(project, issue, wanted, text_later=text_later)


async def _finish(project: Project, issue: RawIssue, wanted: Wanted, *, text_later: bool) -> RawIssue:
    """Sets what could not be sent at first."""
    if text_later:
        if not issue.is_private:
            await new_private.withdraw(project, issue.id)
        issue = await _complete(project, issue, new_private.only_text(wanted), "its text and files")
    status = wanted.standard.get("status")
    if status and status.id != issue.status.id:
        # Most workflows start every issue in one status, and allow changes from there.
        now = await project.redmine.find_visible(RawIssue, "issues", issue.id, key="issue", include="allowed_statuses")
        if now and any(allowed.id == status.id for allowed in now.allowed_statuses or []):
            issue = await _complete(project, issue, Wanted({"status": status}), "its status")
    writes.confirm(f"Issue #{issue.id} was created", wanted.asked(), wanted.stored(issue))
    return issue


async def _complete(project: Project, issue: RawIssue, rest: Wanted, what: str) -> RawIssue:
    try:
        return await save(project.redmine, issue, rest, None, Guard(None, False), private_first=False, note_last=False)
    except Failure as failure:
        cause = f"Issue #{issue.id} was created, but setting {what} failed: {failure.cause}"
        raise Conflict(cause, "Do not create it again. Read it with getIssue, and finish it with updateIssue") from None


async def _post_without_refused(
    project: Project, wanted: Wanted, original: RawIssue | None, options: writes.Fields
) -> RawIssue:
    """Some values that a copy cannot inherit are revealed only by Redmine's refusal, which stores nothing."""
    try:
        return await _post(project, wanted, options)
    except InvalidInput as refusal:
        if original is None:
            raise
        for attempt in copies.attempts_after(refusal, wanted, original):
            with suppress(InvalidInput):
                return await _post(project, attempt, options)
        raise


async def _post(project: Project, wanted: Wanted, options: writes.Fields) -> RawIssue:
    async def newest(limit: int = PAGE_CAP) -> list[RawIssue]:
        query: writes.Fields = {"author_id": "me", "status_id": "*", "sort": "id:desc", "limit": limit}
        return await project.redmine.get(list[RawIssue], *project.path, "issues", key="issues", **query)

    body = {"issue": wanted.body(), **options}
    write = project.redmine.write_request("POST", *project.path, "issues", key="issue", json=body)
    asked = {"subject": wanted.standard["subject"]}
    before = await newest(1)
    try:
        return await write.add(
            asked, newest, lambda new: f"issue #{new.id}", "listIssues", answer=RawIssue, before=before
        )
    except InvalidInput as refusal:
        raise explained(refusal) from None
