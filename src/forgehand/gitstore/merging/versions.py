"""The two versions of a conflicting file, and the exact bytes that taking one of them gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from forgehand.core.errors import Unsupported
from forgehand.gitstore.lfs import Pointer
from forgehand.gitstore.merging.hunks import RENAMED_MARKER_SIZE, Hunk, MarkedFile, has_gits_markers
from forgehand.gitstore.merging.merges import BINARY, SIDES, Conflicted, Merged, Side
from forgehand.gitstore.objects import FILE, Entry, read_blobs
from forgehand.gitstore.program import Git

Take = Literal["ours", "theirs", "both"]

_NO_HUNKS = MarkedFile([b""], [])


@dataclass(frozen=True)
class Versions:
    file: Conflicted
    staged: dict[Side, bytes]  # of the sides that have an ordinary file
    own: dict[Side, bytes]  # the same, but never with markers
    marked: MarkedFile  # to show
    by_hunks: bool  # False if it conflicts as a whole
    merged_cleanly: bytes | None = None  # set if only its path or its mode conflicts

    @property
    def hunks(self) -> list[Hunk]:
        return self.marked.hunks if self.by_hunks else []

    def joined(self, choices: Sequence[Take | bytes]) -> bytes:
        """The file with a side or some lines in the place of each hunk."""
        data = _joined(self.marked, choices, self.own)
        # A marker holds the file's name, so a name with a line break spills into the text.
        known: set[bytes] = set()
        for text in (*self.own.values(), *choices):
            if isinstance(text, bytes):
                known |= _bare(text)
        if not self.file.originals and not _bare(data) <= known:
            raise self._too_tangled()
        return self._without_markers(data)

    def whole(self, side: Side) -> bytes | None:
        """A side's file, including what merged cleanly. None if its staged version can be used as it is."""
        if self.merged_cleanly is not None:
            return self.merged_cleanly
        staged = self.staged.get(side)
        if staged is None or staged == self.own[side] or not has_gits_markers(staged):
            return None
        inner = MarkedFile.of(staged, RENAMED_MARKER_SIZE)
        if Pointer.parse(self.own[side]):
            return self.own[side]
        return self._without_markers(_joined(inner, [side] * len(inner.hunks), self.own))

    def mode(self, side: Side = "ours") -> str:
        """The merged mode of an ordinary file. `side` decides where the modes conflict too."""
        modes = {name: entry.mode for name, entry in self.file.stages.items() if entry.is_file}
        other = "theirs" if side == "ours" else "ours"
        if side not in modes:
            return modes.get(other, FILE)
        if other in modes and modes[side] == modes.get("ancestor"):
            return modes[other]
        return modes[side]

    def _without_markers(self, data: bytes) -> bytes:
        if has_gits_markers(data) and not any(map(has_gits_markers, self.own.values())):
            raise self._too_tangled()
        return data

    def _too_tangled(self) -> Unsupported:
        return Unsupported(f"git's markers in {self.file.path} cannot be told from its text", "Give its whole content")


async def versions_of(git: Git, merged: Merged, file: Conflicted, *, even_binary: bool = False) -> Versions:
    """A binary file can be large, so it is read only on request."""
    if BINARY in file.kinds and not file.originals and not even_binary:
        return Versions(file, {}, {}, _NO_HUNKS, by_hunks=False)
    stages = {side: file.stages[side] for side in SIDES if side in file.stages}
    originals = file.originals
    if file.twin and len(stages) == 1:
        originals = merged.conflicts[file.twin].originals | originals
    staged = await _texts(git, stages)
    own = staged | await _texts(git, originals)
    if not staged or BINARY in file.kinds or any(map(Pointer.parse, own.values())):
        return Versions(file, staged, own, _NO_HUNKS, by_hunks=False)

    if len(staged) == 1:
        (text,) = staged.values()
        marked = MarkedFile.of(text, RENAMED_MARKER_SIZE) if originals else _NO_HUNKS
        return Versions(file, staged, own, marked, by_hunks=len(own) == 2)
    present = next(await read_blobs(git, [merged.marked[file.path].sha]))
    if not has_gits_markers(present):
        return Versions(file, staged, own, _NO_HUNKS, by_hunks=False, merged_cleanly=present)
    is_nested = any(has_gits_markers(staged[side]) for side in originals)
    return Versions(file, staged, own, MarkedFile.of(present), by_hunks=not is_nested)


async def _texts(git: Git, entries: dict[Side, Entry]) -> dict[Side, bytes]:
    """The contents of the entries that are ordinary files."""
    shas = {side: entry.sha for side, entry in entries.items() if entry.is_file}
    if not shas:
        return {}
    return dict(zip(shas, await read_blobs(git, shas.values()), strict=True))


def _joined(marked: MarkedFile, choices: Sequence[Take | bytes], own: dict[Side, bytes]) -> bytes:
    texts = [_passage(hunk, choice) for hunk, choice in zip(marked.hunks, choices, strict=True)]
    if texts and texts[-1] and not marked.settled[-1]:
        texts[-1] = _ended(texts[-1], marked.hunks[-1], choices[-1], own)
    return marked.joined(texts)


def _passage(hunk: Hunk, choice: Take | bytes) -> bytes:
    if isinstance(choice, bytes):
        return choice
    if choice == "both" and hunk.ours != hunk.theirs:
        return hunk.ours + hunk.theirs
    return hunk.theirs if choice == "theirs" else hunk.ours


def _ended(text: bytes, hunk: Hunk, choice: Take | bytes, own: dict[Side, bytes]) -> bytes:
    """The file's last passage, without the line end that git gave it if its side has none."""
    if isinstance(choice, bytes):
        if any(side.endswith(b"\n") for side in own.values()):
            return text
        return text.removesuffix(b"\n").removesuffix(b"\r")
    last: Side = "ours" if choice == "ours" or not hunk.theirs else "theirs"
    unended = own[last].rpartition(b"\n")[2]
    if not unended:
        return text
    return text[: text.rfind(b"\n", 0, -1) + 1] + unended


def _bare(text: bytes) -> set[bytes]:
    return {line.rstrip(b"\r") for line in text.split(b"\n")} - {b""}
