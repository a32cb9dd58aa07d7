"""Sees a review's inline comments onto their lines, and posts replies into their threads."""

from functools import partial
from itertools import zip_longest

from forgehand.core.untyped import Json
from forgehand.core.writes import confirm
from forgehand.forgejo.client import Repo
from forgehand.forgejo.records import RawPull
from forgehand.forgejo.tools.pulls.reviews.lines import stored_place
from forgehand.forgejo.tools.pulls.reviews.positions import Placed
from forgehand.forgejo.tools.pulls.reviews.reading import Review, located, stored_comments

MOST_REPAIRS = 5


async def settled_comments(repo: Repo, pull: RawPull, review: Review, placed: list[Placed]) -> list[str]:
    """The comments that a new review holds, once those that strayed are put right.

    Newer Forgejo takes a comment for a reply if its line's number is the one that an earlier comment is stored
    under, and shows it beside that one's code. Posted in the other order, both land where they belong.
    """
    stored = sorted((comment for _, comment in await stored_comments(repo, pull["number"], [review])), key=_id)
    found = await _as_stored(repo, pull, review, placed, stored)
    for _ in range(MOST_REPAIRS if len(stored) == len(placed) else 0):
        strays = [at for at, wanted in enumerate(placed) if found[at].line != wanted.line]
        taken = {(placed[at].path, placed[at].line) for at in strays}
        in_the_way = [
            at for at, one in enumerate(stored) if at not in strays and (one["path"], stored_place(one).line) in taken
        ]
        if not in_the_way:
            break
        for at in strays + in_the_way:
            await repo.write(
                "DELETE", "pulls", pull["number"], "reviews", review.id, "comments", stored[at]["id"]
            ).send()
        for at in strays + in_the_way:
            stored[at] = await _post(repo, pull, review, placed[at])
        found = await _as_stored(repo, pull, review, placed, stored)
    return list(map(str, found))


async def reply(repo: Repo, pull: RawPull, thread: Review, wanted: Placed) -> int:
    """Returns the new comment's id."""
    stored = await _post(repo, pull, thread, wanted)
    (found,) = await _as_stored(repo, pull, thread, [wanted], [stored])
    confirm(f"Reply {stored['id']} was stored", {"comment": str(wanted)}, {"comment": str(found)}, "Delete it")
    return _id(stored)


async def _post(repo: Repo, pull: RawPull, review: Review, comment: Placed) -> Json:
    path = ("pulls", pull["number"], "reviews", review.id, "comments")
    write, posted = repo.write("POST", *path, **comment.request), partial(repo.get, *path)
    stored: Json = await write.add(
        {"body": comment.body}, posted, lambda new: f"inline comment {new['id']}", "list_pull_review_comments"
    )
    return stored


async def _as_stored(
    repo: Repo, pull: RawPull, review: Review, placed: list[Placed], stored: list[Json]
) -> list[Placed]:
    comments = await located(repo, pull, [(review, comment) for comment in stored])
    unasked = Placed("", None, "new", "")
    return [(wanted or unasked).as_stored(comment) for wanted, comment in zip_longest(placed, comments) if comment]


def _id(comment: Json) -> int:
    return int(comment["id"])
