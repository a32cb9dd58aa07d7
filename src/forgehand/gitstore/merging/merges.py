"""git's three-way merge, with no working tree, and the conflicts that it leaves."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from forgehand.core.errors import Unsupported
from forgehand.gitstore.attributes import LONGEST_LINE
from forgehand.gitstore.objects import Entry, Person, attributes_of, files_of, make_commit, tree_of
from forgehand.gitstore.program import Git, GitFailed
from forgehand.gitstore.quoting import as_bytes, as_path
from forgehand.gitstore.store import Store

Side = Literal["ours", "theirs"]
SIDES: tuple[Side, Side] = ("ours", "theirs")

# Kinds of conflict, in git's words.
CONTENT = "content"
BINARY = "binary"
RENAMED_TWICE = "rename/rename"
COLLISION = "rename involved in collision"
MOVED_WITH_FOLDER = "directory rename suggested"

_STAGES = {"1": "ancestor", "2": "ours", "3": "theirs"}
_NOBODY = Person("forgehand", "", "@0 +0000")
_USE_A_CLONE = "Merge in a clone"


@dataclass
class Conflicted:
    path: str
    kinds: list[str] = field(default_factory=list)
    stages: dict[str, Entry] = field(default_factory=dict)  # by "ancestor", "ours" and "theirs"
    # git merges a renamed file before it stages it, so a stage can hold markers. These are the sides' own versions.
    originals: dict[Side, Entry] = field(default_factory=dict)
    twin: str | None = None  # the name that the other side gave to the same file
    displaced_from: str | None = None  # its real name, if a folder or a link took that and git invented another


@dataclass(frozen=True)
class Merged:
    tree: str  # with markers in the files that conflict
    conflicts: dict[str, Conflicted]
    marked: dict[str, Entry]  # the files that conflict, with each side's passages whole and the ancestor's between
    remarks: list[str]  # git's messages for conflicts that are in no single file


@dataclass(frozen=True)
class _Message:
    paths: list[str]
    kind: str | None  # None unless it describes a conflict in this merge
    text: str


@dataclass(frozen=True)
class _Outcome:
    tree: str
    is_clean: bool
    stages: dict[str, dict[str, Entry]]
    messages: list[_Message]


async def merge(store: Store, ours: str, theirs: str) -> Merged:
    """As `git merge` does with default settings, in a clone that has `ours` checked out."""
    store.place.grew = True
    plain = await _merge_tree(store, ours, theirs, "merge", b"")
    drivers = await _drivers(store.git, ours, plain)
    if drivers:
        plain = await _merge_tree(store, ours, theirs, "merge", drivers)
    _require_no_hidden_markers(plain)
    if plain.is_clean:
        return Merged(plain.tree, {}, {}, [])

    # The other styles move lines that both sides have out of a hunk, so that joining the sides would lose one copy. But
    # diff3 alone is not enough: it changes the result of a union merge, and reports conflicts between identical
    # changes.
    detailed = await _merge_tree(store, ours, theirs, "diff3", drivers)
    if not plain.stages.keys() <= detailed.stages.keys():
        _require_no_hidden_markers(detailed)
        plain = detailed
    conflicts = {path: Conflicted(path, stages=detailed.stages[path]) for path in plain.stages}
    remarks = []
    for message in detailed.messages:
        if message.kind is None:
            continue
        for path in message.paths:
            if path in conflicts and message.kind not in conflicts[path].kinds:
                conflicts[path].kinds.append(message.kind)
        if not any(path in detailed.stages for path in message.paths) and "dir" in message.kind:
            remarks.append(message.text)
    if not conflicts:
        raise Unsupported(f"The sides conflict, but in no single file: {' '.join(remarks)[:600]}", _USE_A_CLONE)

    for file in conflicts.values():
        if made_up := re.fullmatch(rf"(?s)(.*)~(?:{ours}|{theirs})(?:_\d+)?", file.path):
            file.displaced_from = made_up[1]
    if any(message.kind in (RENAMED_TWICE, COLLISION) for message in detailed.messages):
        trees = {"ours": await files_of(store.git, ours), "theirs": await files_of(store.git, theirs)}
        _trace_renames(conflicts, detailed.messages, trees)
    present = await files_of(store.git, detailed.tree)
    marked = {path: present[path] for path in conflicts if path in present}
    return Merged(plain.tree, conflicts, marked, remarks)


async def replay(store: Store, onto: str, before: str | None, after: str | None) -> Merged:
    """Applies what changed between two commits to a third, as a cherry-pick does. None means an empty tree."""
    git = store.git
    # Before 2.40, merge-tree takes no base, so it is given a history in which `before` is the merge base.
    base = await make_commit(git, await tree_of(git, before), [], "base", _NOBODY)
    ours = await make_commit(git, f"{onto}^{{tree}}", [base], "ours", _NOBODY)
    theirs = await make_commit(git, await tree_of(git, after), [base], "theirs", _NOBODY)
    return await merge(store, ours, theirs)


async def _merge_tree(store: Store, ours: str, theirs: str, style: str, attributes: bytes) -> _Outcome:
    with store.place.slot.drafting() as attributes_file:
        attributes_file.write_bytes(attributes)
        config = [
            ("core.attributesFile", str(attributes_file)),
            ("merge.conflictStyle", style),
            ("merge.verbosity", "5"),  # also names the files of a merge between several ancestors
        ]
        result = await store.git.run("merge-tree", "--write-tree", "-z", "--messages", ours, theirs, config=config)
    if "unrelated histories" in result.errors:
        raise Unsupported("The two sides share no history, so they cannot be merged", "Check the branches")
    if result.status not in (0, 1) or not result.output:
        raise GitFailed(f"git merge-tree failed: {result.reason}", "Try again")
    fields = map(as_path, result.output.split(b"\0"))
    tree = next(fields)
    stages: dict[str, dict[str, Entry]] = {}
    while line := next(fields, ""):
        facts, _, path = line.partition("\t")
        mode, sha, stage = facts.split()
        stages.setdefault(path, {})[_STAGES[stage]] = Entry(mode, sha)
    return _Outcome(tree, result.status == 0, stages, list(_messages(fields)))


def _messages(fields: Iterator[str]) -> Iterator[_Message]:
    while (count := next(fields, "")).isdigit():
        paths = [next(fields) for _ in range(int(count))]
        conflict = re.fullmatch(r"CONFLICT ?\((.*)\)", next(fields))
        text = next(fields).strip()
        if conflict and not text.startswith("From inner merge:"):
            yield _Message(paths, conflict[1].replace("contents", CONTENT), text)
        else:
            yield _Message(paths, None, text)


async def _drivers(git: Git, ours: str, outcome: _Outcome) -> bytes:
    """An attributes file for the paths whose content git merged. A bare repository ignores its own `.gitattributes`.

    Only git's built-in drivers are passed on. With any other name, git merges text unless the user has set it up.
    """
    paths = {path for message in outcome.messages for path in message.paths}
    if not paths:
        return b""
    attributes = await attributes_of(git, ours)
    lines = []
    for path in sorted(paths):
        driver = attributes.of(path).get("merge")
        if driver in (False, "binary") or attributes.in_lfs(path):
            lines.append(_attribute_line(path, b"-merge"))
        elif driver == "union":
            lines.append(_attribute_line(path, b"merge=union"))
    return b"".join(lines)


def _attribute_line(path: str, attribute: bytes) -> bytes:
    glob = re.sub(rb"[*?\[\\]", rb"\\\g<0>", as_bytes(path))
    quoted = re.sub(rb'[\x00-\x1f"\\]', lambda found: b"\\%03o" % found[0][0], glob)
    line = b'"/%b" %b\n' % (quoted, attribute)
    if len(line) > LONGEST_LINE:
        raise Unsupported(f"The path {path[:100]}… is too long to be merged as .gitattributes says", _USE_A_CLONE)
    return line


def _require_no_hidden_markers(outcome: _Outcome) -> None:
    """git can call a file clean though it wrote markers into it, as when a rename collides with an empty file."""
    conflicting = {*outcome.stages, *(path.rpartition("~")[0] for path in outcome.stages)}
    for message in outcome.messages:
        if message.kind == COLLISION and message.paths[0] not in conflicting:
            new, old = message.paths
            raise Unsupported(f"Both sides changed {old}, and its new name {new} is also another file's", _USE_A_CLONE)


def _trace_renames(
    conflicts: dict[str, Conflicted], messages: list[_Message], trees: dict[str, dict[str, Entry]]
) -> None:
    """Finds the sides' own versions of files that git merged under their old names, and then staged."""
    by_name: dict[tuple[str, str], Conflicted] = {}
    for file in conflicts.values():
        for stage in file.stages:
            by_name[file.displaced_from or file.path, stage] = file
    moved_from = {message.paths[0]: message.paths[1] for message in messages if message.kind == MOVED_WITH_FOLDER}
    binary = {message.paths[0] for message in messages if message.kind == BINARY}

    def trace(side: Side, name: str, old: str) -> Conflicted:
        file = by_name.get((name, side))
        original = trees[side].get(name) or trees[side].get(moved_from.get(name, name))
        if not file or not original or "\n" in name + old:  # a marker's label, which holds the name, must be one line
            raise Unsupported(f"The renames of {old} are too tangled to be settled here", _USE_A_CLONE)
        file.originals[side] = original
        # Where git cannot merge by lines, it stages our content for their side too.
        if side == "theirs" and (old in binary or not original.is_file):
            file.stages[side] = original
            if original.is_file and BINARY not in file.kinds:
                file.kinds.append(BINARY)
        return file

    for message in messages:
        if message.kind == COLLISION:
            new, old = message.paths
            renamer: Side = "theirs" if old in trees["ours"] else "ours"
            trace(renamer, new, old)
        elif message.kind == RENAMED_TWICE:
            old, our_name, their_name = message.paths
            ours = trace("ours", our_name, old)
            theirs = trace("theirs", their_name, old)
            ours.twin, theirs.twin = theirs.path, ours.path
