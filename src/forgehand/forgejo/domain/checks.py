"""A commit's checks, and the state over all of them."""

import re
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


class RawRequiredChecks(Record, frozen=True):
    """What a branch tells every reader about the checks that a merge into it needs."""

    enable_status_check: bool = False
    status_check_contexts: list[str] = []

    @property
    def required_patterns(self) -> list[str]:
        if not self.enable_status_check:
            return []
        return self.status_check_contexts or ["*"]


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


def covers(pattern: str, check: Check) -> bool:
    return check.context == pattern or matches_glob(pattern, check.context)


def matches_glob(pattern: str, name: str, wild: str = ".") -> bool:
    """Matches by the forge's glob rules, which differ from git's.

    `wild` is what `*` and `?` may match, and `**` matches anything.
    """
    meanings = {"**": ".*", "*": f"{wild}*", "?": wild, "{": "(?:", "}": ")"}
    expression = ""
    depth = 0
    for token in re.findall(r"\*\*|\[[^\[\]]+\]|\\.|.", pattern):
        if token == "{":
            depth += 1
        elif token == "}":
            depth -= 1
        if token == "," and depth:
            expression += "|"
        elif token.startswith("[") and len(token) > 1:
            expression += re.sub(r"^\[!", "[^", token)
        else:
            expression += meanings.get(token) or re.escape(token[-1])
    try:
        return bool(re.fullmatch(expression, name))
    except re.error:  # the forge skips a malformed pattern too
        return False
