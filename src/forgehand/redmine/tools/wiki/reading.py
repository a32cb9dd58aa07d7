"""Reads wiki pages, and finds them by title."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Annotated, Self

from forgehand.core.errors import NotFound
from forgehand.core.http.connection import build_path
from forgehand.core.operations import (
    Effect,
    Offset,
    OffsetPaging,
    Page,
    Range,
    Resource,
    Text,
    json_only,
    operation,
)
from forgehand.core.replies import Handle
from forgehand.redmine.domain.issues.files import AttachedFile
from forgehand.redmine.domain.projects import Project, ProjectRef
from forgehand.redmine.domain.wiki import PageTitle, RawWikiPage, all_pages, fetch_page
from forgehand.redmine.records import name_of

# The markup is a setting that the API does not show, so the text is not labelled with one.
WIKI_PAGE = Resource("redmine://project/{project_id}/wiki/{page_title}", body="text", body_type="text/plain")


WikiVersion = Annotated[int, Range(0)]  # a page made through the API may start at 0


@dataclass(frozen=True)
class PageRow:
    title: str
    parent: str | None
    wiki_version: int
    updated_on: datetime

    @classmethod
    def of(cls, page: RawWikiPage) -> Self:
        return cls(Handle.of(page.title), page.parent_title, page.version, page.updated_on)


@dataclass(frozen=True)
class WikiPage(PageRow):
    author: str | None
    comments: str | None
    note: str | None
    attachments: Page[AttachedFile]
    text: Text
    url: str = json_only()
    uri: str = json_only()


def text_of(project: Project, page: RawWikiPage) -> str:
    return f"The wiki page {page.title} of {project.identifier}"


def url_of(project: Project, page: RawWikiPage) -> str:
    return project.redmine.http.instance.url + build_path("projects", project.identifier, "wiki", page.title)


@operation(Effect.READ, listed=True, resource=WIKI_PAGE, words="history")
async def get_wiki_page(
    project: Project, page_title: PageTitle, wiki_version: WikiVersion | None = None, offset: Offset = 0
) -> WikiPage:
    """Read a wiki page, or an older version, with its attachment ids."""
    redmine = project.redmine
    page = latest = await fetch_page(project, page_title)
    if wiki_version is not None and wiki_version != latest.version:
        page = await _older(project, latest, wiki_version)
    if page is latest and not offset:
        redmine.seen.note(text_of(project, page), page.text)
    named = {"projectId": project.identifier, "pageTitle": page.title}
    files = OffsetPaging(redmine.continuation("listWikiAttachments", **named)).whole_by_default()
    # The continuation reads the same version, even if the page is edited in between.
    rest = redmine.continuation("getWikiPage", **named, wikiVersion=page.version)
    return WikiPage(
        **vars(PageRow.of(page)),
        author=name_of(page.author),
        comments=page.comments,
        note=None if page is latest else f"An older text: the page is at version {latest.version}",
        attachments=files.slice(AttachedFile.all_of(latest.attachments)),
        text=Text.window(page.text, rest, offset),
        url=url_of(project, page),
        uri=redmine.uri(WIKI_PAGE, project_id=project.identifier, page_title=page.title),
    )


@operation(Effect.READ, words="index")
async def list_wiki_pages(project: ProjectRef, paging: OffsetPaging) -> Page[PageRow]:
    """List the titles of a project's wiki pages, each with its parent and version."""
    pages = await project.read(partial(all_pages, project.redmine))
    return paging.slice_whole([PageRow.of(page) for page in pages])


@operation(Effect.READ)
async def list_wiki_attachments(project: Project, page_title: PageTitle, paging: OffsetPaging) -> Page[AttachedFile]:
    """List the files attached to a wiki page, oldest first."""
    page = await fetch_page(project, page_title)
    return paging.slice_whole(AttachedFile.all_of(page.attachments))


async def _older(project: Project, latest: RawWikiPage, version: int) -> RawWikiPage:
    try:
        return await project.redmine.get(RawWikiPage, *project.path, "wiki", latest.title, version, key="wiki_page")
    except NotFound:
        cause = f"Wiki page {latest.title} has no version {version}"
        raise NotFound(cause, f"Its latest is {latest.version}", status=404) from None
