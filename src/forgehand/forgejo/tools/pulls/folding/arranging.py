"""Splits a diff into the files to read and the folded ones, asking the base only what may shorten the reading."""

from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from forgehand.core.errors import Forbidden, NotFound, Unauthenticated, Unsupported
from forgehand.core.parallel import gather_limited
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.files.conversion import attribute_files
from forgehand.forgejo.domain.files.trees import Tree
from forgehand.forgejo.domain.git.diffs import FileDiff, parse_diff
from forgehand.forgejo.records import RawPull
from forgehand.forgejo.tools.pulls.folding.kinds import TOP_CHARS, Base, above_vendored, hides_its_top, reason_to_fold
from forgehand.gitstore.attributes import Attributes

ALWAYS_WHOLE = 8_000  # characters, which cost less to read than a second call would
WHOLE_WITHOUT_SIGNS = 30_000  # it fits one reply, so the base is not asked about files that look handwritten
MOST_TOPS = 100
_UNREADABLE = (Forbidden, NotFound, Unauthenticated, Unsupported)  # a pull can be read without the right to read code


@dataclass(frozen=True)
class Arranged:
    shown: list[FileDiff]
    folded: list[FileDiff]
    reasons: dict[str, str]  # by path, for each file that is not handwritten
    note: str | None = None

    @property
    def files(self) -> list[FileDiff]:
        return self.shown + self.folded

    @property
    def text(self) -> str:
        return "".join(file.text for file in self.shown)


def unfolded(files: list[FileDiff]) -> Arranged:
    """All the files, and first those that look handwritten."""
    arranged = _split(files, Base())
    return Arranged(arranged.files, [], arranged.reasons)


async def arrange(repo: Repo, diff: str, fetch_pull: Callable[[], Awaitable[RawPull]]) -> Arranged:
    files = parse_diff(diff)
    whole = unfolded(files)
    if len(diff) <= ALWAYS_WHOLE or (len(diff) <= WHOLE_WITHOUT_SIGNS and not whole.reasons):
        return whole
    pull = await fetch_pull()
    try:
        base = Base(await _attributes(repo.unnoted, pull, files))
    except _UNREADABLE:
        return replace(_split(files, Base()), note="The base could not be read, so .gitattributes was not applied")
    arranged = _split(files, base)
    if len(arranged.text) <= WHOLE_WITHOUT_SIGNS or not pull.merge_base:
        return arranged
    tops = await _tops(repo.unnoted, pull.merge_base, arranged.shown)
    return _split(files, replace(base, tops=tops))


def _split(files: list[FileDiff], base: Base) -> Arranged:
    sections = Counter(file.path for file in files)
    reasons = {}
    for file in files:
        is_retyped = sections[file.path] > 1  # it became a link, or ceased to be one
        if not is_retyped and (reason := reason_to_fold(file, base)):
            reasons[file.path] = reason
    shown = [file for file in files if file.path not in reasons]
    return Arranged(shown, [file for file in files if file.path in reasons], reasons)


async def _attributes(repo: Repo, pull: RawPull, files: list[FileDiff]) -> Attributes:
    commit = pull.base.sha
    if pull.state != "open" and pull.merge_base:  # once it is merged, the base branch holds the pull's own rules
        commit = pull.merge_base
    paths = {above_vendored(path) for file in files for path in (file.path, file.old_path)}
    return Attributes(await attribute_files(Tree(repo, commit), paths))


async def _tops(repo: Repo, commit: str, files: list[FileDiff]) -> dict[str, str]:
    """How the files with the longest changes began before them."""

    async def top(path: str) -> str:
        async def load() -> str:
            data = b""
            async with repo.stream("raw", *path.split("/"), ref=commit) as answer:
                async for chunk in answer.aiter_bytes():
                    data += chunk
                    if len(data) >= TOP_CHARS:
                        break
            return data[:TOP_CHARS].decode(errors="replace")

        try:
            return await repo.cached(("top", repo.full_name, commit, path), load)
        except _UNREADABLE:
            return ""

    longest = sorted(filter(hides_its_top, files), key=lambda file: -len(file.text))[:MOST_TOPS]
    paths = [file.old_path for file in longest]
    return dict(zip(paths, await gather_limited(top, paths), strict=True))
