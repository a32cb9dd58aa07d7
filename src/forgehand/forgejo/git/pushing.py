"""Lands a commit that git made. The push is conditional, adds to the branch's history, and is then verified."""

import asyncio
import random
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from forgehand.core.errors import Failure, Forbidden, NotFound, OutcomeUnknown
from forgehand.forgejo.client import Repo
from forgehand.forgejo.git.destinations import MOST_ATTEMPTS, USE_NEW_BRANCH, CommitLink, Destination, Target, turn_at
from forgehand.forgejo.git.store import committer, holding, remote_of
from forgehand.gitstore.history import merge_base
from forgehand.gitstore.objects import Person
from forgehand.gitstore.remote import Refused
from forgehand.gitstore.store import Store


@dataclass(frozen=True)
class Pushed:
    branch: str
    commit: CommitLink


async def land(
    repo: Repo, destination: Destination, build: Callable[[Store, str, Person], Awaitable[str]], *needed: str
) -> Pushed:
    """`build` makes a commit on the parent that it is given, and again after a lost race. It may use `needed`."""
    async with turn_at(repo, destination) as target:
        me = await committer(repo, target.about)
        for attempt in range(1, MOST_ATTEMPTS + 1):
            if not (parent := await target.parent()):
                raise NotFound(f"{repo.full_name} is empty: it has no commits yet", "create_file makes the first")
            async with holding(repo, parent, *needed) as store:
                commit = await build(store, parent, me)
                if await push(target, store, commit, parent):
                    return Pushed(target.branch, target.link(commit))
            await asyncio.sleep(random.uniform(0, min(0.2 * attempt, 2)))
        raise target.kept_moving()


async def push(target: Target, store: Store, commit: str, parent: str) -> bool:
    """False if someone else has moved the branch from `parent` meanwhile, in which case nothing was stored."""
    expected, lost = None if target.is_new else parent, None
    store.place.grew, store.place.stage.doing = True, f"Pushing to {target.branch}"
    try:
        await remote_of(target.repo).push(store.git, commit, target.branch, expected)
    except Refused as refusal:
        # Each product has its own words for a race, so judge by whether the branch has moved. It may have moved to
        # this very commit: curl repeats a request whose connection closes in silence.
        if await target.tip() == expected:
            raise await _explained(target, refusal) from None
        return await _is_on_branch(target, commit)
    except OutcomeUnknown as error:
        lost = error
    with suppress(Failure):
        if await _is_on_branch(target, commit):
            await store.keep(commit)
            return True
    cause = lost.cause if lost else "The forge accepted the push"
    next_step = f"Look for it with list_commits, and send it again only if it is not on {target.branch}"
    raise OutcomeUnknown(f"{cause}, but commit {commit} has not shown up so far", next_step)


async def _is_on_branch(target: Target, commit: str) -> bool:
    if (tip := await target.tip()) is None or tip == commit:
        return tip == commit
    async with holding(target.repo, tip) as own:  # a fork's store is not the one that the commit was made in
        if (await own.git.run("cat-file", "-e", commit)).status:
            return False
        return await merge_base(own.git, commit, tip) == commit


async def _explained(target: Target, refusal: Refused) -> Failure:
    if target.is_new:
        await target.require_free_name()
    if re.search("protected|unverified", refusal.cause):
        return Forbidden(f"The branch {target.branch} is protected against this write: {refusal.cause}", USE_NEW_BRANCH)
    return Forbidden(f"The forge refused the push, and stored nothing: {refusal.cause}", "Ask the repository's owner")
