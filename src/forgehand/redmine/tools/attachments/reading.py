"""The files attached to things in Redmine."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Self

from forgehand.core.errors import Forbidden, NotFound
from forgehand.core.http.connection import Segment
from forgehand.core.names import attachment_among
from forgehand.core.operations import Effect, Id, Offset, OffsetPaging, Page, Resource, Structured, Text, operation
from forgehand.core.replies import Outsider
from forgehand.documents.options import ReadOptions
from forgehand.documents.reader import read_document, read_whole
from forgehand.documents.reply import AttachmentFacts, Document
from forgehand.redmine.client import Redmine, WholeRedmine
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.domain.issues.files import with_all_files
from forgehand.redmine.domain.projects import Project, ProjectRef
from forgehand.redmine.domain.wiki import PageTitle, fetch_page
from forgehand.redmine.records import NEVER, RawAttachment, name_of
from forgehand.snapshot.downloads import RemoteFile

ATTACHMENT_TEXT = Resource(
    "redmine://issue/{issue_id}/attachment/{attachment_id}",
    {"issue_id": "[0-9]+", "attachment_id": "[0-9]+"},
    body="text",
    body_type="text/plain",
)


@dataclass(frozen=True)
class Holder:
    """What files are attached to. Redmine does not say what a file belongs to, so each is reached through this."""

    name: str
    listed_by: str  # the tool
    files: Callable[[], Awaitable[list[RawAttachment]]]

    @classmethod
    def issue(cls, redmine: Redmine, issue_id: int) -> Self:
        async def files() -> list[RawAttachment]:
            return (await with_all_files(redmine, issue_id)).attachments

        return cls(f"Issue {issue_id}", "listIssueAttachments", files)

    @classmethod
    def wiki_page(cls, project: Project, title: str) -> Self:
        async def files() -> list[RawAttachment]:
            return (await fetch_page(project, title)).attachments

        return cls(f"Wiki page {title}", "listWikiAttachments", files)

    @classmethod
    def files_tab(cls, project: Project) -> Self:
        files = partial(project_files, project.redmine, project.id)
        return cls(f"The Files tab of {project.identifier}", "listProjectFiles", files)

    async def find(self, attachment_id: int) -> RawAttachment | None:
        return next((file for file in await self.files() if file.id == attachment_id), None)

    async def attachment(self, attachment_id: int) -> RawAttachment:
        return attachment_among(await self.files(), attachment_id, self.name)


@dataclass(frozen=True)
class AttachmentText:
    id: int
    filename: str
    filesize: int
    extraction_type: str
    note: str
    text: Text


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
    def of(cls, file: RawAttachment) -> Self:
        return cls(
            id=file.id,
            filename=file.filename,
            filesize=file.filesize,
            version=name_of(file.version),
            author=name_of(file.author),
            created_on=file.created_on,
            description=file.description,
        )


@operation(
    Effect.READ,
    listed=True,
    words="ticket download screenshot pdf file",
    includes=("getAttachmentText", "getAttachmentById"),
)
async def get_attachment(ref: IssueRef, attachment_id: Id, options: ReadOptions) -> Structured[Document]:
    """Read an issue's attachment as text, with one part per document or archive entry.

    Ids come from getIssue. An image comes as an image; a binary gives no text, only a note and its localPath. Cut
    text stays whole at its part's localPath, and its note has the call for the rest.
    """
    return await read_attached(ref.redmine, await Holder.issue(ref.redmine, ref.id).attachment(attachment_id), options)


@operation(
    Effect.READ, resource=ATTACHMENT_TEXT, words="ticket extract", includes=("getAttachment", "getAttachmentById")
)
async def get_attachment_text(ref: IssueRef, attachment_id: Id, offset: Offset = 0) -> AttachmentText:
    """Read an issue's attachment as one plain text, an archive's entries in a row. getAttachment does more."""
    redmine = ref.redmine
    file = await Holder.issue(redmine, ref.id).attachment(attachment_id)
    _require_shown(redmine, file)
    whole = await read_whole(redmine.call, remote_of(redmine, file))
    note = "It is an image: getAttachment shows it" if whole.image else whole.note
    text = Text.window(whole.text, redmine.call.again(), offset)
    return AttachmentText(file.id, file.filename, file.filesize, whole.kind, note, text)


@operation(Effect.READ, words="download", includes=("listWikiAttachments", "getAttachmentById"))
async def get_wiki_attachment(
    project: Project, page_title: PageTitle, attachment_id: Id, options: ReadOptions
) -> Document:
    """Read a file attached to a wiki page (ids come from getWikiPage), as getAttachment does."""
    attachment = await Holder.wiki_page(project, page_title).attachment(attachment_id)
    return await read_attached(project.redmine, attachment, options)


@operation(Effect.READ)
async def list_project_files(project: ProjectRef, paging: OffsetPaging) -> Page[ProjectFile]:
    """List the downloads on a project's Files tab, its versions' included."""
    files = await project.read(partial(project_files, project.redmine))
    return paging.slice_whole([ProjectFile.of(file) for file in files])


@operation(Effect.READ, words="download", includes=("getAttachmentById",))
async def get_project_file(project: Project, attachment_id: Id, options: ReadOptions) -> Document:
    """Read a file from a project's Files tab (ids come from listProjectFiles), as getAttachment does."""
    return await read_attached(project.redmine, await Holder.files_tab(project).attachment(attachment_id), options)


@operation(
    Effect.READ,
    words="url download",
    includes=("getAttachment", "getAttachmentText", "getWikiAttachment", "getProjectFile"),
)
async def get_attachment_by_id(redmine: WholeRedmine, attachment_id: Id, options: ReadOptions) -> Document:
    """Read the file behind an /attachments/ID link, whatever it is attached to, as getAttachment does."""
    return await read_attached(redmine, await attachment_by_id(redmine, attachment_id), options)


async def project_files(redmine: Redmine, project_id: Segment) -> list[RawAttachment]:
    return await redmine.get(list[RawAttachment], "projects", project_id, "files", key="files")


async def attachment_by_id(redmine: Redmine, attachment_id: int) -> RawAttachment:
    return await redmine.get(RawAttachment, "attachments", attachment_id, key="attachment")


async def read_attached(redmine: Redmine, attachment: RawAttachment, options: ReadOptions) -> Document:
    """Reads an attachment that Redmine has just shown to this caller, which proves that they may read it."""
    _require_shown(redmine, attachment)
    facts = AttachmentFacts(
        id=attachment.id,
        filename=attachment.filename,
        filesize=attachment.filesize,
        content_type=attachment.content_type,
        description=attachment.description,
        author=name_of(attachment.author),
        created_on=None if attachment.created_on == NEVER else attachment.created_on,
    )
    return await read_document(redmine.call, remote_of(redmine, attachment), options, facts)


def is_withheld(redmine: Redmine, file: RawAttachment) -> bool:
    return redmine.call.reading.hides_outsiders and isinstance(name_of(file.author), Outsider)


def _require_shown(redmine: Redmine, file: RawAttachment) -> None:
    if is_withheld(redmine, file):
        cause = f"Attachment {file.id} is an outsider's, and this server's --outsiders hide withholds it"
        raise Forbidden(cause, "Ask a person to read it")


def remote_of(redmine: Redmine, file: RawAttachment) -> RemoteFile:
    # Bytes never change under an id, but a database restored from a backup reuses ids.
    key = f"attachment {file.id} {file.created_on:%Y-%m-%dT%H:%M:%SZ} {file.filesize}"
    stream = partial(_download, redmine, file.id)
    return RemoteFile(redmine.http.instance.url, key, str(file.filename), file.filesize, stream)


async def _download(redmine: Redmine, attachment_id: int) -> AsyncGenerator[bytes, None]:
    # With `.json` this route gives the raw bytes, and a refusal as a status rather than as a login page.
    try:
        async with redmine.stream("attachments", "download", attachment_id) as answer:
            async for chunk in answer.aiter_bytes():
                yield chunk
    except NotFound:
        cause = f"Redmine lists attachment {attachment_id}, but its file is missing on the server"
        raise NotFound(cause, "Ask for it to be attached again", status=404) from None
