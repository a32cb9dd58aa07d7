"""What `commit_changes` would do."""

from functools import partial

from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.files.blobs import blob_sha, file_bytes
from forgehand.forgejo.domain.files.changes import Change, Step, check_changes, with_copies
from forgehand.forgejo.domain.files.committing import require_parent, steps_on
from forgehand.forgejo.domain.files.through_git import staged_tree
from forgehand.forgejo.domain.files.trees import Entry
from forgehand.forgejo.domain.git.destinations import Destination, turn_at
from forgehand.forgejo.domain.git.previews import LARGEST_COMPARED, Pair, Preview, Side, preview, preview_of_tree
from forgehand.forgejo.domain.git.store import committer, holding
from forgehand.gitstore.lfs import Pointer


async def preview_changes(repo: Repo, changes: list[Change], destination: Destination) -> Preview:
    changes = await with_copies(repo.call, changes)
    check_changes(changes)
    async with turn_at(repo, destination) as target:
        head = await target.parent()
        steps = await steps_on(repo, head, changes)
        await repo.foresee_hold("POST", ["contents"])
        if not any(step.needs_git for step in steps):
            like = head or "0" * (64 if target.about.object_format_name == "sha256" else 40)
            return await preview(target, [_sides(repo, like, step) for step in steps if not step.changes_nothing])
        head = require_parent(head)
        await committer(repo, target.about)
        async with holding(repo, head) as store:
            return await preview_of_tree(target, store, head, await staged_tree(store, steps, head))


def _sides(repo: Repo, head: str, step: Step) -> Pair:
    async def old_bytes(entry: Entry) -> bytes | None:
        if step.in_lfs or (entry.size or 0) > LARGEST_COMPARED:
            return None
        return await file_bytes(repo, head, entry.path, entry.sha)

    async def new_bytes() -> bytes | None:
        return step.data

    old = new = None
    if step.before:
        old = Side(step.before.path, step.before.sha, None, partial(old_bytes, step.before))
    if step.data is not None:
        blob = Pointer.to(step.data).blob if step.in_lfs else step.data
        new = Side(step.path, blob_sha(blob, like=head), None, new_bytes)
    return old, new
