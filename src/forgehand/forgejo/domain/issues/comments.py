"""The comments of an issue or a pull request."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from forgehand.core.operations import Page, Text, json_only
from forgehand.forgejo import uris
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.attachments import Attachment
from forgehand.forgejo.domain.issues.numbering import below
from forgehand.forgejo.domain.logins import author_of
from forgehand.forgejo.records import RawComment, moment


@dataclass(frozen=True)
class Comment:
    """A comment as shown in its thread."""

    id: int
    author: str | None
    created: datetime | None
    edited: datetime | None  # perhaps by someone other than its author: the API does not tell
    body: Text
    attachments: list[Attachment]
    uri: str = json_only()

    @classmethod
    def of(cls, repo: Repo, comment: RawComment, offset: int = 0) -> Self:
        kind, index = parent_of(comment)
        created = moment(comment.created_at)
        updated = moment(comment.updated_at)
        rest = repo.continuation("get_issue_comment", comment_id=comment.id)
        return cls(
            id=comment.id,
            author=author_of(comment),
            created=created,
            edited=updated if updated != created else None,
            body=Text.window(comment.body, rest, offset),
            attachments=Attachment.all_of(comment),
            uri=repo.uri(uris.COMMENT, kind=kind, index=index, id=comment.id),
        )


def parent_of(comment: RawComment) -> tuple[uris.Kind, int]:
    """The forge names a comment's parent only at the end of one of two URLs."""
    url = comment.pull_request_url or comment.issue_url
    index = int(url.rpartition("/")[2])
    if comment.pull_request_url:
        return "pr", index
    return "issue", index


async def fetch_comments(repo: Repo, index: int) -> list[RawComment]:
    """The forge never pages this list."""
    return await below(repo, "issue", index, repo.get(list[RawComment], "issues", index, "comments"))


async def all_comments(repo: Repo, index: int) -> list[Comment]:
    """The whole thread, which then counts as read by the caller."""
    comments = await fetch_comments(repo, index)
    for comment in comments:
        repo.seen.note(f"Comment {comment.id}", comment.body)
    return [Comment.of(repo, comment) for comment in comments]


def thread(repo: Repo, index: int, comments: list[Comment]) -> Page[Comment]:
    return Page.newest(comments, repo.continuation("list_issue_comments", index=index))
