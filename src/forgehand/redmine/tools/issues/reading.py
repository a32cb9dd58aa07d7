"""One issue, with everything that belongs to it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any, Self, TypeVar

from forgehand.core import names
from forgehand.core.operations import Effect, Offset, OffsetPaging, Page, Resource, Text, json_only, operation
from forgehand.core.operations.paging import MOST_ITEMS
from forgehand.core.parallel import both
from forgehand.core.replies import Continuation, Outsider
from forgehand.redmine.api import PAGE_CAP
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.custom_fields.labels import Labels, files_in_fields, find_labels
from forgehand.redmine.domain.days import instant
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.domain.issues.files import AttachedFile, with_all_files
from forgehand.redmine.records import RawCustomValue, name_of, names_of
from forgehand.redmine.tools.issues.history.changesets import Changeset, changesets_of
from forgehand.redmine.tools.issues.history.journals import Journal, in_order, journals_of
from forgehand.redmine.tools.issues.plugins.reading import ChecklistItem, PluginAnswers
from forgehand.redmine.tools.issues.relations import LinkedIssue, Relation, parent_and_relations, subtasks_of
from forgehand.redmine.tools.issues.writes.saving import description_of

Item = TypeVar("Item")

ISSUE = Resource("redmine://issue/{issue_id}", {"issue_id": "[0-9]+"}, body="description")

LONGEST_PLAIN_FIELD = 500
_EVERYTHING = ("journals", "attachments", "relations", "children", "changesets", "watchers", "allowed_statuses")


@dataclass(frozen=True)
class LongField:
    name: str
    value: Text
    outsider: bool | None = None

    @classmethod
    def of(cls, field: RawCustomValue, labels: Labels, rest: Continuation, offset: int = 0) -> Self:
        text = labels.shown(field)
        if isinstance(text, list):
            text = "\n".join(item or "" for item in text)
        return cls(field.name, Text.window(text, rest.with_arguments(field=field.name), offset))


@dataclass(frozen=True)
class Issue:
    id: int
    subject: str
    project: str | None
    project_id: int
    tracker: str | None
    status: str | None
    closed: bool | None
    allowed_statuses: list[str]
    priority: str | None
    author: str | None
    assignee: str | None
    category: str | None
    version: str | None
    parent: LinkedIssue | None
    private: bool | None
    start_date: str | None
    due_date: str | None
    done_ratio: int | None
    estimated_hours: float | None
    spent_hours: float | None
    story_points: int | None
    watchers: list[str]
    created_on: datetime
    updated_on: str  # to the second, as Redmine wrote it, so that a write can be guarded by it
    custom_fields: dict[str, Any]
    note: str | None  # on what could not be read
    description: Text
    checklist: Page[ChecklistItem] | None
    long_fields: list[LongField]  # the custom fields that may have to be cut
    attachments: Page[AttachedFile]
    subtasks: Page[LinkedIssue]
    relations: Page[Relation]
    changesets: Page[Changeset]
    journals: Page[Journal]
    url: str = json_only()


@operation(Effect.READ, listed=True, resource=ISSUE, words="ticket details show watchers")
async def get_issue(ref: IssueRef) -> Issue:
    """Read a whole issue: fields, history, relations, subtasks, commits, attachment ids and allowed statuses."""
    redmine = ref.redmine
    raw, plugins = await both(ref.read(*_EVERYTHING), PluginAnswers.about(ref))
    (raw,) = await lookups.with_is_closed(redmine, [raw])
    labels = await find_labels(redmine, "issue", [raw])
    attachments = raw.attachments + await files_in_fields(redmine, raw)
    redmine.seen.note(description_of(ref.id), raw.description)

    def rest(tool: str) -> Continuation:
        return redmine.continuation(tool, issueId=ref.id)

    journals, (parent, relations), subtasks, additions = await asyncio.gather(
        journals_of(redmine, raw, in_order(raw)),
        parent_and_relations(redmine, raw),
        subtasks_of(redmine, raw, OffsetPaging(rest("listSubtasks"), default_limit=PAGE_CAP)),
        plugins.additions_to(raw),
    )
    long_fields = [field for field in raw.custom_fields if len(str(field.value)) > LONGEST_PLAIN_FIELD]
    short_fields = [field for field in raw.custom_fields if field not in long_fields]
    return Issue(
        id=raw.id,
        subject=raw.subject,
        project=name_of(raw.project),
        project_id=raw.project.id,
        tracker=name_of(raw.tracker),
        status=name_of(raw.status),
        closed=raw.status.is_closed or None,
        allowed_statuses=[status.name for status in raw.allowed_statuses or [] if status.id != raw.status.id],
        priority=name_of(raw.priority),
        author=name_of(raw.author),
        assignee=name_of(raw.assigned_to),
        category=name_of(raw.category),
        version=name_of(raw.fixed_version),
        parent=parent,
        private=raw.is_private or None,
        start_date=raw.start_date,
        due_date=raw.due_date,
        done_ratio=raw.done_ratio or None,
        estimated_hours=raw.estimated_hours,
        spent_hours=raw.spent_hours or None,
        story_points=additions.story_points,
        watchers=names_of(raw.watchers or []),
        created_on=raw.created_on,
        updated_on=instant(raw.updated_on),
        custom_fields=labels.filled(short_fields),
        note=additions.note,
        description=Text.window(raw.description, rest("getIssueField")),
        checklist=additions.checklist,
        long_fields=[LongField.of(field, labels, rest("getIssueField")) for field in long_fields],
        attachments=_newest(AttachedFile.all_of(attachments), rest("listIssueAttachments")),
        subtasks=subtasks,
        relations=_newest(relations, rest("listIssueRelations")),
        changesets=_newest(changesets_of(redmine, raw), rest("listIssueChangesets")),
        journals=_newest([journal.with_short_diff() for journal in journals], rest("listIssueJournals")),
        url=f"{redmine.http.instance.url}/issues/{ref.id}",
    )


@operation(Effect.READ, words="ticket", includes=("getIssue",))
async def get_issue_field(
    ref: IssueRef,
    field: Annotated[str | None, "A custom field's name. Default: the description."] = None,
    offset: Offset = 0,
) -> LongField:
    """Read an issue's description or a long custom field, from a character on."""
    raw = await ref.read()
    rest = ref.redmine.call.again()
    outsider = isinstance(name_of(raw.author), Outsider) or None
    if field is None:
        if not offset:
            ref.redmine.seen.note(description_of(ref.id), raw.description)
        return LongField("description", Text.window(raw.description, rest, offset), outsider)
    labels = await find_labels(ref.redmine, "issue", [raw])
    found = LongField.of(names.resolve("custom field", field, raw.custom_fields), labels, rest, offset)
    return replace(found, outsider=outsider)


@operation(Effect.READ, words="ticket files")
async def list_issue_attachments(ref: IssueRef, paging: OffsetPaging) -> Page[AttachedFile]:
    """List an issue's attachments, oldest first."""
    issue = await with_all_files(ref.redmine, ref.id)
    return paging.slice_whole(AttachedFile.all_of(issue.attachments))


def _newest(items: Sequence[Item], listing: Continuation) -> Page[Item]:
    """A list that drops its oldest items when it must shrink. Its marker asks `listing` for just those."""
    total = len(items)

    def older(shown: int) -> Continuation:
        return listing.with_arguments(limit=min(total - shown, MOST_ITEMS))

    return Page(items, total, older, keeps_newest=True)
