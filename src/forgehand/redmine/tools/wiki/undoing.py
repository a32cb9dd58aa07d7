"""Puts a wiki page back from Redmine's own versions. The journal holds only the number and digest of a text."""

import asyncio
import hashlib
from dataclasses import dataclass
from typing import Any, ClassVar

from forgehand.core.errors import Conflict
from forgehand.core.http.connection import build_path
from forgehand.core.journal.values import Values, differing, named, same
from forgehand.core.parallel import gather_limited
from forgehand.core.undoing import Stateful
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.wiki import RawWikiPage, all_pages, follow_page, page_write
from forgehand.redmine.records import id_of

_MOST_VERSIONS_CHECKED = 50


def text_value(text: str, version: int) -> dict[str, Any]:
    """Compared by content, since an undo stores an old text under a new number."""
    return named(hashlib.sha256(text.replace("\r\n", "\n").encode()).hexdigest(), f"version {version}")


def page_values(page: RawWikiPage) -> dict[str, Any]:
    return {"title": page.title, "parent": page.parent_title, "text": text_value(page.text, page.version)}


@dataclass(frozen=True)
class WikiSubject(Stateful):
    kind: ClassVar[str] = "redmine wiki page"

    redmine: Redmine
    project_id: int
    title: str
    old_title: str | None = None  # where the page still is if a rename was not stored

    @property
    def what(self) -> str:
        return f"wiki page {self.title}"

    @property
    def url(self) -> str:
        return self.redmine.http.instance.url + build_path("projects", self.project_id, "wiki", self.title)

    def locked(self) -> asyncio.Lock:
        return self.redmine.lock("wiki", self.project_id)

    async def read(self, names: list[str]) -> Values | None:
        page = await self._page()
        return page_values(page) if page else None

    async def obstacles(self, wanted: Values, now: Values) -> dict[str, str]:
        found = {}
        if "text" in wanted and await self._old_text(now["title"], wanted["text"]) is None:
            found["text"] = f"Redmine no longer has {wanted['text']['name']}"
        if wanted.get("parent") and not await self._follow(wanted["parent"]):
            found["parent"] = f"the page {wanted['parent']} no longer exists"
        if "title" in wanted and (holder := await self._follow(wanted["title"])) and holder.title != now["title"]:
            found["title"] = f"{wanted['title']} now leads to another page"
        return found

    async def restore(self, wanted: Values, now: Values) -> None:
        page = await self._as_read(now)
        text = page.text
        comments = None
        intended = dict(wanted)
        if "text" in wanted:
            text = await self._old_text(page.title, wanted["text"]) or page.text
            comments = f"Back to {wanted['text']['name']}"
            intended["text"] = wanted["text"] | {"name": f"version {page.version + 1}"}
        if wanted.get("parent") and (parent := await self._follow(wanted["parent"])):
            intended["parent"] = parent.title
        parent_title = (intended["parent"] or "") if "parent" in wanted else None
        fields = {"text": text, "comments": comments, "title": wanted.get("title"), "parent_title": parent_title}
        write = page_write(await self._project(), page, **fields)
        after = WikiSubject(self.redmine, self.project_id, wanted.get("title", page.title), page.title)

        async def as_wanted() -> bool:
            held = await after.read([]) or {}
            return all(same(value, held.get(name)) for name, value in intended.items())

        with after.changing({name: now[name] for name in wanted}, intended):
            await write.ensure(as_wanted, "getWikiPage", otherwise=f"it did not store all of {', '.join(wanted)}")

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        if why := await super().why_kept(made_with, now):
            return why
        page = await self._as_read(now)
        if page.attachments:
            return "it has attachments"
        if any(other.parent_title == page.title for other in await all_pages(self.redmine, self.project_id)):
            return "it has child pages"
        if page.version > _MOST_VERSIONS_CHECKED:
            return f"it has {page.version} versions"
        earlier = await gather_limited(lambda number: self._version(page.title, number), range(1, page.version))
        my_id = (await self.redmine.me()).id
        if any(version and id_of(version.author) != my_id for version in (*earlier, page)):
            return "its history holds someone else's edit"
        return None

    async def remove(self, now: Values) -> None:
        title = (await self._as_read(now)).title
        path = ("projects", self.project_id, "wiki", title)
        await self.redmine.delete(*path, what=self.what, check_with="listWikiPages", old=now)

    async def _project(self) -> Project:
        return await Project.provide(self.redmine, str(self.project_id))

    async def _follow(self, title: str) -> RawWikiPage | None:
        return await follow_page(await self._project(), title)

    async def _page(self) -> RawWikiPage | None:
        page = await self._follow(self.title)
        if page is None and self.old_title:
            return await self._follow(self.old_title)
        return page

    async def _as_read(self, now: Values) -> RawWikiPage:
        page = await self._page()
        if page is None or differing(now, page_values(page)):
            raise Conflict("Someone has just changed it, so it was left as it is")
        return page

    async def _version(self, title: str, number: int) -> RawWikiPage | None:
        path = ("projects", self.project_id, "wiki", title, number)
        return await self.redmine.find(RawWikiPage, *path, key="wiki_page")

    async def _old_text(self, title: str, value: Values) -> str | None:
        old = await self._version(title, int(value["name"].removeprefix("version ")))
        return old.text if old and same(text_value(old.text, old.version), value) else None
