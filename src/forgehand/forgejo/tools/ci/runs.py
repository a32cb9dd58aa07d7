"""Workflow runs: list, read, start and cancel them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from forgehand.core.errors import Conflict, InvalidInput, NotFound, Unsupported
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, Id, Page, Paging, operation
from forgehand.core.untyped import Json
from forgehand.core.writes import Write
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.refs import branch_name, is_relative, resolve_ref
from forgehand.forgejo.products import CANCELLING, DISPATCH, RERUNNING
from forgehand.forgejo.tools.ci.actions import UNFINISHED, Job, Run, RunFilter, State, actions_of
from forgehand.forgejo.tools.ci.workflow_inputs import dispatch_inputs

Workflow = Annotated[str, "Its file's name, such as ci.yml"]


@dataclass(frozen=True, kw_only=True)
class RunWithJobs(Run):
    jobs: Page[Job] | None
    note: str | None = None


@dataclass(frozen=True)
class Dispatched:
    workflow: str
    ref: str
    run_id: int | None  # None where it cannot be told from other runs


@operation(Effect.READ)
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
    return await (await actions_of(repo)).runs(wanted, paging.with_default_limit(20))


@operation(Effect.READ)
async def get_workflow_run(repo: Repo, run_id: Id, paging: Paging) -> RunWithJobs:
    """Get a CI workflow run, with the list of its jobs and their states."""
    actions = await actions_of(repo)
    run = await actions.run(run_id)
    try:
        return RunWithJobs(**vars(run), jobs=paging.slice_whole(await actions.jobs(run_id)))
    except Unsupported as lacking:
        return RunWithJobs(**vars(run), jobs=None, note=str(lacking))


@operation(Effect.WRITE, overwrites=True)
async def dispatch_workflow(
    repo: Repo,
    workflow: Workflow,
    ref: Annotated[str | None, "A branch or tag; else the default branch"] = None,
    inputs: dict[str, Any] | None = None,
) -> Dispatched:
    """Start (trigger, run) a CI workflow by hand. The forge may cancel its unfinished earlier run on that ref."""
    actions = await actions_of(repo)
    actions.product.require(DISPATCH)
    ref = (ref or "").strip() or str((await repo.get())["default_branch"])
    sha = await resolve_ref(repo, ref)
    if is_relative(ref) or (re.fullmatch("[0-9a-f]{7,}", ref) and sha.startswith(ref)):
        raise InvalidInput("A workflow cannot be started on a sha", "Pass a branch or a tag")
    file = await _workflow_file(repo, actions.product.workflow_folders, _file_name(workflow), sha)
    source = await repo.download("raw", *file["path"].split("/"), ref=sha)
    values = dispatch_inputs(actions.product, file["name"], source, inputs or {})

    async def started() -> set[int]:
        with suppress(Unsupported):  # some versions start runs that they cannot list
            runs = await actions.runs_on(sha)
            return {run.run_id for run in runs if (run.workflow, run.event) == (file["name"], "workflow_dispatch")}
        return set()

    async def match() -> str | None:
        return " and ".join(f"run {run_id}" for run_id in sorted(await started() - earlier)) or None

    earlier = await started()
    run_id = await Write(partial(actions.dispatch, file["name"], ref, values)).unprovable("list_workflow_runs", match)
    if run_id is None and len(new := await started() - earlier) == 1:  # it was accepted, so a lone one is this
        run_id = new.pop()
    return Dispatched(file["name"], ref, run_id)


@operation(Effect.WRITE, overwrites=True)
async def cancel_workflow_run(repo: Repo, run_id: Id) -> Run:
    """Cancel (stop) a CI workflow run that is waiting or running. Not on Gitea."""
    actions = await actions_of(repo)
    actions.product.require(CANCELLING)
    if (state := (await actions.run(run_id)).state) not in UNFINISHED:
        raise Conflict(f"Run {run_id} has already ended: {state}", "There is nothing to cancel")

    async def read() -> Run | None:
        run = await actions.run(run_id)
        return run if run.state == "cancelled" else None

    await repo.write("POST", "actions", "runs", run_id, "cancel").step("get_workflow_run", read)
    if (run := await actions.run(run_id)).state != "cancelled":
        raise Conflict(f"Run {run_id} was told to stop, but its state is {run.state}", "get_workflow_run has its jobs")
    return run


@operation(Effect.WRITE, overwrites=True)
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

    write = repo.write("POST", "actions", "runs", run_id, *(("jobs", job_id) if job_id else ()), "rerun")
    return await write.ensure(restarted, "get_workflow_run", otherwise="the run is as it was")


def _file_name(workflow: str) -> str:
    return workflow.strip().rpartition("/")[2] or workflow


async def _workflow_file(repo: Repo, folders: tuple[str, ...], name: str, sha: str) -> Json:
    for folder in folders:
        if entries := await repo.find("contents", folder, "workflows", ref=sha):
            files: list[Json] = [entry for entry in entries if entry["name"].endswith((".yml", ".yaml"))]
            by_stem = [file for file in files if file["name"].rpartition(".")[0].casefold() == name.casefold()]
            return by_stem[0] if len(by_stem) == 1 else resolve("workflow", name, files)
    raise NotFound(f"{repo.full_name} has no workflows at that ref", f"They belong in {folders[0]}/workflows")
