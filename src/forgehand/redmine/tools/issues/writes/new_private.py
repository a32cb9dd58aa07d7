"""Creates a private issue safely. Redmine silently makes it public if the workflow has Private read-only."""

from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

from forgehand.core.errors import Conflict, Failure, Forbidden
from forgehand.redmine.domain import web
from forgehand.redmine.domain.custom_fields.known import newest_in_state
from forgehand.redmine.domain.custom_fields.values import PLACEHOLDER
from forgehand.redmine.domain.issues.checks import private_is_settable
from forgehand.redmine.domain.issues.fields import Wanted
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawIssue

_SUBJECT = "New private issue"
_DECIDING = ("project_id", "tracker_id", "status_id")


async def is_surely_private(project: Project, tracker_id: int, status_id: int) -> bool:
    """Whether Private can be set on an issue that this user created in that state.

    Refuses if it is known that it cannot.
    """
    redmine = project.redmine
    own = await newest_in_state(project, tracker_id, status_id, author_id="me")
    sample = own
    if own is None and await rights.may(redmine, project.id, "set_issues_private"):
        sample = await newest_in_state(project, tracker_id, status_id)
    # An issue that this user may not edit at all reveals nothing about individual fields.
    if sample is None or not await web.may_set(redmine, sample, "subject"):
        return False
    if not await private_is_settable(redmine, sample) or own is None:
        return False
    # Otherwise Redmine might give the new issue another tracker or status, with other rules.
    journals = (await redmine.issue(own.id, "journals")).journals
    changed = {detail.name for journal in journals for detail in journal.details}
    return changed.isdisjoint(_DECIDING)


async def check_may_add_text_later(project: Project, original: RawIssue | None) -> None:
    if original and original.project.id != project.id:
        reason = "a copy has its text from the start"
        next_step = "Copy it within its project, then move the copy"
    elif not await rights.may(project.redmine, project.id, "edit_issues", "edit_own_issues"):
        reason = "this user may not add the text afterwards"
        next_step = "Use the web page"
    else:
        return
    cause = f"It is not known whether the workflow lets the issue be private, and {reason}. Nothing was stored"
    raise Forbidden(cause, next_step)


def without_text(wanted: Wanted) -> Wanted:
    """What is sent first, until the issue is seen to be private."""
    standard = {**wanted.standard, "subject": _SUBJECT}
    if standard.get("description"):
        standard["description"] = PLACEHOLDER  # it may be required
    lists = {name: items for name, items in wanted.lists.items() if name != "uploads"}
    return Wanted(standard, wanted.custom.without_text(), lists)


def only_text(wanted: Wanted) -> Wanted:
    standard = {name: wanted.standard[name] for name in ("subject", "description") if name in wanted.standard}
    lists = {name: items for name, items in wanted.lists.items() if name == "uploads"}
    return replace(wanted, standard=standard, lists=lists)


async def withdraw(project: Project, issue_id: int) -> NoReturn:
    """Deletes the issue that came out public, if the user may."""
    cause = "The workflow makes Private read-only for this user here"
    outcome = f"Issue #{issue_id} was created, and is not private. It has none of the text or files given"
    with suppress(Failure):
        await project.redmine.delete("issues", issue_id, what=f"issue #{issue_id}", check_with="getIssue")
        outcome = f"Issue #{issue_id} was created without the text or files given, and deleted again"
    raise Conflict(f"{cause}. {outcome}", "Ask a manager of the project")
