"""What happened to an issue or a pull request, and who did it."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from html import unescape

from forgehand.core.errors import Forbidden, Unsupported
from forgehand.core.operations import Effect, Id, Page, Paging, operation
from forgehand.core.replies import start_of
from forgehand.core.untyped import Json, home_of
from forgehand.forgejo.client import MOST_LISTED, Repo
from forgehand.forgejo.domain.git.refs import SHORT_SHA
from forgehand.forgejo.domain.issues.numbering import fetch_issue, kind_of
from forgehand.forgejo.records import login, moment

COMMENT_START = 80
# Allows for a run of entries that this user cannot count: pending review comments, and references from hidden places.
MOST_HIDDEN_IN_A_ROW = 100

_WORDS = {
    "comment": "commented",
    "close": "closed",
    "reopen": "reopened",
    "merge_pull": "merged",
    "review": "reviewed",
    "change_title": "renamed",
    "pull_push": "pushed",
    **dict.fromkeys(("issue_ref", "comment_ref", "pull_ref", "commit_ref"), "referenced"),
}


@dataclass(frozen=True)
class Event:
    time: datetime | None
    by: str | None
    event: str
    detail: str | None


@operation(Effect.READ)
async def get_issue_timeline(repo: Repo, index: Id, paging: Paging) -> Page[Event]:
    """Get the history of events of an issue or pull request, oldest first: who closed, labelled, assigned, renamed or
    referenced it, and when."""
    entries = await _entries(repo, index)
    events = [Event(moment(raw["created_at"]), login(raw.get("user")), *_worded(repo, raw)) for raw in entries]
    return paging.slice_whole(events)


async def _entries(repo: Repo, index: int) -> list[Json]:
    """The forge removes inline comments and hidden references after paging, and its total counts only the page.

    So a short or empty page is not the end. Only a gap that is longer than all that may have been removed is.
    """
    longest_gap = MOST_HIDDEN_IN_A_ROW
    if kind_of(await fetch_issue(repo, index)) == "pr":
        with suppress(Forbidden):  # a token for issues alone
            reviews = await repo.get_all("pulls", index, "reviews")
            longest_gap += sum(review.get("comments_count", 0) for review in reviews)
    size = await repo.page_cap()
    entries: dict[int, Json] = {}
    gap = 0
    for page in range(1, MOST_LISTED // size + 1):
        batch = await repo.get("issues", index, "timeline", page=page, limit=size) or []
        new = {raw["id"]: raw for raw in batch if raw and raw["id"] not in entries}
        entries |= new
        gap = 0 if new else gap + size
        if gap >= longest_gap:
            return list(entries.values())
    raise Unsupported(f"The timeline has over {MOST_LISTED:,} entries", "list_issue_comments has its comments")


def _worded(repo: Repo, raw: Json) -> tuple[str, str | None]:
    kind, body = raw["type"], raw.get("body") or ""
    event = _WORDS.get(kind) or kind.replace("_", " ")
    person = login(raw.get("assignee")) or (raw.get("assignee_team") or {}).get("name")
    match kind:
        case "label":
            return "labelled" if body else "unlabelled", (raw.get("label") or {}).get("name") or "a deleted label"
        case "assignees":
            return "unassigned" if raw.get("removed_assignee") else "assigned", person
        case "review_request":
            return "withdrew review request" if raw.get("removed_assignee") else "requested review", person
        case "milestone":
            return event, _change(*((raw.get(key) or {}).get("title") for key in ("old_milestone", "milestone")))
        case "change_title":
            return event, _change(raw.get("old_title"), raw.get("new_title"))
        case "modified_deadline":
            return event, _change(*body.partition("|")[::-2])
        case "comment" | "review":
            return event, f"{raw.get('review_id') or raw['id']}: {start_of(body, COMMENT_START) or ''}".rstrip(": ")
        case "commit_ref":  # its body is a link in HTML, and the commit may be in any repository
            subject = "" if repo.policy.is_confined else unescape(re.sub("<[^>]*>", "", body))
            return event, f"commit {raw['ref_commit_sha'][:SHORT_SHA]} {subject}".strip()
        case "pull_push":
            push = json.loads(body or "{}")
            shas = [sha[:SHORT_SHA] for sha in push.get("commit_ids") or []]
            return ("force-pushed", " → ".join(shas)) if push.get("is_force_push") else (event, ", ".join(shas))
    if other := raw.get("ref_issue") or raw.get("dependent_issue"):
        action = {"closes": " (closes it)", "reopens": " (reopens it)"}.get(raw.get("ref_action") or "", "")
        return event, _named(repo, other) + action
    if raw.get("old_ref") or raw.get("new_ref"):
        return event, _change(raw.get("old_ref"), raw.get("new_ref"))
    return event, start_of(body, COMMENT_START)


def _change(old: str | None, new: str | None) -> str:
    return f"{old or 'none'} → {new or 'none'}"


def _named(repo: Repo, issue: Json) -> str:
    home = home_of(issue)
    if not repo.policy.allows(home):
        return "one in a repository that is not allowed"
    return f"{'' if home.casefold() == repo.full_name.casefold() else home}#{issue['number']} {issue['title']}"
