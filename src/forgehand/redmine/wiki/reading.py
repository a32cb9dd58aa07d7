"""Reads wiki pages, and finds them by title."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Self
from urllib.parse import unquote

from forgehand.core.client import Json
from forgehand.core.errors import NotFound
from forgehand.core.http.connection import build_path
from forgehand.core.names import suggestion
from forgehand.core.operations import (
    Effect,
    Offset,
    OffsetPaging,
    Page,
    ParsedBy,
    Range,
    Resource,
    Text,
    json_only,
    operation,
)
from forgehand.redmine.issues.reading import AttachedFile
from forgehand.redmine.projects.argument import Project
from forgehand.redmine.records import name_of

# The markup is a setting that the API does not show, so the text claims none.
WIKI_PAGE = Resource("redmine://project/{project_id}/wiki/{page_title}", body="text", body_type="text/plain")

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
WikiVersion = Annotated[int, Range(0)]  # a page made through the API may start at 0


class Renamed(NotFound):
    """The title leads to another page, which is the one that a write to it would change."""


@dataclass(frozen=True)
class PageRow:
    title: str
    parent: str | None
    wiki_version: int
    updated_on: datetime

    @classmethod
    def of(cls, page: Json) -> Self:
        return cls(page["title"], parent_of(page), page["version"], datetime.fromisoformat(page["updated_on"]))


@dataclass(frozen=True)
class WikiPage(PageRow):
    author: str | None
    comments: str | None
    note: str | None
    attachments: Page[AttachedFile]
    text: Text
    url: str = json_only()
    uri: str = json_only()


def parent_of(page: Json) -> str | None:
    return str(page["parent"]["title"]) if page.get("parent") else None


def text_of(project: Project, page: Json) -> str:
    return f"The wiki page {page['title']} of {project.identifier}"


def url_of(project: Project, page: Json) -> str:
    return project.redmine.http.instance.url + build_path("projects", project.identifier, "wiki", page["title"])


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


@operation(Effect.READ, listed=True, resource=WIKI_PAGE)
async def get_wiki_page(
    project: Project, page_title: PageTitle, wiki_version: WikiVersion | None = None, offset: Offset = 0
) -> WikiPage:
    """Read a wiki page, or an older version, with its attachment ids."""
    redmine = project.redmine
    page = latest = await fetch_page(project, page_title)
    if wiki_version is not None and wiki_version != latest["version"]:
        page = await _older(project, latest, wiki_version)
    if page is latest and not offset:
        redmine.seen.note(text_of(project, page), page["text"])
    named = {"projectId": project.identifier, "pageTitle": page["title"]}
    files = OffsetPaging(redmine.continuation("listWikiAttachments", **named)).whole_by_default()
    return WikiPage(
        **vars(PageRow.of(page)),
        author=name_of(page.get("author")),
        comments=page.get("comments"),
        note=None if page is latest else f"An older text: the page is at version {latest['version']}",
        attachments=files.slice(AttachedFile.all_of(latest)),
        # The rest is of the same version, even if the page is edited in between.
        text=Text.window(
            page["text"], redmine.continuation("getWikiPage", **named, wikiVersion=page["version"]), offset
        ),
        url=url_of(project, page),
        uri=redmine.uri(WIKI_PAGE, project_id=project.identifier, page_title=page["title"]),
    )


@operation(Effect.READ)
async def list_wiki_pages(project: Project, paging: OffsetPaging) -> Page[PageRow]:
    """List the titles of a project's wiki pages, each with its parent and version."""
    return paging.slice_whole([PageRow.of(page) for page in await all_pages(project)])


@operation(Effect.READ)
async def list_wiki_attachments(project: Project, page_title: PageTitle, paging: OffsetPaging) -> Page[AttachedFile]:
    """List the files attached to a wiki page, oldest first."""
    return paging.slice_whole(AttachedFile.all_of(await fetch_page(project, page_title)))


async def _older(project: Project, latest: Json, version: int) -> Json:
    try:
        return dict((await project.redmine.get(*project.path, "wiki", latest["title"], version))["wiki_page"])
    except NotFound:
        cause = f"Wiki page {latest['title']} has no version {version}"
        raise NotFound(cause, f"Its latest is {latest['version']}", status=404) from None
