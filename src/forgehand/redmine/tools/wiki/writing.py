"""Writes wiki pages. One request creates, replaces and renames, so each operation first looks at what is there."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, Self

from forgehand.core import writes
from forgehand.core.edits import Edit, edit_text
from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.http.seen_texts import digest
from forgehand.core.operations import Effect, operation
from forgehand.core.untyped import Json
from forgehand.core.writes import Write
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.wiki import PageTitle, Renamed, fetch_page, find_page, page_write
from forgehand.redmine.tools.wiki import reading
from forgehand.redmine.tools.wiki.reading import WikiVersion

Guard = Annotated[WikiVersion | None, "From getWikiPage or the last write: refuse if the page has changed since"]
Comments = Annotated[str | None, "Why, for the page's history"]


@dataclass(frozen=True)
class WrittenPage:
    title: str
    parent: str | None
    wiki_version: int
    url: str
    note: str | None

    @classmethod
    def of(cls, project: Project, page: Json, note: str | None = None) -> Self:
        return cls(page["title"], reading.parent_of(page), page["version"], reading.url_of(project, page), note)


@operation(Effect.WRITE)
async def create_wiki_page(
    project: Project, page_title: PageTitle, text: str, parent_title: PageTitle | None = None, comments: Comments = None
) -> WrittenPage:
    """Create (add) a wiki page. Fails if the title is taken."""
    _refuse_blank(text)
    async with project.redmine.lock("wiki", project.id):
        try:
            if taken := await find_page(project, page_title):
                raise _taken(taken)
        except Renamed as renamed:
            raise Conflict(f"{renamed.cause}, and its old title leads there", "Choose another title") from None
        parent = (await fetch_page(project, parent_title))["title"] if parent_title else None

        async def send() -> Any:
            # A write to the title itself would replace a page made meanwhile. One to a free address, which names the
            # title inside, is refused then. Redmine protects the sidebar by its address, though.
            is_sidebar = page_title.lower() == "sidebar"
            unborn = {"title": page_title if is_sidebar else f"{page_title[:200]}_{digest(text)}", "version": 1}
            fields = {"title": page_title, "text": text, "parent_title": parent, "comments": comments}
            try:
                created = await page_write(project, unborn, **fields).send()
            except InvalidInput:
                if taken := await find_page(project, page_title):
                    raise _taken(taken) from None
                raise
            if created is None:
                cause = f"Someone made the page {page_title} at the same moment, and it now holds your text"
                raise Conflict(cause, "Read theirs with getWikiPage and wikiVersion 1, and merge the two")
            return created

        asked, read = {"text": text, "parentTitle": parent}, partial(find_page, project, page_title)
        page = await Write(send).save(asked, read, f"Wiki page {page_title} was created", "getWikiPage", _held)
    return WrittenPage.of(project, page)


@operation(Effect.WRITE, overwrites=True)
async def update_wiki_page(
    project: Project,
    page_title: PageTitle,
    text: Annotated[str | None, "The whole new text"] = None,
    edits: Annotated[list[Edit] | None, "In place of text. Each old must match once"] = None,
    wiki_version: Guard = None,
    comments: Comments = None,
) -> WrittenPage:
    """Edit a wiki page: replace passages, or its whole text."""
    writes.changes({"text": text, "edits": edits or None})
    if text and edits:
        raise InvalidInput("Both text and edits were given", "Pass one of them")
    async with project.redmine.lock("wiki", project.id):
        page = await _unchanged_page(project, page_title, wiki_version)
        if text and wiki_version is None:
            project.redmine.seen.require_unchanged(reading.text_of(project, page), page["text"], "getWikiPage")
        new_text = text or edit_text(page["text"], edits or [], page["title"])
        _refuse_blank(new_text)
        if new_text == page["text"]:
            return WrittenPage.of(project, page, "The page already was so: nothing was written")
        written = await _change(project, page, {"text": new_text}, text=new_text, comments=comments)
        project.redmine.seen.advance(reading.text_of(project, page), None if text else page["text"], new_text)
        return written


@operation(Effect.WRITE, overwrites=True)
async def rename_wiki_page(
    project: Project,
    page_title: PageTitle,
    new_title: PageTitle | None = None,
    parent_title: PageTitle | None = None,
    clear: list[Literal["parentTitle"]] | None = None,
) -> WrittenPage:
    """Rename a wiki page, or move it under another parent page. The old title keeps leading to it."""
    asked = writes.changes({"newTitle": new_title, "parentTitle": parent_title}, clear)
    async with project.redmine.lock("wiki", project.id):
        page = await fetch_page(project, page_title)
        await rights.require(project.redmine, project.id, "Renaming or moving a wiki page", "rename_wiki_pages")
        # Redmine refuses a taken title and a circle of parents without giving a reason.
        others = {
            other["title"]: other for other in await reading.all_pages(project) if other["title"] != page["title"]
        }
        for title, other in others.items():
            if new_title and title.lower() == new_title.lower():
                raise _taken(other)
        if parent_title:
            asked["parentTitle"] = above = (await fetch_page(project, parent_title))["title"]
            while above in others:
                above = reading.parent_of(others.pop(above))
            if above == page["title"]:
                raise InvalidInput(f"{asked['parentTitle']} is {above} or a page below it", "Choose another parent")
        parent = asked.get("parentTitle")
        return await _change(project, page, asked, text=page["text"], title=new_title, parent_title=parent)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def delete_wiki_page(project: Project, page_title: PageTitle, wiki_version: Guard = None) -> writes.Deleted:
    """Delete (remove) a wiki page with its history and attachments. Its child pages stay, without a parent."""
    async with project.redmine.lock("wiki", project.id):
        title = (await _unchanged_page(project, page_title, wiki_version))["title"]
        what = f"wiki page {title}"
        return await project.redmine.delete(*project.path, "wiki", title, what=what, check_with="listWikiPages")


async def _change(project: Project, page: Json, asked: Json, /, **fields: Any) -> WrittenPage:
    title = asked.get("newTitle") or page["title"]

    async def read() -> Json:
        return await find_page(project, title) or await fetch_page(project, page["title"])

    write, what = page_write(project, page, **fields).unanswered(), f"Wiki page {page['title']} was saved"
    return WrittenPage.of(project, await write.save(asked, read, what, "getWikiPage", _held))


async def _unchanged_page(project: Project, title: str, version: int | None) -> Json:
    page = await fetch_page(project, title)
    if version not in (None, page["version"]):
        cause = f"Wiki page {page['title']} is at version {page['version']}, not {version}"
        raise Conflict(cause, "Read it again with getWikiPage")
    return page


def _held(page: Json) -> Json:
    return {"newTitle": page["title"], "parentTitle": reading.parent_of(page)}


def _taken(page: Json) -> Conflict:
    return Conflict(f"The wiki already has a page {page['title']}", "Update that, or choose another title")


def _refuse_blank(text: str) -> None:
    if not text.strip():
        raise InvalidInput("A wiki page cannot be empty", "Give it text, or remove it with deleteWikiPage")
