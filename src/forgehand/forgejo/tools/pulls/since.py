"""What the author of a pull request has changed since an earlier head, without what came from the base."""

import asyncio
from dataclasses import dataclass

from forgehand.core.errors import InvalidInput, NotFound
from forgehand.core.names import spelling
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.refs import SHORT_SHA, resolve_ref
from forgehand.forgejo.domain.git.store import holding
from forgehand.forgejo.domain.issues.numbering import fetch_pull
from forgehand.forgejo.tools.pulls.reviews.reading import all_reviews
from forgehand.gitstore import history
from forgehand.gitstore.merging.hunks import with_usual_markers
from forgehand.gitstore.merging.merges import replay


@dataclass(frozen=True)
class Changes:
    diff: bytes
    note: str


async def changes_since(repo: Repo, index: int, since: str) -> Changes:
    pull, earlier = await asyncio.gather(fetch_pull(repo, index), _earlier_head(repo, index, since))
    await repo.notes.note_code(repo.full_name, pull)
    head = pull.head.sha
    base = pull.base.sha
    if pull.state != "open" and pull.merge_base:  # once it is merged, the base branch holds the head too
        base = pull.merge_base
    note = f"From {earlier[:SHORT_SHA]} to {head[:SHORT_SHA]}"
    async with holding(repo, head, earlier, base) as store:
        git = store.git
        start = earlier
        then, now = await asyncio.gather(history.merge_base(git, earlier, base), history.merge_base(git, head, base))
        if not then or not now:
            raise InvalidInput(f"{since} shares no history with the base branch", "Pass an earlier head of this pull")
        if then != now:
            merged = await replay(store, earlier, then, now)
            start = merged.tree
            note += ", without what came from the base branch"
            if merged.conflicts:
                note += f". The removed markers show how conflicts were settled in {', '.join(merged.conflicts)}"
        diff = with_usual_markers(await history.diff(git, start, head))
    return Changes(diff, note)


async def _earlier_head(repo: Repo, index: int, since: str) -> str:
    if spelling(since) != spelling("my_last_review"):
        return await resolve_ref(repo, since)
    me, reviews = await asyncio.gather(repo.forge.me(), all_reviews(repo, index))
    own = [review for review in reviews if review.author == me and review.state != "PENDING" and review.commit_sha]
    if not own:
        raise NotFound(f"{me} has not reviewed #{index} yet", "Leave out since, or pass a sha")
    return await resolve_ref(repo, own[-1].commit_sha)
