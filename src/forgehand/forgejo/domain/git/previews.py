"""A commit's dry run: whether the forge would take it, as far as that can be read, and what it would change."""

import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from difflib import unified_diff
from functools import partial

from forgehand.core.encoding import is_utf8
from forgehand.core.errors import Forbidden
from forgehand.core.records import Record
from forgehand.core.shares import in_thread
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.destinations import USE_NEW_BRANCH, Destination, Target, turn_at
from forgehand.forgejo.domain.git.pushing import Build, ask_for_write_scope, existing_parent
from forgehand.forgejo.domain.git.store import committer, holding
from forgehand.gitstore.history import changed_paths
from forgehand.gitstore.objects import SUBMODULE, Entry, files_of, read_blobs
from forgehand.gitstore.store import Store

LARGEST_COMPARED = 200_000  # bytes
_MOST_FILES = 50
_MOST_FILE_CHARACTERS = 2_000
_MOST_CHARACTERS = 12_000


class _RawAccess(Record, frozen=True):
    protected: bool = False
    user_can_push: bool = False


class _RawRule(Record, frozen=True):
    rule_name: str = ""
    enable_push: bool = False
    protected_file_patterns: str = ""
    unprotected_file_patterns: str = ""


@dataclass(frozen=True)
class Side:
    """A file before or after the commit."""

    path: str
    sha: str
    mode: str | None
    read: Callable[[], Awaitable[bytes | None]]  # None if it is too large to compare


Pair = tuple[Side | None, Side | None]


@dataclass(frozen=True)
class FilePreview:
    path: str
    from_path: str | None
    before_sha: str | None  # None for a new file
    after_sha: str | None  # None for a deleted one
    mode: str | None  # only if it changes
    diff: str | None


@dataclass(frozen=True)
class Preview:
    dry_run: bool
    branch: str
    file_count: int
    note: str
    files: list[FilePreview]


async def rehearse(repo: Repo, destination: Destination, build: Build) -> Preview:
    """Like `land`, but nothing leaves this machine."""
    async with turn_at(repo, destination) as target:
        parent = await existing_parent(target)
        me = await committer(repo, target.about)
        async with holding(repo, parent) as store:
            return await preview_of_tree(target, store, parent, await build(store, parent, me))


async def preview_of_tree(target: Target, store: Store, parent: str, tree: str) -> Preview:
    old, new = await files_of(store.git, parent), await files_of(store.git, tree)

    async def read(entry: Entry) -> bytes | None:
        if entry.mode == SUBMODULE:
            return f"Subproject commit {entry.sha}\n".encode()
        return None if entry.size > LARGEST_COMPARED else next(await read_blobs(store.git, [entry.sha]))

    def side(path: str, entry: Entry | None) -> Side | None:
        return Side(path, entry.sha, entry.mode, partial(read, entry)) if entry else None

    paths = await changed_paths(store.git, parent, tree)
    return await preview(target, [(side(path, old.get(path)), side(path, new.get(path))) for path in paths])


async def preview(target: Target, pairs: Sequence[Pair]) -> Preview:
    notes = ["Nothing was stored"]
    if not await _require_may_push(target, {side.path for pair in pairs for side in pair if side}):
        notes.append("Only an administrator can read the protection rules in full, so one may still refuse it")
    if len(pairs) > _MOST_FILES:
        notes.append(f"Only the first {_MOST_FILES} files are shown")
    files = []
    room = _MOST_CHARACTERS
    for old, new in pairs[:_MOST_FILES]:
        diff = await _diff(old, new, min(room, _MOST_FILE_CHARACTERS))
        room -= len(diff)
        named = new or old
        assert named
        from_path = old.path if old and old.path != named.path else None
        mode = f"{old.mode} → {new.mode}" if old and new and old.mode != new.mode else None
        shas = old.sha if old else None, new.sha if new else None
        files.append(FilePreview(named.path, from_path, *shas, mode, diff or None))
    return Preview(True, target.branch, len(pairs), ". ".join(notes), files)


async def _diff(old: Side | None, new: Side | None, room: int) -> str:
    if old and new and old.sha == new.sha:
        return ""
    if room <= 0:
        return "[no room for its diff]"
    texts = []
    for side in (old, new):
        data = await side.read() if side else b""
        if data is None or len(data) > LARGEST_COMPARED:
            return "[too large to compare]"
        if b"\0" in data or not is_utf8(data):
            return "[not UTF-8 text]"
        texts.append(re.findall(r"[^\n]*\n|[^\n]+", data.decode()))
    lines = (await in_thread(lambda: list(unified_diff(texts[0], texts[1]))))[2:]
    diff = "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
    return diff if len(diff) <= room else f"{diff[:room]}… and {len(diff) - room:,} more characters"


async def _require_may_push(target: Target, paths: Collection[str]) -> bool:
    """Raises what the write would. False if a rule that this user cannot read may apply."""
    repo, branch = target.repo, target.branch
    await ask_for_write_scope(repo)
    access = None if target.is_new else await repo.find(_RawAccess, "branches", branch)
    if not target.about.permissions.push and not (access and access.user_can_push):
        raise Forbidden(f"The user may only read {repo.full_name}", "Ask for write access, or fork it")
    if target.is_new:
        await target.require_free_name()
    if access and not access.protected:
        return True
    rules = await repo.find_visible(list[_RawRule], "branch_protections")
    rule = next((rule for rule in rules or [] if _fits(rule.rule_name, branch, "/")), _RawRule(enable_push=True))
    may_push = access.user_can_push if access else rule.enable_push
    if not may_push and not all(_is_among(path, rule.unprotected_file_patterns) for path in paths):
        raise Forbidden(f"The branch {branch} is protected against this write", USE_NEW_BRANCH)
    if any(_is_among(path, rule.protected_file_patterns) for path in paths):
        raise Forbidden(f"A protection rule of {branch} covers one of these files", USE_NEW_BRANCH)
    return rules is not None


def _is_among(path: str, patterns: str) -> bool:
    return any(_fits(pattern.strip(), path.lower(), "./") for pattern in patterns.lower().split(";"))


def _fits(pattern: str, name: str, separators: str) -> bool:
    """The forge's globs, in which one star stops at a separator."""
    wildcards = {"**": ".*", "*": f"[^{separators}]*", "?": f"[^{separators}]"}

    def translated(token: re.Match[str]) -> str:
        if token[1] is not None:
            return f"(?:{'|'.join(map(as_regex, token[1].split(',')))})"
        if token[2] is not None:
            members = re.escape(token[2].removeprefix("!")).replace(r"\-", "-")
            return f"[^{members}]" if token[2].startswith("!") else f"[{members}]"
        return wildcards.get(token[0]) or re.escape(token[0])

    def as_regex(glob: str) -> str:
        return re.sub(r"\{([^{}]*)\}|\[([^]]+)\]|\*\*|.", translated, glob)

    try:
        return bool(re.fullmatch(as_regex(pattern), name))
    except re.error:  # the forge takes an invalid glob literally
        return pattern == name
