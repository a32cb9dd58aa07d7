"""Runs and jobs as each product reports them, and in one shape. The two name nearly every field differently."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol

from forgehand.core.operations import json_only
from forgehand.core.records import Record
from forgehand.forgejo.records import RawUser, login, moment

State = Literal["waiting", "blocked", "running", "success", "failure", "cancelled", "skipped"]

UNFINISHED = ("waiting", "blocked", "running")
PULL_EVENTS = (
    "pull_request",
    "pull_request_sync",
    "pull_request_assign",
    "pull_request_label",
    "pull_request_milestone",
)

# Gitea uses GitHub's words, where "waiting" is a run that is blocked.
TO_GITEA = {"waiting": "queued", "blocked": "waiting", "running": "in_progress"}
_FROM_GITEA = {theirs: ours for ours, theirs in TO_GITEA.items()}
_ACTIONS_USER_ID = -2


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


class RawRun(Protocol):
    def as_run(self) -> Run: ...


class RawForgejoRun(Record, frozen=True):
    id: int = 0
    index_in_repo: int | None = None
    status: str = ""
    workflow_id: str = ""
    trigger_event: str | None = None
    event: str | None = None
    prettyref: str | None = None
    commit_sha: str = ""
    title: str | None = None
    trigger_user: RawUser | None = None
    started: datetime | None = None
    stopped: datetime | None = None
    html_url: str | None = None

    def as_run(self) -> Run:
        return Run(
            run_id=self.id,
            number=self.index_in_repo,
            state=self.status,
            workflow=self.workflow_id,
            event=self.trigger_event or self.event,
            ref=self.prettyref,
            sha=self.commit_sha,
            title=self.title,
            actor=login(self.trigger_user),
            started=moment(self.started),
            finished=moment(self.stopped),
            url=self.html_url,
        )


class RawForgejoJob(Record, frozen=True):
    id: int = 0
    name: str = ""
    status: str = ""


class _RawGiteaProgress(Record, frozen=True):
    status: str = ""
    conclusion: str = ""

    @property
    def state(self) -> str:
        return self.conclusion or _FROM_GITEA.get(self.status, self.status)


class RawGiteaJob(_RawGiteaProgress, frozen=True):
    id: int = 0
    name: str = ""


class RawGiteaRun(_RawGiteaProgress, frozen=True):
    id: int = 0
    run_number: int | None = None
    path: str = ""  # such as ci.yml@refs/heads/main
    event: str | None = None
    head_sha: str = ""
    display_title: str | None = None
    trigger_actor: RawUser | None = None
    actor: RawUser | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None
    html_url: str | None = None

    def as_run(self) -> Run:
        workflow, _, full_ref = self.path.partition("@refs/")
        kind, _, ref = full_ref.partition("/")
        if kind == "pull":
            ref = "#" + ref.partition("/")[0]
        return Run(
            run_id=self.id,
            number=self.run_number,
            state=self.state,
            workflow=workflow,
            event=self._trigger(),
            ref=ref,
            sha=self.head_sha,
            title=self.display_title,
            actor=login(self.trigger_actor or self.actor),
            started=moment(self.started_at),
            finished=moment(self.completed_at),
            url=self.html_url,
        )

    def _trigger(self) -> str | None:
        """Gitea reports the underlying event.

        A scheduled run has the event that set it up, and the built-in user as actor.
        """
        if self.event == "push" and self.trigger_actor and self.trigger_actor.id == _ACTIONS_USER_ID:
            return "schedule"
        if self.event in PULL_EVENTS:
            return "pull_request"
        return self.event
