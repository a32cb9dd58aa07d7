"""Workflow runs: list, read, start and cancel them."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, NoReturn

from forgehand.core.errors import Conflict, Failure, InvalidInput, NotFound, OutcomeUnknown, Unsupported
from forgehand.core.http.responses import Response
from forgehand.core.journal.entries import Action
from forgehand.core.names import resolve_name
from forgehand.core.operations import Effect, Id, Page, Paging, operation
from forgehand.core.records import Record
from forgehand.core.writes import found_after_loss, possible_duplicate
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.refs import branch_name, is_relative, resolve_ref
from forgehand.forgejo.domain.subjects import recorded
from forgehand.forgejo.products import CANCELLING, DISPATCH, RERUNNING
from forgehand.forgejo.records import RawRepository
from forgehand.forgejo.tools.ci.actions import Actions, RunFilter, actions_of
from forgehand.forgejo.tools.ci.run_records import UNFINISHED, Job, Run, State
from forgehand.forgejo.tools.ci.workflow_inputs import dispatch_inputs

Workflow = Annotated[str, "Its file's name, such as ci.yml"]


class RawWorkflowFile(Record, frozen=True):
    name: str = ""
    path: str = ""


class RawDispatch(Record, frozen=True):
    id: int | None = None  # of the new run


@dataclass(frozen=True, kw_only=True)
class RunWithJobs(Run):
    jobs: Page[Job] | None
    note: str | None = None


@dataclass(frozen=True)
class Dispatched:
    workflow: str
    ref: str
    run_id: int | None  # None if it cannot be distinguished from other runs


@operation(Effect.READ, words="recent latest history status")
async def list_workflow_runs(
    repo: Repo,
    paging: Paging,
    state: State | None = None,
    branch: str | None = None,
    ref: Annotated[str | None, "Only the runs of this commit"] = None,
    event: Annotated[str | None, "Such as push, pull_request or schedule"] = None,
    workflow: Workflow | None = None,
) -> Page[Run]:
    """List CI workflow runs (Actions builds, pipelines), newest first."""
    wanted = RunFilter(
        state=state,
        event=event and re.sub(r"[\s-]+", "_", event.strip().lower()),
        sha=ref and await resolve_ref(repo, ref),
        branch=branch and branch_name(branch),
        workflow=workflow and _file_name(workflow),
    )
    actions = await actions_of(repo)
    return await actions.runs(wanted, paging.with_default_limit(20))


@operation(Effect.READ, words="actions build pipeline status details steps")
async def get_workflow_run(repo: Repo, run_id: Id, paging: Paging) -> RunWithJobs:
    """Get a CI workflow run, with the list of its jobs and their states."""
    actions = await actions_of(repo)
    run = await actions.run(run_id)
    try:
        return RunWithJobs(**vars(run), jobs=paging.slice_whole(await actions.jobs(run_id)))
    except Unsupported as lacking:
        return RunWithJobs(**vars(run), jobs=None, note=str(lacking))


@operation(
    Effect.WRITE,
    overwrites=True,
    words="manually actions pipeline build deploy",
    one_way="A workflow that has run cannot be taken back",
)
async def dispatch_workflow(
    repo: Repo,
    workflow: Workflow,
    ref: Annotated[str | None, "A branch or tag; else the default branch"] = None,
    inputs: dict[str, Any] | None = None,
) -> Dispatched:
    """Start (trigger, run) a CI workflow by hand. The forge may cancel its unfinished earlier run on that ref."""
    actions = await actions_of(repo)
    actions.product.require(DISPATCH)
    ref = (ref or "").strip()
    if not ref:
        ref = (await repo.get(RawRepository)).default_branch
    sha = await resolve_ref(repo, ref)
    if is_relative(ref) or (re.fullmatch("[0-9a-f]{7,}", ref) and sha.startswith(ref)):
        raise InvalidInput("A workflow cannot be started on a sha", "Pass a branch or a tag")
    file = await _workflow_file(repo, actions.product.workflow_folders, _file_name(workflow), sha)
    source = await repo.download("raw", *file.path.split("/"), ref=sha)
    values = dispatch_inputs(actions.product, file.name, source, inputs or {})
    earlier = await _dispatched_runs(actions, file.name, sha)

    async def new_runs() -> list[int]:
        return sorted(await _dispatched_runs(actions, file.name, sha) - earlier)

    async def described() -> str | None:
        return " and ".join(f"run {run_id}" for run_id in await new_runs()) or None

    async def if_lost(lost: Failure) -> NoReturn:
        raise await possible_duplicate(lost, described, "list_workflow_runs")

    async def started_run(response: Response) -> int | None:
        if response.status != 204:
            try:
                if run_id := response.decode(RawDispatch).id:
                    return run_id
            except OutcomeUnknown as unreadable:
                await if_lost(unreadable)
        new = await new_runs()
        return new[0] if len(new) == 1 else None  # it was accepted, so a lone new run is this one

    with recorded(repo, Action.SENT, f"workflow {file.name} on {ref}"):  # an input may be a secret
        run_id = await actions.dispatch(file.name, ref, values).checked_by(started_run, if_lost)
    return Dispatched(file.name, ref, run_id)


@operation(
    Effect.WRITE, overwrites=True, words="abort actions build pipeline job", one_way="A cancelled run does not go on"
)
async def cancel_workflow_run(repo: Repo, run_id: Id) -> Run:
    """Cancel (stop) a CI workflow run that is waiting or running. Not on Gitea."""
    actions = await actions_of(repo)
    actions.product.require(CANCELLING)
    before = await actions.run(run_id)
    if before.state not in UNFINISHED:
        raise Conflict(f"Run {run_id} has already ended: {before.state}", "There is nothing to cancel")

    async def check(response: Response) -> Run:
        run = await actions.run(run_id)
        if run.state != "cancelled":
            cause = f"Run {run_id} was told to stop, but its state is {run.state}"
            raise Conflict(cause, "get_workflow_run has its jobs")
        return run

    async def if_cancelled() -> Run | None:
        run = await actions.run(run_id)
        return run if run.state == "cancelled" else None

    async def if_lost(lost: Failure) -> Run:
        return await found_after_loss(lost, if_cancelled, "get_workflow_run")

    with recorded(repo, Action.CHANGED, f"run {run_id}", before={"state": before.state}, after={"state": "cancelled"}):
        return await repo.write("POST", "actions", "runs", run_id, "cancel").checked_by(check, if_lost)


@operation(
    Effect.WRITE,
    overwrites=True,
    words="re-run actions build pipeline",
    one_way="A workflow that has run cannot be taken back",
)
async def rerun_workflow_run(repo: Repo, run_id: Id, job_id: Annotated[Id | None, "Only this job"] = None) -> Run:
    """Run a finished CI workflow run again (retry, restart), or one of its jobs. From Gitea 1.26 on."""
    actions = await actions_of(repo)
    actions.product.require(RERUNNING, "use the web page, or dispatch_workflow")
    before = await actions.run(run_id)
    if before.state in UNFINISHED:
        raise Conflict(f"Run {run_id} has not ended: it is {before.state}", "Wait for it")

    async def restarted() -> Run | None:
        run = await actions.run(run_id)
        return run if run != before else None

    if job_id:
        write = repo.write("POST", "actions", "runs", run_id, "jobs", job_id, "rerun")
    else:
        write = repo.write("POST", "actions", "runs", run_id, "rerun")
    with recorded(repo, Action.SENT, f"run {run_id}", before={"state": before.state}, after={"job_id": job_id}):
        return await write.ensure(restarted, "get_workflow_run", otherwise="the run is as it was")


def _file_name(workflow: str) -> str:
    return workflow.strip().rpartition("/")[2] or workflow


async def _dispatched_runs(actions: Actions, workflow: str, sha: str) -> set[int]:
    """The ids of the workflow's runs on that commit that were started by hand."""
    try:
        runs = await actions.runs_on(sha)
    except Unsupported:  # some versions start runs that they cannot list
        return set()
    return {run.run_id for run in runs if run.workflow == workflow and run.event == "workflow_dispatch"}


async def _workflow_file(repo: Repo, folders: tuple[str, ...], name: str, sha: str) -> RawWorkflowFile:
    for folder in folders:
        entries = await repo.find(list[RawWorkflowFile], "contents", folder, "workflows", ref=sha)
        if not entries:
            continue
        files = {entry.name: entry for entry in entries if entry.name.endswith((".yml", ".yaml"))}
        same_stem = [file for file in files.values() if file.name.rpartition(".")[0].casefold() == name.casefold()]
        if len(same_stem) == 1:
            return same_stem[0]
        return files[resolve_name("workflow", name, files)]
    raise NotFound(f"{repo.full_name} has no workflows at that ref", f"They belong in {folders[0]}/workflows")
