"""git's three-way merge, with no working tree, and the conflicts that it leaves."""

import re
from dataclasses import dataclass, field

from forgehand.core.errors import Unsupported
from forgehand.gitstore.objects import Entry, Person, make_commit, read_blobs, tree_of
from forgehand.gitstore.program import Git, GitFailed
from forgehand.gitstore.quoting import as_path

_NOBODY = Person("forgehand", "", "@0 +0000")


@dataclass
class Conflicted:
    path: str
    kinds: list[str] = field(default_factory=list)  # in git's words, such as modify/delete
    sides: dict[int, Entry] = field(default_factory=dict)  # by git's stage: 1 the ancestor, 2 ours, 3 theirs

    @property
    def ours(self) -> Entry | None:
        return self.sides.get(2)

    @property
    def theirs(self) -> Entry | None:
        return self.sides.get(3)


@dataclass(frozen=True)
class Merged:
    tree: str  # with markers in the files that conflict
    conflicts: dict[str, Conflicted]

    async def content(self, git: Git, file: Conflicted) -> bytes:
        """With git's markers. Empty unless both sides have an ordinary file there."""
        if not (file.ours and file.theirs and file.ours.is_file and file.theirs.is_file):
            return b""
        result = await git.run("rev-parse", "--verify", "--quiet", f"{self.tree}:{file.path}")
        return b"" if result.status else next(await read_blobs(git, [result.output.decode().strip()]))


async def merge(git: Git, ours: str, theirs: str) -> Merged:
    result = await git.run("merge-tree", "--write-tree", "-z", "--messages", ours, theirs)
    if "unrelated histories" in result.errors:
        raise Unsupported("The two sides share no history, so they cannot be merged", "Check the branches")
    if result.status > 1 or not result.output:
        raise GitFailed(f"git merge-tree failed: {result.reason}", "Try again")
    tree, *fields = map(as_path, result.output.split(b"\0"))
    rest = iter(fields)
    conflicts: dict[str, Conflicted] = {}
    for line in iter(lambda: next(rest, ""), ""):
        facts, _, path = line.partition("\t")
        mode, sha, stage = facts.split()
        conflicts.setdefault(path, Conflicted(path)).sides[int(stage)] = Entry(mode, sha)
    unplaced = []
    while (count := next(rest, "")).isdigit():
        paths, kind, message = [next(rest) for _ in range(int(count))], next(rest), next(rest)
        if named := re.fullmatch(r"CONFLICT ?\((.*)\)", kind):
            for path in conflicts.keys() & paths:
                conflicts[path].kinds.append(named[1].replace("contents", "content"))
            unplaced.append(message.strip())
    if result.status and not conflicts:
        raise Unsupported(f"The sides conflict, but in no single file: {' '.join(unplaced)[:600]}", "Merge in a clone")
    return Merged(tree, conflicts)


async def replay(git: Git, onto: str, before: str | None, after: str | None) -> Merged:
    """Applies what changed between two commits to a third, as a cherry-pick does. None stands for no files."""
    # Before 2.40, merge-tree takes no base, so it is given a history in which `before` is that.
    base = await make_commit(git, await tree_of(git, before), [], "base", _NOBODY)
    ours = await make_commit(git, f"{onto}^{{tree}}", [base], "ours", _NOBODY)
    theirs = await make_commit(git, await tree_of(git, after), [base], "theirs", _NOBODY)
    return await merge(git, ours, theirs)
