"""Issues by filter or by saved query, one short row each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Annotated, Any, Self, TypeVar

from forgehand.core.arguments import camel_case
from forgehand.core.errors import InvalidInput
from forgehand.core.http.connection import Segment
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, OffsetPaging, Page, ParsedBy, operation
from forgehand.core.replies import compact_json, fields_of
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.days import instant
from forgehand.redmine.domain.issues.scanning import whole
from forgehand.redmine.domain.projects import Project, ProjectRef
from forgehand.redmine.domain.web import UNKNOWN, Unknown
from forgehand.redmine.domain.zones import Zone, zone_of
from forgehand.redmine.records import RawIssue, RawQuery, id_of, name_of
from forgehand.redmine.tools.issues.filters import IssueFilters
from forgehand.redmine.tools.issues.query import Filter, as_query, refuse_ignored
from forgehand.redmine.tools.issues.search import terms_of
from forgehand.redmine.tools.issues.sorting import parse_sort

Value = TypeVar("Value")

_SHAREABLE = ("project", "tracker", "status", "closed", "priority", "assignee", "version")
# Shown as dates in the caller's zone, or in full if the zone is unknown.
_MOMENTS = ("created_on", "updated_on", "closed_on")
_HOW_VALUES_MATCH = "A custom field's text matches exactly, letter case too."


@dataclass(frozen=True)
class IssueRow:
    id: int
    subject: str
    project: str | None
    tracker: str | None
    status: str | None
    priority: str | None
    assignee: str | None
    version: str | None
    author: str | None
    category: str | None
    parent_id: int | None
    created_on: str | None
    updated_on: str | None
    closed_on: str | None
    start_date: str | None
    due_date: str | None
    done_ratio: int | None
    estimated_hours: float | None
    closed: bool | None

    @classmethod
    def of(cls, raw: RawIssue, asked_about: str, zone: Zone | Unknown) -> Self:
        """A date costs as many tokens as half a subject, so a row has rarer fields only if they are `asked_about`."""

        def if_asked(field: str, value: Value) -> Value | None:
            return value if field in asked_about else None

        def day(field: str, moment: datetime | None) -> str | None:
            if field not in asked_about or moment is None:
                return None
            if zone is UNKNOWN:
                return instant(moment)
            return zone.day_of(moment).isoformat()

        return cls(
            id=raw.id,
            subject=raw.subject,
            project=name_of(raw.project),
            tracker=name_of(raw.tracker),
            status=name_of(raw.status),
            priority=name_of(raw.priority),
            assignee=name_of(raw.assigned_to),
            version=name_of(raw.fixed_version),
            author=if_asked("author", name_of(raw.author)),
            category=if_asked("category", name_of(raw.category)),
            parent_id=if_asked("parent", id_of(raw.parent)),
            created_on=day("created_on", raw.created_on),
            updated_on=day("updated_on", raw.updated_on),
            closed_on=day("closed_on", raw.closed_on),
            start_date=if_asked("start_date", raw.start_date),
            due_date=if_asked("due_date", raw.due_date),
            done_ratio=if_asked("done_ratio", raw.done_ratio),
            estimated_hours=if_asked("estimated_hours", raw.estimated_hours),
            closed=raw.status.is_closed or None,
        )


@operation(Effect.READ, listed=True, words="tickets bugs open assigned overdue find")
async def list_issues(
    redmine: Redmine,
    filters: IssueFilters,
    paging: OffsetPaging,
    project_id: str | None = None,
    query_id: Annotated[str | None, "A saved query's name or id"] = None,
    sort: Annotated[str | None, ParsedBy(parse_sort), "Like updated_on:desc"] = None,
) -> Page[IssueRow]:
    """List issues. Filters take names; ! negates.

    Newest first, subprojects included.
    """
    listed = partial(_listed, redmine, filters, paging, sort)
    if project_id and not query_id and not filters.need_project:
        return await ProjectRef(redmine, project_id).read(listed)
    project = await Project.provide(redmine, project_id) if project_id else None
    saved = None
    if query_id:
        _refuse_beside_query(filters)
        saved, project = await _saved_query(redmine, project, query_id)
    return await listed(project.id if project else None, project, saved)


async def _listed(
    redmine: Redmine,
    filters: IssueFilters,
    paging: OffsetPaging,
    sort: str | None,
    scope: Segment | None,
    project: Project | None = None,
    saved: RawQuery | None = None,
) -> Page[IssueRow]:
    """`scope` is the project's id or identifier. The `project` itself is only for the names in `filters`."""
    applied: list[Filter] = []
    if saved:
        query: dict[str, Any] = {"query_id": saved.id}
    else:
        applied = await filters.resolved(redmine, project)
        query = as_query(applied)
    page = await _matching(redmine, query | {"project_id": scope, "sort": sort}, applied, paging)
    await refuse_ignored(redmine, scope, applied, page.items, whole=len(page.items) == page.total)
    rows = await _rows(redmine, page.items, filters, sort)
    shared = {} if redmine.call.answers_in_json else _shared_by(rows)

    notes = []
    if not saved and not filters.status:
        notes.append(f"{filters.implied_status.title()} issues only.")
    _, dropped_words = terms_of(filters.subject or "")
    if dropped_words:
        notes.append(dropped_words)
    notes += [one.note for one in applied if one.note]
    if shared:
        notes.append(f"Rows shown share {compact_json(shared)}")
        blanks: dict[str, Any] = dict.fromkeys(shared)
        rows = [replace(row, **blanks) for row in rows]
    if filters.custom_fields and not page.total:
        notes.append(_HOW_VALUES_MATCH)
    return replace(paging.wrap(rows, page.total), note=" ".join(notes) or None)


async def _matching(
    redmine: Redmine, query: dict[str, Any], applied: Sequence[Filter], paging: OffsetPaging
) -> Page[RawIssue]:
    # Redmine accepts no filter together with a saved query, and no list of dates or decimals.
    must_filter_here = ("query_id" in query and redmine.policy.is_confined) or any(one.only for one in applied)
    if not must_filter_here:
        return await redmine.page(RawIssue, "issues", key="issues", paging=paging, view=whole, **query)
    found = await redmine.get_all(RawIssue, "issues", key="issues", **query)
    found = await redmine.policy.filtered(found, lambda raw: raw.project.id)
    for one in applied:
        found = [raw for raw in found if one.admits(raw)]
    return paging.slice(found)


async def _rows(
    redmine: Redmine, issues: Sequence[RawIssue], filters: IssueFilters, sort: str | None
) -> list[IssueRow]:
    issues = await lookups.with_is_closed(redmine, issues)
    asked_about = " ".join([sort or "", *filters.dates])
    if filters.updated_since:
        asked_about += " updated_on"
    zone: Zone | Unknown = UNKNOWN
    if issues and any(field in asked_about for field in _MOMENTS):
        zone = await zone_of(redmine)
    return [IssueRow.of(raw, asked_about, zone) for raw in issues]


def _refuse_beside_query(filters: IssueFilters) -> None:
    if given := [camel_case(name) for name, value in fields_of(filters).items() if value]:
        raise InvalidInput(f"Redmine ignores {', '.join(given)} beside queryId", "Pass the query or the filters")


async def _saved_query(redmine: Redmine, project: Project | None, typed: str) -> tuple[RawQuery, Project | None]:
    """The query, and the project to run it in: Redmine finds a project's query only there."""
    queries = await lookups.queries(redmine.unshown)
    usable = [query for query in queries if project is None or query.project_id in (None, project.id)]
    saved = resolve("saved query", typed, usable)
    if project is None and saved.project_id:
        project = await Project.provide(redmine, str(saved.project_id))
    return saved, project


def _shared_by(rows: Sequence[IssueRow]) -> dict[str, object]:
    if len(rows) < 2:
        return {}
    shared = {}
    for name in _SHAREABLE:
        values = {getattr(row, name) for row in rows}
        if len(values) == 1 and all(values):
            shared[name] = values.pop()
    return shared
