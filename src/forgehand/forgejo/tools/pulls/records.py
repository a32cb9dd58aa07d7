"""The forge's records that several modules of this area read."""

from datetime import datetime

from forgehand.core.records import Record
from forgehand.forgejo.records import RawPost, RawUser


class RawChangedFile(Record, frozen=True):
    filename: str = ""
    previous_filename: str | None = None
    status: str | None = None
    additions: int = 0
    deletions: int = 0


class RawReviewingTeam(Record, frozen=True):
    name: str = ""


class RawReview(Record, frozen=True):
    """A review, or a request for one."""

    id: int = 0
    user: RawUser | None = None
    team: RawReviewingTeam | None = None
    state: str = ""
    body: str = ""
    commit_id: str | None = None
    submitted_at: datetime | None = None
    stale: bool = False
    dismissed: bool = False
    official: bool = False
    comments_count: int = 0
    html_url: str = ""


class RawReviewComment(RawPost, frozen=True):
    path: str = ""
    position: int = 0  # the line on the new side
    original_position: int = 0  # the line on the old side
    extra_lines_count: int = 0
    diff_hunk: str = ""
    commit_id: str | None = None
    resolver: RawUser | None = None
