"""Giving, publishing, dismissing and deleting reviews."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, Literal, NoReturn, Self

from forgehand.core.errors import Conflict, Failure, InvalidInput, OutcomeUnknown
from forgehand.core.http.responses import Response
from forgehand.core.journal.entries import Action, Item
from forgehand.core.operations import Effect, Id, operation
from forgehand.core.writes import Deleted, Fields, Write, confirm, possible_duplicate
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.numbering import fetch_pull
from forgehand.forgejo.domain.issues.switches import Switch
from forgehand.forgejo.records import RawPull, login
from forgehand.forgejo.tools.pulls.branches import HeadSha, require_head, require_open
from forgehand.forgejo.tools.pulls.records import RawReview
from forgehand.forgejo.tools.pulls.reviews.comments import reply, settled_comments
from forgehand.forgejo.tools.pulls.reviews.positions import NewComment, Placed, place
from forgehand.forgejo.tools.pulls.reviews.reading import (
    Review,
    all_reviews,
    awaited,
    fetch_raw_review,
    fetch_review,
    given,
    review_entries,
    stored_comments,
    verdicts,
)
from forgehand.forgejo.tools.pulls.reviews.undoing import ReviewRecord

Event = Literal["APPROVE", "APPROVED", "REQUEST_CHANGES", "COMMENT"]
NewEvent = Literal[Event, "PENDING"]
_VERDICTS = ("APPROVED", "REQUEST_CHANGES")


@dataclass(frozen=True)
class StoredReview:
    id: int  # if there are only replies, the review that the first one went into
    state: str
    comment_count: int | None
    flags: list[str]
    reply_ids: list[int] = field(default_factory=list)  # the ids of replies, which go into the reviews they answer
    note: str | None = None

    @classmethod
    def of(cls, review: Review) -> Self:
        return cls(review.id, review.state, review.comment_count or None, review.flags)


@dataclass(frozen=True)
class Dismissal(Switch):
    kind: ClassVar[str] = "review dismissal"
    field: ClassVar[str] = "dismissed"
    check_with: ClassVar[str] = "get_pull_review"

    review_id: int

    @property
    def what(self) -> str:
        return ReviewRecord(self.repo, self.index, self.review_id).what

    async def is_on(self) -> bool:
        return (await fetch_raw_review(self.repo, self.index, self.review_id)).dismissed

    async def request(self, *, on: bool, message: str | None = None) -> Write:
        path = ("pulls", self.index, "reviews", self.review_id)
        if on:
            return self.repo.write("POST", *path, "dismissals", message=message)
        return self.repo.write("POST", *path, "undismissals")


@operation(
    Effect.WRITE,
    listed=True,
    words="pr approve reject add reply changes pending",
    includes=("submit_pull_review",),
    own_steps=("delete_pull_review",),
)
async def create_pull_review(
    repo: Repo,
    index: Id,
    event: NewEvent,
    body: str | None = None,
    comments: list[NewComment] | None = None,
    head_sha: HeadSha | None = None,
) -> StoredReview:
    """Review a pull request.

    Inline comments go on lines of its diff.
    """
    pull, me = await asyncio.gather(fetch_pull(repo, index), repo.forge.me_if_known())
    require_head(pull, head_sha)
    state = _checked_state(pull, me, event, body, has_comments=bool(comments))
    # The forge gathers a user's comments in one pending review, so two calls at once would mix theirs.
    async with repo.lock("review", index, me):
        entries = await review_entries(repo, index)
        earlier = given(entries)
        if pending := _pending(earlier, me):
            cause = f"{pending.author} has the pending review {pending.id}, whose comments a new review would publish"
            next_step = "Read it with get_pull_review, then use submit_pull_review or delete_pull_review"
            raise Conflict(cause, next_step)
        placed = await place(repo, pull, comments or [], earlier)
        own = [one for one in placed if not one.thread]
        if state == "PENDING" and len(own) < len(placed):
            raise InvalidInput("The forge publishes a reply at once, so it cannot be pending", "Send it with COMMENT")
        threads = {review.id: review for review in earlier}
        review = None
        if own or state != "COMMENT" or (body or "").strip():
            review = await _give(repo, pull, me, entries, state, body, own)
        reply_ids: list[int] = []
        try:
            for one in placed:
                if one.thread:
                    reply_ids.append(await reply(repo, pull, threads[one.thread], one))
        except Failure as failure:
            done = [f"reply {reply_id}" for reply_id in reply_ids]
            if review:
                done.insert(0, f"review {review.id}")
            if done:
                failure.cause += f". Do not repeat what was stored before that: {', '.join(done)}"
            raise
    if review and state == "PENDING":
        return replace(StoredReview.of(review), note=await _pending_note(repo))
    if review:
        return replace(StoredReview.of(review), reply_ids=reply_ids)
    return StoredReview(placed[0].thread or 0, state, len(reply_ids), [], reply_ids)


async def _pending_note(repo: Repo) -> str:
    shown = "body and inline comments" if (await repo.product()).shows_pending_comments else "body"
    return f"submit_pull_review gives the verdict. The pull request's page already shows everyone this review's {shown}"


async def _give(
    repo: Repo, pull: RawPull, me: str | None, earlier: list[Review], state: str, body: str | None, placed: list[Placed]
) -> Review:
    index = pull.number
    comments = [comment.request for comment in placed]
    path = ("pulls", index, "reviews")
    write = repo.write("POST", *path, commit_id=pull.head.sha, event=state, body=body, comments=comments)

    async def describe_match() -> str | None:
        seen = {review.id for review in earlier}
        for review in await all_reviews(repo, index):
            if review.id not in seen and review.state == state and me in (None, review.author):
                return f"review {review.id} by {review.author}, with {review.comment_count} comments"
        return None

    async def if_lost(lost: Failure) -> NoReturn:
        raise await possible_duplicate(lost, describe_match, "list_pull_reviews")

    async def created(response: Response) -> RawReview:
        return response.decode(RawReview)

    values = {"state": state, "body": body, "comments": [comment.body for comment in placed]}
    with write.tracked(write.shape.making(values)) as item:
        try:
            review = Review.of(repo, index, await write.checked_by(created, if_lost))
        except Failure as failure:
            await _clear_leftover(repo, index, me, placed, failure)
            raise
        item.found_as(ReviewRecord(repo, index, review.id).made(values))
        had_verdict = any(verdict.author == review.author for verdict in verdicts(earlier))
        if state in _VERDICTS and (had_verdict or review.author in awaited(earlier)):
            item.one_way = "The request or verdict that this review replaced does not come back"
        found = await settled_comments(repo, pull, review, placed)
    asked = {"state": state, "body": body, "comments": list(map(str, placed))}
    stored = {"state": review.state, "body": review.body.content, "comments": found}
    confirm(f"Review {review.id} was stored", asked, stored)
    return review


@operation(
    Effect.WRITE,
    one_way="A published review cannot be made pending again",
    words="pr draft",
    includes=("create_pull_review",),
)
async def submit_pull_review(
    repo: Repo, index: Id, review_id: Id, event: Event, body: str | None = None
) -> StoredReview:
    """Submit your pending review of a pull request, which publishes its inline comments."""
    pull, me = await asyncio.gather(fetch_pull(repo, index), repo.forge.me_if_known())
    pending = await fetch_review(repo, index, review_id)
    if not _pending([pending], me):
        cause = f"Review {review_id} is not a pending review of {me or 'yours'}"
        raise Conflict(cause, "create_pull_review gives a new one")
    body = body or pending.body.content  # otherwise the forge would erase it
    if event == "COMMENT" and not body.strip():
        raise InvalidInput("The forge submits a pending review as COMMENT only with a body", "Pass body")
    state = _checked_state(pull, me, event, body, has_comments=bool(pending.comment_count))

    write = repo.write("POST", "pulls", index, "reviews", review_id, event=state, body=body)
    with ReviewRecord(repo, index, review_id).changing({"state": "PENDING"}, {"state": state, "body": body}):
        return await _changed(repo, index, review_id, write, "submitted", state=state, body=body)


@operation(Effect.WRITE, overwrites=True, words="pr")
async def dismiss_pull_review(
    repo: Repo, index: Id, review_id: Id, message: str | None = None, undo: bool = False
) -> StoredReview:
    """Dismiss an approval or a request for changes, so that it no longer counts. undo makes it count again."""
    require_open(await fetch_pull(repo, index), "dismiss or restore a review")
    review = await fetch_review(repo, index, review_id)
    if review.state not in _VERDICTS:
        raise InvalidInput(f"Review {review_id} is {review.state}", "Only a verdict can be dismissed")

    is_dismissed = "dismissed" in review.flags
    should_be_dismissed = not undo
    if is_dismissed == should_be_dismissed:
        return StoredReview.of(review)
    dismissal = Dismissal(repo, index, review_id)
    write = await dismissal.request(on=should_be_dismissed, message=message)
    with dismissal.changing({"dismissed": is_dismissed}, {"dismissed": should_be_dismissed}):
        return await _changed(repo, index, review_id, write, "changed", dismissed=should_be_dismissed)


@operation(
    Effect.DESTRUCTIVE, overwrites=True, one_way="A deleted review cannot be brought back", words="pr remove draft"
)
async def delete_pull_review(repo: Repo, index: Id, review_id: Id) -> Deleted:
    """Delete a review of a pull request with its inline comments, or discard a pending one."""
    review = await fetch_review(repo, index, review_id)
    old = {"author": review.author, "state": review.state, "body": review.body.content}
    what = f"review {review_id} of pull request #{index}"
    return await repo.delete("pulls", index, "reviews", review_id, what=what, check_with="list_pull_reviews", old=old)


async def _changed(repo: Repo, index: int, review_id: int, write: Write, verb: str, **asked: object) -> StoredReview:
    def fields(raw: RawReview) -> Fields:
        review = Review.of(repo, index, raw)
        return {"state": review.state, "body": review.body.content, "dismissed": raw.dismissed}

    read = partial(fetch_raw_review, repo, index, review_id)
    what = f"Review {review_id} was {verb}"
    stored = await write.save(asked, read, what, "get_pull_review", answer=RawReview, fields=fields)
    return StoredReview.of(Review.of(repo, index, stored))


def _checked_state(pull: RawPull, me: str | None, event: NewEvent, body: str | None, *, has_comments: bool) -> str:
    """The forge's word for `event`. Any other word, and most refusals, would leave the comments pending."""
    state = "APPROVED" if event == "APPROVE" else event
    if state in _VERDICTS:
        require_open(pull, "approve or request changes")
        if me and login(pull.user) == me:
            raise InvalidInput("An author cannot approve their own pull request or request changes", "Use COMMENT")
    if not (body or "").strip():
        if state == "REQUEST_CHANGES":
            raise InvalidInput("REQUEST_CHANGES needs a body", "Say in body what must change")
        if state == "PENDING":
            raise InvalidInput("The forge keeps a pending review only with a body", "Pass one. Everyone can read it")
        if state == "COMMENT" and not has_comments:
            raise InvalidInput("COMMENT needs a body or comments", "Pass one of them")
    return state


def _pending(reviews: Sequence[Review], me: str | None) -> Review | None:
    """Only a site administrator sees other people's pending reviews."""
    for review in reviews:
        if review.state == "PENDING" and me in (None, review.author):
            return review
    return None


async def _clear_leftover(repo: Repo, index: int, me: str | None, placed: list[Placed], failure: Failure) -> None:
    """A review that fails midway stays pending. Deletes it if it holds only this call's comments, or else says so."""
    try:
        left = _pending(await all_reviews(repo, index), me)
        if not left:
            return
        still_running = isinstance(failure, OutcomeUnknown) and failure.status != 500
        held = Counter((one.path, one.body) for _, one in await stored_comments(repo, index, [left]))
        sent = Counter((one.path, one.body) for one in placed)
        if still_running or held - sent:
            failure.cause += f". Review {left.id} is pending: submit_pull_review or delete_pull_review settles it"
        else:
            what = f"review {left.id}"
            with repo.call.recorder.writing(Item(Action.PREPARED, what)):  # nobody else has seen it
                await repo.delete("pulls", index, "reviews", left.id, what=what, check_with="list_pull_reviews")
            failure.cause += ". The pending review that this left was deleted"
    except Failure:
        failure.cause += ". A pending review may be left, which list_pull_reviews would show"
