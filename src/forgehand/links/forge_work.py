"""What needs the caller's attention on one forge."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Self

from forgehand.core.errors import Forbidden, NotFound, Unauthenticated
from forgehand.core.records import converted
from forgehand.core.writes import Fields
from forgehand.forgejo.audience.routes import Route
from forgehand.forgejo.audience.screening import Row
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
from forgehand.links.work_items import REASONS, TROUBLES, Candidate, WorkItem, assignment, is_unanswered

_SEARCH = ("repos", "issues", "search")
_FEW_REPOSITORIES = 20


@dataclass(frozen=True)
class _Post:
    time: datetime
    author: str | None
    body: str

    @classmethod
    def of(cls, raw: RawPost) -> Self:
        return cls(raw.created_at or datetime.fromtimestamp(0, UTC), login(raw.user), raw.body)


async def work_on(forge: Forge) -> list[Candidate]:
    if not forge.http.token:  # the forge would return everyone's
        raise Unauthenticated("It needs a token", forge.call.how_to_give_token(forge.http.instance))

    async def search(relation: str, kind: str | None = None) -> dict[int, Row]:
        query: Fields = {"state": "open", "type": kind, relation: True}
        # Screening takes requests for each repository, so it waits until a row is shown.
        return {row["id"]: row for row in await forge.unnoted.get_all(Row, *_SEARCH, **query)}

    forge.notes.begin(Route.of(_SEARCH))
    own, asked, mentioning, assigned = await asyncio.gather(
        search("created", "pulls"), search("review_requested", "pulls"), search("mentioned"), search("assigned")
    )
    rows = own | asked | mentioning | assigned
    issues = [converted(RawIssue, row) for row in rows.values()]
    # Nothing can be done in an archived repository. Asking about all at once lets the list tell its total.
    homes = {issue.repository.full_name for issue in issues}
    has_few_homes = len(homes) <= _FEW_REPOSITORIES
    if has_few_homes:
        archived = await archived_among(forge, homes)
        issues = [issue for issue in issues if issue.repository.full_name not in archived]
    today = datetime.now(UTC).date()

    def candidate(issue: RawIssue) -> Candidate:
        repo = _home(forge, issue)
        proven = []
        doubts: tuple[str, ...] = ()
        if issue.id in own:
            doubts += TROUBLES
        if issue.id in asked:
            proven.append("review requested")
        if issue.id in mentioning:
            doubts += ("mentioned",)
        if issue.id in assigned:
            proven.append(assignment(due_day(issue.due_date), today))

        async def check() -> list[str]:
            if await archived_among(forge, [repo.full_name]):
                return []
            why = list(proven)
            if issue.id in own:
                why += await _troubles(repo, issue.number)
            if issue.id in mentioning and await _awaits_answer(repo, issue):
                why.append("mentioned")
            return sorted(why, key=REASONS.index)

        is_sure = has_few_homes and not doubts
        title = partial(_screened_title, forge, rows[issue.id])
        return Candidate(_item(repo, issue, proven), doubts, None if is_sure else check, title)

    return [candidate(issue) for issue in issues]


async def _screened_title(forge: Forge, row: Row) -> str:
    await forge.notes.screen(Route.of(_SEARCH), row)
    return marked_title(converted(RawIssue, row))


def _home(forge: Forge, issue: RawIssue) -> Repo:
    return forge.repo(issue.repository.owner, issue.repository.name)


def _item(repo: Repo, issue: RawIssue, why: list[str]) -> WorkItem:
    return WorkItem(
        item=f"{repo.full_name}#{issue.number}",
        why=why,
        title="",  # until it is screened
        due=due_day(issue.due_date),
        instance=repo.address["instance"],
        backend="forgejo",
        place=repo.full_name,
        number=issue.number,
        kind=kind_of(issue),
        url=issue.html_url,
    )


async def _troubles(repo: Repo, index: int) -> list[str]:
    pull, entries = await asyncio.gather(fetch_pull(repo, index), review_entries(repo, index))
    checks = await checks_of(repo, pull)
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
