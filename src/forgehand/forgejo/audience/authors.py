"""Finds out whether something in a repository is an outsider's. Each answer is that outsider's name, or else None."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from forgehand.core.client import CACHED_SECONDS
from forgehand.core.http.connection import Segment
from forgehand.core.parallel import both, gather_limited
from forgehand.core.records import Empty, Record
from forgehand.forgejo.audience.places import FIRST_PAGE, Place, Places, or_else
from forgehand.forgejo.records import RawBranch, RawPost, RawPull, RawUser

UNKNOWN = "someone"
MOST_BRANCHES = 20  # that are searched for a commit
_JOB_SECONDS = 3_600
_ACTIONS_USER_ID = -2
# Anything else names a branch or a tag, which only members can move.
_MAY_BE_A_PULLS = re.compile(r"(^|-g)[0-9a-f]{4,}$|^(refs/)?pull/", re.IGNORECASE)


class RawRun(Record, frozen=True):
    """As either product gives it."""

    path: str = ""
    prettyref: str = ""
    trigger_user: RawUser | None = None
    trigger_actor: RawUser | None = None
    actor: RawUser | None = None


class _RawJob(Record, frozen=True):
    run_id: int


class Authors:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._forge = places.forge
        http, shared = self._forge.http, self._forge.call.shared
        self._commits: dict[tuple[str, str], str | None] = shared.kept(
            (http.instance, http.token, "authors of commits"), CACHED_SECONDS, dict
        )
        self.runs_of_jobs: dict[int, int] = shared.kept((http.instance, "runs of jobs"), _JOB_SECONDS, dict)

    async def is_a_strangers(self, place: Place) -> bool:
        """Whether the caller cannot write there, so that all of it is other people's."""
        rights = place.record.permissions
        if place.is_private or rights.push or rights.admin:
            return False
        me, writers = await both(self._me(), self._writers(place))
        return me not in writers

    async def of_user(self, place: Place, user: RawUser | None) -> str | None:
        if place.is_private:
            return None
        if not user or not user.login:
            return UNKNOWN
        name = user.login.casefold()
        if name == place.path[1].casefold():
            return None
        me, writers = await both(self._me(), self._writers(place))
        return None if name == me or name in writers else user.login

    async def is_me(self, user: RawUser | None) -> bool:
        return user is not None and user.login.casefold() == await self._me()

    async def of_post(self, place: Place, post: RawPost) -> str | None:
        """A migrated post stands under the user who migrated it."""
        if place.is_private:
            return None
        return post.original_author or await self.of_user(place, post.user)

    async def of_post_at(self, place: Place, *path: Segment) -> str | None:
        return await self._of_record(place, RawPost, self.of_post, *path)

    async def of_code(self, place: Place, pull: RawPull) -> str | None:
        """What members have merged is the repository's own."""
        author = None if pull.merged else await self.of_post(place, pull)
        key = (place.name, pull.head.sha)
        self._commits[key] = author and self._commits.get(key, author)
        return author

    async def of_code_in(self, place: Place, index: int) -> str | None:
        return await self._of_record(place, RawPull, self.of_code, "pulls", index)

    async def of_commit(self, place: Place, ref: str, sha: str) -> str | None:
        """`ref` led to `sha`. The forge serves the commits of a fork's pull request as the repository's own."""
        if place.is_private:
            return None
        if not _MAY_BE_A_PULLS.search(ref):
            self.accept(place, sha)
        if (place.name, sha) not in self._commits:
            author = await or_else(UNKNOWN, self._search_for(place, sha))
            self._commits.setdefault((place.name, sha), author)
        return self._commits[place.name, sha]

    def of_known_commit(self, place: Place, sha: str) -> str | None:
        return self._commits.get((place.name, sha))

    def accept(self, place: Place, sha: str) -> None:
        self._commits[place.name, sha] = None

    async def of_run(self, place: Place, run: RawRun) -> str | None:
        pull = re.search(r"@refs/pull/(\d+)/", run.path) or re.fullmatch(r"#(\d+)", run.prettyref)
        if pull and (author := await self.of_code_in(place, int(pull[1]))):
            return author
        return await self.of_actor(place, run.trigger_user or run.trigger_actor or run.actor)

    async def of_actor(self, place: Place, actor: RawUser | None) -> str | None:
        is_scheduled = actor is not None and actor.id == _ACTIONS_USER_ID
        return None if is_scheduled else await self.of_user(place, actor)

    async def of_run_at(self, place: Place, run_id: int | None) -> str | None:
        return await self._of_record(place, RawRun, self.of_run, "actions", "runs", run_id) if run_id else UNKNOWN

    async def of_job(self, place: Place, job_id: int) -> str | None:
        """Forgejo tells a job's run only in that run's list."""

        async def run_id() -> int | None:
            if not (await self._forge.product()).has_github_actions_api:
                return None
            return (await self._forge.get(_RawJob, *place.path, "actions", "jobs", job_id)).run_id

        return await self.of_run_at(place, self.runs_of_jobs.get(job_id) or await or_else(None, run_id()))

    async def is_on_branch(self, place: Place, sha: str, branch: str) -> bool:
        query: dict[str, Any] = {"sha": sha, "not": branch, "stat": False, "files": False, "verification": False}
        return not await self._forge.get(list[Empty], *place.path, "commits", **query, page=1, limit=1)

    async def latest_pulls(self, place: Place) -> list[RawPull]:
        return await self._forge.get(
            list[RawPull], *place.path, "pulls", state="all", sort="recentupdate", **FIRST_PAGE
        )

    async def _search_for(self, place: Place, sha: str) -> str | None:
        """A commit's own author is whatever its maker typed, so what counts is where it is."""
        if await self.is_on_branch(place, sha, place.record.default_branch or "HEAD"):
            return None
        for pull in await or_else([], self.latest_pulls(place)):
            if pull.head.sha.startswith(sha):
                return await self.of_code(place, pull)
        branches = await self._forge.get(list[RawBranch], *place.path, "branches", page=1, limit=MOST_BRANCHES)
        tips = {branch.commit.id for branch in branches}
        if sha in tips or any(await gather_limited(partial(self.is_on_branch, place, sha), tips)):
            return None
        return UNKNOWN

    async def _of_record(
        self, place: Place, kind: type[Any], judge: Callable[[Place, Any], Awaitable[str | None]], *path: Segment
    ) -> str | None:
        async def load() -> str | None:
            return await judge(place, await self._forge.get(kind, *place.path, *path))

        if place.is_private:
            return None
        return await or_else(UNKNOWN, self._forge.cached(("author", place.name, *path), load))

    async def _me(self) -> str | None:
        async def load() -> str | None:
            user = await or_else(None, self._forge.user()) if self._forge.http.token else None
            return user.login.casefold() if user else None

        return await self._places.once("me", load)

    async def _writers(self, place: Place) -> set[str]:
        """The forge lists them only for a token that may read repositories."""

        async def load() -> list[str]:
            users = await self._forge.get(list[RawUser], *place.path, "assignees")
            return [user.login.casefold() for user in users]

        async def with_owner() -> set[str]:
            owner = {place.path[1].casefold()}
            if not self._forge.http.token:
                return owner
            return owner.union(await or_else([], self._forge.cached(("writers", place.name), load)))

        return await self._places.once(("writers", place.name), with_owner)
