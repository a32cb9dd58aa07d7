"""Pushes a commit that git made. The push is conditional, adds to the branch's history, and is then verified."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from forgehand.core.errors import Failure, Forbidden, NotFound, OutcomeUnknown, Unavailable
from forgehand.core.journal.entries import Item, Outcome
from forgehand.core.journal.recording import open_item
from forgehand.core.parallel import both
from forgehand.core.writes.gate import probe
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git import lfs
from forgehand.forgejo.domain.git.destinations import (
    MOST_ATTEMPTS,
    USE_NEW_BRANCH,
    CommitLink,
    Destination,
    Target,
    back_off,
    turn_at,
)
from forgehand.forgejo.domain.git.recording import committing, described
from forgehand.forgejo.domain.git.store import committer, holding
from forgehand.forgejo.refusals import MissingScope
from forgehand.gitstore.history import changed_paths, kinds_of_change, merge_base
from forgehand.gitstore.lfs import Pointer
from forgehand.gitstore.objects import Person, pointers_between, read_commit, tree_of
from forgehand.gitstore.remote import Refused
from forgehand.gitstore.store import Store

Build = Callable[[Store, str, Person], Awaitable[str]]


@dataclass(frozen=True)
class Pushed:
    branch: str
    commit: CommitLink


async def land(repo: Repo, destination: Destination, build: Build, *needed: str) -> Pushed:
    """`build` makes a commit on the given parent, and is called again if the branch has moved. It may use `needed`."""
    async with turn_at(repo, destination) as target:
        me = await committer(repo, target.about)
        for attempt in range(1, MOST_ATTEMPTS + 1):
            parent = await existing_parent(target)
            async with holding(repo, parent, *needed) as store:
                commit = await build(store, parent, me)
                if await push(target, store, commit, parent):
                    return Pushed(target.branch, target.link(commit))
            await back_off(attempt)
        raise target.kept_moving()


async def existing_parent(target: Target) -> str:
    if parent := await target.parent():
        return parent
    raise NotFound(f"{target.repo.full_name} is empty: it has no commits yet", "create_file makes the first")


async def push(target: Target, store: Store, commit: str, parent: str, source: Repo | None = None) -> bool:
    """False if someone else has moved the branch from `parent` meanwhile, in which case nothing was stored.

    `source` is the repository of `store`, if that may differ from the target, as for a fork. The push then brings in
    another branch's commits, whose changes to files are not this call's own.
    """
    denials = store.call.denials
    if denials and not source:
        denials.require(*target.effects(await kinds_of_change(store.git, parent, commit)))
    store.place.grew = True
    store.place.stage.doing = f"Pushing to {target.branch}"
    remote = await target.remote()
    await require_write_scope(target.repo)
    is_from_elsewhere = remote.identity != store.remote.identity
    if source and is_from_elsewhere:  # a commit that is made again differs, but its files do not
        await source.destinations.note_copy_from(source.full_name, (parent, await tree_of(store.git, commit)))
    for pointer in await lfs.lacking(target.repo, store.lfs_data):
        await lfs.upload(target.repo, pointer, store.lfs_data[pointer])
    if source and is_from_elsewhere:
        await _copy_lfs_objects(source, target.repo, await pointers_between(store.git, parent, commit))
    async with _recorded(target, store, commit, parent) as item:
        is_pushed = await _send(target, store, commit, parent)
        if not is_pushed:
            item.outcome = Outcome.REFUSED
        return is_pushed


@asynccontextmanager
async def _recorded(target: Target, store: Store, commit: str, parent: str) -> AsyncIterator[Item]:
    if item := open_item():  # a wiki page's
        yield item
        return
    made, paths = await both(read_commit(store.git, commit), changed_paths(store.git, parent, commit))
    values = {"commit": commit, **described(parent, made.message, paths)}
    with committing(target.repo, target.branch, values, made_branch=target.is_new) as item:
        item.url = target.link(commit).url
        yield item


async def _send(target: Target, store: Store, commit: str, parent: str) -> bool:
    expected = None if target.is_new else parent
    remote = await target.remote()
    cause = "The forge accepted the push"
    try:
        await remote.push(store.call, store.git, commit, target.branch, expected)
    except Refused as refusal:
        # Each product reports a race differently, so check whether the branch has moved. It may have moved to this very
        # commit, because curl repeats a request whose connection closes without a response.
        if await target.tip() == expected:
            raise await _explained(target, refusal) from None
        return await _is_on_branch(target, commit)
    except OutcomeUnknown as lost:
        cause = lost.cause
    except Forbidden:
        await ask_for_write_scope(target.repo)  # git does not pass on the forge's reason
        raise
    finding = "has not shown up so far"
    try:
        if await _is_on_branch(target, commit):
            await store.keep(commit)
            return True
    except Failure as failure:
        finding = f"could not be looked for ({failure.cause})"
    next_step = f"Look for it with {target.check_with}, and send it again only if it is not on {target.branch}"
    raise OutcomeUnknown(f"{cause}, but commit {commit} {finding}", next_step)


async def require_write_scope(repo: Repo) -> None:
    """Over git, Gitea enforces the scopes of an access token, but not those of an OAuth token (a JWT)."""
    if "." in (repo.http.token or ""):
        await repo.cached_in_call("write scope", lambda: ask_for_write_scope(repo))


async def ask_for_write_scope(repo: Repo) -> None:
    """The API checks the scope before anything else, and no branch can have an empty name."""
    try:
        response = await probe(repo.http, "POST", repo.path("branches"), json={"new_branch_name": ""})
    except OutcomeUnknown as lost:
        raise Unavailable(f"Nothing was pushed: {lost.cause}", "Try again") from None
    if response.status in (403, 404, 422):  # also returned for a user who may push to just one pull request's branch
        failure = await repo.forge.failure(response)
        if isinstance(failure, MissingScope):
            raise failure
    elif response.status == 401:
        raise await repo.forge.failure(response)
    else:
        cause = f"The forge answered {response.status} when asked for the token's scope, so nothing was pushed"
        raise Unavailable(cause, "Try again")


async def _copy_lfs_objects(source: Repo, target: Repo, pointers: list[Pointer]) -> None:
    needed = await lfs.lacking(target, pointers)
    lost_already = set(await lfs.lacking(source, needed))
    for pointer in needed:
        if pointer not in lost_already:
            await lfs.upload(target, pointer, await lfs.download(source, pointer))


async def _is_on_branch(target: Target, commit: str) -> bool:
    tip = await target.tip()
    if tip is None or tip == commit:
        return tip == commit
    async with target.holding(tip) as own:  # a fork's store is not the one that the commit was made in
        if (await own.git.run("cat-file", "-e", commit)).status:
            return False
        return await merge_base(own.git, commit, tip) == commit


async def _explained(target: Target, refusal: Refused) -> Failure:
    if target.is_new:
        await target.require_free_name()
    if re.search("protected|unverified", refusal.cause):
        return Forbidden(f"The branch {target.branch} is protected against this write: {refusal.cause}", USE_NEW_BRANCH)
    return Forbidden(f"The forge refused the push, and stored nothing: {refusal.cause}", "Ask the repository's owner")
