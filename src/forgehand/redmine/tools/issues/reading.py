"""One issue, told as a whole."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Self, TypeVar

from forgehand.core import names
from forgehand.core.operations import Effect, Offset, OffsetPaging, Page, Resource, Text, json_only, operation
from forgehand.core.operations.paging import MOST_ITEMS
from forgehand.core.replies import Continuation
from forgehand.redmine.api import PAGE_CAP
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.custom_fields.labels import add_labels, files_in_fields, filled_fields
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.domain.issues.files import AttachedFile, with_all_files
from forgehand.redmine.records import RawCustomValue, name_of
from forgehand.redmine.tools.issues.history.changesets import Changeset, changesets_of
from forgehand.redmine.tools.issues.history.journals import Journal, in_order, journals_of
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

    @classmethod
    def of(cls, field: RawCustomValue, rest: Continuation, offset: int = 0) -> Self:
        value = field.get("label", field.get("value"))
        text = "\n".join(value) if isinstance(value, list) else value
        return cls(field["name"], Text.window(text, rest.with_arguments(field=field["name"]), offset))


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
    watchers: list[str]
    created_on: datetime
    updated_on: str  # to the second, as Redmine wrote it, so that a write can be guarded by it
    custom_fields: dict[str, Any]
    description: Text
    long_fields: list[LongField]  # the custom fields that may have to be cut
    attachments: Page[AttachedFile]
    subtasks: Page[LinkedIssue]
    relations: Page[Relation]
    changesets: Page[Changeset]
    journals: Page[Journal]
    url: str = json_only()


@operation(Effect.READ, listed=True, resource=ISSUE)
async def get_issue(ref: IssueRef) -> Issue:
    """Read a whole issue: fields, history, relations, subtasks, commits, attachment ids and allowed statuses."""
    redmine = ref.redmine
    raw = await ref.read(*_EVERYTHING)
    await lookups.fill_in_closed(redmine, [raw])
    raw["attachments"] = [*raw.get("attachments", []), *await files_in_fields(redmine, raw)]
    redmine.seen.note(description_of(ref.id), raw.get("description"))

    def rest(tool: str) -> Continuation:
        return redmine.continuation(tool, issueId=ref.id)

    journals, (parent, relations), subtasks = await asyncio.gather(
        journals_of(redmine, raw, in_order(raw)),
        parent_and_relations(redmine, raw),
        subtasks_of(redmine, raw, OffsetPaging(rest("listSubtasks"), default_limit=PAGE_CAP)),
    )
    filled = [field for field in raw.get("custom_fields", []) if field.get("value")]
    long_fields = [field for field in filled if len(str(field["value"])) > LONGEST_PLAIN_FIELD]
    return Issue(
        id=raw["id"],
        subject=raw["subject"],
        project=name_of(raw["project"]),
        project_id=raw["project"]["id"],
        tracker=name_of(raw.get("tracker")),
        status=name_of(raw["status"]),
        closed=raw["status"].get("is_closed") or None,
        allowed_statuses=[s["name"] for s in raw.get("allowed_statuses", []) if s["id"] != raw["status"]["id"]],
        priority=name_of(raw.get("priority")),
        author=name_of(raw.get("author")),
        assignee=name_of(raw.get("assigned_to")),
        category=name_of(raw.get("category")),
        version=name_of(raw.get("fixed_version")),
        parent=parent,
        private=raw.get("is_private") or None,
        start_date=raw.get("start_date"),
        due_date=raw.get("due_date"),
        done_ratio=raw.get("done_ratio") or None,
        estimated_hours=raw.get("estimated_hours"),
        spent_hours=raw.get("spent_hours") or None,
        watchers=[watcher["name"] for watcher in raw.get("watchers", [])],
        created_on=datetime.fromisoformat(raw["created_on"]),
        updated_on=raw["updated_on"],
        custom_fields=filled_fields({"custom_fields": [field for field in filled if field not in long_fields]}),
        description=Text.window(raw.get("description"), rest("getIssueField")),
        long_fields=[LongField.of(field, rest("getIssueField")) for field in long_fields],
        attachments=_newest(AttachedFile.all_of(raw), rest("listIssueAttachments")),
        subtasks=subtasks,
        relations=_newest(relations, rest("listIssueRelations")),
        changesets=_newest(changesets_of(redmine, raw), rest("listIssueChangesets")),
        journals=_newest([journal.with_short_diff() for journal in journals], rest("listIssueJournals")),
        url=f"{redmine.http.instance.url}/issues/{ref.id}",
    )


@operation(Effect.READ)
async def get_issue_field(
    ref: IssueRef,
    field: Annotated[str | None, "A custom field's name. Default: the description."] = None,
    offset: Offset = 0,
) -> LongField:
    """Read an issue's description or a long custom field, from a character on."""
    raw, rest = await ref.read(), ref.redmine.call.again()
    if field is None:
        if not offset:
            ref.redmine.seen.note(description_of(ref.id), raw.get("description"))
        return LongField("description", Text.window(raw.get("description"), rest, offset))
    await add_labels(ref.redmine, "issue", [raw])
    return LongField.of(names.resolve("custom field", field, raw.get("custom_fields", [])), rest, offset)


@operation(Effect.READ)
async def list_issue_attachments(ref: IssueRef, paging: OffsetPaging) -> Page[AttachedFile]:
    """List an issue's attachments, oldest first."""
    return paging.slice_whole(AttachedFile.all_of(await with_all_files(ref.redmine, ref.id)))


def _newest(items: Sequence[Item], listing: Continuation) -> Page[Item]:
    """A list that gives up its start when it must shrink, and then asks `listing` for just that part."""
    total = len(items)
    return Page(
        items, total, lambda shown: listing.with_arguments(limit=min(total - shown, MOST_ITEMS)), keeps_newest=True
    )
