"""What needs the caller's attention on one forge."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from forgehand.core.errors import Failure, Forbidden, NotFound, Unauthenticated
from forgehand.core.parallel import gather_limited
from forgehand.core.writes import Fields
from forgehand.forgejo.client import Forge, Repo
from forgehand.forgejo.domain.archived import archived_among
from forgehand.forgejo.domain.checks import overall_state
from forgehand.forgejo.domain.deadlines import due_day
from forgehand.forgejo.domain.issues.numbering import fetch_pull, kind_of
from forgehand.forgejo.domain.logins import marked_title
from forgehand.forgejo.domain.prose import prose_of_markdown
from forgehand.forgejo.records import RawComment, RawIssue, RawPost, login
from forgehand.forgejo.tools.pulls.conflicts import conflicting_files
from forgehand.forgejo.tools.pulls.listing import checks_of
from forgehand.forgejo.tools.pulls.reviews.reading import all_reviews, review_entries, stored_comments, verdicts
from forgehand.links.work_items import UNCHECKED, WorkItem, assignment, is_unanswered


@dataclass(frozen=True)
class _Post:
    time: datetime
    author: str | None
    body: str

    @classmethod
    def of(cls, raw: RawPost) -> Self:
        return cls(raw.created_at or datetime.fromtimestamp(0, UTC), login(raw.user), raw.body)


async def work_on(forge: Forge) -> list[WorkItem]:
    if not forge.http.token:  # the forge would return everyone's
        raise Unauthenticated("It needs a token", forge.call.how_to_give_token(forge.http.instance))

    async def search(relation: str, kind: str | None = None) -> list[RawIssue]:
        query: Fields = {"state": "open", "type": kind, relation: True}
        return await forge.get_all(RawIssue, "repos", "issues", "search", **query)

    lists = await asyncio.gather(
        search("created", "pulls"), search("review_requested", "pulls"), search("mentioned"), search("assigned")
    )
    # Nothing can be done in an archived repository.
    archived = await archived_among(forge, {issue.repository.full_name for issues in lists for issue in issues})

    def active(issues: list[RawIssue]) -> list[RawIssue]:
        return [issue for issue in issues if issue.repository.full_name not in archived]

    own, asked, mentioning, assigned = map(active, lists)
    troubles, waits = await asyncio.gather(
        gather_limited(lambda pull: _troubles(_home(forge, pull), pull.number), own),
        gather_limited(lambda issue: _awaits_answer(_home(forge, issue), issue), mentioning),
    )
    today = datetime.now(UTC).date()
    why: dict[int, list[str]] = defaultdict(list)
    for pull, reasons in zip(own, troubles, strict=True):
        why[pull.id] += reasons
    for pull in asked:
        why[pull.id].append("review requested")
    for issue, is_waiting in zip(mentioning, waits, strict=True):
        if is_waiting:
            why[issue.id].append("mentioned")
    for issue in assigned:
        why[issue.id].append(assignment(due_day(issue.due_date), today))
    found = {issue.id: issue for issue in (*own, *asked, *mentioning, *assigned)}
    return [_item(_home(forge, found[key]), found[key], reasons) for key, reasons in why.items() if reasons]


def _home(forge: Forge, issue: RawIssue) -> Repo:
    return forge.repo(issue.repository.owner, issue.repository.name)


def _item(repo: Repo, issue: RawIssue, why: list[str]) -> WorkItem:
    return WorkItem(
        item=f"{repo.full_name}#{issue.number}",
        why=why,
        title=marked_title(issue),
        due=due_day(issue.due_date),
        instance=repo.address["instance"],
        backend="forgejo",
        place=repo.full_name,
        number=issue.number,
        kind=kind_of(issue),
        url=issue.html_url,
    )


async def _troubles(repo: Repo, index: int) -> list[str]:
    try:
        pull, entries = await asyncio.gather(fetch_pull(repo, index), review_entries(repo, index))
        checks = await checks_of(repo, pull)
    except Failure as failure:
        return [f"{UNCHECKED}: {failure.cause}"]
    # The forge also reports a draft, and a pull that it is still checking, as not mergeable.
    conflicts: list[str] | None = []
    if not pull.mergeable and not pull.draft:
        conflicts = await conflicting_files(repo, pull)
    found = {
        "checks failed": overall_state(checks) == "failure",
        "conflict": bool(conflicts),
        "possible conflict": conflicts is None,
        "changes requested": any(review.state == "REQUEST_CHANGES" for review in verdicts(entries)),
    }
    return [reason for reason, holds in found.items() if holds]


async def _awaits_answer(repo: Repo, issue: RawIssue) -> bool:
    """A mention that is in no post, such as one of a team, counts as unanswered."""
    is_pull = kind_of(issue) == "pr"
    if not issue.comments and not is_pull:
        return True
    me = await repo.forge.me_if_known()
    if not me:
        return True
    comments = await repo.find_visible(list[RawComment], "issues", issue.number, "comments") or []
    posts = [_Post.of(raw) for raw in (issue, *comments)]
    if is_pull:
        with suppress(Forbidden, NotFound):  # the token may be limited to issues
            posts += await _posts_in_reviews(repo, issue.number)
    posts.sort(key=lambda post: post.time)
    thread = [(post.author == me, prose_of_markdown(post.body)) for post in posts]
    return is_unanswered(me, thread) is not False


async def _posts_in_reviews(repo: Repo, index: int) -> list[_Post]:
    reviews = [review for review in await all_reviews(repo, index) if review.state != "PENDING"]
    posts = [_Post.of(comment) for _, comment in await stored_comments(repo, index, reviews)]
    for review in reviews:
        if review.submitted:
            posts.append(_Post(review.submitted, review.author, review.body.content))
    return posts
