"""Writes wiki pages. The forge guards nothing here: it renames, empties and overwrites silently."""

from dataclasses import dataclass
from typing import Annotated

from forgehand.core import writes
from forgehand.core.edits import Edit, edit_bytes
from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.http.connection import build_path
from forgehand.core.operations import Effect, operation
from forgehand.core.privacy.restoring import restored, restored_edits
from forgehand.core.replies import Handle
from forgehand.core.writes.hidden_text import require_hidden_kept
from forgehand.forgejo.client import Repo
from forgehand.forgejo.tools.wiki import reading
from forgehand.forgejo.tools.wiki.names import folded
from forgehand.forgejo.tools.wiki.reading import StoredPage, fetch_page, with_text
from forgehand.forgejo.tools.wiki.storing import Change, Stored, changed_meanwhile, store_change

Guard = Annotated[str | None, "From get_wiki_page or the last write: refuse if the page has changed since"]

_RESERVED_TITLES = ("_pages", "_new", "_edit", "raw")


@dataclass(frozen=True)
class WrittenPage:
    title: str
    sha: str
    size: int
    url: str | None
    note: str | None = None


@operation(Effect.WRITE, words="new write")
async def create_wiki_page(repo: Repo, title: str, content: str, message: str | None = None) -> WrittenPage:
    """Create (add) a wiki page from Markdown. Fails if the title is taken."""

    async def plan() -> Change:
        return Change(None, await _free_title(repo, title), content.encode())

    return _written(repo, await store_change(repo, plan, message))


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
    guarded = _GuardedPage(repo, page_title, sha, is_replaced=bool(content))

    async def plan() -> Change:
        page = await guarded.read()
        name = f"The wiki page {page.title!r}"
        if sha:
            repo.seen.note(name, page.sha)
        elif content:
            repo.seen.require_unchanged(name, page.sha, "get_wiki_page")
        if not content:
            whole = await with_text(repo, page)
            if whole is None:
                cause = f"{reading.EMPTY_OR_HUGE}, so its text cannot be carried over"
                raise Conflict(cause, "Pass content, or use git")
            page = whole
        data = page.data
        old = data.decode(errors="replace")
        if edits:
            data = edit_bytes(page.data, restored_edits(edits, old), page.title)
        elif content:
            data = restored([content], old)[0].encode()
        await require_hidden_kept(repo.call, "content", old, data.decode(errors="replace"))
        if page.data.strip() and not data.strip():
            raise InvalidInput("That would leave the page empty", "To remove it, use delete_wiki_page")
        title = page.title
        if new_title:
            title = await _free_title(repo, new_title, page.title)
        return Change(page, title, data)

    return _written(repo, await store_change(repo, plan, message))


@operation(Effect.WRITE, overwrites=True)
async def delete_wiki_page(repo: Repo, page_title: str, sha: Guard = None) -> writes.Deleted:
    """Delete (remove) a wiki page. The wiki's git history keeps it."""
    guarded = _GuardedPage(repo, page_title, sha, is_replaced=True)

    async def plan() -> Change:
        page = await guarded.read()
        return Change(page, page.title, None)

    stored = await store_change(repo, plan, None)
    return writes.Deleted(f"wiki page {stored.change.title}")


@dataclass
class _GuardedPage:
    """Edits can be reapplied on top of another's change. A whole text or a deletion would erase it."""

    repo: Repo
    title: str
    sha: str | None
    is_replaced: bool
    first_sha: str | None = None

    async def read(self) -> StoredPage:
        page = await fetch_page(self.repo, self.title)
        sha = self.sha
        if sha and not (len(sha.strip()) >= 7 and page.sha.startswith(sha.strip().lower())):
            raise Conflict(f"The wiki page {page.title!r} is not at sha {sha[:64]}", "Read it again with get_wiki_page")
        self.first_sha = self.first_sha or page.sha
        if self.is_replaced and page.sha != self.first_sha:
            raise changed_meanwhile(page)
        return page


def _written(repo: Repo, stored: Stored) -> WrittenPage:
    change = stored.change
    note = None
    if change.changes_nothing:
        note = "The page already was so: nothing was written"
    else:
        # After edits to a version that the caller has not seen, their own copy is still out of date.
        old_sha = change.old.sha if change.old else None
        repo.seen.advance(f"The wiki page {change.title!r}", old_sha, stored.sha)
    return WrittenPage(Handle(change.title), stored.sha, len(change.data or b""), stored.url, note)


async def _free_title(repo: Repo, typed: str, own: str | None = None) -> str:
    """The title, unless a page other than `own` already matches it."""
    title = typed.strip()
    build_path(title)  # the forge stores ".." as "unnamed"
    if title in _RESERVED_TITLES or any(character < " " for character in title):
        raise InvalidInput(f"{title[:200]!r} cannot be a page's title", "Use one line, and no name of the forge's own")
    if title == own:
        return title
    for page in await reading.all_pages(repo):
        if page.title != own and folded(page.title) == folded(title):
            raise Conflict(f"The wiki already has a page {page.title!r}", "Update that, or choose another title")
    return title
