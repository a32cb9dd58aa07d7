"""Who wrote each line."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from forgehand.core.encoding import decode, is_binary, is_utf8, marked_encoding
from forgehand.core.errors import InvalidInput
from forgehand.core.operations import Effect, Id, Page, Text, json_only, operation
from forgehand.core.replies import Continuation, marker
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.files.paths import FilePath
from forgehand.forgejo.domain.files.trees import Tree
from forgehand.forgejo.domain.git.refs import SHORT_SHA, resolve_ref
from forgehand.forgejo.domain.git.store import holding
from forgehand.gitstore import history
from forgehand.gitstore.text.pack import LFS_POINTER

LONGEST_RUN = 200  # lines; a longer one is shown as several, so that a reply can end between them


@dataclass(frozen=True)
class BlamedLines:
    lines: str
    commit: str
    author: str
    date: date
    subject: str
    code: Text
    sha: str = json_only()
    start_line: int = json_only()
    end_line: int = json_only()


@operation(Effect.READ, words="git author annotate", includes=("get_file_contents", "get_files"))
async def blame(
    repo: Repo, filepath: FilePath, ref: str | None = None, start_line: Id = 1, end_line: Id | None = None
) -> Page[BlamedLines]:
    """Who last changed each line.

    Tells when, and in which commit of the file.
    """
    if end_line and end_line < start_line:
        raise InvalidInput(f"start_line {start_line} is past end_line", "Lower it")
    commit = await resolve_ref(repo, ref)
    async with holding(repo, commit) as store:
        ignored = await history.ignored_by_blame(store.git, commit)
        runs = await history.blame(store.git, commit, filepath, start_line, end_line, ignored)
    if runs is None:
        tree = Tree(repo, commit)
        if entry := await tree.entry(filepath):
            raise InvalidInput(f"{filepath} is a {entry.type}", "list_commits with path gives its history")
        raise await tree.missing(filepath)
    data = b"".join(line for run in runs for line in run.lines)
    if is_binary(data) or data.startswith(LFS_POINTER) or marked_encoding(data) not in (None, "utf-8"):
        raise InvalidInput(
            f"git cannot tell the lines of {filepath}: it is binary, UTF-16 or in LFS", "Use list_commits"
        )
    encoding = "utf-8" if is_utf8(data) else decode(data)[1]

    def pieces_of(run: history.Run) -> Iterator[BlamedLines]:
        for at in range(0, len(run.lines), LONGEST_RUN):
            lines = run.lines[at : at + LONGEST_RUN]
            first = run.start + at
            last = first + len(lines) - 1
            whole = repo.continuation(
                "get_file_contents", filepath=filepath, ref=commit, start_line=first, end_line=last
            )
            code = Text(b"".join(lines).decode(encoding, "replace"), partial(_cut_marker, whole))
            yield BlamedLines(
                lines=f"{first}-{last}" if last > first else str(first),
                commit=run.commit.sha[:SHORT_SHA],
                author=run.commit.author,
                date=run.commit.date.date(),
                subject=run.commit.subject,
                code=code.exact_from_line(first),
                sha=run.commit.sha,
                start_line=first,
                end_line=last,
            )

    rows = [row for run in runs for row in pieces_of(run)]
    page = Page(rows, len(rows), lambda shown: repo.call.again(ref=commit, start_line=rows[shown].start_line))
    if ignored:
        return replace(page, note=f"Looks past the commits in {history.IGNORED_REVS}")
    return page


def _cut_marker(whole: Continuation, kept: int) -> str:
    return marker(f"the first {kept} characters of these lines", whole)
