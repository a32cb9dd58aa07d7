"""A project's news."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Literal, Self

from forgehand.core import writes
from forgehand.core.edits import Edit, given_or_edited
from forgehand.core.errors import NotFound
from forgehand.core.operations import Effect, Id, Offset, OffsetPaging, Page, Text, operation
from forgehand.core.untyped import Json
from forgehand.redmine.api import PAGE_CAP
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import name_of


@dataclass(frozen=True)
class NewsRow:
    id: int
    project: str | None
    title: str
    summary: str | None
    author: str | None
    created_on: datetime

    @classmethod
    def of(cls, raw: Json) -> Self:
        project, author, created = name_of(raw["project"]), name_of(raw.get("author")), raw["created_on"]
        return cls(raw["id"], project, raw["title"], raw.get("summary"), author, datetime.fromisoformat(created))


@dataclass(frozen=True)
class NewsComment:
    id: int
    author: str | None
    text: Text


@dataclass(frozen=True)
class News(NewsRow):
    attachments: list[str]  # which getAttachmentById reads
    description: Text
    comments: list[NewsComment]


@operation(Effect.READ)
async def list_news(redmine: Redmine, paging: OffsetPaging, project_id: str | None = None) -> Page[NewsRow]:
    """List the news (announcements) of a project, or of all projects, newest first."""
    path = (await Project.provide(redmine, project_id)).path if project_id else ()
    if path or not redmine.policy.is_confined:
        return await redmine.page(*path, "news", key="news", paging=paging, view=NewsRow.of)
    found = await redmine.policy.filtered(await redmine.get_all("news", key="news"), lambda raw: raw["project"]["id"])
    return paging.slice([NewsRow.of(raw) for raw in found])


@operation(Effect.READ)
async def get_news(redmine: Redmine, news_id: Id, comment_id: Id | None = None, offset: Offset = 0) -> News:
    """Read a news item (announcement) with its comments. offset continues its cut text, or that of commentId."""
    raw, again = await _fetch(redmine, news_id, "attachments,comments"), redmine.call.again
    comments = [one for one in raw["comments"] if one["id"] == comment_id or not (comment_id or offset)]
    if comment_id and not comments:
        raise NotFound(f"News {news_id} has no comment {comment_id}", "Leave out commentId")
    if not (comment_id or offset):
        redmine.seen.note(f"News {news_id}", raw["description"])

    def comment(one: Json) -> NewsComment:
        text = Text.window(one["content"], again(comment_id=one["id"]), offset)
        return NewsComment(one["id"], name_of(one.get("author")), text)

    return News(
        **vars(NewsRow.of(raw)),
        attachments=[f"{file['id']} {file['filename']}" for file in raw["attachments"]],
        description=Text.window(None if comment_id else raw["description"], again(), offset),
        comments=list(map(comment, comments)),
    )


@operation(Effect.WRITE)
async def create_news(project: Project, title: str, description: str, summary: str | None = None) -> NewsRow:
    """Post a news item (announcement) in a project. Redmine may mail it to the members."""
    redmine, asked = project.redmine, {"title": title, "summary": summary, "description": description}
    my_id = (await redmine.me())["id"]

    async def mine() -> list[Json]:
        found = (await redmine.get(*project.path, "news", limit=PAGE_CAP))["news"]
        return [raw for raw in found if raw.get("author", {}).get("id") == my_id]

    async def send() -> Json | None:  # the answer is empty
        await redmine.request("POST", *project.path, "news", json={"news": asked})
        new = [raw for raw in await mine() if raw["id"] not in {old["id"] for old in before}]
        return next((raw for raw in new if not writes.differences({"title": title}, raw)), None)

    async with redmine.lock("news", project.id):
        before = await mine()
        added = redmine.write_by(send).add(asked, mine, lambda new: f"news {new['id']}", "listNews", before=before)
        return NewsRow.of(await added)


@operation(Effect.WRITE, overwrites=True)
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
    async with redmine.lock("news item", news_id):
        old, name = (await _fetch(redmine, news_id))["description"], f"News {news_id}"
        if description:
            redmine.seen.require_unchanged(name, old, "getNews")
        description = given_or_edited(description, edits, old, "description")
        asked = writes.changes({"title": title, "summary": summary, "description": description}, clear)
        redmine.call.require_text_kept("the text of news", old, description)
        write = redmine.write("PUT", "news", news_id, key="news", **asked)
        stored = await write.save(asked, partial(_fetch, redmine, news_id), f"{name} was updated", "getNews")
    if description:
        redmine.seen.advance(name, old if edits else None, stored["description"])
    return NewsRow.of(stored)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def delete_news(redmine: Redmine, news_id: Id) -> writes.Deleted:
    """Delete a news item (announcement) with its comments and files."""
    title = (await _fetch(redmine, news_id))["title"]
    return await redmine.delete("news", news_id, what=f"news {news_id} ({title})", check_with="listNews")


async def _fetch(redmine: Redmine, news_id: int, include: str | None = None) -> Json:
    return {"summary": None, **(await redmine.get("news", news_id, include=include))["news"]}
