"""Reads wiki pages, and finds them by title."""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from typing import Self
from urllib.parse import unquote_plus

from forgehand.core.encoding import decode, is_utf8
from forgehand.core.errors import InvalidInput, NotFound, Unsupported
from forgehand.core.names import suggestion
from forgehand.core.operations import Effect, Offset, Page, Paging, Resource, Text, json_only, operation
from forgehand.forgejo import uris
from forgehand.forgejo.client import Json, Repo
from forgehand.forgejo.records import moment

WIKI_PAGE = Resource(uris.REPO.template + "/wiki/{page_title}", body="content")

# The forge sends no content for either, and nothing that tells them apart.
EMPTY_OR_HUGE = "The page is empty, or larger than the forge's API serves"


@dataclass(frozen=True)
class StoredPage:
    title: str
    address: str  # its path segment in the API
    data: bytes
    commit: Json  # the last that changed it
    url: str | None

    @classmethod
    def of(cls, page: Json, address: str | None = None) -> Self:
        data = base64.b64decode(page.get("content_base64") or "")
        return cls(page["title"], address or _address(page), data, page["last_commit"], page.get("html_url"))

    @property
    def sha(self) -> str:
        return str(self.commit["sha"])


@dataclass(frozen=True)
class Revision:
    sha: str
    author: str | None
    date: datetime | None
    message: str

    @classmethod
    def of(cls, commit: Json) -> Self:
        author = commit.get("author") or {}
        return cls(commit["sha"], author.get("name"), moment(author.get("date")), commit.get("message", "").strip())


@dataclass(frozen=True)
class PageRow:
    title: str
    author: str | None
    updated: datetime | None

    @classmethod
    def of(cls, title: str, commit: Json) -> "PageRow":
        last = Revision.of(commit)
        return PageRow(title, last.author, last.date)


@dataclass(frozen=True)
class WikiPage(PageRow):
    sha: str
    note: str | None
    content: Text
    url: str | None = json_only()
    uri: str = json_only()


def folded(title: str) -> str:
    """The form in which `Getting-started`, `getting_started.md` and `Getting Started` are equal."""
    return re.sub(r"[\s_-]+", " ", title.casefold().strip().removesuffix(".md")).strip()


async def all_pages(repo: Repo) -> list[Json]:
    try:
        return await repo.get_all("wiki", "pages")
    except NotFound:  # also the answer for a wiki that has no page yet
        settings = await repo.get()
        if settings.get("external_wiki") or not settings.get("has_wiki"):
            raise Unsupported(f"{repo.full_name} has its wiki switched off", "Turn it on in its settings") from None
        return []


async def page_titled(repo: Repo, title: str) -> StoredPage | None:
    """The page with exactly that title. This spares the list, for which the forge walks each page's history."""
    # Without the marker ".-" the forge reads a hyphen as a space, and ".md" as the end of a file's name.
    address = f"{title}.-" if "-" in title or title.endswith(".md") else title
    page = await repo.find("wiki", "page", address)
    return StoredPage.of(page) if page and page["title"] == title else None


async def fetch_page(repo: Repo, page_title: str) -> StoredPage:
    if page := await page_titled(repo, page_title.strip() or page_title):
        return page
    entry = _entry_meant(repo, page_title.strip(), await all_pages(repo))
    # A page that was pushed with git may answer only to its file's name.
    for address in (_address(entry), f"{entry['title']}.md"):
        if found := await repo.find("wiki", "page", address):
            return StoredPage.of(found | {"title": entry["title"]}, address)
    raise Unsupported(f"The API cannot open the file of the page {entry['title']!r}", "Clone the wiki with git")


def _address(page: Json) -> str:
    return unquote_plus(page["sub_url"])


def _entry_meant(repo: Repo, wanted: str, pages: list[Json]) -> Json:
    tests: tuple[Callable[[Json], bool], ...] = (
        lambda page: page["title"] == wanted,
        lambda page: page["title"].casefold() == wanted.casefold(),
        lambda page: wanted in (page["sub_url"], _address(page)),
        lambda page: folded(page["title"]) == folded(wanted),
    )
    matches = next(filter(None, (list(filter(test, pages)) for test in tests)), [])
    if len(matches) > 1:
        titles = ", ".join(repr(page["title"]) for page in matches)
        raise InvalidInput(f"More than one wiki page matches {wanted!r}", f"Pass one exactly: {titles}")
    if not matches:
        next_step = suggestion(wanted, (page["title"] for page in pages)) + "list_wiki_pages shows the titles"
        raise NotFound(f"{repo.full_name} has no wiki page {wanted!r}", next_step, status=404)
    return matches[0]


@operation(Effect.READ)
async def list_wiki_pages(repo: Repo, paging: Paging) -> Page[PageRow]:
    """List the titles of a repository's wiki pages."""
    # The forge's own pages and total count images and folders too.
    rows = [PageRow.of(page["title"], page["last_commit"]) for page in await all_pages(repo)]
    note = None if rows else "The wiki has no page, or is hidden from this user: the forge answers alike"
    return replace(paging.slice_whole(rows), note=note)


@operation(Effect.READ, resource=WIKI_PAGE)
async def get_wiki_page(repo: Repo, page_title: str, offset: Offset = 0) -> WikiPage:
    """Read a wiki page as Markdown, with the sha that guards a write. offset continues a cut page."""
    page = await fetch_page(repo, page_title)
    text = page.data.decode() if is_utf8(page.data) else decode(page.data)[0]
    if not offset:
        repo.seen.note(f"The wiki page {page.title!r}", page.sha)
    note = None if text.encode() == page.data else "The page is not UTF-8: change it with edits, never as a whole"
    return WikiPage(
        **vars(PageRow.of(page.title, page.commit)),
        sha=page.sha,
        note=note if text else EMPTY_OR_HUGE,
        content=Text.window(text, repo.continuation("get_wiki_page", page_title=page.title), offset),
        url=page.url,
        uri=repo.uri(WIKI_PAGE, page_title=page.title),
    )


@operation(Effect.READ)
async def list_wiki_revisions(repo: Repo, page_title: str, paging: Paging) -> Page[Revision]:
    """List the history of a wiki page, newest first: who changed it, when and why."""
    page = await fetch_page(repo, page_title)
    commits: list[Json] = []
    for number in count(1):  # this list takes no page size
        batch = await repo.get("wiki", "revisions", page.address, page=number)
        commits += batch["commits"] or []
        if not batch["commits"] or len(commits) >= min(batch["count"], paging.offset + paging.limit):
            break
    return paging.wrap([Revision.of(commit) for commit in commits[paging.offset :][: paging.limit]], batch["count"])
