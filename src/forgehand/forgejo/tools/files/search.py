"""Searching a commit's files, which the forge's API cannot do."""

import dataclasses
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from forgehand.core.errors import Forbidden, InvalidInput, NotFound, Unavailable, Unsupported
from forgehand.core.escapes import on_one_line
from forgehand.core.globs import glob_matcher
from forgehand.core.invisible import may_hold_invisible
from forgehand.core.operations import Call, Effect, Page, Paging, Range, Text, operation
from forgehand.core.parallel import gather_limited
from forgehand.core.replies import compact_json, marker
from forgehand.core.shares import in_thread
from forgehand.forgejo.client import Forge, Repo
from forgehand.forgejo.domain.git.refs import resolve_ref
from forgehand.forgejo.domain.owners import owners_to_search
from forgehand.forgejo.domain.repositories import is_owner, owned_by
from forgehand.forgejo.records import RawRepository
from forgehand.forgejo.tools.files.archive import packed
from forgehand.gitstore.text.pack import BINARY, GUESSED, Pack
from forgehand.gitstore.text.search import Hit, Scan, line_pattern

DEFAULT_LINES = 100
NAMED_PATHS = 3
MOST_REPOSITORIES = 500


@dataclass(frozen=True)
class CodeMatches:
    commit_sha: str | None  # unless several repositories were searched
    # Matching lines or files; unknown until the last page, since the search stops when a page is full.
    total: int | None
    note: str | None
    matches: Text | None = None


@operation(
    Effect.READ,
    listed=True,
    words="find text symbol usages repository definition",
    includes=("get_file_contents", "get_files"),
)
async def search_code(
    forge: Forge,
    paging: Paging,
    owner: str,
    pattern: Annotated[str, "RE2 regex, unless literal"],
    repo: Annotated[str | None, "Omit for all"] = None,
    ref: str | None = None,
    glob: Annotated[str | None, "e.g. *.py"] = None,
    context: Annotated[int, Range(0, 10), "Lines around a match, at most 10"] = 0,
    literal: bool = False,
    ignore_case: bool = False,
    files_only: bool = False,
) -> CodeMatches:
    """Grep files."""
    paging = paging.with_default_limit(DEFAULT_LINES)
    wanted = range(paging.offset, paging.offset + paging.limit + 1)  # one more tells whether a page follows
    compiled = line_pattern(pattern, literal=literal, ignore_case=ignore_case)
    scan = Scan(compiled, glob_matcher(glob), context, wanted, files_only)
    commit = None
    if repo:
        single = forge.repo(owner, repo)
        commit = await resolve_ref(single, ref)
        notes = await _search(single, commit, scan, pattern)
        paging = paging.with_arguments(ref=commit)  # so that a push between two pages loses no line
    else:
        notes = await _search_all(forge, owner, ref, scan, pattern)
    if glob and not scan.files:
        notes.append("glob matches no text file")
    if not scan.seen and not literal and re.search(r"\\[nr]", pattern):
        notes.append("each line is searched alone, without its line end")
    more = scan.seen == wanted.stop
    total = None if more else scan.seen
    found = CodeMatches(commit, total, "; ".join(notes) or None)
    return _fitted(forge.call, found, paging.wrap(scan.hits[: paging.limit], total, more=more))


async def _search(repo: Repo, commit: str, scan: Scan, pattern: str) -> list[str]:
    """Returns notes for the caller."""
    seconds = repo.call.settings.timeout
    async with packed(repo, commit) as pack:
        try:
            await scan.run(pack, seconds)
        except TimeoutError:
            cause = f"The search took over {seconds:g} s"
            raise InvalidInput(cause, "Simplify the pattern, narrow the glob, or raise --timeout") from None
    return await in_thread(list, _remarks(pack, scan.includes, pattern))


async def _search_all(forge: Forge, owner: str, ref: str | None, scan: Scan, pattern: str) -> list[str]:
    (account,) = await owners_to_search(forge, owner)
    listed = await forge.get_all(RawRepository, "repos", "search", key="data", **owned_by(account))
    names = [found.name for found in listed if is_owner(account, found) and not found.empty]
    names.sort(key=str.casefold)
    if not account or len(names) > MOST_REPOSITORIES:
        raise Unsupported(f"{owner} has over {MOST_REPOSITORIES} repositories", "Pass repo")
    repos = [forge.repo(account.login, name) for name in names]
    notes: list[str] = []

    async def head_of(repo: Repo) -> str | None:
        try:
            return await resolve_ref(repo, ref)
        except (Forbidden, NotFound) as failure:
            notes.append(f"skipped {repo.name}: {failure.cause}")
            return None

    searched = 0
    for repo, commit in zip(repos, await gather_limited(head_of, repos), strict=True):
        if commit and scan.seen < scan.wanted.stop:
            scan.prefix = f"{repo.name}:"
            try:
                remarks = await _search(repo, commit, scan, pattern)
            except (Forbidden, NotFound, Unavailable, Unsupported) as failure:
                notes.append(f"skipped {repo.name}: {failure.cause}")
            else:
                searched += 1
                notes += [f"in {repo.name}, {remark}" for remark in remarks if not remark.startswith(BINARY)]
    return [f"searched the text files of {searched} of {len(repos)} repositories", *sorted(notes)]


def _remarks(pack: Pack, includes: Callable[[str], bool], pattern: str) -> Iterator[str]:
    for remark, all_paths in pack.remarks.items():
        paths = list(filter(includes, all_paths))
        if paths and not (remark == GUESSED and pattern.isascii()):
            named = ", ".join(map(_shown, paths[:NAMED_PATHS]))
            if len(paths) > NAMED_PATHS:
                named += f" and {len(paths) - NAMED_PATHS:,} more"
            yield f"{remark}: {named}"


def _fitted(call: Call, found: CodeMatches, page: Page[Hit]) -> CodeMatches:
    """Cut between hits, so that each keeps its context and the next page starts with the next hit."""
    if not page.items:
        return found
    first_alone = call.again(
        ref=found.commit_sha or call.arguments.get("ref"), context=None, page=page.offset + 1, limit=1
    )
    alone = marker("the start of one match", first_alone)

    def showing(count: int) -> CodeMatches:
        part = page.cut_to(count)
        text = Text("\n".join(_grep_lines(part.items)), lambda _: alone, truncated=part.truncated)
        return dataclasses.replace(found, matches=text.exact(partial(_line_at, text.content)))

    bound = call.settings.max_reply_bytes
    whole = showing(len(page.items))
    if call.size_of(whole) <= bound:
        return whole
    fitting = bisect_right(range(1, len(page.items)), bound, key=lambda count: call.size_of(showing(count)))
    return showing(max(fitting, 1))


def _grep_lines(hits: Sequence[Hit]) -> Iterator[str]:
    """Each file's path, then `12:` before a matching line and `13-` before context. An empty line separates files."""
    path = None
    for hit in hits:
        if not hit.lines:
            yield _shown(hit.path)
        elif hit.path != path:
            if path:
                yield ""
            yield _shown(hit.path)
            path = hit.path
        for number, line in hit.lines.items():
            separator = ":" if number == hit.number else "-"
            yield f"{number}{separator}{on_one_line(line)}"


def _line_at(found: str, position: int) -> str:
    """`found` is made by `_grep_lines`."""
    rows = found[:position].rpartition("\n\n")[2].split("\n")
    return f"{re.split('[:-]', rows[-1])[0]} of {rows[0]}"


def _shown(path: str) -> str:
    is_plain = path.isprintable() and not may_hold_invisible(path) and not re.match(r'"|\s*(\[truncated|\d+[:-])', path)
    return path if is_plain else compact_json(path)
