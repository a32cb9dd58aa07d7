"""Finds a wiki page, and writes to it."""

import re
from datetime import datetime
from typing import Annotated, Any
from urllib.parse import unquote

from forgehand.core.errors import Conflict, Failure, NotFound
from forgehand.core.http.connection import Segment
from forgehand.core.http.responses import Response
from forgehand.core.names import suggestion
from forgehand.core.operations import ParsedBy
from forgehand.core.records import Record
from forgehand.core.writes import Write
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import NEVER, RawAttachment, RawNamed

LONGEST_TITLE = 255


def _page_title(typed: str) -> str:
    """The title as Redmine stores it. With a dot the route would not match, and `index` would match a different route.

    Only ASCII spaces become underscores: a title with any other kind of space names a different page.
    """
    title = re.sub(r"[,./?;|:]", "", re.sub(r"\s+", "_", typed.strip(" \t\r\n"), flags=re.ASCII))
    if not 0 < len(title) <= LONGEST_TITLE:
        raise ValueError(f"must be a page's title, of at most {LONGEST_TITLE} characters")
    return title[0].upper() + title[1:]


PageTitle = Annotated[str, ParsedBy(_page_title)]


class RawParentPage(Record, frozen=True):
    title: str = ""


class RawWikiPage(Record, frozen=True):
    title: str = ""
    version: int = 0
    parent: RawParentPage | None = None
    text: str = ""
    author: RawNamed | None = None
    comments: str | None = None
    updated_on: datetime = NEVER
    attachments: list[RawAttachment] = []

    @property
    def parent_title(self) -> str | None:
        return self.parent.title if self.parent else None


class Renamed(NotFound):
    """The title leads to another page, which is the one that a write to it would change."""

    project: str
    title: str


async def all_pages(redmine: Redmine, project_id: Segment) -> list[RawWikiPage]:
    return await redmine.get(list[RawWikiPage], "projects", project_id, "wiki", "index", key="wiki_pages")


async def find_page(project: Project, title: str) -> RawWikiPage | None:
    """The page with its attachments, or None if the title is free."""
    path = (*project.path, "wiki", title)
    response = await project.redmine.response(*path, include="attachments")
    if moved := re.search(r"/projects/([^/]+)/wiki/([^/?.]+)", response.headers.get("location", "")):
        cause = f"Wiki page {title} is now {unquote(moved[2])}, in project {moved[1]}"
        renamed = Renamed(cause, "Call again with that title")
        renamed.project, renamed.title = moved[1], unquote(moved[2])
        raise renamed
    if response.status == 404:
        return None
    if not response.ok:
        raise await project.redmine.failure(response, *path)
    return await project.redmine.decoded(RawWikiPage, response, path, "wiki_page", {})


async def follow_page(project: Project, title: str) -> RawWikiPage | None:
    """Also finds a page that was renamed within its wiki."""
    try:
        return await find_page(project, title)
    except Renamed as renamed:
        if renamed.project not in (project.identifier, str(project.id)):
            raise
        return await find_page(project, renamed.title)


async def fetch_page(project: Project, title: str) -> RawWikiPage:
    if page := await find_page(project, title):
        return page
    titles = [page.title for page in await all_pages(project.redmine, project.id)]
    next_step = suggestion(title, titles) + "listWikiPages shows the titles"
    raise NotFound(f"Project {project.identifier} has no wiki page {title}", next_step, status=404)


def page_write(project: Project, page: RawWikiPage, /, **fields: Any) -> Write:
    """Writes over `page`, unless it has changed since it was read. Redmine returns the page only if it is new."""
    path = (*project.path, "wiki", page.title)

    async def changed_meanwhile(response: Response) -> Failure | None:
        if response.status not in (409, 412):
            return None
        cause = f"Someone has just changed the wiki page {page.title}, so it was left as it is"
        return Conflict(cause, "Read it again with getWikiPage", status=409)

    write = project.redmine.write("PUT", *path, key="wiki_page", version=page.version, **fields)
    return write.explaining(changed_meanwhile)
