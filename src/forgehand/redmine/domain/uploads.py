"""Files on their way to Redmine. The bytes go first, and a later write names them by a token."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from forgehand.core import writes
from forgehand.core.errors import InvalidInput, OutcomeUnknown, Unavailable
from forgehand.core.operations import Content, ParsedBy
from forgehand.core.operations.uploads import FileName, Sha256, Upload
from forgehand.core.untyped import Json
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
    entry: Json  # for a write's `uploads`


async def send_file(redmine: Redmine, upload: Upload, description: str | None) -> Sent:
    query, headers = {"filename": upload.filename}, {"Content-Type": "application/octet-stream"}
    try:
        answer = await redmine.request("POST", "uploads", query=query, headers=headers, content=upload.data)
        if (uploaded := answer.json()) is None:
            raise OutcomeUnknown("Redmine's answer arrived with no body")
    except OutcomeUnknown as lost:
        raise Unavailable(f"{lost.cause}. Nothing was attached", "Try again") from None
    token = str(uploaded["upload"]["token"])
    number, _, digest = token.partition(".")
    if digest != hashlib.sha256(upload.data).hexdigest():
        cause = f"{upload.filename} arrived damaged: its SHA-256 differs. Nothing was attached"
        raise Unavailable(cause, "Try again, and check any proxy in front of the instance")
    return Sent(int(number), digest, {"token": token, "description": description})


async def send_files(redmine: Redmine, files: Sequence[NewFile]) -> list[Sent]:
    if len(files) > MOST_FILES:
        raise InvalidInput(f"files has over {MOST_FILES} entries", "Attach the others afterwards")
    sources = (
        (file.filename, file.content, file.content_base64, file.local_path, file.copy_from, file.sha256)
        for file in files
    )
    uploads = [await Upload.provide(redmine.call, *source) for source in sources]
    return [await send_file(redmine, upload, file.description) for upload, file in zip(uploads, files, strict=True)]


def attached(what: str, sent: Sequence[Sent], issue: RawIssue) -> list[AttachedFile]:
    """Raises unless the issue has them all. `what` is true regardless."""
    held = {raw["id"]: raw for raw in issue.get("attachments", [])}
    writes.confirm(what, {"files": len(sent)}, {"files": sum(file.id in held for file in sent)})
    return [AttachedFile(file.id, held[file.id]["filename"], held[file.id]["filesize"], file.sha256) for file in sent]
