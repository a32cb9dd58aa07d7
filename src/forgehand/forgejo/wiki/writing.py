"""Writes wiki pages. The forge guards nothing here: it renames, empties and overwrites without a word."""

import base64
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile, takewhile
from typing import Annotated

from forgehand.core import writes
from forgehand.core.edits import Edit, edit_bytes
from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.http.connection import build_path
from forgehand.core.operations import Effect, operation
from forgehand.forgejo.client import Repo
from forgehand.forgejo.wiki import reading
from forgehand.forgejo.wiki.reading import StoredPage, fetch_page, folded, page_titled

Guard = Annotated[str | None, "From get_wiki_page or the last write: refuse if the page has changed since"]

_RESERVED_TITLES = ("_pages", "_new", "_edit", "raw")


@dataclass(frozen=True)
class WrittenPage:
    title: str
    sha: str
    size: int
    url: str | None
    note: str | None = None


@operation(Effect.WRITE)
async def create_wiki_page(repo: Repo, title: str, content: str, message: str | None = None) -> WrittenPage:
    """Create (add) a wiki page from Markdown. Fails if the title is taken."""
    async with repo.lock("wiki"):
        return await _store(repo, None, await _free_title(repo, title), content.encode(), message)


@operation(Effect.WRITE, overwrites=True)
async def update_wiki_page(
    repo: Repo,
    page_title: str,
    content: Annotated[str | None, "The whole new text"] = None,
    edits: Annotated[list[Edit] | None, "In place of content. Each old must match once"] = None,
    new_title: str | None = None,
    sha: Guard = None,
    message: str | None = None,
) -> WrittenPage:
    """Edit or rename a wiki page: replace passages or its whole content. What is not given stays."""
    writes.changes({"content": content, "edits": edits or None, "new_title": new_title})
    if content and edits:
        raise InvalidInput("Both content and edits were given", "Pass one of them")
    async with repo.lock("wiki"):
        page = await _unchanged_page(repo, page_title, sha)
        read, name = repo.seen, f"The wiki page {page.title!r}"
        if sha:
            read.note(name, page.sha)
        elif content:
            read.require_unchanged(name, page.sha, "get_wiki_page")
        if not page.data and not content:
            raise Conflict(f"{reading.EMPTY_OR_HUGE}, so its text cannot be carried over", "Pass content, or use git")
        data = edit_bytes(page.data, edits, page.title) if edits else content.encode() if content else page.data
        if page.data.strip() and not data.strip():
            raise InvalidInput("That would leave the page empty", "To remove it, use delete_wiki_page")
        title = await _free_title(repo, new_title, page.title) if new_title else page.title
        if (title, data) == (page.title, page.data):
            return WrittenPage(title, page.sha, len(data), page.url, "The page already was so: nothing was written")
        if title != page.title:  # looking for the title took time, and a renamed page shows no history afterwards
            await _unchanged_page(repo, page.title, page.sha)
        return await _store(repo, page, title, data, message)


@operation(Effect.WRITE, overwrites=True)
async def delete_wiki_page(repo: Repo, page_title: str, sha: Guard = None) -> writes.Deleted:
    """Delete (remove) a wiki page. The wiki's git history keeps it."""
    async with repo.lock("wiki"):
        page = await _unchanged_page(repo, page_title, sha)
        what = f"wiki page {page.title}"
        return await repo.delete("wiki", "page", page.address, what=what, check_with="list_wiki_pages")


async def _unchanged_page(repo: Repo, page_title: str, sha: str | None) -> StoredPage:
    page = await fetch_page(repo, page_title)
    if sha and not (len(sha.strip()) >= 7 and page.sha.startswith(sha.strip().lower())):
        raise Conflict(f"The wiki page {page.title!r} is not at sha {sha[:64]}", "Read it again with get_wiki_page")
    return page


async def _free_title(repo: Repo, typed: str, own: str | None = None) -> str:
    """The title, unless a page other than `own` answers to it."""
    title = typed.strip()
    build_path(title)  # the forge stores ".." as "unnamed"
    if title in _RESERVED_TITLES or any(character < " " for character in title):
        raise InvalidInput(f"{title[:200]!r} cannot be a page's title", "Use one line, and no name of the forge's own")
    for page in await reading.all_pages(repo) if title != own else []:
        if page["title"] != own and folded(page["title"]) == folded(title):
            raise Conflict(f"The wiki already has a page {page['title']!r}", "Update that, or choose another title")
    return title


async def _store(repo: Repo, old: StoredPage | None, title: str, data: bytes, message: str | None) -> WrittenPage:
    method, *path = ("PATCH", "wiki", "page", old.address) if old else ("POST", "wiki", "new")
    write = repo.write(method, *path, title=title, content_base64=base64.b64encode(data).decode(), message=message)
    asked, read = {"title": title, "content": data}, partial(page_titled, repo, title)
    page = await write.viewed(StoredPage.of).save(
        asked, read, "The page was saved", "get_wiki_page", lambda now: {"content": now.data}
    )
    if old and old.title == title:
        await _require_nothing_between(repo, old, page)
    # After edits to a version that the caller has not seen, their own copy is still out of date.
    repo.seen.advance(f"The wiki page {title!r}", old.sha if old else None, page.sha)
    return WrittenPage(page.title, page.sha, len(page.data), page.url)


async def _require_nothing_between(repo: Repo, old: StoredPage, new: StoredPage) -> None:
    """The forge cannot write on condition, and its API has no earlier version's text with which to put one back."""
    history = (await repo.get("wiki", "revisions", new.address, page=1))["commits"] or []
    since = list(takewhile(lambda commit: commit["sha"] != old.sha, history))
    if between := list(dropwhile(lambda commit: commit["sha"] != new.sha, since))[1:]:
        lost = ", ".join(f"{one.sha} by {one.author}" for one in map(reading.Revision.of, between))
        cause = f"The page was saved as {new.sha}, but over a change that was made at the same moment: {lost}"
        raise Conflict(cause, "That change is now only in the wiki's history, on its web page or in git. Put it back")
