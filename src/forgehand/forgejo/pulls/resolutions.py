"""Turns a caller's choices into the files of a merge commit. Nothing that conflicts may be left."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from forgehand.core.encoding import is_utf8
from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.operations import Content
from forgehand.forgejo.files.paths import FilePath, check_new_path
from forgehand.gitstore.hunks import Hunk, MarkedFile, leftover_marker
from forgehand.gitstore.merges import Conflicted, Merged
from forgehand.gitstore.objects import FILE, Entry, Index, files_of, read_blobs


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


async def resolved_entries(index: Index, merged: Merged, files: list[Resolution]) -> dict[str, Entry | None]:
    given = [file.path for file in files]
    for path in given:
        if path not in merged.conflicts or given.count(path) > 1:
            cause = f"{path} does not conflict" if path not in merged.conflicts else f"{path} is named more than once"
            raise InvalidInput(cause, f"Name each of these once: {', '.join(merged.conflicts)}")
    if left := [path for path in merged.conflicts if path not in given]:
        raise Conflict(
            f"A conflict is left in {', '.join(left)}, so nothing was stored", "Settle each file in one call"
        )
    present = await files_of(index.git, merged.tree)
    entries: dict[str, Entry | None] = dict.fromkeys(given)
    for file in files:
        entry = await _settled(index, merged, file, present.get(file.path))
        if file.new_path and file.new_path != file.path:
            check_new_path(new := file.new_path)
            taken = (path for path, held in (present | entries).items() if held)
            if any(f"{path}/".startswith(f"{new}/") or new.startswith(f"{path}/") for path in taken):
                raise Conflict(f"Another file is in the way of {new}", "Choose another new_path")
        elif entry and re.search(r"~[0-9a-f]{40,64}$", file.path):
            raise InvalidInput(f"{file.path} is only git's name for a file that a folder displaced", "Pass new_path")
        if entry:
            entries[file.new_path or file.path] = entry
    return entries


async def _settled(index: Index, merged: Merged, chosen: Resolution, present: Entry | None) -> Entry | None:
    file, path = merged.conflicts[chosen.path], chosen.path
    if sum(map(bool, (chosen.take, chosen.hunks, chosen.content))) != 1:
        raise InvalidInput(f"{path} needs exactly one of take, hunks and content", "Correct it")
    marked = MarkedFile.of(await merged.content(index.git, file))
    if chosen.take == "delete":
        return None
    if not marked.hunks and not chosen.content:
        if chosen.take not in ("ours", "theirs"):
            raise InvalidInput(f"{path} conflicts as a whole, not in hunks", "Take ours or theirs, or give content")
        if file.ours and file.theirs and present and present.sha not in (file.ours.sha, file.theirs.sha):
            return present  # its lines merged cleanly, and only its place or mode is disputed
        return file.ours if chosen.take == "ours" else file.theirs
    sides = await _sides(index, file)
    data = _typed(chosen.content, sides, path) if chosen.content else _joined(marked, chosen, sides)
    if found := leftover_marker(data, sides):
        raise Conflict(f"{path} still has the marker {found!r}, so nothing was stored", "Remove it")
    mode = present.mode if present and present.is_file else FILE
    return Entry(mode, (await index.add_blobs([data]))[0])


async def _sides(index: Index, file: Conflicted) -> list[bytes]:
    return list(await read_blobs(index.git, (side.sha for side in (file.ours, file.theirs) if side and side.is_file)))


def _joined(marked: MarkedFile, chosen: Resolution, sides: list[bytes]) -> bytes:
    choices = chosen.hunks or [HunkChoice(chosen.take if chosen.take != "delete" else None)] * len(marked.hunks)
    if len(choices) != len(marked.hunks):
        raise Conflict(f"{chosen.path} has {len(marked.hunks)} hunks, not {len(choices)}", "Give one choice for each")
    texts = [_text(hunk, choice, sides, chosen.path) for hunk, choice in zip(marked.hunks, choices, strict=True)]
    # git ends each side of a hunk with a line end, even where the file has none.
    last = {"ours": sides[:1], "theirs": sides[1:], "both": sides[1:]}.get(choices[-1].take or "", sides)
    if not marked.settled[-1] and not any(side.endswith(b"\n") for side in last):
        texts[-1] = re.sub(rb"\r?\n\Z", b"", texts[-1])
    return marked.joined(texts)


def _text(hunk: Hunk, choice: HunkChoice, sides: list[bytes], path: str) -> bytes:
    if choice.take and not choice.text:
        return {"ours": hunk.ours, "theirs": hunk.theirs, "both": hunk.ours + hunk.theirs}[choice.take]
    if choice.take or choice.text is None:
        raise InvalidInput(f"Each hunk of {path} needs either take or text", "Correct it")
    return _typed(choice.text + "\n" * (choice.text[-1:] not in ("", "\n")), sides, path)


def _typed(text: str, sides: list[bytes], path: str) -> bytes:
    """With the line ends that both sides have."""
    if not text.isascii() and not any(map(is_utf8, sides or [b""])):
        raise InvalidInput(f"{path} is not UTF-8, so the bytes of non-ASCII text in it are unknown", "Take a side")
    is_crlf = bool(sides) and all(0 < side.count(b"\n") == side.count(b"\r\n") for side in sides)
    return re.sub(rb"\r?\n", b"\r\n", text.encode()) if is_crlf else text.encode()
