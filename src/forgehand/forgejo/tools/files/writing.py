"""The tools that write files. Each is one commit of one or more changes."""

from dataclasses import dataclass
from typing import Annotated

from forgehand.core.edits import Edit
from forgehand.core.operations import Content, Effect, Group, operation
from forgehand.core.operations.uploads import Sha256
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.files.changes import Change
from forgehand.forgejo.domain.files.committing import commit_changes
from forgehand.forgejo.domain.files.paths import FilePath
from forgehand.forgejo.domain.files.previews import preview_changes
from forgehand.forgejo.domain.files.writing import FileWritten, digest, sent_as_bytes, write_file
from forgehand.forgejo.domain.git.destinations import CommitLink, Destination
from forgehand.forgejo.domain.git.previews import Preview


@dataclass(frozen=True)
class StoredFile:
    path: str
    sha: str | None
    deleted: bool | None
    replacements: list[int]
    sha256: str | None


@dataclass(frozen=True)
class FilesWritten:
    # The commit comes first, so that it survives if the reply is cut.
    branch: str
    commit: CommitLink
    note: str | None
    files: list[StoredFile]


@dataclass(frozen=True)
class Body(Group):
    content: Content | None = None
    content_base64: str | None = None
    copy_from: Annotated[str | None, "link to a file or attachment"] = None
    sha256: Sha256 | None = None


@operation(Effect.WRITE, listed=True, words="add write")
async def create_file(repo: Repo, filepath: FilePath, body: Body, destination: Destination) -> FileWritten:
    """Commit a new file of plain text, on the default branch unless one is given. Fails if it exists."""
    return await write_file(repo, Change("create", filepath, **vars(body)), destination)


@operation(Effect.WRITE, listed=True, overwrites=True, words="overwrite rename change", includes=("edit_file",))
async def update_file(
    repo: Repo, filepath: FilePath, sha: str, body: Body, destination: Destination, from_path: FilePath | None = None
) -> FileWritten:
    """Replace a file with plain text.

    sha comes from get_file_contents or the last write. from_path moves a file here, and then content is optional.
    """
    change = Change("update", filepath, sha=sha, from_path=from_path, **vars(body))
    return await write_file(repo, change, destination)


@operation(Effect.WRITE, listed=True, overwrites=True, words="remove repository repo")
async def delete_file(repo: Repo, filepath: FilePath, sha: str, destination: Destination) -> FileWritten:
    """Delete a file. sha comes from get_file_contents or the last write."""
    return await write_file(repo, Change("delete", filepath, sha=sha), destination)


@operation(Effect.WRITE, listed=True, overwrites=True, words="change modify patch", includes=("update_file",))
async def edit_file(
    repo: Repo, filepath: FilePath, edits: list[Edit], destination: Destination, sha: str | None = None
) -> FileWritten:
    """Commit exact text replacements in a file; needs no prior read. Each old must match once."""
    return await write_file(repo, Change("edit", filepath, sha=sha, edits=edits), destination)


@operation(Effect.WRITE, listed=True, overwrites=True, words="multiple batch push rename")
async def modify_files(
    repo: Repo, files: list[Change], destination: Destination, dry_run: bool = False
) -> FilesWritten | Preview:
    """Change several files in one atomic commit.

    update and delete need the sha from get_file_contents or the last write. move takes from_path, also a folder.
    """
    if dry_run:
        return await preview_changes(repo, files, destination)
    landed = await commit_changes(repo, files, destination)
    binary = sent_as_bytes(files)
    stored = []
    for step, sha in zip(landed.steps, landed.shas, strict=True):
        deleted = True if sha is None else None
        stored.append(StoredFile(step.path, sha, deleted, step.replacements, digest(step, binary)))
    return FilesWritten(landed.branch, landed.commit, landed.note, stored)
