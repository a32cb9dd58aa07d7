"""What happened to the issues, wikis and news of the caller's projects on one Redmine."""

from contextlib import suppress
from functools import partial
from itertools import count

from forgehand.core.errors import Forbidden, NotFound, Unauthenticated
from forgehand.core.operations import Call
from forgehand.core.parallel import gather_limited
from forgehand.core.replies import Altered, Outsider, start_of
from forgehand.links.catching_up.parts import TEXT_START, Part, Row, Scope, Site, Window, require_few
from forgehand.redmine.audience.screening import marked_like
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.days import instant
from forgehand.redmine.domain.issues import scanning
from forgehand.redmine.domain.issues.changes import Wording, quotes_outsider
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.wiki import RawWikiPage, all_pages
from forgehand.redmine.records import RawJournal, RawProject, name_of
from forgehand.redmine.tools.analysis.activity import kinds_of
from forgehand.redmine.tools.news import RawNews

_ISSUES = ("listIssues", "getIssue", "getIssueJournal")
_WIKI = ("listWikiPages", "getWikiPage")
_NEWS_PAGE = 25


async def redmine_site(call: Call, instance: str, scope: Scope) -> Site:
    redmine = Redmine.provide(call, instance)
    parts = []
    for project in await _projects(redmine, scope):
        place = f"project {project.identifier}"
        parts.append(Part(place, "issues", _ISSUES, partial(_issue_changes, redmine, project)))
        parts.append(Part(place, "wiki", _WIKI, partial(_wiki_edits, redmine, project)))
        parts.append(Part(place, "news", ("listNews",), partial(_news, redmine, project)))
    return Site(parts, await redmine.success("issue_statuses"), redmine.address["instance"])


async def _projects(redmine: Redmine, scope: Scope) -> list[RawProject]:
    if scope.project:
        project = await Project.provide(redmine, scope.project)
        below = await redmine.subprojects(project.id)
        return [project.raw, *(one for one in below if redmine.policy.allows(one.identifier))]
    if not redmine.http.token:
        raise Unauthenticated(
            "It needs an API key, or a projectId", redmine.call.how_to_give_token(redmine.http.instance)
        )
    mine = {membership.project.id for membership in (await redmine.me()).memberships}
    return [project for project in await redmine.projects() if project.id in mine]


async def _issue_changes(redmine: Redmine, project: RawProject, window: Window) -> list[Row]:
    filters = {"subproject_id": "!*", "status_id": "*", "updated_on": f">={instant(window.since)}"}
    try:
        ids = await scanning.scan(redmine.unshown, lambda raw: raw.id, project_id=project.id, **filters)
    except Forbidden:  # the project has no issues for this user
        return []
    require_few(ids)
    return [row for rows in await gather_limited(partial(_history, redmine, project, window), ids) for row in rows]


async def _history(redmine: Redmine, project: RawProject, window: Window, issue_id: int) -> list[Row]:
    try:
        issue = await redmine.issue(issue_id, "journals")
    except (NotFound, Forbidden):  # deleted or hidden since it was listed
        return []
    journals = sorted((raw for raw in issue.journals if window.holds(raw.created_on)), key=lambda raw: raw.id)
    wording = await Wording.load(redmine, issue, journals)
    closed = await lookups.closed_statuses(redmine)
    row = partial(Row, f"{project.identifier} #{issue_id}", issue.subject)
    rows = [row(issue.created_on, name_of(issue.author), "opened")]
    for journal in journals:
        event = next(iter(kinds_of(journal, closed)), "changed")
        rows.append(row(journal.created_on, name_of(journal.user), event, _detail(wording, journal)))
    return rows


def _detail(wording: Wording, journal: RawJournal) -> str:
    told = [wording.change(detail) for detail in journal.details]
    if note := start_of(journal.notes, TEXT_START):
        told.append(f"{'private note' if journal.private_notes else 'note'} {journal.id}: {note}")
    detail = "; ".join(told)
    return Outsider(detail) if quotes_outsider(journal) else detail


async def _news(redmine: Redmine, project: RawProject, window: Window) -> list[Row]:
    """Redmine lists the newest first."""
    found: dict[int, RawNews] = {}
    for offset in count(0, _NEWS_PAGE):
        try:
            batch = await redmine.get(
                list[RawNews], "projects", project.id, "news", key="news", offset=offset, limit=_NEWS_PAGE
            )
        except (NotFound, Forbidden):  # the project has no news for this user
            break
        found |= {raw.id: raw for raw in batch if raw.project.id == project.id}
        if len(batch) < _NEWS_PAGE or batch[-1].created_on < window.since:
            break
    return [
        Row(f"{project.identifier} news {raw.id}", raw.title, raw.created_on, name_of(raw.author), "posted")
        for raw in reversed(found.values())
    ]


async def _wiki_edits(redmine: Redmine, project: RawProject, window: Window) -> list[Row]:
    try:
        pages = await all_pages(redmine, project.id)
    except (NotFound, Forbidden):  # the project has no wiki for this user
        return []
    changed = [page for page in pages if page.updated_on >= window.since]
    found = await gather_limited(partial(_page_edits, redmine, project, window), changed)
    return [row for rows in found for row in rows]


async def _page_edits(redmine: Redmine, project: RawProject, window: Window, page: RawWikiPage) -> list[Row]:
    title = page.title.original if isinstance(page.title, Altered) else page.title
    read = partial(redmine.get, RawWikiPage, "projects", project.id, "wiki", title, key="wiki_page")
    row = partial(Row, marked_like(page.title, f"{project.identifier} wiki {page.title}"), None)
    latest = await read()
    versions = [latest]
    event = "edited"
    try:
        for number in reversed(range(latest.version)):
            if versions[-1].updated_on < window.since:
                break
            with suppress(NotFound):  # it was deleted, or the page began at 1
                versions.append(await read(number))
    except Forbidden:
        event = "edited (you may not see earlier edits)"
    rows = []
    for version in reversed(versions):
        rows.append(row(version.updated_on, name_of(version.author), event, start_of(version.comments, TEXT_START)))
    return rows
