"""Turns a caller's choices into the files of a merge commit. No conflict may remain."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Literal

from forgehand.core.encoding import is_utf8
from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.operations import Content
from forgehand.forgejo.domain.files.paths import FilePath, check_new_path
from forgehand.gitstore.attributes import Attributes, folders_above
from forgehand.gitstore.lfs import Pointer
from forgehand.gitstore.merging.hunks import leftover_marker
from forgehand.gitstore.merging.merges import MOVED_WITH_FOLDER, Conflicted, Merged, Side
from forgehand.gitstore.merging.versions import Take, Versions, versions_of
from forgehand.gitstore.objects import Entry, Index, attributes_among, files_of, index_of, read_blobs
from forgehand.gitstore.store import Store


@dataclass(frozen=True)
class HunkChoice:
    take: Literal["ours", "theirs", "both"] | None = None
    text: Annotated[Content | None, "In place of the lines between the markers"] = None


@dataclass(frozen=True)
class Resolution:
    path: str
    take: Annotated[Literal["ours", "theirs", "both", "delete"] | None, "For every hunk. Clean changes stay"] = None
    hunks: Annotated[list[HunkChoice] | None, "One for each hunk, in order"] = None
    content: Annotated[str | None, "The whole file"] = None
    new_path: Annotated[FilePath | None, "To keep it under another name"] = None


@dataclass(frozen=True)
class _Kept:
    """A file that stays, before `.gitattributes` has been applied to it."""

    file: Conflicted
    path: str
    entry: Entry
    is_typed: bool


async def resolved_tree(store: Store, merged: Merged, files: list[Resolution]) -> str:
    _require_each_once(merged, files)
    async with index_of(store, merged.tree) as index:
        kept: dict[str, _Kept] = {}
        for chosen in files:
            file = merged.conflicts[chosen.path]
            if entry := await _settled(index, merged, chosen):
                is_typed = bool(chosen.content) or any(not hunk.take for hunk in chosen.hunks or [])
                path = chosen.new_path or file.displaced_from or file.path
                kept[file.path] = _Kept(file, path, entry, is_typed)
        _require_no_file_lost(merged, files, kept)

        everything = await files_of(store.git, merged.tree)
        clean = {path: entry for path, entry in everything.items() if path not in merged.conflicts}
        _require_room(list(clean), list(kept.values()))
        attributes = await attributes_among(store.git, clean | {one.path: one.entry for one in kept.values()})
        entries: dict[str, Entry | None] = dict.fromkeys(merged.conflicts)
        for one in kept.values():
            entries[one.path] = await _checked_in(index, attributes, one)
        await index.put(entries, merged.tree)
        return await index.tree()


def _require_each_once(merged: Merged, files: list[Resolution]) -> None:
    given = Counter(file.path for file in files)
    name_each = f"Name each of these once: {', '.join(merged.conflicts)}"
    for path, count in given.items():
        if path not in merged.conflicts:
            raise InvalidInput(f"{path} does not conflict", name_each)
        if count > 1:
            raise InvalidInput(f"{path} is named more than once", name_each)
    left = [path for path in merged.conflicts if path not in given]
    if left:
        cause = f"A conflict is left in {', '.join(left)}, so nothing was stored"
        raise Conflict(cause, "Settle each file in one call")


def _require_no_file_lost(merged: Merged, files: list[Resolution], kept: dict[str, _Kept]) -> None:
    """Taking the side that lacks a path removes the file there. That is intended only if the side has no such file."""
    for chosen in files:
        file = merged.conflicts[chosen.path]
        if file.path in kept:
            continue
        if chosen.new_path and chosen.new_path != file.path:
            cause = f"Taking {chosen.take} removes {file.path}, so nothing is left for {chosen.new_path}"
            raise InvalidInput(cause, "Take the side that has the file, or leave out new_path")
        if chosen.take == "delete":
            continue
        if file.twin and file.twin not in kept:
            cause = f"Both sides keep {file.path}, one of them as {file.twin}, but these choices remove both names"
            raise InvalidInput(cause, "Take the side that has the name you want, or take delete for both")
        if file.kinds == [MOVED_WITH_FOLDER]:
            cause = f"{chosen.take} did not delete {file.path}, but renamed the folder that it was put in"
            raise InvalidInput(cause, "Take the other side to keep the file, here or at new_path, or take delete")


def _require_room(clean: list[str], kept: list[_Kept]) -> None:
    names = Counter([*clean, *(one.path for one in kept)])
    folders: set[str] = set()
    for path in names:
        folders.update(folders_above(path))
    for one in kept:
        if one.path == one.file.path:
            continue
        if one.path != one.file.displaced_from:
            check_new_path(one.path)
        if names[one.path] == 1 and one.path not in folders and names.keys().isdisjoint(folders_above(one.path)):
            continue
        if one.path == one.file.displaced_from:
            cause = f"{one.file.path} is only git's name for {one.path}, whose place a folder or another file has taken"
            raise InvalidInput(cause, "Pass new_path")
        raise Conflict(f"Another file is in the way of {one.path}", "Choose another new_path")


async def _settled(index: Index, merged: Merged, chosen: Resolution) -> Entry | None:
    given = [way for way in (chosen.take, chosen.hunks, chosen.content) if way]
    if len(given) != 1:
        raise InvalidInput(f"{chosen.path} needs exactly one of take, hunks and content", "Correct it")
    if chosen.take == "delete":
        return None
    file = merged.conflicts[chosen.path]
    if chosen.take in ("ours", "theirs") and chosen.take not in file.stages:
        return None
    versions = await versions_of(index.git, merged, file, even_binary=bool(chosen.content))
    side: Side = "theirs" if chosen.take == "theirs" else "ours"

    if chosen.content:
        _require_ordinary_file(file)
        data = _typed(chosen.content, versions)
    elif versions.hunks:
        hunks = chosen.hunks or [HunkChoice(chosen.take) for _ in versions.hunks]
        data = versions.joined(_choices(hunks, versions))
    elif chosen.take != side:
        raise InvalidInput(f"{file.path} conflicts as a whole, not in hunks", "Take ours or theirs, or give content")
    elif (whole := versions.whole(side)) is not None:
        data = whole
    else:
        staged = file.stages[side]
        if not staged.is_file:
            return staged
        return Entry(versions.mode(side), staged.sha)
    (sha,) = await index.add_blobs([data])
    return Entry(versions.mode(side), sha)


def _require_ordinary_file(file: Conflicted) -> None:
    sides = [entry for name, entry in file.stages.items() if name != "ancestor"]
    if sides and not any(entry.is_file for entry in sides):
        raise InvalidInput(f"{file.path} is a link or a submodule, so it takes no content", "Take ours or theirs")


def _choices(hunks: list[HunkChoice], versions: Versions) -> list[Take | bytes]:
    path = versions.file.path
    if len(hunks) != len(versions.hunks):
        raise Conflict(f"{path} has {len(versions.hunks)} hunks, not {len(hunks)}", "Give one choice for each")
    choices: list[Take | bytes] = []
    for hunk in hunks:
        if hunk.take and not hunk.text:
            choices.append(hunk.take)
        elif hunk.take or hunk.text is None:
            raise InvalidInput(f"Each hunk of {path} needs either take or text", "Correct it")
        elif hunk.text == "" or hunk.text.endswith("\n"):
            choices.append(_typed(hunk.text, versions))
        else:
            choices.append(_typed(hunk.text + "\n", versions))
    return choices


def _typed(text: str, versions: Versions) -> bytes:
    """The typed text, with the line ends that both sides use."""
    path = versions.file.path
    sides = list(versions.own.values())
    if not text.isascii() and sides and not any(map(is_utf8, sides)):
        raise InvalidInput(f"{path} is not UTF-8, so the bytes of non-ASCII text in it are unknown", "Take a side")
    data = text.encode()
    if found := leftover_marker(data, sides):
        raise Conflict(f"{path} still has the marker {found!r}, so nothing was stored", "Remove it")
    if sides and all(map(_has_only_crlf, sides)):
        return re.sub(rb"\r?\n", b"\r\n", data)
    return data


def _has_only_crlf(data: bytes) -> bool:
    return b"\n" in data and data.count(b"\n") == data.count(b"\r\n")


async def _checked_in(index: Index, attributes: Attributes, kept: _Kept) -> Entry:
    """The file as `git add` would store it. Content taken from the sides is already converted, except for LFS."""
    is_moved = kept.path not in (kept.file.path, kept.file.displaced_from)
    if not kept.entry.is_file or not (kept.is_typed or is_moved or attributes.in_lfs(kept.path)):
        return kept.entry
    data = next(await read_blobs(index.git, [kept.entry.sha]))
    if not kept.is_typed and not attributes.in_lfs(kept.path):
        if Pointer.parse(data):
            cause = f"{kept.file.path} is in LFS, but .gitattributes does not send {kept.path} there"
            raise InvalidInput(cause, "Choose another new_path")
        return kept.entry
    ours = kept.file.stages.get("ours")
    before = None
    if ours and ours.is_file and not is_moved:
        before = next(await read_blobs(index.git, [ours.sha]))
    return Entry(kept.entry.mode, await index.check_in(attributes, kept.path, data, before))
