"""Issues by filter or by saved query, one short row each."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any, Self

from forgehand.core.arguments import camel_case
from forgehand.core.errors import Forbidden, InvalidInput, NotFound, Unauthenticated
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, OffsetPaging, Page, ParsedBy, operation
from forgehand.core.replies import compact_json, fields_of
from forgehand.core.untyped import Json
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.projects import Project, may_be_identifier
from forgehand.redmine.domain.zones import Zone, zone_of
from forgehand.redmine.records import RawIssue, name_of
from forgehand.redmine.tools.issues.filters import IssueFilters, as_query, refuse_ignored
from forgehand.redmine.tools.issues.search import terms_of
from forgehand.redmine.tools.issues.sorting import parse_sort

_SHAREABLE = ("project", "tracker", "status", "closed", "priority", "assignee", "version")
_MOMENTS = ("created_on", "updated_on", "closed_on")  # shown as the caller's days, or whole if the zone is unknown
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
    created_on: str | None
    updated_on: str | None
    closed_on: str | None
    due_date: str | None
    closed: bool | None

    @classmethod
    def of(cls, raw: RawIssue, asked_about: str, zone: Zone | None) -> Self:
        """A date costs as much as half a subject, so a row has only those named in `asked_about`."""

        def day(field: str) -> str | None:
            if field not in asked_about or not raw.get(field):
                return None
            stored = str(raw.get(field))
            if field in _MOMENTS and zone:
                return zone.day_of(datetime.fromisoformat(stored)).isoformat()
            return stored

        return cls(
            id=raw["id"],
            subject=raw["subject"],
            project=name_of(raw["project"]),
            tracker=name_of(raw.get("tracker")),
            status=name_of(raw["status"]),
            priority=name_of(raw.get("priority")),
            assignee=name_of(raw.get("assigned_to")),
            version=name_of(raw.get("fixed_version")),
            created_on=day("created_on"),
            updated_on=day("updated_on"),
            closed_on=day("closed_on"),
            due_date=day("due_date"),
            closed=raw["status"]["is_closed"] or None,
        )


@operation(Effect.READ, listed=True)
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
    needs_project = query_id or filters.need_project or redmine.policy.is_confined
    if project_id and may_be_identifier(project_id) and not needs_project:
        # This spares a round trip. If it fails, the look-up below tries it as a name, and words the error.
        with suppress(NotFound, Forbidden, Unauthenticated):
            return await _listed(redmine, filters, paging, sort, project_id)
    project = await Project.provide(redmine, project_id) if project_id else None
    if query_id:
        _refuse_beside_query(filters)
        saved, project = await _saved_query(redmine, project, query_id)
    return await _listed(redmine, filters, paging, sort, project, saved["id"] if query_id else None)


async def _listed(
    redmine: Redmine,
    filters: IssueFilters,
    paging: OffsetPaging,
    sort: str | None,
    project: Project | str | None,
    query_id: int | None = None,
) -> Page[IssueRow]:
    known, scope = (project, project.id) if isinstance(project, Project) else (None, project)
    applied = [] if query_id else await filters.resolved(redmine, known)
    query = {"query_id": query_id} if query_id else as_query(applied)
    query |= {"key": "issues", "project_id": scope, "sort": sort}
    # Redmine takes no filter beside a saved query, and no list of dates or decimals.
    if (query_id and redmine.policy.is_confined) or any(one.only for one in applied):
        found = await redmine.get_all("issues", **query)
        found = await redmine.policy.filtered(found, lambda raw: raw["project"]["id"])
        page = paging.slice([raw for raw in found if all(one.admits(raw) for one in applied)])
    else:
        page = await redmine.page("issues", paging=paging, **query)
    await refuse_ignored(redmine, scope, applied, page.items, whole=len(page.items) == page.total)
    await lookups.fill_in_closed(redmine, page.items)
    asked_about = " ".join([sort or "", *filters.dates, "updated_on" if filters.updated_since else ""])
    shows_moments = page.items and any(field in asked_about for field in _MOMENTS)
    zone = await zone_of(redmine) if shows_moments else None
    rows = [IssueRow.of(raw, asked_about, zone) for raw in page.items]
    shared = {} if redmine.call.answers_in_json else _shared_by(rows)
    notes = (
        None if query_id or filters.status else f"{filters.implied_status.title()} issues only.",
        terms_of(filters.subject or "")[1],
        *(one.note for one in applied),
        f"Rows shown share {compact_json(shared)}" if shared else None,
        _HOW_VALUES_MATCH if filters.custom_fields and not page.total else None,
    )
    blanks: dict[str, Any] = dict.fromkeys(shared)
    listed = paging.wrap([replace(row, **blanks) for row in rows], page.total)
    return replace(listed, note=" ".join(filter(None, notes)) or None)


def _refuse_beside_query(filters: IssueFilters) -> None:
    if given := [camel_case(name) for name, value in fields_of(filters).items() if value]:
        raise InvalidInput(f"Redmine ignores {', '.join(given)} beside queryId", "Pass the query or the filters")


async def _saved_query(redmine: Redmine, project: Project | None, typed: str) -> tuple[Json, Project | None]:
    """The query, and the project to run it in: Redmine finds a project's query only there."""
    queries = await lookups.queries(redmine)
    usable = [query for query in queries if project is None or query.get("project_id") in (None, project.id)]
    saved = resolve("saved query", typed, usable)
    if project is None and saved.get("project_id"):
        project = await Project.provide(redmine, str(saved["project_id"]))
    return saved, project


def _shared_by(rows: Sequence[IssueRow]) -> Json:
    if len(rows) < 2:
        return {}
    first = {name: value for name in _SHAREABLE if (value := getattr(rows[0], name))}
    return {name: value for name, value in first.items() if all(getattr(row, name) == value for row in rows)}
