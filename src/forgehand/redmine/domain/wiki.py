"""Finds a wiki page, and writes to it."""

import re
from typing import Annotated, Any
from urllib.parse import unquote

from forgehand.core.errors import Conflict, NotFound
from forgehand.core.names import suggestion
from forgehand.core.operations import (
    ParsedBy,
)
from forgehand.core.untyped import Json
from forgehand.core.writes import Write
from forgehand.redmine.domain.projects import Project

LONGEST_TITLE = 255


def _page_title(typed: str) -> str:
    """The title as Redmine stores it. A dot would miss the route, and `index` would hit another.

    Only ASCII spaces become underscores: a title with any other is another page's.
    """
    title = re.sub(r"[,./?;|:]", "", re.sub(r"\s+", "_", typed.strip(" \t\r\n"), flags=re.ASCII))
    if not 0 < len(title) <= LONGEST_TITLE:
        raise ValueError(f"must be a page's title, of at most {LONGEST_TITLE} characters")
    return title[0].upper() + title[1:]


PageTitle = Annotated[str, ParsedBy(_page_title)]


class Renamed(NotFound):
    """The title leads to another page, which is the one that a write to it would change."""


async def all_pages(project: Project) -> list[Json]:
    return list((await project.redmine.get(*project.path, "wiki", "index"))["wiki_pages"])


async def find_page(project: Project, title: str) -> Json | None:
    """The page with its attachments, or None if the title is free."""
    redmine, path = project.redmine, (*project.path, "wiki", title)
    response = await redmine.send("GET", *path, query={"include": "attachments"})
    if moved := re.search(r"/projects/([^/]+)/wiki/([^/?.]+)", response.headers.get("location", "")):
        cause = f"Wiki page {title} is now {unquote(moved[2])}, in project {moved[1]}"
        raise Renamed(cause, "Call again with that title")
    if response.status == 404:
        return None
    if not response.ok:
        raise await redmine.failure(response, *path)
    return dict(response.json()["wiki_page"])


async def fetch_page(project: Project, title: str) -> Json:
    if page := await find_page(project, title):
        return page
    titles = [page["title"] for page in await all_pages(project)]
    next_step = suggestion(title, titles) + "listWikiPages shows the titles"
    raise NotFound(f"Project {project.identifier} has no wiki page {title}", next_step, status=404)


def page_write(project: Project, page: Json, /, **fields: Any) -> Write:
    """Writes over `page`, unless it has changed since it was read. Redmine answers only with a page that is new."""
    path = (*project.path, "wiki", page["title"])
    write = project.redmine.write("PUT", *path, key="wiki_page", version=page["version"], **fields)

    async def send() -> Any:
        try:
            return await write.send()
        except Conflict:
            cause = f"Someone has just changed the wiki page {page['title']}, so it was left as it is"
            raise Conflict(cause, "Read it again with getWikiPage", status=409) from None

    return Write(send)
