"""The forge's main records as it sends them, so that mypy checks each field that is read. Any field may be absent."""

from datetime import UTC, date, datetime
from typing import Any, TypedDict


class RawUser(TypedDict, total=False):
    id: int
    login: str
    full_name: str


class RawLabel(TypedDict, total=False):
    id: int
    name: str
    color: str
    description: str
    exclusive: bool
    is_archived: bool


class RawRepository(TypedDict, total=False):
    name: str
    full_name: str
    owner: Any  # a user, or only the login where an issue names its repository
    permissions: dict[str, bool]


class RawPost(TypedDict, total=False):
    """What issues, pull requests and comments share."""

    id: int
    user: RawUser | None
    original_author: str
    body: str
    html_url: str
    assets: list[dict[str, Any]] | None
    created_at: str
    updated_at: str


class RawComment(RawPost, total=False):
    issue_url: str
    pull_request_url: str


class RawIssue(RawPost, total=False):
    number: int
    title: str
    state: str
    labels: list[RawLabel] | None
    assignees: list[RawUser] | None
    milestone: dict[str, Any] | None
    comments: int
    due_date: str | None
    closed_at: str | None
    is_locked: bool
    pin_order: int
    pull_request: dict[str, Any] | None
    repository: RawRepository


class RawBranchTip(TypedDict, total=False):
    label: str
    ref: str
    sha: str
    repo: RawRepository | None


class RawPull(RawIssue, total=False):
    head: RawBranchTip
    base: RawBranchTip
    merge_base: str
    draft: bool
    mergeable: bool
    merged: bool
    merged_at: str | None
    merged_by: RawUser | None
    merge_commit_sha: str | None
    additions: int
    deletions: int
    changed_files: int


def moment(text: str | None) -> datetime | None:
    """A time from the forge, which writes "never" as year 1 or as the epoch."""
    parsed = datetime.fromisoformat(text) if text else None
    return parsed if parsed and parsed.year > 1970 else None


def day(text: str | None) -> date | None:
    time = moment(text)
    return time.astimezone(UTC).date() if time else None


def login(user: RawUser | None) -> str | None:
    return user.get("login") if user else None
