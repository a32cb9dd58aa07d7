"""Turns one patch into a tree. All content comes from the patch or from the tree that it is applied to."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.shares import in_thread
from forgehand.gitstore.attributes import Attributes, folders_above, is_attributes_file
from forgehand.gitstore.lfs import Pointer
from forgehand.gitstore.objects import EXECUTABLE, FILE, SUBMODULE, SYMLINK, Entry, Index, files_of, read_blobs
from forgehand.gitstore.patches.contents import has_hash, new_content
from forgehand.gitstore.patches.diffs import FileDiff
from forgehand.gitstore.patches.hunks import all_lines
from forgehand.gitstore.patches.mails import Patch
from forgehand.gitstore.patches.names import Prefixes

_SUBMODULE_TEXT = re.compile(rb"Subproject commit ([0-9a-f]{40}|[0-9a-f]{64})\n")
_POINTER_LINE = re.compile(rb"oid sha256:[0-9a-f]{64}\r?\n")
_MAKE_ANEW = "Nothing was stored. Make the patch anew"


@dataclass(frozen=True)
class File:
    mode: str
    data: bytes


@dataclass(frozen=True)
class Change:
    diff: FileDiff
    source: str
    path: str


@dataclass
class Patcher:
    """Applies patches to an index, one after another."""

    index: Index
    tree: str
    download: Callable[[Pointer], Awaitable[bytes]]  # from LFS
    # LFS pointers that patches name without their data, each with a path.
    pointers: dict[Pointer, str] = field(default_factory=dict)

    async def apply(self, patch: Patch) -> None:
        entries = await files_of(self.index.git, self.tree)
        changes = _with_paths(patch.files, entries)
        rules = [path for path, entry in entries.items() if entry.is_file and is_attributes_file(path)]
        old = await self._read(entries, set(rules) | {change.source for change in changes})
        removed, written = await self._changed(patch, changes, old)
        _check_room(entries.keys() - removed, changes, written)

        final = {path: old[path] for path in rules if path not in removed} | written
        attributes = Attributes({path: file.data for path, file in final.items() if is_attributes_file(path)})
        sources = {change.path: change.source for change in changes}
        blobs = {}
        for path, file in written.items():
            if path in old and file.data == old[path].data:  # only its mode changes
                blobs[path] = file.data
            else:
                blobs[path] = self._blob(attributes, path, file, old.get(sources[path]))
        shas = dict(zip(blobs, await self.index.add_blobs(list(blobs.values())), strict=True))
        new: dict[str, Entry | None] = dict.fromkeys(removed)
        for path, file in written.items():
            sha = shas[path]
            if file.mode == SUBMODULE:
                sha = _commit_in(path, file.data)
            new[path] = Entry(file.mode, sha)
        await self.index.put(new, self.tree)
        self.tree = await self.index.tree()

    async def _read(self, entries: dict[str, Entry], paths: set[str]) -> dict[str, File]:
        present = [path for path in paths if path in entries]
        with_blobs = [path for path in present if entries[path].mode != SUBMODULE]
        blobs = await read_blobs(self.index.git, (entries[path].sha for path in with_blobs))
        contents = dict(zip(with_blobs, blobs, strict=True))
        files = {}
        for path in present:
            entry = entries[path]
            if entry.mode == SUBMODULE:
                files[path] = File(SUBMODULE, f"Subproject commit {entry.sha}\n".encode())
            else:
                files[path] = File(entry.mode, contents[path])
        return files

    async def _changed(
        self, patch: Patch, changes: list[Change], old: dict[str, File]
    ) -> tuple[set[str], dict[str, File]]:
        """The paths to remove, and the files to write. A rename or copy starts from the file as it was before."""
        hashes_are_real = patch.is_from_git or any(_names_old_version(change, old) for change in changes)
        deleted: set[str] = set()
        written: dict[str, File] = {}
        for change in changes:
            diff = change.diff
            path = change.path
            is_repeated = path in written
            if is_repeated and (diff.is_new or diff.source):
                raise InvalidInput(f"patch makes {path} twice", "Give one diff for it")
            if is_repeated:
                before = written.pop(path)
            elif path in deleted:
                before = _starting_point(change, None)
            else:
                before = _starting_point(change, old.get(change.source))
            data = await self._content(change, before, hashes_are_real, trusts_numbers=not is_repeated)
            if diff.is_deleted and data:
                raise Conflict(f"{path} has more lines than the patch deletes with it", _MAKE_ANEW)
            if diff.is_deleted or (diff.may_be_deleted and not data):
                deleted.add(path)
            elif diff.new_mode:
                written[path] = File(_mode(diff.new_mode), data)
            else:
                written[path] = File(before.mode, data)
        moved = {change.source for change in changes if change.diff.source and not change.diff.is_copy}
        return deleted | moved, written

    async def _content(self, change: Change, before: File, hashes_are_real: bool, *, trusts_numbers: bool) -> bytes:
        diff = change.diff
        data = before.data
        pointer = Pointer.parse(data)
        is_about_pointer = any(_POINTER_LINE.fullmatch(line.text) for line in all_lines(diff.hunks))
        if pointer and (diff.hunks or diff.binary) and not is_about_pointer:  # the diff was made from the working files
            data = self.index.lfs_data.get(pointer) or await self.download(pointer)
        if before.mode == SUBMODULE:  # its hashes are of commits
            diff = replace(diff, old_hash=None, new_hash=None)
        return await in_thread(
            new_content, change.path, data, diff, hashes_are_real=hashes_are_real, trusts_numbers=trusts_numbers
        )

    def _blob(self, attributes: Attributes, path: str, file: File, source: File | None) -> bytes:
        if file.mode in (SYMLINK, SUBMODULE):
            return file.data
        before = source.data if source else None
        if pointer := Pointer.parse(file.data):
            if file.data != before and attributes.in_lfs(path) and pointer not in self.index.lfs_data:
                self.pointers[pointer] = path
        elif attributes.in_lfs(path) and file.data.startswith(b"version https://git-lfs"):
            raise InvalidInput(f"The patch leaves a damaged LFS pointer in {path}", _MAKE_ANEW)
        return self.index.checked_in(attributes, path, file.data, before)


def _with_paths(diffs: list[FileDiff], entries: dict[str, Entry]) -> list[Change]:
    prefixes = Prefixes.of((diff.old_name, diff.new_name) for diff in diffs if not diff.source)
    changes = []
    for diff in diffs:
        if bool(diff.source) != bool(diff.destination):
            raise InvalidInput(f"A rename or copy of {diff.source or diff.destination} lacks a line", _MAKE_ANEW)
        if diff.source and diff.destination:
            source = prefixes.without_folder(diff.source)
            path = prefixes.without_folder(diff.destination)
        else:
            is_one_sided = diff.is_new or diff.is_deleted
            source = path = prefixes.path(diff.old_name, diff.new_name, entries, is_one_sided=is_one_sided)
        changes.append(Change(diff, _checked(source), _checked(path)))
    return changes


def _checked(path: str) -> str:
    path = path.removeprefix("./")
    if "\0" in path or any(part.lower() in ("", ".", "..", ".git") for part in path.split("/")):
        raise InvalidInput(f"patch has the invalid path {path!r}", "Give paths from the repository's top")
    return path


def _starting_point(change: Change, held: File | None) -> File:
    diff = change.diff
    starts_empty = bool(diff.hunks) and not diff.is_git and all(hunk.old and not hunk.old.start for hunk in diff.hunks)
    if diff.is_new or (held is None and starts_empty):  # plain diffs have no other mark of a new file
        return File(_mode(diff.new_mode or FILE), b"")
    if held is None:
        raise Conflict(f"The patch changes {change.source}, which the branch does not have", _MAKE_ANEW)
    default_mode = held.mode if diff.is_git else FILE
    expected = _mode(diff.old_mode or default_mode)
    if expected != held.mode and not {expected, held.mode} <= {FILE, EXECUTABLE}:
        kinds = {SYMLINK: "a symlink", SUBMODULE: "a submodule"}
        cause = f"{change.source} is {kinds.get(held.mode, 'a file')}, not {kinds.get(expected, 'a file')}"
        raise Conflict(cause, _MAKE_ANEW)
    return held


def _names_old_version(change: Change, old: dict[str, File]) -> bool:
    held = old.get(change.source)
    return held is not None and not change.diff.is_new and has_hash(held.data, change.diff.old_hash)


def _check_room(kept: set[str], changes: list[Change], written: dict[str, File]) -> None:
    """git's index would silently drop whatever is in the way of a new path."""
    for change in changes:
        if (change.diff.is_new or change.diff.source) and change.path in kept:
            raise Conflict(f"The patch makes {change.path}, which already exists", _MAKE_ANEW)
    paths = kept | written.keys()
    folders: set[str] = set()
    for path in paths:
        folders.update(folders_above(path))
    if clashes := paths & folders:
        raise Conflict(f"{min(clashes)} would be both a file and a folder", _MAKE_ANEW)


def _mode(written: str) -> str:
    if written in (SYMLINK, SUBMODULE):
        return written
    if not re.fullmatch("100[0-7]{3}", written):
        raise InvalidInput(f"{written[:20]!r} is no file mode", f"Use {FILE}, or {EXECUTABLE} for an executable")
    return EXECUTABLE if int(written, 8) & 0o100 else FILE


def _commit_in(path: str, data: bytes) -> str:
    found = _SUBMODULE_TEXT.fullmatch(data)
    if not found:
        raise InvalidInput(f"The patch gives the submodule {path} no clean commit", _MAKE_ANEW)
    return found[1].decode()
