"""Reads wiki pages, and finds them by title."""

from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from typing import Annotated, Self

from forgehand.core.encoding import decode, is_utf8
from forgehand.core.errors import NotFound, Unsupported
from forgehand.core.operations import Effect, Offset, Page, Paging, Resource, Text, json_only, operation
from forgehand.core.replies import Handle
from forgehand.forgejo import uris
from forgehand.forgejo.client import Repo
from forgehand.forgejo.records import RawRepository, moment
from forgehand.forgejo.tools.wiki.names import address_of, entry_meant, listed_address
from forgehand.forgejo.tools.wiki.records import RawRevisions, RawWikiCommit, RawWikiPage
from forgehand.forgejo.tools.wiki.repository import version_at

WIKI_PAGE = Resource(uris.REPO.template + "/wiki/{page_title}", body="content")

# The forge sends no content for either, and nothing that distinguishes them.
EMPTY_OR_HUGE = "The page is empty, or larger than the forge's API serves"
NO_PAGE = "The wiki has no page, or is hidden from this user: the forge answers alike"


@dataclass(frozen=True)
class StoredPage:
    title: str
    address: str  # its path segment in the API
    data: bytes
    commit: RawWikiCommit  # the last that changed it
    url: str | None

    @classmethod
    def of(cls, page: RawWikiPage, address: str | None = None) -> Self:
        return cls(page.title, address or listed_address(page), page.content, page.last_commit, page.html_url)

    @property
    def sha(self) -> str:
        return self.commit.sha


@dataclass(frozen=True)
class Revision:
    sha: str
    author: str | None
    date: datetime | None
    message: str

    @classmethod
    def of(cls, commit: RawWikiCommit) -> Self:
        message = commit.message.strip()
        if commit.author is None:
            return cls(commit.sha, None, None, message)
        return cls(commit.sha, commit.author.name, moment(commit.author.date), message)


@dataclass(frozen=True)
class PageRow:
    title: str
    author: str | None
    updated: datetime | None

    @classmethod
    def of(cls, title: str, commit: RawWikiCommit) -> "PageRow":
        last = Revision.of(commit)
        return PageRow(Handle(title), last.author, last.date)


@dataclass(frozen=True)
class WikiPage(PageRow):
    sha: str
    note: str | None
    content: Text
    url: str | None = json_only()
    uri: str = json_only()


async def all_pages(repo: Repo) -> list[RawWikiPage]:
    try:
        return await repo.get_all(RawWikiPage, "wiki", "pages")
    except NotFound:  # also the answer for a wiki that has no page yet
        settings = await repo.get(RawRepository)
        if settings.external_wiki or not settings.has_wiki:
            raise Unsupported(f"{repo.full_name} has its wiki switched off", "Turn it on in its settings") from None
        return []


async def page_titled(repo: Repo, title: str) -> RawWikiPage | None:
    """The page with exactly that title.

    This avoids listing all pages, for which the forge walks each page's history.
    """
    page = await repo.find(RawWikiPage, "wiki", "page", address_of(title))
    return page if page and page.title == title else None


async def fetch_page(repo: Repo, page_title: str) -> StoredPage:
    if page := await page_titled(repo, page_title.strip() or page_title):
        return StoredPage.of(page)
    return await listed_page(repo, entry_meant(page_title.strip(), await all_pages(repo), repo.full_name))


async def listed_page(repo: Repo, entry: RawWikiPage) -> StoredPage:
    # A page that was pushed with git may be found only by its file name.
    for address in (listed_address(entry), f"{entry.title}.md"):
        if found := await repo.find(RawWikiPage, "wiki", "page", address):
            return replace(StoredPage.of(found, address), title=entry.title)
    raise Unsupported(f"The API cannot open the file of the page {entry.title!r}", "Clone the wiki with git")


async def with_text(repo: Repo, page: StoredPage) -> StoredPage | None:
    """Where the API sent no content, git is asked for it. None if git cannot be used."""
    if page.data:
        return page
    try:
        return replace(page, data=(await version_at(repo, page.title, page.sha)).data)
    except Unsupported:
        return None


@operation(Effect.READ)
async def list_wiki_pages(repo: Repo, paging: Paging) -> Page[PageRow]:
    """List the titles of a repository's wiki pages."""
    # The forge's own pages and total count images and folders too.
    rows = [PageRow.of(page.title, page.last_commit) for page in await all_pages(repo)]
    note = None if rows else NO_PAGE
    return replace(paging.slice_whole(rows), note=note)


@operation(Effect.READ, resource=WIKI_PAGE)
async def get_wiki_page(
    repo: Repo,
    page_title: str,
    revision: Annotated[str | None, "A sha from list_wiki_revisions, for an earlier text"] = None,
    offset: Offset = 0,
) -> WikiPage:
    """Read a wiki page as Markdown, with the sha that guards a write. offset continues a cut page."""
    if revision:
        return await _earlier_page(repo, page_title.strip(), revision.strip().lower(), offset)
    page = await fetch_page(repo, page_title)
    whole = await with_text(repo, page)
    if whole:
        text, note = _decoded(whole.data)
    else:
        text, note = "", EMPTY_OR_HUGE
    if not offset:
        repo.seen.note(f"The wiki page {page.title!r}", page.sha)
    last = Revision.of(page.commit)
    return WikiPage(
        title=Handle(page.title),
        author=last.author,
        updated=last.date,
        sha=page.sha,
        note=note,
        content=Text.window(text, repo.continuation("get_wiki_page", page_title=page.title), offset),
        url=page.url,
        uri=repo.uri(WIKI_PAGE, page_title=page.title),
    )


async def _earlier_page(repo: Repo, page_title: str, revision: str, offset: int) -> WikiPage:
    """This does not read the current page, so it is not recorded by the guard against replacing a changed page."""
    version = await version_at(repo, page_title, revision)
    text, note = _decoded(version.data)
    again = repo.continuation("get_wiki_page", page_title=version.title, revision=version.commit.sha)
    return WikiPage(
        title=Handle(version.title),
        author=version.commit.author,
        updated=version.commit.date,
        sha=version.commit.sha,
        note=note,
        content=Text.window(text, again, offset),
        url=None,
        uri=repo.uri(WIKI_PAGE, page_title=version.title),
    )


def _decoded(data: bytes) -> tuple[str, str | None]:
    """The text, and notes about it for the caller."""
    if not is_utf8(data):
        return decode(data)[0], "The page is not UTF-8: change it with edits, never as a whole"
    if not data:
        return "", "The page is empty"
    return data.decode(), None


@operation(Effect.READ, words="versions")
async def list_wiki_revisions(repo: Repo, page_title: str, paging: Paging) -> Page[Revision]:
    """List the history of a wiki page, newest first: who changed it, when and why."""
    page = await fetch_page(repo, page_title)
    commits: list[RawWikiCommit] = []
    end = paging.offset + paging.limit
    for number in count(1):  # this list takes no page size
        batch = await repo.get(RawRevisions, "wiki", "revisions", page.address, page=number)
        commits += batch.commits
        if not batch.commits or len(commits) >= min(batch.count, end):
            break
    revisions = paging.wrap([Revision.of(commit) for commit in commits[paging.offset : end]], batch.count)
    if batch.count > end:
        return revisions
    return replace(revisions, note="If the page was renamed, the revisions under its earlier title are not listed")
