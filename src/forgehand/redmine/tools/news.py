"""A project's news."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import ClassVar, Literal, Self

from forgehand.core import writes
from forgehand.core.edits import Edit
from forgehand.core.errors import NotFound
from forgehand.core.http.connection import Segment
from forgehand.core.journal.values import Values
from forgehand.core.operations import Effect, Id, Offset, OffsetPaging, Page, Risk, Text, operation
from forgehand.core.privacy.restoring import given_or_edited
from forgehand.core.records import Record, origin
from forgehand.core.replies import Outsider
from forgehand.redmine.api import PAGE_CAP
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.projects import Project, ProjectRef
from forgehand.redmine.domain.subjects import RedmineRecord, sent_as
from forgehand.redmine.records import NEVER, RawAttachment, RawNamed, id_of, name_of


class RawNewsComment(Record, frozen=True):
    id: int = 0
    author: RawNamed | None = None
    content: str = ""


class RawNews(Record, frozen=True):
    id: int = 0
    project: RawNamed = RawNamed()
    title: str = ""
    summary: str | None = None
    description: str = ""
    author: RawNamed | None = None
    created_on: datetime = NEVER
    attachments: list[RawAttachment] = []
    comments: list[RawNewsComment] = []

    @property
    def origin(self) -> str:
        return origin(name_of(self.author), self.created_on)


@dataclass(frozen=True)
class NewsRow:
    id: int
    project: str | None
    title: str
    summary: str | None
    author: str | None
    created_on: datetime

    @classmethod
    def of(cls, raw: RawNews) -> Self:
        return cls(raw.id, raw.project.name, raw.title, raw.summary, name_of(raw.author), raw.created_on)


@dataclass(frozen=True)
class NewsComment:
    id: int
    author: str | None
    text: Text


@dataclass(frozen=True)
class News(NewsRow):
    attachments: list[str]  # getAttachmentById reads these
    description: Text
    comments: list[NewsComment]


@dataclass(frozen=True)
class NewsRecord(RedmineRecord):
    kind: ClassVar[str] = "redmine news"
    route = "news"
    key = "news"
    raw = RawNews
    sent_as = sent_as("title", "summary", "description")

    def locked(self) -> asyncio.Lock:
        return self.redmine.lock("news item", self.id)

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        news = await _fetch(self.redmine, self.id, "attachments,comments")
        if news.comments:
            return "it has comments"
        if news.attachments:
            return "it has attachments"
        return await super().why_kept(made_with, now)


@operation(Effect.READ)
async def list_news(redmine: Redmine, paging: OffsetPaging, project_id: str | None = None) -> Page[NewsRow]:
    """List the news (announcements) of a project, or of all projects, newest first."""

    async def page(*path: Segment) -> Page[NewsRow]:
        return await redmine.page(RawNews, *path, "news", key="news", paging=paging, view=NewsRow.of)

    if project_id:
        return await ProjectRef(redmine, project_id).read(lambda place: page("projects", place))
    if not redmine.policy.is_confined:
        return await page()
    everywhere = await redmine.get_all(RawNews, "news", key="news")
    found = await redmine.policy.filtered(everywhere, lambda raw: raw.project.id)
    return paging.slice([NewsRow.of(raw) for raw in found])


@operation(Effect.READ)
async def get_news(redmine: Redmine, news_id: Id, comment_id: Id | None = None, offset: Offset = 0) -> News:
    """Read a news item (announcement) with its comments. offset continues its cut text, or that of commentId."""
    raw = await _fetch(redmine, news_id, "attachments,comments")
    again = redmine.call.again
    if comment_id:
        comments = [one for one in raw.comments if one.id == comment_id]
        if not comments:
            raise NotFound(f"News {news_id} has no comment {comment_id}", "Leave out commentId")
    elif offset:
        comments = []
    else:
        comments = raw.comments
        redmine.seen.note(f"News {news_id}", raw.description)

    def comment(one: RawNewsComment) -> NewsComment:
        text = Text.window(one.content, again(comment_id=one.id), offset)
        return NewsComment(one.id, name_of(one.author), text)

    return News(
        **vars(NewsRow.of(raw)),
        attachments=[_named(file) for file in raw.attachments],
        description=Text.window(None if comment_id else raw.description, again(), offset),
        comments=list(map(comment, comments)),
    )


@operation(Effect.WRITE, words="add publish")
async def create_news(project: Project, title: str, description: str, summary: str | None = None) -> NewsRow:
    """Post a news item (announcement) in a project. Redmine may mail it to the members."""
    redmine = project.redmine
    asked = {"title": title, "summary": summary, "description": description}
    my_id = (await redmine.me()).id

    async def mine() -> list[RawNews]:
        found = await redmine.get(list[RawNews], *project.path, "news", key="news", limit=PAGE_CAP)
        return [raw for raw in found if id_of(raw.author) == my_id]

    write = redmine.write_request("POST", *project.path, "news", json={"news": asked})  # its answer is empty
    write = write.making(lambda new: NewsRecord(redmine, new.id, new.title).made_as(new))
    async with redmine.lock("news", project.id):
        return NewsRow.of(await write.add(asked, mine, lambda new: f"news {new.id}", "listNews", match_by=["title"]))


@operation(Effect.WRITE, overwrites=True, full_access_if=(Risk.ERASES,))
async def update_news(
    redmine: Redmine,
    news_id: Id,
    title: str | None = None,
    summary: str | None = None,
    description: str | None = None,
    edits: list[Edit] | None = None,
    clear: list[Literal["summary"]] | None = None,
) -> NewsRow:
    """Edit a news item (announcement). No history keeps its text, so replacing that needs --access full."""
    redmine.audiences.start(fresh=True)
    async with redmine.lock("news item", news_id):
        news = await _fetch(redmine, news_id)
        old = news.description
        name = f"News {news_id}"
        if description:
            redmine.seen.require_unchanged(name, old, "getNews")
        description = given_or_edited(description, edits, old, "description")
        asked = writes.changes({"title": title, "summary": summary, "description": description}, clear)
        redmine.call.require_text_kept("the text of news", old, description)
        write = redmine.write("PUT", "news", news_id, key="news", **asked)
        saving = write.save(asked, partial(_fetch, redmine, news_id), f"{name} was updated", "getNews")
        stored = await NewsRecord(redmine, news_id, news.title).edited(news, write, saving)
    if description:
        redmine.seen.advance(name, old if edits else None, stored.description)
    return NewsRow.of(stored)


@operation(
    Effect.DESTRUCTIVE,
    overwrites=True,
    words="remove",
    one_way="Redmine cannot bring back news, its comments or its files",
)
async def delete_news(redmine: Redmine, news_id: Id) -> writes.Deleted:
    """Delete a news item (announcement) with its comments and files."""
    news = await _fetch(redmine, news_id)
    old = NewsRecord(redmine, news_id, news.title).values(news)
    return await redmine.delete("news", news_id, what=f"news {news_id} ({news.title})", check_with="listNews", old=old)


def _named(file: RawAttachment) -> str:
    mark = " (outsider)" if isinstance(file.filename, Outsider) else ""
    return f"{file.id} {file.filename}{mark}"


async def _fetch(redmine: Redmine, news_id: int, include: str | None = None) -> RawNews:
    return await redmine.get(RawNews, "news", news_id, key="news", include=include)
