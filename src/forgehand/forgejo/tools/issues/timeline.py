"""What happened to an issue or a pull request, and who did it."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from html import unescape

from forgehand.core.operations import Effect, Id, Page, Paging, operation
from forgehand.core.records import Record, converted, without_nulls
from forgehand.core.replies import Outsider, start_of
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.refs import SHORT_SHA
from forgehand.forgejo.domain.issues.events import RawEvent, all_events
from forgehand.forgejo.records import RawIssue, login, moment

COMMENT_START = 80
VERDICTS = {"APPROVED": "approved", "REQUEST_CHANGES": "requested changes"}
REFERENCES = ("issue_ref", "comment_ref", "pull_ref", "commit_ref")

_WORDS = {
    "comment": "commented",
    "close": "closed",
    "reopen": "reopened",
    "merge_pull": "merged",
    "review": "reviewed",
    "change_title": "renamed",
    "pull_push": "pushed",
    **dict.fromkeys(REFERENCES, "referenced"),
}
_REFERENCE_EFFECTS = {"closes": " (closes it)", "reopens": " (reopens it)"}


class RawPush(Record, frozen=True):
    """The JSON in the body of a `pull_push` event."""

    is_force_push: bool = False
    commit_ids: list[str] = []


@dataclass(frozen=True)
class Event:
    time: datetime | None
    by: str | None
    event: str
    detail: str | None

    @staticmethod
    def of(repo: Repo, raw: RawEvent) -> "Event":
        detail = _detail(repo, raw)
        other = raw.ref_issue or raw.dependent_issue
        if any(isinstance(text, Outsider) for text in (raw.old_title, raw.old_ref, other and other.title)):
            detail = Outsider(detail)
        return Event(moment(raw.created_at), login(raw.user), _name(raw), detail)


@operation(Effect.READ, words="activity pr", includes=("list_issue_comments", "get_issue_comment"))
async def get_issue_timeline(repo: Repo, index: Id, paging: Paging) -> Page[Event]:
    """Get the history of events of an issue or pull request, oldest first: who closed, labelled, assigned, renamed or
    referenced it, and when."""
    return paging.slice_whole([Event.of(repo, raw) for raw in await all_events(repo, index)])


def _name(raw: RawEvent) -> str:
    match raw.type:
        case "label":
            return "labelled" if raw.body else "unlabelled"
        case "assignees":
            return "unassigned" if raw.removed_assignee else "assigned"
        case "review_request":
            return "withdrew review request" if raw.removed_assignee else "requested review"
        case "pull_push" if _push(raw).is_force_push:
            return "force-pushed"
    return _WORDS.get(raw.type) or raw.type.replace("_", " ")


def _detail(repo: Repo, raw: RawEvent) -> str | None:
    match raw.type:
        case "label":
            return raw.label.name or "a deleted label"
        case "assignees" | "review_request":
            return login(raw.assignee) or raw.assignee_team.name or None
        case "milestone":
            return _change(raw.old_milestone.title, raw.milestone.title)
        case "change_title":
            return _change(raw.old_title, raw.new_title)
        case "modified_deadline":
            new, _, old = raw.body.partition("|")
            return _change(old, new)
        case "comment" | "review":
            start = start_of(raw.body, COMMENT_START) or ""
            return f"{raw.review_id or raw.id}: {start}".rstrip(": ")
        case "commit_ref":
            return _referring_commit(repo, raw)
        case "pull_push":
            push = _push(raw)
            separator = " → " if push.is_force_push else ", "
            return separator.join(sha[:SHORT_SHA] for sha in push.commit_ids)
    if other := raw.ref_issue or raw.dependent_issue:
        return _other_issue(repo, other) + _REFERENCE_EFFECTS.get(raw.ref_action, "")
    if raw.old_ref or raw.new_ref:
        return _change(raw.old_ref, raw.new_ref)
    return start_of(raw.body, COMMENT_START)


def _push(raw: RawEvent) -> RawPush:
    return converted(RawPush, json.loads(raw.body or "{}", object_hook=without_nulls))


def _change(old: str, new: str) -> str:
    return f"{old or 'none'} → {new or 'none'}"


def _referring_commit(repo: Repo, raw: RawEvent) -> str:
    commit = f"commit {raw.ref_commit_sha[:SHORT_SHA]}"
    if repo.policy.is_confined:  # the commit may be in any repository
        return commit
    subject = unescape(re.sub("<[^>]*>", "", raw.body))  # the body is a link in HTML
    return f"{commit} {subject}".strip()


def _other_issue(repo: Repo, issue: RawIssue) -> str:
    home = issue.repository.full_name
    if not repo.policy.allows(home):
        return "one in a repository that is not allowed"
    if home.casefold() == repo.full_name.casefold():
        return f"#{issue.number} {issue.title}"
    return f"{home}#{issue.number} {issue.title}"
