"""One file written as one commit, and the reply that describes it."""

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
    replacements: list[int]  # the count for each edit, if any has replace_all
    sha256: str | None


async def write_file(repo: Repo, change: Change, destination: Destination) -> FileWritten:
    landed = await commit_changes(repo, [change], destination)
    (step,) = landed.steps
    (sha,) = landed.shas
    return FileWritten(
        path=change.path,
        sha=sha,
        size=None if step.data is None else len(step.data),
        deleted=step.data is None or None,
        branch=landed.branch,
        commit=landed.commit,
        note=landed.note,
        replacements=step.replacements,
        sha256=digest(step, sent_as_bytes([change])),
    )


def sent_as_bytes(changes: list[Change]) -> set[str]:
    return {change.path for change in changes if change.content_base64 or change.copy_from or change.sha256}


def digest(step: Step, wanted: set[str]) -> str | None:
    if step.path not in wanted:
        return None
    return hashlib.sha256(step.data or b"").hexdigest()
