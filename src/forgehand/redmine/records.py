"""Redmine's main records as it sends them, so that mypy checks each field that is read. Any field may be absent."""

from collections.abc import Collection
from typing import Any, TypedDict

# Redmine stores a relation in one direction only.
_FROM_OTHER_END = {"blocks": "blocked", "duplicates": "duplicated", "precedes": "follows", "copied_to": "copied_from"}
RELATION_KINDS = ("relates", *_FROM_OTHER_END, *_FROM_OTHER_END.values())


class RawNamed(TypedDict, total=False):
    id: int
    name: str


class RawStatus(RawNamed, total=False):
    is_closed: bool


class RawCustomValue(RawNamed, total=False):
    value: Any  # a text, a list of texts, or None
    label: Any  # not Redmine's: `add_labels` sets it


class RawAttachment(TypedDict, total=False):
    id: int
    filename: str
    filesize: int
    content_type: str | None
    description: str | None
    author: RawNamed
    version: RawNamed
    created_on: str


class RawRelation(TypedDict, total=False):
    id: int
    issue_id: int
    issue_to_id: int
    relation_type: str
    delay: int | None


class RawJournal(TypedDict, total=False):
    id: int
    user: RawNamed
    updated_by: RawNamed
    notes: str | None
    private_notes: bool
    created_on: str
    details: list[dict[str, Any]]


class RawIssue(TypedDict, total=False):
    id: int
    subject: str
    description: str | None
    project: RawNamed
    tracker: RawNamed
    status: RawStatus
    priority: RawNamed
    author: RawNamed
    assigned_to: RawNamed
    category: RawNamed
    fixed_version: RawNamed
    parent: RawNamed
    is_private: bool
    start_date: str | None
    due_date: str | None
    done_ratio: int
    estimated_hours: float | None
    spent_hours: float
    total_spent_hours: float
    created_on: str
    updated_on: str
    custom_fields: list[RawCustomValue]
    allowed_statuses: list[RawStatus]
    attachments: list[RawAttachment]
    changesets: list[dict[str, Any]]
    children: list["RawIssue"]
    journals: list[RawJournal]
    relations: list[RawRelation]
    watchers: list[RawNamed]


class RawVersion(RawNamed, total=False):
    project: RawNamed
    status: str
    sharing: str
    due_date: str | None
    description: str | None
    wiki_page_title: str | None


def name_of(reference: RawNamed | None) -> str | None:
    return reference.get("name") if reference else None


def relation_from(issue_id: int, relation: RawRelation) -> tuple[str, int]:
    """Its kind and its other end, as that issue sees them."""
    if relation["issue_id"] == issue_id:
        return relation["relation_type"], relation["issue_to_id"]
    return _FROM_OTHER_END.get(relation["relation_type"], relation["relation_type"]), relation["issue_id"]


def related_ids(issue: RawIssue, kinds: Collection[str] = RELATION_KINDS) -> set[int]:
    ends = (relation_from(issue["id"], relation) for relation in issue.get("relations", []))
    return {other for kind, other in ends if kind in kinds}


def count_children(issue: RawIssue) -> int:
    """At every depth, hidden ones too."""
    return sum(1 + count_children(child) for child in issue.get("children", []))
