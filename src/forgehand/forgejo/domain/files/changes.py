"""Checks the changes of one commit against the branch, and turns them into steps that lose nothing."""

import asyncio
import base64
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

from forgehand.core.edits import Edit, edit_bytes
from forgehand.core.errors import Conflict, InvalidInput, Unsupported
from forgehand.core.operations import Call, Content
from forgehand.core.operations.uploads import Sha256, copied, from_base64, require_digest
from forgehand.core.parallel import both
from forgehand.forgejo.domain.files.blobs import checked, file_bytes, is_blob_of, is_lfs_pointer, unchecked_bytes
from forgehand.forgejo.domain.files.paths import FilePath, check_new_path
from forgehand.forgejo.domain.files.trees import Entry, Tree
from forgehand.gitstore.attributes import folders_above

MOST_FILES = 5_000
_SHORTEST_SHA = 7


@dataclass(frozen=True)
class Change:
    operation: Literal["create", "update", "delete", "move", "edit"]
    path: FilePath
    content: Content | None = None
    content_base64: str | None = None
    sha: str | None = None
    from_path: FilePath | None = None
    edits: list[Edit] | None = None
    executable: bool | None = None
    copy_from: str | None = None
    sha256: Sha256 | None = None

    @property
    def source(self) -> str:
        return self.from_path or self.path

    @property
    def moves(self) -> bool:
        return self.source != self.path

    def given_bytes(self) -> bytes | None:
        if self.content_base64 is None:
            return None if self.content is None else self.content.encode()
        if self.content:
            raise InvalidInput(f"{self.path} has both content and content_base64", "Pass one")
        return from_base64(self.content_base64, f"content_base64 of {self.path}")


@dataclass(frozen=True)
class Step:
    """One file as it is to be stored."""

    path: str
    data: bytes | None  # None deletes it
    before: Entry | None  # what it replaces, or is moved from
    executable: bool | None = None  # None keeps the mode
    replacements: list[int] = field(default_factory=list)  # the count for each edit, if any has replace_all
    in_lfs: bool = False
    is_converted: bool = False  # whether .gitattributes changed the data that was sent

    @property
    def moves_folder(self) -> bool:
        return self.before is not None and self.before.type == "dir"

    @property
    def needs_git(self) -> bool:
        is_empty_in_lfs = self.in_lfs and self.data == b""  # for which the forge, unlike git, would store a pointer
        return self.moves_folder or self.executable is not None or is_empty_in_lfs

    @property
    def keeps_bytes(self) -> bool:
        return self.before is not None and self.is_stored_as(self.before.sha)

    @property
    def changes_nothing(self) -> bool:
        return self.before is not None and self.before.path == self.path and self.keeps_bytes and not self.needs_git

    def is_stored_as(self, sha: str | None) -> bool:
        if self.before and self.moves_folder:  # its files are converted if they come under other attributes
            return sha is not None
        if self.data is None:
            return sha is None
        return sha is not None and is_blob_of(sha, self.data)

    def request(self) -> dict[str, str]:
        """Uses only the three operations that both products have, and always the sha and the content."""
        fields = {"path": self.path, "operation": "create"}
        if self.before:
            fields["operation"] = "delete" if self.data is None else "update"
            fields["sha"] = self.before.sha
            if self.before.path != self.path:
                fields["from_path"] = self.before.path
        if self.data is not None:
            fields["content"] = base64.b64encode(self.data).decode()
        return fields


async def with_copies(call: Call, changes: list[Change]) -> list[Change]:
    """Fetches the bytes that each `copy_from` names."""

    async def filled(change: Change) -> Change:
        if not change.copy_from:
            return change
        if change.content or change.content_base64:
            raise InvalidInput(f"{change.path} has both content and copy_from", "Pass one")
        return replace(change, content_base64=base64.b64encode(await copied(call, change.copy_from)).decode())

    return [await filled(change) for change in changes]


def check_changes(changes: list[Change]) -> None:
    """Runs all checks that need no request to the forge."""
    if not 0 < len(changes) <= MOST_FILES:
        raise InvalidInput(f"A commit takes 1 to {MOST_FILES:,} files, not {len(changes):,}", "Correct files")
    for change in changes:
        _check_form(change)
    named = Counter(path for change in changes for path in {change.path, change.source})
    for path, times in named.items():
        if times > 1:
            raise InvalidInput(f"{path} is named more than once", "Combine its changes, or make two commits")
        for folder in folders_above(path)[1:]:
            if folder in named:
                raise InvalidInput(f"{folder} is named as a file and as the folder of {path}", "Make two commits")


async def plan(tree: Tree, changes: list[Change]) -> list[Step]:
    return await asyncio.gather(*(_step(tree, change) for change in changes))


def _check_form(change: Change) -> None:
    data = change.given_bytes()
    kind = change.operation
    if argument := _unwanted_argument(change, data):
        raise InvalidInput(f"The {kind} of {change.path} cannot take {argument}", "Leave it out")
    require_digest(change.path, data or b"", change.sha256)
    if argument := _missing_argument(change, data):
        raise InvalidInput(f"The {kind} of {change.path} needs {argument}", "Pass it")
    if change.moves and data == b"" and not change.edits:
        raise InvalidInput(f"Empty content would empty {change.source} as it moves", "Leave content out to keep it")
    if change.sha and kind != "create" and not re.fullmatch(rf"[0-9a-fA-F]{{{_SHORTEST_SHA},64}}", change.sha.strip()):
        raise InvalidInput(f"{change.sha[:80]!r} is not a sha", "Take it from get_file_contents or the last write")
    if kind == "create" or change.moves:
        check_new_path(change.path)


def _unwanted_argument(change: Change, data: bytes | None) -> str | None:
    kind = change.operation
    if kind in ("delete", "edit") and data:
        return "content"
    if kind in ("create", "delete") and change.moves:
        return "from_path"
    if kind not in ("edit", "move") and change.edits:
        return "edits"
    if data and change.edits:
        return "both content and edits"
    if kind == "delete" and change.executable:
        return "executable"
    if data is None and change.sha256:
        return "sha256"
    return None


def _missing_argument(change: Change, data: bytes | None) -> str | None:
    kind = change.operation
    if kind == "update" and data is None and not change.moves and change.executable is not None:
        return None  # it only sets the mode
    if kind in ("create", "update") and data is None and not change.moves:
        return "content or content_base64"
    overwrites = kind in ("update", "delete") or (kind == "move" and data)
    if overwrites and not change.sha:
        return "sha, from get_file_contents or the last write"
    if kind == "move" and not change.moves:
        return "a from_path other than its path"
    if kind == "edit" and not change.edits:
        return "edits"
    return None


async def _step(tree: Tree, change: Change) -> Step:
    if change.operation == "create" or change.moves:
        await _check_vacant(tree, change.path)
    before: Entry | None = None
    if change.edits and tree.commit:
        before, arrived = await both(_existing(tree, change), unchecked_bytes(tree.repo, tree.commit, change.source))
        data: bytes | None = await checked(tree.repo, tree.commit, before.path, before.sha, arrived)
    else:
        if change.operation != "create":
            before = await _existing(tree, change)
        data = change.given_bytes()
    if change.operation == "delete" or (before and before.type == "dir"):
        return Step(change.path, None, before)
    if data is None:
        assert before and tree.commit
        data = await file_bytes(tree.repo, tree.commit, before.path, before.sha)
    if is_lfs_pointer(data):
        raise InvalidInput(
            f"The content for {change.path} is an LFS pointer, which the forge would store in place of the data",
            "Send the file's real content, or use git",
        )
    replacements: list[int] = []
    if change.edits:
        counts: list[int] = []
        tree.repo.call.outgoing.edited.append(data)
        data = edit_bytes(data, change.edits, change.source, counts)
        if any(edit.replace_all for edit in change.edits):
            replacements = counts
    executable = change.executable
    if not before and not executable:
        executable = None  # models fill in false, which means nothing for a new file
    return Step(change.path, data, before, executable, replacements)


async def _check_vacant(tree: Tree, path: str) -> None:
    if entry := await tree.entry(path):
        next_step = "Change it with edit_file or update_file" if entry.type == "file" else "Choose another path"
        raise Conflict(f"{path} already exists, as a {entry.type}", next_step)
    for folder in folders_above(path)[1:]:
        entry = await tree.entry(folder)
        if entry and entry.type != "dir":
            raise Conflict(f"{folder} is a {entry.type}, so nothing can lie below it", "Choose another path")


async def _existing(tree: Tree, change: Change) -> Entry:
    entry = await tree.entry(change.source)
    if entry is None:
        raise await tree.missing(change.source)
    only_moves = change.operation == "move" and not (change.given_bytes() or change.edits or change.executable)
    if entry.type == "dir" and not only_moves:
        raise InvalidInput(f"{entry.path} is a directory", "Name each of its files in modify_files, or only move it")
    if entry.type == "submodule" or (entry.type == "symlink" and change.operation != "delete"):
        raise Unsupported(f"{entry.path} is a {entry.type}, which the forge's API would destroy", "Change it with git")
    if change.sha and not entry.sha.startswith(change.sha.strip().lower()):
        # The current sha is left out of the error: with it, a caller could overwrite a change that it has never seen.
        raise Conflict(
            f"{entry.path} has changed since that sha, so nothing was stored",
            "Read it again with get_file_contents and redo the change",
        )
    return entry
