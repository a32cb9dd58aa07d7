"""One file written as one commit, and the reply that tells of it."""

import hashlib
from dataclasses import dataclass

from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.files.changes import Change, Step
from forgehand.forgejo.domain.files.committing import commit_changes
from forgehand.forgejo.domain.git.destinations import CommitLink, Destination


@dataclass(frozen=True)
class FileWritten:
    path: str
    sha: str | None
    size: int | None
    deleted: bool | None
    branch: str
    commit: CommitLink
    note: str | None
    replacements: list[int]  # by each edit, if any replaces all
    sha256: str | None


async def write_file(repo: Repo, change: Change, destination: Destination) -> FileWritten:
    landed = await commit_changes(repo, [change], destination)
    (step,), (sha,) = landed.steps, landed.shas
    size, deleted = (None, True) if step.data is None else (len(step.data), None)
    where = landed.branch, landed.commit, landed.note
    return FileWritten(
        change.path, sha, size, deleted, *where, step.replacements, digest(step, sent_as_bytes([change]))
    )


def sent_as_bytes(changes: list[Change]) -> set[str]:
    return {change.path for change in changes if change.content_base64 or change.copy_from or change.sha256}


def digest(step: Step, wanted: set[str]) -> str | None:
    return hashlib.sha256(step.data or b"").hexdigest() if step.path in wanted else None
