"""Comments in the thread of an issue or a pull request."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from forgehand.core.errors import NotFound
from forgehand.core.operations import Effect, Id, Offset, Page, Paging, Resource, Text, json_only, operation
from forgehand.forgejo import uris
from forgehand.forgejo.attachments import Attachment
from forgehand.forgejo.client import Repo
from forgehand.forgejo.issues.numbering import below
from forgehand.forgejo.people.logins import author_of
from forgehand.forgejo.records import RawComment, moment

COMMENTS = Resource(uris.ISSUE.template + "/comments{?page,limit}", uris.ISSUE.patterns)


@dataclass(frozen=True)
class Comment:
    """A comment as it stands in its thread."""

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
        created, updated = moment(comment.get("created_at")), moment(comment.get("updated_at"))
        return cls(
            id=comment["id"],
            author=author_of(comment),
            created=created,
            edited=updated if updated != created else None,
            body=Text.window(
                comment.get("body"), repo.continuation("get_issue_comment", comment_id=comment["id"]), offset
            ),
            attachments=Attachment.all_of(comment),
            uri=repo.uri(uris.COMMENT, kind=kind, index=index, id=comment["id"]),
        )


@dataclass(frozen=True, kw_only=True)
class PlacedComment(Comment):
    """A comment on its own, which must say where it stands."""

    kind: uris.Kind
    parent_index: int
    updated: datetime | None = json_only()
    url: str | None = json_only()
    parent_uri: str = json_only()


def parent_of(comment: RawComment) -> tuple[uris.Kind, int]:
    """The forge tells a comment's parent only as the end of one of two URLs."""
    pull_url = comment.get("pull_request_url")
    return "pr" if pull_url else "issue", int((pull_url or comment["issue_url"]).rpartition("/")[2])


async def fetch_comment(
    repo: Repo, comment_id: int, index: int | None = None, kind: uris.Kind | None = None
) -> RawComment:
    """The comment, if it is below that parent. The forge itself looks at the id alone."""
    comment: RawComment | None = await repo.find("issues", "comments", comment_id)
    if comment is None:  # also an inline comment, for which the forge answers 204
        await repo.get()
        next_step = "list_issue_comments shows a thread's ids, and list_pull_reviews has the inline comments"
        raise NotFound(f"{repo.full_name} has no comment {comment_id} in any thread", next_step, status=404)
    its_kind, its_index = parent_of(comment)
    if index not in (None, its_index) or kind not in (None, its_kind):
        raise NotFound(f"Comment {comment_id} is not there: it belongs to {its_kind} #{its_index}", "Ask for it there")
    return comment


async def all_comments(repo: Repo, index: int) -> list[Comment]:
    """The forge never pages this list."""
    comments = await below(repo, "issue", index, repo.get("issues", index, "comments")) or []
    for comment in comments:
        repo.seen.note(f"Comment {comment['id']}", comment.get("body"))
    return [Comment.of(repo, comment) for comment in comments]


def thread(repo: Repo, index: int, comments: list[Comment]) -> Page[Comment]:
    return Page.newest(comments, repo.continuation("list_issue_comments", index=index))


@operation(Effect.READ, listed=True, resource=COMMENTS)
async def list_issue_comments(repo: Repo, index: Id, paging: Paging) -> Page[Comment]:
    """List the comments of an issue or pull.

    Oldest first.
    """
    return paging.slice_whole(await all_comments(repo, index))


@operation(Effect.READ, resource=uris.COMMENT)
async def get_issue_comment(
    repo: Repo, comment_id: Id, index: Id | None = None, kind: uris.Kind | None = None, offset: Offset = 0
) -> PlacedComment:
    """Get one comment of an issue or pull request. offset continues a cut body."""
    comment = await fetch_comment(repo, comment_id, index, kind)
    repo.seen.note(f"Comment {comment_id}", comment.get("body"))
    kind, index = parent_of(comment)
    return PlacedComment(
        **vars(Comment.of(repo, comment, offset)),
        kind=kind,
        parent_index=index,
        updated=moment(comment.get("updated_at")),
        url=comment.get("html_url"),
        parent_uri=repo.uri(uris.BY_KIND[kind], index=index),
    )
