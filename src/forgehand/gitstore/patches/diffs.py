"""Reads a unified diff into what it says of each file. No line that may be a change is skipped."""

import re
from dataclasses import dataclass, field

from forgehand.core.errors import InvalidInput
from forgehand.gitstore.patches.binary import BinaryChange, read_binary
from forgehand.gitstore.patches.hunks import Hunk, is_signature, read_hunk, shown, starts_file
from forgehand.gitstore.patches.names import NO_FILE, name_and_absence, names_in_git_header
from forgehand.gitstore.quoting import as_path, unquoted

_GIT_FIELD = re.compile(
    rb"(old mode|new mode|deleted file mode|new file mode|(?:rename|copy) (?:from|to)|(?:dis)?similarity index|index)"
    rb" (.*?)\r?"
)
_HASHES = re.compile(r"([0-9a-f]{4,64})\.\.([0-9a-f]{4,64})(?: (\d{6}))? *")
# What a tool prints instead of a change that it cannot or will not show.
_NOT_CARRIED = re.compile(
    rb"(?:Binary files|Files|Symbolic links) .* differ|Only in .+: .+|File .+ is a .+ while file .+"
    rb"|Submodule \S+ (?:\w+\.\.+\w+|contains ).*|Cannot display: .*|Binary file .+ has changed|Property changes on: .+"
    rb"|\* Unmerged path .+"
)
_OTHER_FORMAT = re.compile(rb"diff --(?:cc|combined) |@@@|\*{15}\r?$|\d+(?:,\d+)?[acd]\d+(?:,\d+)?\r?$|\x1b\[")
_BETWEEN_FILES = (b"diff ", b"Index: ", b"Common subdirectories: ", b"base-commit: ")
_AS_GIT_PRINTS = "Give it as git diff prints it, with no colours, indentation or quotation marks"


@dataclass
class FileDiff:
    old_name: str | None = None  # as written, with any prefix
    new_name: str | None = None
    is_git: bool = False
    is_new: bool = False
    is_deleted: bool = False
    may_be_deleted: bool = False  # GNU diff marks that by a date, which a real file can have too
    old_mode: str | None = None
    new_mode: str | None = None
    old_hash: str | None = None
    new_hash: str | None = None
    source: str | None = None  # of a rename or copy
    destination: str | None = None
    is_copy: bool = False
    hunks: list[Hunk] = field(default_factory=list)
    binary: BinaryChange | None = None
    lacks_content: bool = False  # "Binary files differ"


def diffs_in(text: bytes, *, is_unbroken: bool = False) -> list[FileDiff]:
    """With `is_unbroken`, nothing may come between the files: in a mail, a diff before a gap may only be quoted."""
    lines = text.split(b"\n")[:-1]
    commit_lines = [line for line in lines if re.match(rb"commit [0-9a-f]{7,64}\b", line)]
    if len(commit_lines) > 1:
        raise InvalidInput("patch is a log of several commits", "Make it with git format-patch --stdout")
    files: list[FileDiff] = []
    at = after_last = 0
    is_signed = False
    while at < len(lines):
        if lines[at].startswith(b"diff --git ") or starts_file(lines, at):
            gap = [line for line in lines[after_last:at] if not line.startswith((*_BETWEEN_FILES, b"====="))]
            if is_unbroken and files and gap:
                cause = f"A mail has a gap before {shown(lines[at])!r}, so the diff above it may belong to its message"
                raise InvalidInput(cause, "Make the mail with its diffstat, as git format-patch does by default")
            file, at = _read_file(lines, at)
            files.append(file)
            after_last = at
            continue
        if files and is_signature(lines, at):
            is_signed = True
        if not is_signed or lines[at].startswith(b"@@"):
            last = files[-1] if files else None
            _check_stray(lines, at, after_last, last)
        at += 1
    if not files:
        raise InvalidInput("patch is no unified diff", _AS_GIT_PRINTS)
    return files


def _check_stray(lines: list[bytes], at: int, after_last: int, last: FileDiff | None) -> None:
    """Refuses a line outside any diff, unless it is clearly prose."""
    line = lines[at]
    if _NOT_CARRIED.fullmatch(line.removesuffix(b"\r")):
        raise not_carried(repr(shown(line)))
    if _OTHER_FORMAT.match(line):
        raise InvalidInput(f"patch is no unified diff: it has the line {shown(line)!r}", _AS_GIT_PRINTS)
    if not last and line.startswith((b"@@", b"+++ ")):
        raise InvalidInput(f"{shown(line)!r} is not part of a whole diff", "Start each file with ---, +++ and @@")
    if not last or not line.strip() or line.startswith(_BETWEEN_FILES):
        return
    ended_as_counted = not last.hunks or last.hunks[-1].is_counted
    if at == after_last or not ended_as_counted or line.startswith((b"+", b"-", b"@@")):
        first = next(line for line in lines[after_last:] if line.strip())
        if first.startswith(b"Index: ") and line.startswith(b"====="):
            return
        raise InvalidInput(f"A hunk of patch breaks off at {shown(first)!r}", "Start each line with a space, + or -")


def not_carried(what: str) -> InvalidInput:
    next_step = "Make it with git diff --binary, or with diff -ruN if all files are text"
    return InvalidInput(f"patch names a change without its content: {what}", next_step)


def _read_file(lines: list[bytes], at: int) -> tuple[FileDiff, int]:
    file = FileDiff()
    if lines[at].startswith(b"diff --git "):
        file.is_git = True
        file.old_name, file.new_name = names_in_git_header(lines[at].removeprefix(b"diff --git ").rstrip(b"\r"))
        at += 1
        while at < len(lines) and (found := _GIT_FIELD.fullmatch(lines[at])):
            _note_field(file, found[1].decode(), as_path(unquoted(found[2])))
            at += 1
        if at < len(lines) and lines[at].startswith(b"Binary files "):
            file.lacks_content = True
            return file, at + 1
        if at < len(lines) and lines[at].startswith(b"GIT binary patch"):
            file.binary, at = read_binary(lines, at + 1)
            return file, at
    if starts_file(lines, at):
        _note_names(file, lines[at][4:], lines[at + 1][4:])
        at += 2
    while (start := _next_hunk(lines, at)) is not None:
        hunk, at = read_hunk(lines, start)
        file.hunks.append(hunk)
    return file, at


def _next_hunk(lines: list[bytes], at: int) -> int | None:
    while at < len(lines) and not lines[at].strip():
        at += 1
    if at < len(lines) and re.match(rb"@@(?!@)", lines[at]):
        return at
    return None


def _note_field(file: FileDiff, name: str, value: str) -> None:
    if name in ("old mode", "deleted file mode"):
        file.old_mode = value.strip()
        file.is_deleted = name == "deleted file mode"
    elif name in ("new mode", "new file mode"):
        file.new_mode = value.strip()
        file.is_new = name == "new file mode"
    elif name.endswith(" from"):
        file.source = value
        file.is_copy = name == "copy from"
    elif name.endswith(" to"):
        file.destination = value
    elif name == "index" and (hashes := _HASHES.fullmatch(value)):
        file.old_hash, file.new_hash = hashes[1], hashes[2]
        file.old_mode = file.old_mode or hashes[3]


def _note_names(file: FileDiff, old: bytes, new: bytes) -> None:
    old_name, _ = name_and_absence(old)
    new_name, file.may_be_deleted = name_and_absence(new)
    file.is_new = file.is_new or old_name == NO_FILE
    file.is_deleted = file.is_deleted or new_name == NO_FILE
    if file.is_git and file.old_name and not file.source:
        if old_name not in (NO_FILE, file.old_name) or new_name not in (NO_FILE, file.new_name):
            cause = f"The header lines of {file.new_name} name different files"
            raise InvalidInput(cause, "Use the same names after diff --git, --- and +++")
        return
    file.old_name = None if old_name == NO_FILE else old_name
    file.new_name = None if new_name == NO_FILE else new_name
