"""The files attached to things in Redmine."""

from collections.abc import AsyncGenerator
from datetime import datetime
from functools import partial

from forgehand.core.arguments import Id
from forgehand.core.errors import NotFound, Unauthenticated
from forgehand.core.names import MOST_CANDIDATES
from forgehand.core.operation import Effect, operation
from forgehand.documents.options import ReadOptions
from forgehand.documents.reader import RemoteFile, read_document
from forgehand.documents.reply import AttachmentFacts, Document
from forgehand.redmine.client import Json, Redmine, name_of


@operation(Effect.READ, listed=True, structured=True)
async def get_attachment(redmine: Redmine, issue_id: Id, attachment_id: Id, options: ReadOptions) -> Document:
    """Read an issue's attachment (ids come from getIssue) as text: text files, PDF, DOCX, XLSX, PPTX, ZIP.
    Images and binaries give metadata and a path; cut text stays readable at each part's localPath."""
    # Asked on every read: it is what shows that the caller may see the file.
    issue = (await redmine.get("issues", issue_id, include="attachments"))["issue"]
    attachment = _among(issue.get("attachments") or [], attachment_id, f"Issue {issue_id}")
    return await read_attached(redmine, attachment, options)


async def read_attached(redmine: Redmine, attachment: Json, options: ReadOptions) -> Document:
    """Reads an attachment that its owner has just listed for this caller."""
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


def _among(attachments: list[Json], wanted: int, owner: str) -> Json:
    for attachment in attachments:
        if attachment["id"] == wanted:
            return attachment
    newest = attachments[-MOST_CANDIDATES:]
    listed = ", ".join(f"{attachment['id']} ({attachment['filename']})" for attachment in newest)
    lead = "It has" if len(newest) == len(attachments) else f"The newest of its {len(attachments)} are"
    raise NotFound(f"{owner} has no attachment {wanted}", f"{lead} {listed or 'none'}")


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
