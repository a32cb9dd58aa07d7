"""The entries of the timeline of an issue or a pull request."""

from contextlib import suppress
from datetime import datetime

from forgehand.core.errors import Forbidden, Unsupported
from forgehand.core.records import Record
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.numbering import fetch_issue, kind_of
from forgehand.forgejo.domain.logins import RawTeamName
from forgehand.forgejo.paging import MOST_LISTED
from forgehand.forgejo.records import RawIssue, RawLabel, RawMilestone, RawUser

# Allows for consecutive entries that this user cannot count: pending review comments and hidden references.
MOST_HIDDEN_IN_A_ROW = 100


class RawEvent(Record, frozen=True):
    id: int = 0
    type: str = ""
    created_at: datetime | None = None
    user: RawUser | None = None
    body: str = ""
    label: RawLabel = RawLabel()
    assignee: RawUser | None = None
    assignee_team: RawTeamName = RawTeamName()
    removed_assignee: bool = False
    old_milestone: RawMilestone = RawMilestone()
    milestone: RawMilestone = RawMilestone()
    old_title: str = ""
    new_title: str = ""
    old_ref: str = ""
    new_ref: str = ""
    review_id: int = 0
    ref_commit_sha: str = ""
    ref_action: str = ""
    ref_issue: RawIssue | None = None
    dependent_issue: RawIssue | None = None


class RawReviewSize(Record, frozen=True):
    comments_count: int = 0


async def all_events(repo: Repo, index: int) -> list[RawEvent]:
    reviews = []
    if kind_of(await fetch_issue(repo, index)) == "pr":
        with suppress(Forbidden):  # the token may be limited to issues
            reviews = await repo.get_all(RawReviewSize, "pulls", index, "reviews")
    return await read_timeline(repo, index, sum(review.comments_count for review in reviews))


async def read_timeline(repo: Repo, index: int, inline_comments: int) -> list[RawEvent]:
    """The forge removes inline comments and hidden references after paging, and its total counts only the page.

    So a short or empty page is not the end. The end is reached only after a gap that is longer than everything that may
    have been removed.
    """
    longest_gap = MOST_HIDDEN_IN_A_ROW + inline_comments
    size = await repo.page_cap()
    entries: dict[int, RawEvent] = {}
    gap = 0
    for page in range(1, MOST_LISTED // size + 1):
        batch = await repo.get(list[RawEvent | None], "issues", index, "timeline", page=page, limit=size)
        new = {raw.id: raw for raw in batch if raw and raw.id not in entries}
        entries |= new
        gap = 0 if new else gap + size
        if gap >= longest_gap:
            return list(entries.values())
    raise Unsupported(f"The timeline has over {MOST_LISTED:,} entries", "list_issue_comments has its comments")
