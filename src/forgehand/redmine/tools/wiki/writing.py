"""Writes wiki pages. One request creates, replaces and renames, so each operation first checks the current state."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from forgehand.core import writes
from forgehand.core.edits import Edit
from forgehand.core.errors import Conflict, Failure, InvalidInput, OutcomeUnknown
from forgehand.core.http.responses import Response
from forgehand.core.http.seen_texts import digest
from forgehand.core.operations import Effect, operation
from forgehand.core.parallel import both
from forgehand.core.privacy.restoring import given_or_edited
from forgehand.core.replies import Handle
from forgehand.core.writes import Fields
from forgehand.core.writes.hidden_text import require_hidden_kept
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.wiki import PageTitle, RawWikiPage, Renamed, all_pages, fetch_page, find_page, page_write
from forgehand.redmine.tools.wiki import reading
from forgehand.redmine.tools.wiki.reading import WikiVersion
from forgehand.redmine.tools.wiki.undoing import WikiSubject, page_values, text_value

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
    def of(cls, project: Project, page: RawWikiPage, note: str | None = None) -> Self:
        return cls(Handle.of(page.title), page.parent_title, page.version, reading.url_of(project, page), note)


@operation(Effect.WRITE, words="new write")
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
        if parent_title:
            parent_title = (await fetch_page(project, parent_title)).title
        intended = {"title": page_title, "parent": parent_title, "text": text_value(text, 1)}
        with WikiSubject(project.redmine, project.id, page_title).making(intended) as item:
            why_stays = rights.why_not_removable(project.redmine, project.id, "delete_wiki_pages")
            page, item.one_way = await both(_create(project, page_title, text, parent_title, comments), why_stays)
            item.stored(page_values(page))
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
            project.redmine.seen.require_unchanged(reading.text_of(project, page), page.text, "getWikiPage")
        new_text = given_or_edited(text, edits, page.text, f"text of {page.title}") or ""
        await require_hidden_kept(project.redmine.call, "text", page.text, new_text)
        _refuse_blank(new_text)
        if new_text == page.text:
            return WrittenPage.of(project, page, "The page already was so: nothing was written")
        written = await _change(project, page, {"text": new_text}, text=new_text, comments=comments)
        edited_from = None if text else page.text
        project.redmine.seen.advance(reading.text_of(project, page), edited_from, new_text)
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
        # Redmine refuses a taken title and a cycle of parents without giving a reason.
        pages = await all_pages(project.redmine, project.id)
        others = {other.title: other for other in pages if other.title != page.title}
        for title, other in others.items():
            if new_title and title.lower() == new_title.lower():
                raise _taken(other)
        if parent_title:
            asked["parentTitle"] = (await fetch_page(project, parent_title)).title
            _refuse_circle(page, asked["parentTitle"], others)
        parent = asked.get("parentTitle")
        return await _change(project, page, asked, text=page.text, title=new_title, parent_title=parent)


@operation(Effect.DESTRUCTIVE, overwrites=True, one_way="Redmine deletes a page's history with it")
async def delete_wiki_page(project: Project, page_title: PageTitle, wiki_version: Guard = None) -> writes.Deleted:
    """Delete (remove) a wiki page with its history and attachments. Its child pages stay, without a parent."""
    async with project.redmine.lock("wiki", project.id):
        page = await _unchanged_page(project, page_title, wiki_version)
        path = (*project.path, "wiki", page.title)
        what = f"wiki page {page.title}"
        return await project.redmine.delete(*path, what=what, check_with="listWikiPages", old=page_values(page))


async def _create(project: Project, title: str, text: str, parent: str | None, comments: str | None) -> RawWikiPage:
    asked = {"text": text, "parentTitle": parent}

    async def taken_meanwhile(response: Response) -> Failure | None:
        if not isinstance(response.failure(), InvalidInput):
            return None
        taken = await find_page(project, title)
        return _taken(taken) if taken else None

    async def as_asked() -> RawWikiPage | None:
        page = await find_page(project, title)
        return page if page and not writes.differences(asked, _held(page)) else None

    async def if_lost(lost: Failure) -> RawWikiPage:
        return await writes.found_after_loss(lost, as_asked, "getWikiPage")

    async def created(response: Response) -> RawWikiPage:
        if response.status == 204:  # the answer to an update
            cause = f"Someone made the page {title} at the same moment, and it now holds your text"
            raise Conflict(cause, "Read theirs with getWikiPage and wikiVersion 1, and merge the two")
        try:
            page = response.decode(RawWikiPage, "wiki_page")
        except OutcomeUnknown as lost:
            return await if_lost(lost)
        writes.confirm(f"Wiki page {title} was created", asked, _held(page))
        return page

    # Writing to the title itself would replace a page that was created meanwhile. Writing to an unused address, with
    # the title in the body, is refused in that case. However, Redmine protects the sidebar by its address.
    address = title if title.lower() == "sidebar" else f"{title[:200]}_{digest(text)}"
    unused = RawWikiPage(title=address, version=1)
    write = page_write(project, unused, title=title, text=text, parent_title=parent, comments=comments)
    return await write.explaining(taken_meanwhile).checked_by(created, if_lost)


async def _change(project: Project, page: RawWikiPage, asked: Fields, /, **fields: Any) -> WrittenPage:
    title = asked.get("newTitle") or page.title

    async def read() -> RawWikiPage:
        return await find_page(project, title) or await fetch_page(project, page.title)

    write = page_write(project, page, **fields)
    intended = {"title": asked.get("newTitle"), "parent": asked.get("parentTitle")}
    if "text" in asked:
        intended["text"] = text_value(asked["text"], page.version + 1)
    intended = {name: value for name, value in intended.items() if value is not None}
    before = {name: value for name, value in page_values(page).items() if name in intended}
    with WikiSubject(project.redmine, project.id, title, page.title).changing(before, intended) as item:
        stored = await write.save(asked, read, f"Wiki page {page.title} was saved", "getWikiPage", fields=_held)
        item.stored({name: value for name, value in page_values(stored).items() if name in intended})
    return WrittenPage.of(project, stored)


async def _unchanged_page(project: Project, title: str, version: int | None) -> RawWikiPage:
    page = await fetch_page(project, title)
    if version not in (None, page.version):
        cause = f"Wiki page {page.title} is at version {page.version}, not {version}"
        raise Conflict(cause, "Read it again with getWikiPage")
    return page


def _refuse_circle(page: RawWikiPage, new_parent: str, others: dict[str, RawWikiPage]) -> None:
    unvisited = dict(others)
    above: str | None = new_parent
    while above is not None and above in unvisited:
        above = unvisited.pop(above).parent_title
    if above == page.title:
        raise InvalidInput(f"{new_parent} is {above} or a page below it", "Choose another parent")


def _held(page: RawWikiPage) -> Fields:
    return {"text": page.text, "newTitle": page.title, "parentTitle": page.parent_title}


def _taken(page: RawWikiPage) -> Conflict:
    return Conflict(f"The wiki already has a page {page.title}", "Update that, or choose another title")


def _refuse_blank(text: str) -> None:
    if not text.strip():
        raise InvalidInput("A wiki page cannot be empty", "Give it text, or remove it with deleteWikiPage")
