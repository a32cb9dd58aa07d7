"""Makes sure that a review's inline comments are on their lines, and posts replies into their threads."""

from collections.abc import AsyncIterator
from functools import partial
from itertools import chain, repeat

from forgehand.core.writes import Fields, Step, confirm, save_in_steps
from forgehand.forgejo.client import Repo
from forgehand.forgejo.records import RawPull
from forgehand.forgejo.tools.pulls.records import RawReviewComment
from forgehand.forgejo.tools.pulls.reviews.lines import stored_place
from forgehand.forgejo.tools.pulls.reviews.positions import Placed
from forgehand.forgejo.tools.pulls.reviews.reading import (
    Review,
    fetch_comments,
    located,
    stored_comments,
)
from forgehand.forgejo.tools.pulls.reviews.undoing import ReplyRecord

MOST_REPAIRS = 5


async def settled_comments(repo: Repo, pull: RawPull, review: Review, placed: list[Placed]) -> list[str]:
    """The comments of a new review, after misplaced ones have been corrected.

    Newer Forgejo treats a comment as a reply if its line number equals the number under which an earlier comment is
    stored, and shows it beside that comment's code. If they are posted in the other order, both are placed correctly.
    """
    stored = [comment for _, comment in await stored_comments(repo, pull.number, [review])]
    stored.sort(key=lambda comment: comment.id)
    found = await _as_stored(repo, pull, review, placed, stored)
    if len(stored) != len(placed):
        return list(map(str, found))
    for _ in range(MOST_REPAIRS):
        strays = [at for at, wanted in enumerate(placed) if found[at].line != wanted.line]
        taken = {(placed[at].path, placed[at].line) for at in strays}
        in_the_way = [
            at for at, one in enumerate(stored) if at not in strays and (one.path, stored_place(one).line) in taken
        ]
        if not in_the_way:
            break
        to_repost = strays + in_the_way
        remaining = await _delete(repo, pull, review, [stored[at].id for at in to_repost])
        first, *others = to_repost
        stored[first] = await _post(repo, pull, review, placed[first], before=remaining)
        for at in others:
            stored[at] = await _post(repo, pull, review, placed[at])
        found = await _as_stored(repo, pull, review, placed, stored)
    return list(map(str, found))


async def reply(repo: Repo, pull: RawPull, thread: Review, wanted: Placed) -> int:
    """Returns the new comment's id."""
    stored = await _post(repo, pull, thread, wanted)
    (found,) = await _as_stored(repo, pull, thread, [wanted], [stored])
    confirm(f"Reply {stored.id} was stored", {"comment": str(wanted)}, {"comment": str(found)}, "Delete it")
    return stored.id


async def _post(
    repo: Repo, pull: RawPull, review: Review, comment: Placed, before: list[RawReviewComment] | None = None
) -> RawReviewComment:
    """`before` holds the review's comments, if they have just been read."""
    write = repo.write("POST", "pulls", pull.number, "reviews", review.id, "comments", **comment.request)
    write = write.making(lambda new: ReplyRecord(repo, pull.number, review.id, new.id).made({"body": new.body}))
    return await write.add(
        {"body": comment.body},
        partial(fetch_comments, repo, pull.number, review.id),
        lambda new: f"inline comment {new.id}",
        "list_pull_review_comments",
        answer=RawReviewComment,
        before=before,
    )


async def _delete(repo: Repo, pull: RawPull, review: Review, ids: list[int]) -> list[RawReviewComment]:
    """Returns the comments that remain in the review."""
    names = {comment_id: f"the deletion of comment {comment_id}" for comment_id in ids}

    async def steps() -> AsyncIterator[Step]:
        for comment_id, name in names.items():
            write = repo.write("DELETE", "pulls", pull.number, "reviews", review.id, "comments", comment_id)
            yield Step(write, {name: True})

    def deletions(remaining: list[RawReviewComment]) -> Fields:
        remaining_ids = {comment.id for comment in remaining}
        return {name: comment_id not in remaining_ids for comment_id, name in names.items()}

    asked = dict.fromkeys(names.values(), True)
    read = partial(fetch_comments, repo, pull.number, review.id)
    what = f"Review {review.id} was stored"
    return await save_in_steps(steps(), asked, read, what, "list_pull_review_comments", fields=deletions)


async def _as_stored(
    repo: Repo, pull: RawPull, review: Review, placed: list[Placed], stored: list[RawReviewComment]
) -> list[Placed]:
    comments = await located(repo, pull, [(review, comment) for comment in stored])
    unasked = Placed("", None, "new", "")
    asked = chain(placed, repeat(unasked))  # the review may hold more comments than were sent
    return [wanted.as_stored(comment) for wanted, comment in zip(asked, comments, strict=False)]
