"""Uploads to Redmine. The bytes are sent first, and a later write refers to them by a token."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NoReturn

from forgehand.core import writes
from forgehand.core.errors import Failure, InvalidInput, NotFound, OutcomeUnknown, Unavailable
from forgehand.core.http.responses import Response
from forgehand.core.journal.entries import Action, Item
from forgehand.core.operations import Content, ParsedBy
from forgehand.core.operations.uploads import FileName, Sha256, Upload
from forgehand.core.records import Record
from forgehand.redmine.audience.destinations import Request
from forgehand.redmine.client import Redmine
from forgehand.redmine.records import RawIssue

MOST_FILES = 20
LONGEST_DESCRIPTION = 255


def _description(typed: str) -> str:
    if len(typed.strip()) > LONGEST_DESCRIPTION:
        raise ValueError(f"must have at most {LONGEST_DESCRIPTION} characters")
    return typed.strip()


Description = Annotated[str, ParsedBy(_description)]


@dataclass(frozen=True)
class NewFile:
    filename: FileName
    content: Content | None = None
    content_base64: str | None = None
    local_path: str | None = None
    copy_from: str | None = None
    sha256: Sha256 | None = None
    description: Description | None = None


@dataclass(frozen=True)
class AttachedFile:
    id: int
    filename: str
    filesize: int
    sha256: str


@dataclass(frozen=True)
class Sent:
    """A file that Redmine has, but has attached to nothing yet."""

    id: int
    sha256: str
    entry: writes.Fields  # for a write's `uploads`
    filename: str
    filesize: int


class RawUpload(Record, frozen=True):
    token: str = ""  # the attachment's id, a dot, and the SHA-256 of what arrived


async def send_file(redmine: Redmine, upload: Upload, description: str | None) -> Sent:
    async def intact(response: Response) -> Sent:
        try:
            token = response.decode(RawUpload, "upload").token
        except OutcomeUnknown as lost:
            await not_attached(lost)
        number, _, digest = token.partition(".")
        if digest != hashlib.sha256(upload.data).hexdigest():
            cause = f"{upload.filename} arrived damaged: its SHA-256 differs. Nothing was attached"
            raise Unavailable(cause, "Try again, and check any proxy in front of the instance")
        return Sent(
            int(number), digest, {"token": token, "description": description}, upload.filename, len(upload.data)
        )

    async def not_attached(lost: Failure) -> NoReturn:
        if isinstance(lost, NotFound):
            raise lost
        raise Unavailable(f"{lost.cause}. Nothing was attached", "Try again") from None

    headers = {"Content-Type": "application/octet-stream"}
    write = redmine.write_request(
        "POST", "uploads", query={"filename": upload.filename}, headers=headers, content=upload.data
    )
    with redmine.call.recorder.writing(Item(Action.PREPARED, f"upload {upload.filename}")):
        return await write.checked_by(intact, not_attached)


async def send_files(redmine: Redmine, files: Sequence[NewFile], attaching: Request) -> list[Sent]:
    """`attaching` is the write that is to attach them. If that would be held, nothing is uploaded."""
    if len(files) > MOST_FILES:
        raise InvalidInput(f"files has over {MOST_FILES} entries", "Attach the others afterwards")
    uploads = []
    for file in files:
        source = (file.content, file.content_base64, file.local_path, file.copy_from)
        uploads.append(await Upload.provide(redmine.call, file.filename, *source, file.sha256))
    names = [{"filename": upload.filename, "token": "to follow"} for upload in uploads]
    await redmine.require_release(replace(attaching, body={"issue": {**attaching.fields, "uploads": names}}))
    return [await send_file(redmine, upload, file.description) for upload, file in zip(uploads, files, strict=True)]


def attached(what: str, sent: Sequence[Sent], issue: RawIssue) -> list[AttachedFile]:
    """Raises unless all the files are attached to the issue. `what` says what happened regardless."""
    held = {raw.id: raw for raw in issue.attachments}
    writes.confirm(what, {"files": len(sent)}, {"files": sum(file.id in held for file in sent)})
    return [AttachedFile(file.id, held[file.id].filename, held[file.id].filesize, file.sha256) for file in sent]
