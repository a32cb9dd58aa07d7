"""Why CI failed, in one call."""

import asyncio
import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

from forgehand.core.errors import Failure, InvalidInput
from forgehand.core.operations import Effect, Id, Page, Paging, Text, operation
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.checks import Check, checks_on, overall_state
from forgehand.forgejo.domain.git.refs import resolve_ref
from forgehand.forgejo.domain.issues.numbering import fetch_pull
from forgehand.forgejo.tools.ci.actions import Actions, actions_of
from forgehand.forgejo.tools.ci.job_logs import useful_end
from forgehand.forgejo.tools.ci.run_records import UNFINISHED, Job, Run

JOBS_PER_PAGE = 5

_BAD = ("failure", "cancelled")


@dataclass(frozen=True)
class FailedJob(Job):
    workflow: str
    run_id: int
    note: str | None = None
    log: Text | None = None


@dataclass(frozen=True)
class CiFailures:
    sha: str
    state: str
    note: str | None
    checks: Page[Check]  # the failures that no job explains
    jobs: Page[FailedJob]


@operation(
    Effect.READ, words="build pipeline workflow tests errors broken pr", includes=("get_job_log", "get_commit_statuses")
)
async def get_ci_failures(
    repo: Repo,
    paging: Paging,
    ref: Annotated[str | None, "A sha, branch or tag; else the default branch"] = None,
    index: Annotated[Id | None, "A pull request, in place of ref"] = None,
) -> CiFailures:
    """Why did CI fail? The failed jobs of a commit or pull request with the end of each log, and other red checks."""
    if ref and index:
        raise InvalidInput("Both ref and index were given", "Pass one of them")
    if index:
        sha = (await fetch_pull(repo, index)).head.sha
    else:
        sha = await resolve_ref(repo, ref)
    checks, actions = await asyncio.gather(checks_on(repo, sha), actions_of(repo))
    runs: list[Run] = []
    failed: list[FailedJob] = []
    note = None
    try:
        runs = await newest_runs(actions, sha)
        failed = await _failed_jobs(actions, runs)
    except Failure as failure:  # the checks are still worth returning
        note = f"Actions jobs could not be read. {failure}"
    explained = {job.run_id for job in failed}
    red = _unexplained(repo, checks, runs, explained)
    if red and not note:
        note = "The forge has no log for these checks; a target_url may lead to one"
    if failed or red:
        state = "failure"
    else:
        state = overall_state([*checks, *map(as_check, runs)])
    page = paging.with_arguments(ref=sha, index=None).with_default_limit(JOBS_PER_PAGE).slice(failed)
    return CiFailures(
        sha=sha,
        state=state,
        note=note,
        checks=Page(red, len(red), lambda _: repo.continuation("get_commit_statuses", ref=sha)),
        jobs=replace(page, items=await asyncio.gather(*(_with_log(actions, job) for job in page.items))),
    )


async def newest_runs(actions: Actions, sha: str) -> list[Run]:
    """Without those that a later run of the same workflow, event and ref has replaced."""
    newest = {(run.workflow, run.event, run.ref): run for run in await actions.runs_on(sha)}
    return list(newest.values())


async def _failed_jobs(actions: Actions, runs: list[Run]) -> list[FailedJob]:
    """Failures before cancellations. A run that is still going may already hold some."""
    suspects = [run for run in runs if run.state in (*_BAD, *UNFINISHED)]
    jobs_by_run = await asyncio.gather(*(actions.jobs(run.run_id) for run in suspects))
    failed: list[FailedJob] = []
    for run, jobs in zip(suspects, jobs_by_run, strict=True):
        for job in jobs:
            if job.state in _BAD:
                failed.append(FailedJob(**vars(job), workflow=run.workflow, run_id=run.run_id))
    return sorted(failed, key=lambda job: (_BAD.index(job.state), job.job_id))


def _unexplained(repo: Repo, checks: list[Check], runs: list[Run], explained: set[int]) -> list[Check]:
    """Failed checks, and failed runs that posted no check, except those of the `explained` runs."""

    def is_of(run: Run, check: Check) -> bool:
        page = re.escape(f"/{repo.full_name}/actions/runs/{run.number}")
        return bool(re.search(f"{page}(/|$)", check.target_url or "", re.IGNORECASE))

    red = [check for check in checks if check.outcome == "failure"]
    silent = [run for run in runs if run.state in _BAD and not any(is_of(run, check) for check in red)]
    shown = [run for run in runs if run.run_id in explained]
    other_checks = [check for check in red if not any(is_of(run, check) for run in shown)]
    other_runs = [as_check(run) for run in silent if run not in shown]
    return other_checks + other_runs


def as_check(run: Run) -> Check:
    state = "failure" if run.state in _BAD else run.state
    return Check(run.workflow, state, f"Run {run.run_id}: {run.state}", run.url, updated=run.finished)


async def _with_log(actions: Actions, job: FailedJob) -> FailedJob:
    try:
        return replace(job, log=await actions.repo.call.downloading(partial(useful_end, actions, job.job_id)))
    except Failure as failure:
        return replace(job, note=failure.cause)
