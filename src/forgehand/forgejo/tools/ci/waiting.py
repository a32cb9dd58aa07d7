"""Waits for CI's verdict on the newest commit of a pull request or a ref."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from forgehand.core.errors import Forbidden, InvalidInput, NotFound, Unauthenticated, Unsupported
from forgehand.core.operations import Effect, Id, Page, Paging, operation
from forgehand.core.waiting import DEFAULT_SECONDS, Seconds, Sight, Waited, wait
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.checks import Check, RawRequiredChecks, checks_on, covers, overall_state
from forgehand.forgejo.domain.git.refs import SHORT_SHA, branch_name, is_full_sha, is_relative, resolve_ref
from forgehand.forgejo.domain.issues.numbering import fetch_pull
from forgehand.forgejo.records import RawPull
from forgehand.forgejo.tools.ci.actions import actions_of
from forgehand.forgejo.tools.ci.failures import FailedJob, as_check, get_ci_failures, newest_runs

# A quick check may pass before a slower one has said that it is running.
SETTLING = timedelta(seconds=30)

_ONLY_ON_PULLS = re.compile(r"pull_request|\bpr\b")  # as Actions, Woodpecker, Drone and Jenkins name such checks


@dataclass(frozen=True, kw_only=True)
class Verdict(Waited):
    sha: str
    new_push: str | None
    counts: dict[str, int]  # of checks, by outcome
    missing: list[str] = field(default_factory=list)  # required checks that have not reported
    checks: Page[Check] | None = None  # the unfinished ones, or the failures that no job explains
    jobs: Page[FailedJob] | None = None


@dataclass(frozen=True)
class Standing:
    sha: str
    checks: list[Check]
    runs: list[Check]  # of Actions. One may have posted no check, or another run's check may have replaced it
    missing: list[str]
    pull_updated: datetime | None = field(default=None, compare=False)  # opening one starts checks on an old commit

    @property
    def state(self) -> str:
        state = overall_state([*self.checks, *self.runs])
        if state == "unknown" or (self.missing and state != "failure"):
            return "pending"
        return state

    @property
    def changed_at(self) -> datetime | None:
        times = [self.pull_updated, *(check.updated for check in self.checks)]
        return max(filter(None, times), default=None)


@operation(
    Effect.READ,
    listed=True,
    words="poll watch until finished build pipeline green pr",
    includes=("get_ci_failures", "get_job_log", "get_commit_statuses"),
)
async def wait_for_checks(
    repo: Repo, index: Id | None = None, ref: str | None = None, seconds: Seconds = DEFAULT_SECONDS
) -> Verdict:
    """Wait for CI of a pull or ref.

    Returns when all checks pass, or one fails, with its log.
    """
    if ref and index:
        raise InvalidInput("Both ref and index were given", "Pass one of them")
    return await wait(repo.call, seconds, "Waiting for the checks", _Watch(repo, index, ref).look)


@dataclass
class _Watch:
    repo: Repo
    index: int | None
    ref: str | None
    _first_sha: str | None = None
    _previous: Standing | None = None

    async def look(self, is_last: bool) -> Sight[Verdict]:
        standing = await self._standing(is_last=is_last)
        previous, self._previous = self._previous, standing
        verdict = self._verdict(standing)
        if standing.state == "failure":
            return Sight(await self._with_failures(verdict), is_final=True)
        if standing.state == "pending":
            if is_last:
                verdict = self._with_awaited(verdict, standing)
            return Sight(verdict, is_final=False, changed_at=standing.changed_at)
        is_old = standing.changed_at and datetime.now(UTC) - standing.changed_at > SETTLING
        if is_last or is_old or standing == previous:
            return Sight(replace(verdict, state=standing.state, next=None), is_final=True)
        return Sight(verdict, is_final=False, changed_at=standing.changed_at)

    async def _standing(self, *, is_last: bool) -> Standing:
        repo = self.repo if is_last else self.repo.unnoted
        sha, pull = await self._head()
        self._first_sha = self._first_sha or sha
        checks = await checks_on(repo, sha)
        is_running = overall_state(checks) == "pending"
        previous = self._previous
        if is_running and not is_last and previous and (previous.sha, previous.checks) == (sha, checks):
            return previous
        standing = Standing(sha, checks, await _runs(repo, sha), [], pull.updated_at if pull else None)
        if not is_running and (checks or standing.runs):
            required = await self._required(repo, pull)
            missing = [pattern for pattern in required if not any(covers(pattern, check) for check in checks)]
            standing = replace(standing, missing=missing)
        # A push cancels the old commit's jobs, which then look like failures.
        if standing.state != "pending" and (await self._head())[0] != sha:
            return await self._standing(is_last=is_last)
        return standing

    async def _head(self) -> tuple[str, RawPull | None]:
        if self.index:
            pull = await fetch_pull(self.repo.unnoted, self.index)
            return pull.head.sha, pull
        return await resolve_ref(self.repo.unnoted, self.ref), None

    async def _required(self, repo: Repo, pull: RawPull | None) -> list[str]:
        if pull:
            return await _required_of_pull(repo, pull)
        default = (await repo.unnoted.about()).default_branch
        branch = branch_name(self.ref or "") or default
        if is_full_sha(branch) or is_relative(branch):
            return []
        required = [pattern for pattern in await _required_on(repo, branch) if not _ONLY_ON_PULLS.search(pattern)]
        if branch != default and (its_pull := await repo.unnoted.find_visible(RawPull, "pulls", default, branch)):
            required += await _required_of_pull(repo, its_pull)
        return list(dict.fromkeys(required))

    def _verdict(self, standing: Standing) -> Verdict:
        """While it is pending. This holds no text of people's."""
        new_push = None
        if self._first_sha and standing.sha != self._first_sha:
            new_push = f"{self._first_sha[:SHORT_SHA]} → {standing.sha[:SHORT_SHA]}"
        note = None
        if not standing.checks and not standing.runs:
            note = "No check has reported yet. If the repository has no CI, none will"
        return Verdict(
            state="pending",
            note=note,
            next=str(self.repo.call.again()),
            sha=standing.sha,
            new_push=new_push,
            counts=dict(Counter(check.outcome for check in standing.checks)),
        )

    def _with_awaited(self, verdict: Verdict, standing: Standing) -> Verdict:
        unfinished = _unfinished(standing.checks) or _unfinished(standing.runs)
        rest = self.repo.continuation("get_commit_statuses", ref=standing.sha)
        return replace(verdict, missing=standing.missing, checks=Page(unfinished, len(unfinished), lambda _: rest))

    async def _with_failures(self, verdict: Verdict) -> Verdict:
        paging = Paging(self.repo.continuation("get_ci_failures"))
        found = await get_ci_failures(self.repo, paging, ref=verdict.sha)
        if found.state != "failure":
            return replace(verdict, note="A check failed, and has just been run again")
        return replace(verdict, state="failure", note=found.note, next=None, checks=found.checks, jobs=found.jobs)


def _unfinished(checks: list[Check]) -> list[Check]:
    return [check for check in checks if check.outcome == "pending"]


async def _runs(repo: Repo, sha: str) -> list[Check]:
    try:
        return [as_check(run) for run in await newest_runs(await actions_of(repo), sha)]
    except (Unsupported, NotFound, Forbidden, Unauthenticated):  # Actions are off, or hidden from this user
        return []


async def _required_of_pull(repo: Repo, pull: RawPull) -> list[str]:
    if pull.state != "open":
        return []
    return await _required_on(repo, pull.base.ref)


async def _required_on(repo: Repo, branch: str) -> list[str]:
    rules = await repo.find(RawRequiredChecks, "branches", branch)
    return rules.required_patterns if rules else []
