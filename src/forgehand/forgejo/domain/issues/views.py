"""How an issue is shown, also as part of a pull request."""

from dataclasses import dataclass
from datetime import date, datetime

from forgehand.core.http.seen_texts import body_of, digest
from forgehand.core.operations import Page, Text, json_only
from forgehand.forgejo import uris
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.attachments import Attachment
from forgehand.forgejo.domain.deadlines import due_day
from forgehand.forgejo.domain.issues.comments import Comment, thread
from forgehand.forgejo.domain.issues.labels import label_names
from forgehand.forgejo.domain.issues.milestones import milestone_title
from forgehand.forgejo.domain.issues.numbering import kind_of, state_of
from forgehand.forgejo.domain.logins import author_of, logins
from forgehand.forgejo.records import RawIssue, moment


@dataclass(frozen=True)
class Issue:
    index: int
    kind: uris.Kind
    title: str
    state: str
    author: str | None
    labels: list[str]
    assignees: list[str]
    milestone: str | None
    due_date: date | None
    locked: bool | None
    pinned: bool | None
    created: datetime | None
    updated: datetime | None
    closed: datetime | None
    comment_count: int
    body: Text
    attachments: list[Attachment]
    recent_comments: Page[Comment]
    body_sha: str = json_only()
    url: str | None = json_only()
    uri: str = json_only()
    repo_uri: str = json_only()

    @staticmethod
    async def of(repo: Repo, issue: RawIssue, comments: list[Comment], offset: int = 0) -> "Issue":
        index = issue.number
        kind = kind_of(issue)
        if not offset:
            repo.seen.note(body_of(index), issue.body)
        return Issue(
            index=index,
            kind=kind,
            title=issue.title,
            state=state_of(issue),
            author=author_of(issue),
            labels=label_names(issue),
            assignees=logins(issue.assignees),
            milestone=milestone_title(issue),
            due_date=due_day(issue.due_date),
            locked=issue.is_locked or None,
            pinned=True if issue.pin_order else None,
            created=moment(issue.created_at),
            updated=moment(issue.updated_at),
            closed=moment(issue.closed_at) if issue.state == "closed" else None,
            comment_count=len(comments) or issue.comments,
            body=Text.window(issue.body, repo.continuation("get_issue_by_index", index=index), offset),
            attachments=Attachment.all_of(issue),
            recent_comments=thread(repo, index, comments),
            body_sha=digest(issue.body),
            url=issue.html_url,
            uri=repo.uri(uris.BY_KIND[kind], index=index),
            repo_uri=repo.uri(uris.REPO),
        )
