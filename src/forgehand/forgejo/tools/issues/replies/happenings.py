"""All that people did on an issue or a pull request, in one order. Events and inline comments share their ids."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from forgehand.core.errors import Forbidden
from forgehand.core.operations import Page, Paging, Text
from forgehand.core.parallel import gather_limited
from forgehand.core.records import Record
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.attachments import Attachment
from forgehand.forgejo.domain.git.diffs import last_line_of
from forgehand.forgejo.domain.issues.comments import fetch_comments
from forgehand.forgejo.domain.issues.events import RawEvent, all_events
from forgehand.forgejo.records import RawComment, RawIssue, RawPost
from forgehand.forgejo.tools.issues.timeline import REFERENCES, VERDICTS, Event


class RawReviewState(Record, frozen=True):
    id: int = 0
    state: str = ""
    comments_count: int = 0


class RawInlineComment(RawPost, frozen=True):
    path: str = ""
    position: int = 0  # 0 on the old side
    diff_hunk: str = ""


@dataclass(frozen=True)
class Happening:
    """An event of the timeline, or a reply in a review's thread, which the timeline leaves out."""

    event: RawEvent
    review_state: str = ""
    inline: list[RawInlineComment] = field(default_factory=list)


@dataclass(frozen=True)
class LineComment:
    id: int
    path: str
    line: int | None  # as it was when the comment was made
    body: Text

    @classmethod
    def of(cls, repo: Repo, index: int, review_id: int, raw: RawInlineComment) -> Self:
        rest = repo.continuation("get_pull_review_comment", index=index, review_id=review_id, comment_id=raw.id)
        line, _ = last_line_of(raw.diff_hunk, "new" if raw.position else "old")
        return cls(raw.id, raw.path, line, Text.window(raw.body, rest))


@dataclass(frozen=True)
class News(Event):
    comment_id: int | None = None
    review_id: int | None = None
    body: Text | None = None
    attachments: list[Attachment] = field(default_factory=list)
    comments: Page[LineComment] | None = None


async def happenings(repo: Repo, issue: RawIssue) -> list[Happening]:
    """Oldest first. Mentions from elsewhere and pending reviews are left out."""
    reviews = await _given_reviews(repo, issue)
    events = [event for event in await all_events(repo, issue.number) if event.type not in REFERENCES]

    async def comments_of(review: RawReviewState) -> list[RawInlineComment]:
        if not review.comments_count:
            return []
        return await repo.get(list[RawInlineComment], "pulls", issue.number, "reviews", review.id, "comments")

    submissions = {event.review_id: event for event in events if event.type == "review"}
    if reviews is not None:  # a pending review may have an event already, and gets another when it is submitted
        events = [event for event in events if event.type != "review"]
    found = {event.id: Happening(event) for event in events}
    given = reviews or []
    for review, comments in zip(given, await gather_limited(comments_of, given), strict=True):
        submission = submissions.get(review.id)
        if submission:
            own = [comment for comment in comments if comment.id < submission.id]
            found[submission.id] = Happening(submission, review.state, sorted(own, key=lambda comment: comment.id))
            comments = [comment for comment in comments if comment.id > submission.id]
        for reply in comments:
            event = RawEvent(
                id=reply.id, type="replied", created_at=reply.created_at, user=reply.user, review_id=review.id
            )
            found[reply.id] = Happening(event, inline=[reply])
    return [found[key] for key in sorted(found)]


async def as_news(repo: Repo, index: int, chosen: list[Happening]) -> list[News]:
    """A timeline has no attachments, so those come from the comments."""
    comments: dict[int, RawComment] = {}
    if any(one.event.type == "comment" for one in chosen):
        comments = {raw.id: raw for raw in await fetch_comments(repo, index)}
    return [_news(repo, index, one, comments.get(one.event.id, RawComment())) for one in chosen]


def _news(repo: Repo, index: int, happening: Happening, comment: RawComment) -> News:
    raw = happening.event
    event = Event.of(repo, raw)
    if raw.type == "comment":
        repo.seen.note(f"Comment {raw.id}", raw.body)
        body = Text.window(raw.body, repo.continuation("get_issue_comment", comment_id=raw.id))
        files = Attachment.all_of(comment)
        return News(event.time, event.by, event.event, None, comment_id=raw.id, body=body, attachments=files)
    if raw.type not in ("review", "replied"):
        return News(**vars(event))
    review = {"index": index, "review_id": raw.review_id}
    comments = [LineComment.of(repo, index, raw.review_id, inline) for inline in happening.inline]
    return News(
        time=event.time,
        by=event.by,
        event=VERDICTS.get(happening.review_state, event.event),
        detail=None,
        review_id=raw.review_id,
        body=Text.window(raw.body, repo.continuation("get_pull_review", **review)),
        comments=Paging(repo.continuation("list_pull_review_comments", **review)).slice_whole(comments),
    )


async def _given_reviews(repo: Repo, issue: RawIssue) -> list[RawReviewState] | None:
    if issue.pull_request:
        with suppress(Forbidden):  # the token may be limited to issues
            reviews = await repo.unnoted.get_all(RawReviewState, "pulls", issue.number, "reviews")
            return [review for review in reviews if review.state != "PENDING"]
    return None
