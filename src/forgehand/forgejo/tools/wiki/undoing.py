"""Puts a wiki page back from the wiki's own history."""

from dataclasses import dataclass
from typing import ClassVar

from forgehand.core.errors import Conflict
from forgehand.core.journal.entries import Item, Outcome
from forgehand.core.journal.values import Values
from forgehand.core.undoing import Undone
from forgehand.forgejo.domain.subjects import InRepo
from forgehand.forgejo.tools.wiki.reading import StoredPage, page_titled, with_text
from forgehand.forgejo.tools.wiki.repository import version_at
from forgehand.forgejo.tools.wiki.storing import WIKI_KIND, Change, digest, store_change


@dataclass(frozen=True)
class WikiEdit(InRepo):
    kind: ClassVar[str] = WIKI_KIND

    title: str

    @property
    def what(self) -> str:
        return f"wiki page {self.title}"

    async def undo(self, item: Item, *, dry_run: bool) -> Undone:
        before, after = item.before, item.after
        old_title = before.get("title", self.title)
        if (old_title == self.title or not await self._page(self.title)) and await self._is_as(before, old_title):
            if not before and item.outcome is not Outcome.UNKNOWN:
                return Undone(left=["it was deleted or renamed since"])
            return Undone()

        async def plan() -> Change:
            page = await self._page(self.title)
            if after and page is None:
                raise Conflict("It was deleted or renamed since")
            if page and not after:
                raise Conflict("Another page is in its place")
            if page and digest(page.data) != after["content"]:
                raise Conflict(f"It was changed since, in revision {page.sha}", "list_wiki_revisions shows by whom")
            if not before:
                return Change(page, self.title, None)
            if old_title != self.title and await page_titled(self.repo, old_title):
                raise Conflict(f"Another page now has its old title {old_title!r}")
            if page and before.get("content") == after["content"]:
                return Change(page, old_title, page.data)
            return Change(page, old_title, (await version_at(self.repo, old_title, before["revision"])).data)

        if dry_run:
            await plan()
        else:
            await store_change(self.repo, plan, f'Undo a change to "{old_title}"')
        return Undone(f"put back as in revision {before['revision']}" if before else "removed")

    async def _page(self, title: str) -> StoredPage | None:
        found = await page_titled(self.repo, title)
        if found is None:
            return None
        page = StoredPage.of(found)
        return await with_text(self.repo, page) or page

    async def _is_as(self, before: Values, title: str) -> bool:
        page = await self._page(title)
        if page is None or not before:
            return page is None and not before
        return page.sha == before["revision"] or digest(page.data) == before.get("content")
