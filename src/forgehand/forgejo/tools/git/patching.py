"""Applies a patch to a branch."""

from functools import partial
from typing import Annotated

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.operations import Effect, operation
from forgehand.core.shares import in_thread
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git import lfs
from forgehand.forgejo.domain.git.destinations import Destination
from forgehand.forgejo.domain.git.previews import Preview, rehearse
from forgehand.forgejo.domain.git.pushing import land
from forgehand.forgejo.tools.git.applying import Applied, applied
from forgehand.gitstore.history import changed_paths
from forgehand.gitstore.objects import Person, index_of, make_commit
from forgehand.gitstore.patches.applying import Patcher
from forgehand.gitstore.patches.mails import patches_in
from forgehand.gitstore.store import Store


@operation(Effect.WRITE, overwrites=True)
async def apply_patch(
    repo: Repo,
    patch: Annotated[str, "As from git diff or git format-patch"],
    destination: Destination,
    dry_run: bool = False,
) -> Applied | Preview:
    """Apply a patch (unified diff) as a commit. Mails keep their authors and messages. If any part does not fit,
    nothing changes."""
    patches = await in_thread(patches_in, patch)
    changed: list[str] = []

    async def build(store: Store, parent: str, me: Person) -> str:
        commit = parent
        async with index_of(store, parent) as index:
            patcher = Patcher(index, parent, partial(lfs.download, repo))
            for one in patches:
                await patcher.apply(one)
                message = destination.message or one.message or "Apply a patch"
                commit = await make_commit(store.git, patcher.tree, [commit], message, me, one.author)
        if lacking := await lfs.lacking(repo, patcher.pointers):
            cause = f"patch has only the LFS pointer of {patcher.pointers[lacking[0]]}, and the forge lacks its data"
            raise InvalidInput(cause, "Write that file with create_file or update_file, or push it from a clone")
        changed[:] = await changed_paths(store.git, parent, commit)
        if not changed:
            raise Conflict("The patch changes nothing, so no commit was made", "Check it")
        return commit

    if dry_run:
        await repo.foresee_hold("POST", ["contents"])
        return await rehearse(repo, destination, build)
    pushed = await land(repo, destination, build)
    return applied(pushed.branch, pushed.commit, changed)
