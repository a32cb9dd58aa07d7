"""Runs and jobs in one shape. The two products name nearly every field and filter differently."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from forgehand.core.errors import NotFound
from forgehand.core.operations import Page, Paging, json_only
from forgehand.core.untyped import Json
from forgehand.forgejo.client import Repo
from forgehand.forgejo.products import JOBS, RUNS, Product
from forgehand.forgejo.records import login, moment

State = Literal["waiting", "blocked", "running", "success", "failure", "cancelled", "skipped"]

UNFINISHED = ("waiting", "blocked", "running")

# Gitea speaks as GitHub does, where "waiting" is a run that is blocked.
_TO_GITEA = {"waiting": "queued", "blocked": "waiting", "running": "in_progress"}
_FROM_GITEA = {theirs: ours for ours, theirs in _TO_GITEA.items()}
_ACTIONS_USER_ID = -2

# Forgejo filters by what happened, not by the workflow's trigger. For a schedule, that is the push that set it up.
_ON_A_PULL = ["pull_request", *(f"pull_request_{what}" for what in ("sync", "assign", "label", "milestone"))]
_REVIEWS = [f"pull_request_review_{what}" for what in ("approved", "rejected", "comment", "request")]
_FORGEJO_CAUSES = {
    "schedule": ["schedule", "push"],
    "issues": ["issues", "issue_assign", "issue_label", "issue_milestone"],
    "issue_comment": ["issue_comment", "pull_request_comment"],
    **dict.fromkeys(("pull_request", "pull_request_target"), (*_ON_A_PULL, *_REVIEWS)),
    **dict.fromkeys(("pull_request_review", "pull_request_review_comment"), _REVIEWS),
    "registry_package": ["package"],
    "gollum": ["wiki"],
}


@dataclass(frozen=True)
class Run:
    run_id: int
    number: int | None  # as on the web page
    state: str
    workflow: str
    event: str | None
    ref: str | None
    sha: str
    title: str | None
    actor: str | None
    started: datetime | None
    finished: datetime | None = json_only()
    url: str | None = json_only()


@dataclass(frozen=True)
class Job:
    job_id: int
    name: str
    state: str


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

    async def run(self, run_id: int) -> Run:
        self._require_runs()
        found = await self.repo.find("actions", "runs", run_id)
        if found is None:
            await self.repo.get()
            next_step = "list_workflow_runs shows each run_id, which is not the number on the web page"
            raise NotFound(f"{self.repo.full_name} has no run {run_id}", next_step, status=404)
        return self._run(found)

    async def runs(self, wanted: RunFilter, paging: Paging) -> Page[Run]:
        self._require_runs()
        query = {"paging": paging, "key": "workflow_runs", "view": self._run, **await self._query(wanted)}
        if wanted == RunFilter(state=wanted.state):
            return await self.repo.page("actions", "runs", **query)
        # The forge's filters only narrow the search: a version that lacks one ignores it, and some mix runs up.
        return await self.repo.page_where("actions", "runs", keep=lambda run: wanted.passes(self._run(run)), **query)

    async def runs_on(self, sha: str) -> list[Run]:
        """Every run of a commit, oldest first."""
        self._require_runs()
        found = await self.repo.get_all("actions", "runs", key="workflow_runs", head_sha=sha)
        return sorted((run for run in map(self._run, found) if run.sha == sha), key=lambda run: run.run_id)

    @abstractmethod
    async def jobs(self, run_id: int) -> list[Job]: ...

    @abstractmethod
    async def why_no_log(self, job_id: int, status: int) -> str | None:
        """What that answer to a request for a log means, if it is no fault of the server."""

    @abstractmethod
    async def dispatch(self, workflow: str, ref: str, inputs: dict[str, str]) -> int | None:
        """The new run's id, if the product tells it."""

    @abstractmethod
    def _run(self, run: Json) -> Run: ...

    @abstractmethod
    async def _query(self, wanted: RunFilter) -> Json:
        """Finds all the wanted runs, and perhaps others."""

    def _require_runs(self) -> None:
        self.product.require(RUNS)


class _Forgejo(Actions):
    async def jobs(self, run_id: int) -> list[Job]:
        self.product.require(JOBS)
        jobs = await self.repo.get("actions", "runs", run_id, "jobs")
        return [Job(job["id"], job["name"], job["status"]) for job in jobs or []]

    async def why_no_log(self, job_id: int, status: int) -> str | None:
        return "there is no such job, it has not started, or its log has expired" if status == 404 else None

    async def dispatch(self, workflow: str, ref: str, inputs: dict[str, str]) -> int | None:
        path = ("actions", "workflows", workflow, "dispatches")
        run = await self.repo.write("POST", *path, ref=ref, inputs=inputs, return_run_info=True).send()
        return int(run["id"]) if run else None

    def _run(self, run: Json) -> Run:
        return Run(
            run_id=run["id"],
            number=run.get("index_in_repo"),
            state=run["status"],
            workflow=run.get("workflow_id") or "",
            event=run.get("trigger_event") or run.get("event"),
            ref=run.get("prettyref"),
            sha=run.get("commit_sha") or "",
            title=run.get("title"),
            actor=login(run.get("trigger_user")),
            started=moment(run.get("started")),
            finished=moment(run.get("stopped")),
            url=run.get("html_url"),
        )

    async def _query(self, wanted: RunFilter) -> Json:
        return {
            "status": wanted.state,
            "event": wanted.event and _FORGEJO_CAUSES.get(wanted.event, [wanted.event]),
            "head_sha": wanted.sha,
            "ref": await self._only_ref(wanted.branch),
            "workflow_id": wanted.workflow,
        }

    async def _only_ref(self, branch: str | None) -> str | None:
        """A scheduled run has the branch's bare name for its ref, and the filter takes one ref."""
        if not branch or (await self.repo.get("actions", "runs", ref=branch, page=1, limit=1))["workflow_runs"]:
            return None
        return f"refs/heads/{branch}"


@dataclass(frozen=True)
class _Gitea(Actions):
    trigger: str | None = None  # of all the runs that are being listed

    async def runs(self, wanted: RunFilter, paging: Paging) -> Page[Run]:
        # Its filter goes by the workflow's trigger, which its rows do not tell.
        return await Actions.runs(replace(self, trigger=wanted.event), wanted, paging)

    async def jobs(self, run_id: int) -> list[Job]:
        self.product.require(JOBS)
        jobs = await self.repo.get_all("actions", "runs", run_id, "jobs", key="jobs")
        return [Job(job["id"], job["name"], _gitea_state(job)) for job in jobs]

    async def why_no_log(self, job_id: int, status: int) -> str | None:
        # Gitea answers a blank 500 for a missing job, and for one that has written nothing yet.
        found = await self.repo.find("actions", "jobs", job_id)
        if found is None:
            return "there is no such job"
        if (state := _gitea_state(found)) in UNFINISHED:
            return f"it is {state} and has written none so far"
        return "it never started, or its log has expired" if status == 404 else None

    async def dispatch(self, workflow: str, ref: str, inputs: dict[str, str]) -> int | None:
        await self.repo.write("POST", "actions", "workflows", workflow, "dispatches", ref=ref, inputs=inputs).send()
        return None

    def _run(self, run: Json) -> Run:
        workflow, _, ref = (run.get("path") or "").partition("@refs/")
        kind, _, name = ref.partition("/")
        return Run(
            run_id=run["id"],
            number=run.get("run_number"),
            state=_gitea_state(run),
            workflow=workflow,
            event=self.trigger or _gitea_trigger(run),
            ref=f"#{name.partition('/')[0]}" if kind == "pull" else name,
            sha=run.get("head_sha") or "",
            title=run.get("display_title"),
            actor=login(run.get("trigger_actor") or run.get("actor")),
            started=moment(run.get("started_at")),
            finished=moment(run.get("completed_at")),
            url=run.get("html_url"),
        )

    async def _query(self, wanted: RunFilter) -> Json:
        status = wanted.state and _TO_GITEA.get(wanted.state, wanted.state)
        return {"status": status, "event": wanted.event, "head_sha": wanted.sha, "branch": wanted.branch}


def _gitea_trigger(run: Json) -> str | None:
    """Gitea names what happened. A scheduled run has the event that set it up, and the built-in user as its actor."""
    event: str | None = run.get("event")
    if event == "push" and (run.get("trigger_actor") or {}).get("id") == _ACTIONS_USER_ID:
        return "schedule"
    return "pull_request" if event in _ON_A_PULL else event


def _gitea_state(item: Json) -> str:
    return str(item.get("conclusion") or _FROM_GITEA.get(item["status"], item["status"]))


async def actions_of(repo: Repo) -> Actions:
    product = await repo.product()
    return _Forgejo(repo, product) if product.is_forgejo else _Gitea(repo, product)
