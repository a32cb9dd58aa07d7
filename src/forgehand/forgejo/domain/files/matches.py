"""Searches a pack and shows its matching lines, for a repository's files and for its wiki."""

import dataclasses
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from forgehand.core.errors import InvalidInput
from forgehand.core.escapes import on_one_line
from forgehand.core.invisible import may_hold_invisible
from forgehand.core.operations import Call, Page, Paging, Range, Text
from forgehand.core.replies import compact_json, marker
from forgehand.core.shares import in_thread
from forgehand.gitstore.text.pack import GUESSED, Pack
from forgehand.gitstore.text.search import Hit, Scan

DEFAULT_LINES = 100
NAMED_PATHS = 3

Pattern = Annotated[str, "RE2 regex, unless literal"]
Context = Annotated[int, Range(0, 10), "Lines around a match, at most 10"]


@dataclass(frozen=True)
class CodeMatches:
    commit_sha: str | None  # unless several repositories were searched
    # Matching lines or files; unknown until the last page, since the search stops when a page is full.
    total: int | None
    note: str | None
    matches: Text | None = None


def positions_of(paging: Paging) -> range:
    return range(paging.offset, paging.offset + paging.limit + 1)  # one more tells whether a page follows


async def search_pack(call: Call, pack: Pack, scan: Scan, pattern: str) -> list[str]:
    """Returns notes for the caller."""
    seconds = call.settings.timeout
    try:
        await scan.run(pack, seconds)
    except TimeoutError:
        cause = f"The search took over {seconds:g} s"
        raise InvalidInput(cause, "Simplify the pattern, search fewer files, or raise --timeout") from None
    return await in_thread(list, _remarks(pack, scan.includes, pattern))


def hints_on(pattern: str) -> list[str]:
    """For a regular expression that matched nothing."""
    if re.search(r"\\[nr]", pattern):
        return ["each line is searched alone, without its line end"]
    return []


def page_of_matches(call: Call, scan: Scan, paging: Paging, notes: list[str], commit: str | None = None) -> CodeMatches:
    more = scan.seen == scan.wanted.stop
    total = None if more else scan.seen
    found = CodeMatches(commit, total, "; ".join(notes) or None)
    return _fitted(call, found, paging.wrap(scan.hits[: paging.limit], total, more=more), paging)


def _remarks(pack: Pack, includes: Callable[[str], bool], pattern: str) -> Iterator[str]:
    for remark, all_paths in pack.remarks.items():
        paths = list(filter(includes, all_paths))
        if paths and not (remark == GUESSED and pattern.isascii()):
            named = ", ".join(map(_shown, paths[:NAMED_PATHS]))
            if len(paths) > NAMED_PATHS:
                named += f" and {len(paths) - NAMED_PATHS:,} more"
            yield f"{remark}: {named}"


def _fitted(call: Call, found: CodeMatches, page: Page[Hit], paging: Paging) -> CodeMatches:
    """Cut between hits, so that each keeps its context and the next page starts with the next hit."""
    if not page.items:
        return found
    first_alone = paging.origin.with_arguments(context=None, page=page.offset + 1, limit=1)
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
