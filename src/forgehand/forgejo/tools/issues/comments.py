"""Comments in the thread of an issue or a pull request."""

from dataclasses import dataclass
from datetime import datetime

from forgehand.core.errors import NotFound
from forgehand.core.operations import Effect, Id, Offset, Page, Paging, Resource, json_only, operation
from forgehand.core.records import Empty
from forgehand.forgejo import uris
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.comments import Comment, all_comments, parent_of
from forgehand.forgejo.records import RawComment, moment

COMMENTS = Resource(uris.ISSUE.template + "/comments{?page,limit}", uris.ISSUE.patterns)


@dataclass(frozen=True, kw_only=True)
class PlacedComment(Comment):
    """A comment shown outside its thread, so it names its parent."""

    kind: uris.Kind
    parent_index: int
    updated: datetime | None = json_only()
    url: str | None = json_only()
    parent_uri: str = json_only()


async def fetch_comment(
    repo: Repo, comment_id: int, index: int | None = None, kind: uris.Kind | None = None
) -> RawComment:
    """The comment, if it belongs to that parent. The forge itself checks only the id."""
    comment = await repo.find(RawComment, "issues", "comments", comment_id)
    if comment is None:  # also an inline comment, for which the forge answers 204
        await repo.get(Empty)  # raises if it is the repository that is missing
        next_step = "list_issue_comments shows a thread's ids, and list_pull_reviews has the inline comments"
        raise NotFound(f"{repo.full_name} has no comment {comment_id} in any thread", next_step, status=404)
    its_kind, its_index = parent_of(comment)
    if index not in (None, its_index) or kind not in (None, its_kind):
        raise NotFound(f"Comment {comment_id} is not there: it belongs to {its_kind} #{its_index}", "Ask for it there")
    return comment


@operation(
    Effect.READ, listed=True, resource=COMMENTS, words="read discussion thread pr", includes=("get_issue_comment",)
)
async def list_issue_comments(repo: Repo, index: Id, paging: Paging) -> Page[Comment]:
    """List the comments of an issue or pull.

    Oldest first.
    """
    return paging.slice_whole(await all_comments(repo, index))


@operation(Effect.READ, resource=uris.COMMENT, includes=("list_issue_comments",))
async def get_issue_comment(
    repo: Repo, comment_id: Id, index: Id | None = None, kind: uris.Kind | None = None, offset: Offset = 0
) -> PlacedComment:
    """Get one comment of an issue or pull request. offset continues a cut body."""
    comment = await fetch_comment(repo, comment_id, index, kind)
    repo.seen.note(f"Comment {comment_id}", comment.body)
    kind, index = parent_of(comment)
    return PlacedComment(
        **vars(Comment.of(repo, comment, offset)),
        kind=kind,
        parent_index=index,
        updated=moment(comment.updated_at),
        url=comment.html_url,
        parent_uri=repo.uri(uris.BY_KIND[kind], index=index),
    )
