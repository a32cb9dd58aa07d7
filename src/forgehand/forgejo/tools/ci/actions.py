"""One interface to the two products' APIs for runs and jobs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

from forgehand.core.errors import NotFound
from forgehand.core.operations import Page, Paging
from forgehand.core.records import Empty
from forgehand.core.writes import Fields, Write
from forgehand.forgejo.client import Repo
from forgehand.forgejo.products import JOBS, RUNS, Product
from forgehand.forgejo.tools.ci.run_records import (
    PULL_EVENTS,
    TO_GITEA,
    UNFINISHED,
    Job,
    RawForgejoJob,
    RawForgejoRun,
    RawGiteaJob,
    RawGiteaRun,
    RawRun,
    Run,
    State,
)

_REVIEWS = [f"pull_request_review_{what}" for what in ("approved", "rejected", "comment", "request")]
# Forgejo filters by the underlying event, not by the workflow's trigger. For a schedule, that is the push that set it
# up.
_FORGEJO_CAUSES = {
    "schedule": ["schedule", "push"],
    "issues": ["issues", "issue_assign", "issue_label", "issue_milestone"],
    "issue_comment": ["issue_comment", "pull_request_comment"],
    "pull_request": [*PULL_EVENTS, *_REVIEWS],
    "pull_request_target": [*PULL_EVENTS, *_REVIEWS],
    "pull_request_review": _REVIEWS,
    "pull_request_review_comment": _REVIEWS,
    "registry_package": ["package"],
    "gollum": ["wiki"],
}


@dataclass(frozen=True)
class RunFilter:
    state: State | None = None
    event: str | None = None
    sha: str | None = None
    branch: str | None = None
    workflow: str | None = None

    def passes(self, run: Run) -> bool:
        held = (run.event, run.sha, run.ref, run.workflow)
        wanted = (self.event, self.sha, self.branch, self.workflow)
        return all(one in (None, other) for one, other in zip(wanted, held, strict=True))


@dataclass(frozen=True)
class Actions(ABC):
    repo: Repo
    product: Product

    _raw_run: ClassVar[type[RawRun]]

    async def run(self, run_id: int) -> Run:
        self.product.require(RUNS)
        found = await self.repo.find(self._raw_run, "actions", "runs", run_id)
        if found is None:
            await self.repo.get(Empty)
            next_step = "list_workflow_runs shows each run_id, which is not the number on the web page"
            raise NotFound(f"{self.repo.full_name} has no run {run_id}", next_step, status=404)
        return self._run(found)

    async def runs(self, wanted: RunFilter, paging: Paging) -> Page[Run]:
        self.product.require(RUNS)
        query = await self._query(wanted)
        path = ("actions", "runs")
        if wanted == RunFilter(state=wanted.state):
            return await self.repo.page(
                self._raw_run, *path, paging=paging, view=self._run, key="workflow_runs", **query
            )

        def is_wanted(raw: RawRun) -> bool:
            return wanted.passes(self._run(raw))

        # The forge's filters only narrow the search: a version that lacks one ignores it, and some mix runs up.
        return await self.repo.page_where(
            self._raw_run, *path, paging=paging, view=self._run, keep=is_wanted, key="workflow_runs", **query
        )

    async def runs_on(self, sha: str) -> list[Run]:
        """Every run of a commit, oldest first."""
        self.product.require(RUNS)
        found = await self.repo.get_all(self._raw_run, "actions", "runs", key="workflow_runs", head_sha=sha)
        runs = [run for run in map(self._run, found) if run.sha == sha]
        return sorted(runs, key=lambda run: run.run_id)

    @abstractmethod
    async def jobs(self, run_id: int) -> list[Job]: ...

    @abstractmethod
    async def why_no_log(self, job_id: int, status: int) -> str | None:
        """Explains this response to a log request, unless it is a server fault."""

    @abstractmethod
    def dispatch(self, workflow: str, ref: str, inputs: dict[str, str]) -> Write:
        """The write that starts a run."""

    @abstractmethod
    async def _query(self, wanted: RunFilter) -> Fields:
        """A query that finds all the wanted runs, and perhaps others."""

    def _run(self, raw: RawRun) -> Run:
        return raw.as_run()


class _Forgejo(Actions):
    _raw_run = RawForgejoRun

    async def jobs(self, run_id: int) -> list[Job]:
        self.product.require(JOBS)
        jobs = await self.repo.get(list[RawForgejoJob], "actions", "runs", run_id, "jobs")
        return [Job(job.id, job.name, job.status) for job in jobs]

    async def why_no_log(self, job_id: int, status: int) -> str | None:
        if status == 404:
            return "there is no such job, it has not started, or its log has expired"
        return None

    def dispatch(self, workflow: str, ref: str, inputs: dict[str, str]) -> Write:
        path = ("actions", "workflows", workflow, "dispatches")
        return self.repo.write("POST", *path, ref=ref, inputs=inputs, return_run_info=True)

    async def _query(self, wanted: RunFilter) -> Fields:
        return {
            "status": wanted.state,
            "event": wanted.event and _FORGEJO_CAUSES.get(wanted.event, [wanted.event]),
            "head_sha": wanted.sha,
            "ref": await self._only_ref(wanted.branch),
            "workflow_id": wanted.workflow,
        }

    async def _only_ref(self, branch: str | None) -> str | None:
        """A scheduled run has the branch's bare name for its ref, and the filter takes one ref."""
        if not branch:
            return None
        scheduled = await self.repo.get(
            list[Empty], "actions", "runs", key="workflow_runs", ref=branch, page=1, limit=1
        )
        return None if scheduled else f"refs/heads/{branch}"


@dataclass(frozen=True)
class _Gitea(Actions):
    trigger: str | None = None  # of all the runs that are being listed

    _raw_run = RawGiteaRun

    async def runs(self, wanted: RunFilter, paging: Paging) -> Page[Run]:
        # Its filter goes by the workflow's trigger, which its rows do not include.
        return await Actions.runs(replace(self, trigger=wanted.event), wanted, paging)

    async def jobs(self, run_id: int) -> list[Job]:
        self.product.require(JOBS)
        jobs = await self.repo.get_all(RawGiteaJob, "actions", "runs", run_id, "jobs", key="jobs")
        return [Job(job.id, job.name, job.state) for job in jobs]

    async def why_no_log(self, job_id: int, status: int) -> str | None:
        # Gitea answers a blank 500 for a missing job, and for one that has written nothing yet.
        job = await self.repo.find(RawGiteaJob, "actions", "jobs", job_id)
        if job is None:
            return "there is no such job"
        if job.state in UNFINISHED:
            return f"it is {job.state} and has written none so far"
        if status == 404:
            return "it never started, or its log has expired"
        return None

    def dispatch(self, workflow: str, ref: str, inputs: dict[str, str]) -> Write:
        return self.repo.write("POST", "actions", "workflows", workflow, "dispatches", ref=ref, inputs=inputs)

    async def _query(self, wanted: RunFilter) -> Fields:
        status = wanted.state and TO_GITEA.get(wanted.state, wanted.state)
        return {"status": status, "event": wanted.event, "head_sha": wanted.sha, "branch": wanted.branch}

    def _run(self, raw: RawRun) -> Run:
        run = raw.as_run()
        return replace(run, event=self.trigger or run.event)


async def actions_of(repo: Repo) -> Actions:
    product = await repo.product()
    if product.has_github_actions_api:
        return _Gitea(repo, product)
    return _Forgejo(repo, product)
