"""The diff between any two commits."""

import asyncio
from dataclasses import dataclass, replace
from typing import Annotated

from forgehand.core.errors import InvalidInput
from forgehand.core.operations import Effect, Offset, Page, Paging, Text, operation
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.diffs import decode_diff, diff_text, parse_diff
from forgehand.forgejo.domain.git.refs import resolve_ref
from forgehand.forgejo.domain.git.store import holding
from forgehand.gitstore import history


@dataclass(frozen=True)
class Diff:
    base_sha: str
    head_sha: str
    note: str | None
    files: Page[str] | None
    diff: Text


@operation(Effect.READ, words="compare changes", includes=("get_commit_diff", "get_pull_request_diff"))
async def get_diff(
    repo: Repo,
    base: str,
    head: str,
    paging: Paging,
    filepath: str | None = None,
    from_merge_base: Annotated[bool, "Only what head changed since they parted, as base...head"] = False,
    offset: Offset = 0,
) -> Diff:
    """Get the diff (patch) between any two branches, tags or commits, whole or for one file. A long one starts with
    its list of files, which page continues."""
    old, new = await asyncio.gather(resolve_ref(repo, base), resolve_ref(repo, head))
    async with holding(repo, old, new) as store:
        if from_merge_base:
            merge_base = await history.merge_base(store.git, old, new)
            if not merge_base:
                raise InvalidInput(f"{base} and {head} share no history", "Leave out from_merge_base")
            old = merge_base
        diff, note = decode_diff(await history.diff(store.git, old, new))
    pinned = {"base": old, "head": new, "from_merge_base": None}
    again = repo.call.again(**pinned, page=None, limit=None)
    reply = Diff(old, new, note, None, diff_text(diff, filepath, again, offset))
    asks_for_files = paging.position or paging.asked_limit
    if not asks_for_files:
        if filepath or offset:
            return reply
        bound = repo.call.settings.max_reply_bytes
        if len(diff) <= bound and repo.call.size_of(reply) <= bound:
            return reply
    paths = list(dict.fromkeys(file.path for file in parse_diff(diff)))
    reply = replace(reply, files=paging.with_arguments(**pinned).slice_whole(paths))
    if paging.position:  # a later page of the files does not repeat the diff
        return replace(reply, diff=replace(reply.diff, content=""))
    return reply
