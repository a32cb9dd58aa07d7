"""Keeps a fork up to date. The products' own APIs for it differ, and Forgejo 11 has none, so git does it."""

from dataclasses import dataclass

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.operations import Effect, operation
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.destinations import Destination, turn_at
from forgehand.forgejo.domain.git.pushing import push
from forgehand.forgejo.domain.git.recording import STAYS_MERGED
from forgehand.forgejo.domain.git.refs import existing_ref
from forgehand.forgejo.domain.git.store import holding
from forgehand.forgejo.effects.merges import MERGE, brings_a_pull
from forgehand.gitstore.history import merge_base


@dataclass(frozen=True)
class Synced:
    branch: str
    sha: str
    previous_sha: str | None = None
    note: str | None = None


@operation(Effect.WRITE, one_way=STAYS_MERGED, words="update")
async def sync_fork(repo: Repo, branch: str | None = None) -> Synced:
    """Bring a fork's branch up to date with the same branch of its upstream repository, by fast-forward."""
    async with turn_at(repo, Destination(branch=branch)) as target:
        parent = target.about.parent
        if not parent:
            raise InvalidInput(f"{repo.full_name} is not a fork, or its upstream is hidden", "Name the fork")
        upstream = repo.forge.repo(*parent.full_name.split("/"))
        name = target.branch
        own = (await existing_ref(repo, "branch", name)).commit.id
        theirs = (await existing_ref(upstream, "branch", name)).commit.id
        up_to_date = Synced(name, own, note="It was already up to date")
        if own == theirs:
            return up_to_date
        if MERGE in repo.call.denials and await brings_a_pull(repo.forge, repo.full_name, name, theirs):
            repo.call.denials.require(MERGE)
        async with holding(upstream, theirs) as store:
            is_known = not (await store.git.run("cat-file", "-e", own)).status
            if is_known and await merge_base(store.git, own, theirs) == own:
                if not await push(target, store, theirs, own, source=upstream):
                    raise Conflict(f"Someone has just pushed to {name}", "Nothing was changed. Call again")
                return Synced(name, theirs, own)
        async with holding(repo, own) as store:
            if not (await store.git.run("merge-base", "--is-ancestor", theirs, own)).status:
                return up_to_date
        next_step = f"Open a pull request in the fork with head {upstream.owner}:{name}, and merge it"
        raise Conflict(f"{name} has commits of its own, so it cannot be fast-forwarded", next_step)
