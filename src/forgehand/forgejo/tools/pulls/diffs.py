"""The diff of a pull request."""

import hashlib
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

from forgehand.core.errors import Conflict
from forgehand.core.operations import Effect, Id, Offset, Page, Paging, Text, operation
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.diffs import Counts, decode_diff, diff_text, parse_diff, selected, whole_diff
from forgehand.forgejo.domain.issues.numbering import below, fetch_pull
from forgehand.forgejo.tools.pulls.folding.arranging import Arranged, arrange, unfolded
from forgehand.forgejo.tools.pulls.folding.lines import FoldedFile, folded_lines
from forgehand.forgejo.tools.pulls.records import RawChangedFile
from forgehand.forgejo.tools.pulls.since import changes_since


@dataclass(frozen=True)
class PullDiff:
    note: str | None
    files: Page[str] | None
    diff: Text | None  # None where only the folded files go on
    folded: Page[FoldedFile] | None


async def fetch_diff(repo: Repo, index: int) -> bytes:
    async def in_all() -> Counts:
        pull = await fetch_pull(repo, index)
        return pull.changed_files or 0, pull.additions or 0, pull.deletions or 0

    async def by_file() -> Counts:
        files = await repo.get_all(RawChangedFile, "pulls", index, "files")
        return len(files), sum(file.additions for file in files), sum(file.deletions for file in files)

    answer = await below(repo, "pr", index, repo.success("pulls", f"{index}.diff"))
    return await whole_diff(answer, in_all, by_file)


def digest_of(arranged: Arranged) -> str:
    """Only the newest diff is available, so without this digest a push between two windows would mix two versions.

    A push to the base can change what is folded.
    """
    digest = hashlib.sha256(str(len(arranged.folded)).encode())
    for file in arranged.files:
        digest.update(file.text.encode(errors="replace"))
    return digest.hexdigest()[:8]


def file_paging(repo: Repo, index: int, arranged: Arranged, limit: int | None = None) -> Paging:
    """Continues a list of the files in the order that it began with."""
    rest = repo.continuation("list_pull_request_files", index=index, handwritten_first=bool(arranged.reasons) or None)
    return Paging(rest, asked_limit=limit)


@operation(Effect.READ, listed=True, words="pr changes patch")
async def get_pull_request_diff(
    repo: Repo,
    index: Id,
    filepath: Annotated[str | None, "File, folder or glob"] = None,
    since: Annotated[str | None, "A sha or my_last_review: only the author's later changes"] = None,
    offset: Offset = 0,
    digest: Annotated[str | None, "From a marker, with offset"] = None,
) -> PullDiff:
    """Get a pull's diff, with generated files folded."""
    since_note = None
    if since:
        changes = await changes_since(repo, index, since)
        raw, since_note = changes.diff, changes.note
    else:
        raw = await fetch_diff(repo, index)
    diff, decoding_note = decode_diff(raw)
    if filepath:
        arranged = unfolded(selected(parse_diff(diff), filepath))
    else:
        arranged = await arrange(repo, diff, partial(fetch_pull, repo.unnoted, index))
    current = digest_of(arranged)
    if digest not in (None, current):
        raise Conflict("The diff has changed since its start was read", "Read it again without offset and digest")
    note = ". ".join(filter(None, [since_note, decoding_note, arranged.note])) or None
    again = repo.call.again(digest=current)
    text = arranged.text
    if 0 < offset - len(text) < len(arranged.folded):
        return PullDiff(note, None, None, folded_lines(arranged, again, offset - len(text)))
    window = diff_text(text, None, again, offset)
    if offset:
        return PullDiff(note, None, window, None)
    reply = PullDiff(note, None, window, folded_lines(arranged, again))
    if since or filepath or repo.call.size_of(reply) <= repo.call.settings.max_reply_bytes:
        return reply
    listed = arranged.files if repo.call.answers_in_json else arranged.shown  # a model has the others' lines
    paths = list(dict.fromkeys(file.path for file in listed))
    return replace(reply, files=file_paging(repo, index, arranged).slice_whole(paths))
