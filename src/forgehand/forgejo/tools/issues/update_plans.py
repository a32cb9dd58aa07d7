"""Checks an update to issues and resolves its names, once for all the issues that it goes to."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from forgehand.core.edits import Edit
from forgehand.core.errors import InvalidInput
from forgehand.core.operations import Group
from forgehand.core.parallel import both
from forgehand.core.writes import Fields, changes
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.fields import IssueFields, require_triage
from forgehand.forgejo.domain.issues.labels import UsableLabels
from forgehand.forgejo.domain.titles import fitting_title
from forgehand.forgejo.records import RawLabel

_CLEARING: dict[str, Fields] = {
    "body": {"body": ""},
    "milestone": {"milestone": 0},
    "due_date": {"unset_due_date": True},
}
_AUTHORS_FIELDS = ("title", "state", "body")  # an issue's author may change these without write access


@dataclass(frozen=True)
class IssueUpdate(Group):
    fields: IssueFields
    title: str | None = None
    body: str | None = None
    edits: Annotated[list[Edit] | None, "To the body"] = None
    state: Literal["open", "closed"] | None = None
    add_labels: list[str] | None = None
    remove_labels: list[str] | None = None
    clear: list[Literal["body", "milestone", "due_date"]] | None = None
    comment: str | None = None


@dataclass(frozen=True)
class Plan:
    """An update with its names resolved, valid for any issue of the repository."""

    update: IssueUpdate
    given: list[str]  # the fields that it changes
    request: dict[str, Any]
    asked: dict[str, Any]
    values: dict[str, Any]  # the fields that it replaces, as the journal keeps them
    adding: list[RawLabel]
    removing: list[RawLabel]
    usable: UsableLabels
    comment: str | None


async def make_plan(repo: Repo, update: IssueUpdate) -> Plan:
    comment = update.comment
    if comment and not comment.strip():
        comment = None
    title = update.title
    if title:
        title = await fitting_title(repo, title)
    given = _given_fields(update, title, comment)
    if update.fields.labels is not None and (update.add_labels or update.remove_labels):
        raise InvalidInput("labels replaces them all", "Pass either labels, or add_labels and remove_labels")
    # `resolve` checks the right to set each field that has a value.
    unchecked = [name for name in given if name not in _AUTHORS_FIELDS and not update.fields.by_name.get(name)]
    label_changes = _label_changes(repo, update.add_labels or [], update.remove_labels or [])
    look_ups = asyncio.gather(update.fields.resolve(repo), label_changes)
    _, (resolved, (adding, removing, usable)) = await both(require_triage(repo, unchecked), look_ups)

    request: dict[str, Any] = {"title": title, "state": update.state, **resolved.request}
    asked: dict[str, Any] = {"title": title, "state": update.state, **resolved.asked}
    values: dict[str, Any] = {"title": title, "state": update.state, **resolved.values}
    values = {name: value for name, value in values.items() if name in given}
    for name in update.clear or []:
        values[name] = None
        request.update(_CLEARING[name])
        asked[name] = ""
    asked |= {"add_labels": label_names(adding), "remove_labels": label_names(removing)}
    return Plan(update, given, request, asked, values, adding, removing, usable, comment)


def _given_fields(update: IssueUpdate, title: str | None, comment: str | None) -> list[str]:
    """The names of the fields to change. Refuses an update that has no fields and no comment."""
    fields = {
        "title": title,
        "state": update.state,
        **update.fields.by_name,
        "add_labels": update.add_labels or None,
        "remove_labels": update.remove_labels or None,
        "body": update.body or update.edits or None,
        "comment": comment,
    }
    return [name for name in changes(fields, update.clear) if name != "comment"]


async def _label_changes(
    repo: Repo, add: list[str], remove: list[str]
) -> tuple[list[RawLabel], list[RawLabel], UsableLabels]:
    """The labels to add, those to remove, and all that they were chosen from."""
    if not add and not remove:
        return [], [], UsableLabels([], [])
    usable = await UsableLabels.load(repo, add + remove)
    adding = usable.resolve_together(add)
    removing = usable.resolve(remove)
    in_both = [label.name for label in adding if label in removing]
    if in_both:
        raise InvalidInput(f"{', '.join(in_both)} is in both add_labels and remove_labels", "Do one or the other")
    return adding, removing, usable


def label_names(labels: list[RawLabel]) -> list[str] | None:
    return [label.name for label in labels] or None
