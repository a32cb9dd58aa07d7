"""Searching a commit's files, which the forge's API cannot do."""

import asyncio
import dataclasses
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

from forgehand.core.errors import InvalidInput
from forgehand.core.escapes import on_one_line
from forgehand.core.globs import glob_matcher
from forgehand.core.operations import Call, Effect, Page, Paging, Range, Text, operation
from forgehand.core.replies import compact_json, marker
from forgehand.forgejo.client import Repo
from forgehand.forgejo.files.archive import packed
from forgehand.forgejo.git.refs import resolve_ref
from forgehand.gitstore.pack import GUESSED, Pack
from forgehand.gitstore.search import Hit, Scan, line_pattern

DEFAULT_LINES = 100
NAMED_PATHS = 3


@dataclass(frozen=True)
class CodeMatches:
    commit_sha: str
    total: int | None  # of matching lines; unknown until the last page, since the search stops when a page is full
    note: str | None
    matches: Text | None = None


@operation(Effect.READ, listed=True)
async def search_code(
    repo: Repo,
    paging: Paging,
    pattern: Annotated[str, "RE2 regex, unless literal"],
    ref: str | None = None,
    glob: Annotated[str | None, "e.g. *.py"] = None,
    context: Annotated[int, Range(0, 10)] = 0,
    literal: bool = False,
    ignore_case: bool = False,
) -> CodeMatches:
    """Grep a repository's files."""
    call, paging = repo.call, paging.with_default_limit(DEFAULT_LINES)
    wanted = range(paging.offset, paging.offset + paging.limit + 1)  # one more tells whether a page follows
    scan = Scan(line_pattern(pattern, literal=literal, ignore_case=ignore_case), glob_matcher(glob), context, wanted)
    commit = await resolve_ref(repo, ref)
    async with packed(repo, commit) as pack:
        try:
            await asyncio.wait_for(scan.run(pack), call.settings.timeout)
        except TimeoutError:
            cause = f"The search took over {call.settings.timeout:g} s"
            raise InvalidInput(cause, "Simplify the pattern, narrow the glob, or raise --timeout") from None
    notes = await asyncio.to_thread(list, _remarks(pack, scan.includes, pattern))
    if glob and not scan.files:
        notes.append("glob matches no text file")
    if not scan.seen and not literal and re.search(r"\\[nr]", pattern):
        notes.append("each line is searched alone, without its line end")
    more = scan.seen == wanted.stop
    found = CodeMatches(commit, None if more else scan.seen, "; ".join(notes) or None)
    # The marker names the commit, so that a push between two pages loses no line.
    pinned = paging.with_arguments(ref=commit)
    return _fitted(call, found, pinned.wrap(scan.hits[: paging.limit], found.total, more=more))


def _remarks(pack: Pack, includes: Callable[[str], bool], pattern: str) -> Iterator[str]:
    for remark, all_paths in pack.remarks.items():
        paths = list(filter(includes, all_paths))
        if paths and not (remark == GUESSED and pattern.isascii()):
            others = f" and {len(paths) - NAMED_PATHS:,} more" if len(paths) > NAMED_PATHS else ""
            yield f"{remark}: {', '.join(map(_shown, paths[:NAMED_PATHS]))}{others}"


def _fitted(call: Call, found: CodeMatches, page: Page[Hit]) -> CodeMatches:
    """Cut between hits, so that each keeps its context and the next page starts with the next hit."""
    if not page.items:
        return found
    first_alone = call.again(ref=found.commit_sha, context=None, page=page.offset + 1, limit=1)
    alone = marker("the start of one match", first_alone)

    def showing(count: int) -> CodeMatches:
        part = page.cut_to(count)
        text = Text("\n".join(_grep_lines(part.items)), lambda _: alone, truncated=part.truncated)
        return dataclasses.replace(found, matches=text)

    count, bound = len(page.items), call.settings.max_reply_bytes
    if call.size_of(whole := showing(count)) <= bound:
        return whole
    return showing(bisect_right(range(1, count), bound, key=lambda n: call.size_of(showing(n))) or 1)


def _grep_lines(hits: Sequence[Hit]) -> Iterator[str]:
    """Each file's path, then `12:` before a matching line and `13-` before context. An empty line parts files."""
    path = None
    for hit in hits:
        if hit.path != path:
            yield ("\n" if path else "") + _shown(hit.path)
            path = hit.path
        for number, line in hit.lines.items():
            yield f"{number}{':' if number == hit.number else '-'}{on_one_line(line)}"


def _shown(path: str) -> str:
    is_plain = path.isprintable() and not re.match(r'"|\s*(\[truncated|\d+[:-])', path)
    return path if is_plain else compact_json(path)
