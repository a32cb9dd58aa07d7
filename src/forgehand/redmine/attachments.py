"""The files attached to things in Redmine."""

import re
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Annotated, Self
from urllib.parse import unquote

from forgehand.core.arguments import Id, ParsedBy
from forgehand.core.attached import attachment_among
from forgehand.core.errors import NotFound, Unauthenticated
from forgehand.core.operation import Effect, operation
from forgehand.core.paging import OffsetPaging
from forgehand.core.replies import Page
from forgehand.documents.options import ReadOptions
from forgehand.documents.reader import RemoteFile, read_document
from forgehand.documents.reply import AttachmentFacts, Document
from forgehand.redmine.client import Json, Redmine, name_of


def _page_title(typed: str) -> str:
    """The title as Redmine stores it. A dot would miss the route, and `index` would hit another."""
    title = re.sub(r"[,./?;|:]", "", "_".join(typed.split()))
    if not title:
        raise ValueError("must be a page's title")
    return title[0].upper() + title[1:]


PageTitle = Annotated[str, ParsedBy(_page_title)]
ProjectId = Annotated[str, ParsedBy(lambda typed: typed.strip().lower()), "identifier or number"]


@dataclass(frozen=True)
class ProjectFile:
    id: int
    filename: str
    filesize: int
    version: str | None
    author: str | None
    created_on: datetime
    description: str | None

    @classmethod
    def of(cls, file: Json) -> Self:
        return cls(
            id=file["id"],
            filename=file["filename"],
            filesize=file["filesize"],
            version=name_of(file.get("version")),
            author=name_of(file.get("author")),
            created_on=datetime.fromisoformat(file["created_on"]),
            description=file.get("description"),
        )


@operation(Effect.READ, listed=True, structured=True)
async def get_attachment(redmine: Redmine, issue_id: Id, attachment_id: Id, options: ReadOptions) -> Document:
    """Read an issue's attachment (ids come from getIssue). Documents, mail and archives come as text, images as
    images, binaries as metadata and a path. Cut text stays readable at each part's localPath."""
    issue = await redmine.issue(issue_id, "attachments")
    attachment = attachment_among(issue.get("attachments") or [], attachment_id, f"Issue {issue_id}", "filename")
    return await read_attached(redmine, attachment, options)


@operation(Effect.READ)
async def get_wiki_attachment(
    redmine: Redmine, project_id: ProjectId, page_title: PageTitle, attachment_id: Id, options: ReadOptions
) -> Document:
    """Read a file attached to a wiki page, as getAttachment does. A wrong id lists the page's files."""
    attachments = await _wiki_attachments(redmine, project_id, page_title)
    attachment = attachment_among(attachments, attachment_id, f"Wiki page {page_title}", "filename")
    return await read_attached(redmine, attachment, options)


@operation(Effect.READ)
async def list_project_files(redmine: Redmine, project_id: ProjectId, paging: OffsetPaging) -> Page[ProjectFile]:
    """List the downloads on a project's Files tab, its versions' included."""
    return paging.filling().slice([ProjectFile.of(file) for file in await _project_files(redmine, project_id)])


@operation(Effect.READ)
async def get_project_file(
    redmine: Redmine, project_id: ProjectId, attachment_id: Id, options: ReadOptions
) -> Document:
    """Read a file from a project's Files tab (ids come from listProjectFiles), as getAttachment does."""
    files = await _project_files(redmine, project_id)
    attachment = attachment_among(files, attachment_id, f"The Files tab of {project_id}", "filename")
    return await read_attached(redmine, attachment, options)


async def read_attached(redmine: Redmine, attachment: Json, options: ReadOptions) -> Document:
    """Reads an attachment that its owner has just listed for this caller, which is what shows that they may."""
    created_on = attachment.get("created_on")
    facts = AttachmentFacts(
        id=attachment["id"],
        filename=attachment["filename"],
        filesize=attachment["filesize"],
        content_type=attachment.get("content_type"),
        description=attachment.get("description"),
        author=name_of(attachment.get("author")),
        created_on=datetime.fromisoformat(created_on) if created_on else None,
    )
    # Bytes never change under an id, but a database restored from a backup hands ids out again.
    key = f"attachment {facts.id} {created_on} {facts.filesize}"
    stream = partial(_download, redmine, facts.id)
    remote = RemoteFile(redmine.http.instance.url, key, facts.filename, facts.filesize, stream)
    return await read_document(redmine.call, remote, options, facts)


async def _wiki_attachments(redmine: Redmine, project_id: str, title: str) -> list[Json]:
    path = ("projects", project_id, "wiki", title)
    response = await redmine.http.send("GET", redmine.path(*path), {"include": "attachments"})
    if renamed := re.search(r"/projects/([^/]+)/wiki/([^/?.]+)", response.headers.get("location", "")):
        cause = f"Wiki page {title} is now {unquote(renamed[2])}, in project {renamed[1]}"
        raise NotFound(cause, "Call again with that title")
    if not response.ok:
        raise redmine.failure(response, *path)
    return response.json()["wiki_page"].get("attachments") or []


async def _project_files(redmine: Redmine, project_id: str) -> list[Json]:
    return list((await redmine.get("projects", project_id, "files"))["files"])


async def _download(redmine: Redmine, attachment_id: int) -> AsyncGenerator[bytes, None]:
    # With `.json` this route gives the raw bytes, and a refusal as a status rather than as a login page.
    path = ("attachments", "download", attachment_id)
    async with redmine.http.stream("GET", redmine.path(*path)) as answer:
        if answer.status_code == 404:
            cause = f"Redmine lists attachment {attachment_id}, but its file is missing on the server"
            raise NotFound(cause, "Ask for it to be attached again", status=404)
        if answer.is_redirect and "/login" in answer.headers.get("location", ""):
            next_step = "Check the API key, and that any proxy lets it through to /attachments"
            raise Unauthenticated("Redmine sent the download to a login page", next_step)
        if not answer.is_success:
            raise redmine.failure(await redmine.http.read(answer), *path)
        async for chunk in answer.aiter_bytes():
            yield chunk
