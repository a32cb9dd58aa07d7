"""A commit's checks, and the state over all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from forgehand.core.operations import json_only
from forgehand.core.records import Record
from forgehand.forgejo.client import Repo
from forgehand.forgejo.records import moment

_WORST_FIRST = ("failure", "pending", "warning", "success")
# The forge stores any word as a state. One that is not known here counts as pending.
_OUTCOMES = {"error": "failure", "failure": "failure", "warning": "warning", "success": "success", "skipped": "success"}


class RawStatus(Record, frozen=True):
    id: int = 0
    context: str = ""
    status: str = ""
    description: str | None = None
    target_url: str = ""
    updated_at: datetime | None = None


@dataclass(frozen=True)
class Check:
    context: str
    state: str
    description: str | None
    target_url: str | None
    updated: datetime | None = json_only()

    @classmethod
    def of(cls, repo: Repo, status: RawStatus) -> Self:
        target = status.target_url
        if target.startswith("/"):  # Actions reports a path from the host's root
            target = "/".join(repo.http.instance.url.split("/")[:3]) + target
        return cls(
            context=status.context,
            state=status.status or "pending",
            description=status.description,
            target_url=target,
            updated=moment(status.updated_at),
        )

    @property
    def outcome(self) -> str:
        return _OUTCOMES.get(self.state, "pending")


async def latest_statuses(repo: Repo, sha: str) -> dict[str, RawStatus]:
    """The latest status for each context."""
    statuses = await repo.get_all(RawStatus, "commits", sha, "status", key="statuses")
    # A check that reports during the walk can appear on two pages.
    oldest_first = sorted(statuses, key=lambda status: status.id)
    return {status.context: status for status in oldest_first}


async def checks_on(repo: Repo, sha: str) -> list[Check]:
    """The latest status of every check, failures first."""
    latest = await latest_statuses(repo, sha)
    checks = (Check.of(repo, status) for status in latest.values())
    return sorted(checks, key=lambda check: (_WORST_FIRST.index(check.outcome), check.context))


def overall_state(checks: Sequence[Check]) -> str:
    """The worst outcome. The forge's own combined state covers one page of checks only."""
    return min((check.outcome for check in checks), key=_WORST_FIRST.index, default="unknown")
