"""The diff of a pull request."""

import hashlib
from dataclasses import dataclass, replace
from typing import Annotated

from forgehand.core.errors import Conflict
from forgehand.core.operations import Effect, Id, Offset, Page, Paging, Text, operation
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.diffs import Counts, decode_diff, diff_text, parse_diff, whole_diff
from forgehand.forgejo.domain.issues.numbering import below, fetch_pull
from forgehand.forgejo.tools.pulls.records import RawChangedFile
from forgehand.forgejo.tools.pulls.since import changes_since


@dataclass(frozen=True)
class PullDiff:
    note: str | None
    files: Page[str] | None
    diff: Text


async def fetch_diff(repo: Repo, index: int) -> bytes:
    async def in_all() -> Counts:
        pull = await fetch_pull(repo, index)
        return pull.changed_files or 0, pull.additions or 0, pull.deletions or 0

    async def by_file() -> Counts:
        files = await repo.get_all(RawChangedFile, "pulls", index, "files")
        return len(files), sum(file.additions for file in files), sum(file.deletions for file in files)

    answer = await below(repo, "pr", index, repo.success("pulls", f"{index}.diff"))
    return await whole_diff(answer, in_all, by_file)


def digest_of(diff: bytes) -> str:
    """Only the newest diff is available, so without this digest a push between two windows would mix two versions."""
    return hashlib.sha256(diff).hexdigest()[:8]


@operation(Effect.READ, listed=True, words="pr changes patch")
async def get_pull_request_diff(
    repo: Repo,
    index: Id,
    filepath: str | None = None,
    since: Annotated[str | None, "A sha or my_last_review: only the author's later changes"] = None,
    offset: Offset = 0,
    digest: Annotated[str | None, "From a marker, with offset"] = None,
) -> PullDiff:
    """Get a pull's diff, or with filepath one file's part of it."""
    notes = []
    if since:
        changes = await changes_since(repo, index, since)
        raw = changes.diff
        notes.append(changes.note)
    else:
        raw = await fetch_diff(repo, index)
    current = digest_of(raw)
    if digest not in (None, current):
        raise Conflict("The diff has changed since its start was read", "Read it again without offset and digest")
    diff, decoding_note = decode_diff(raw)
    if decoding_note:
        notes.append(decoding_note)
    note = ". ".join(notes) or None
    reply = PullDiff(note, None, diff_text(diff, filepath, repo.call.again(digest=current), offset))
    if since or filepath or offset or repo.call.size_of(reply) <= repo.call.settings.max_reply_bytes:
        return reply
    paths = list(dict.fromkeys(file.path for file in parse_diff(diff)))
    return replace(reply, files=Paging(repo.continuation("list_pull_request_files", index=index)).slice_whole(paths))
