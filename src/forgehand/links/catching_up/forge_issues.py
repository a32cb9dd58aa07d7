"""What happened to a repository's issues and pull requests."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import count

from forgehand.core.errors import Failure, NotFound
from forgehand.core.parallel import gather_limited
from forgehand.core.replies import start_of
from forgehand.core.writes import Fields
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.events import RawEvent, read_timeline
from forgehand.forgejo.domain.issues.numbering import kind_of
from forgehand.forgejo.domain.logins import author_of, marked_title
from forgehand.forgejo.records import RawIssue
from forgehand.forgejo.tools.issues.timeline import VERDICTS, Event
from forgehand.forgejo.tools.pulls.records import RawReview, RawReviewComment
from forgehand.links.catching_up.parts import TEXT_START, Row, Window, require_few

_OPENING = timedelta(minutes=1)


async def changes(repo: Repo, kind: str, window: Window, *, has_siblings: bool) -> list[Row]:
    """`has_siblings` says that other repositories of its owner are read too."""
    key = ("changed issues", repo.full_name, window)
    changed = await repo.cached_in_call(key, partial(_changed, repo, window, has_siblings))
    issues = sorted((issue for issue in changed if kind_of(issue) == kind), key=lambda issue: issue.number)
    return [row for rows in await gather_limited(partial(_history, repo), issues) for row in rows]


async def _changed(repo: Repo, window: Window, has_siblings: bool) -> list[RawIssue]:
    query: Fields = {"state": "all", "since": window.since.isoformat()}
    size = await repo.page_cap()
    if has_siblings:
        search = partial(repo.forge.get_first, RawIssue, "repos", "issues", "search", count=size, owner=repo.owner)
        with suppress(Failure):  # the repository's own list may still answer
            found, left = await repo.cached_in_call(("search", repo.owner, window), partial(search, **query))
            if not left:
                return [issue for issue in found if issue.repository.full_name == repo.full_name]
    issues: dict[int, RawIssue] = {}
    for page in count(1):  # in turn, so that an issue which joins the list meanwhile pushes none out of sight
        batch = await repo.find(list[RawIssue], "issues", **query, page=page, limit=size) or []
        new = {issue.number: issue for issue in batch if issue.number not in issues}
        issues |= new
        require_few(issues)
        if len(batch) < size or not new:
            break
    return list(issues.values())


async def _history(repo: Repo, issue: RawIssue) -> list[Row]:
    row = partial(Row, f"{repo.full_name}#{issue.number}", marked_title(issue))
    is_pull = kind_of(issue) == "pr"
    reviews: dict[int, RawReview] = {}
    try:
        if is_pull:
            reviews = {one.id: one for one in await repo.unnoted.get_all(RawReview, "pulls", issue.number, "reviews")}
        entries = await read_timeline(repo, issue.number, sum(review.comments_count for review in reviews.values()))
    except NotFound:  # deleted since it was listed
        return []
    rows = []
    if issue.created_at:
        rows.append(row(issue.created_at, author_of(issue), "opened pull" if is_pull else "opened"))
        entries = _without_opening_push(entries, issue.created_at)
    for raw in entries:
        event = Event.of(repo, raw)
        if raw.type == "review" and (review := reviews.get(raw.review_id)):
            event = replace(event, event=VERDICTS.get(review.state, event.event))
        if event.time:
            rows.append(row(event.time, event.by, event.event, event.detail))
    for time, comment in await _inline_comments(repo, issue.number, list(reviews.values()), entries):
        detail = f"{comment.id}: {start_of(comment.body, TEXT_START) or ''}"
        rows.append(row(time, author_of(comment), "commented inline", detail))
    return rows


def _without_opening_push(entries: list[RawEvent], opened: datetime) -> list[RawEvent]:
    """The forge records the commits with which a pull request is opened as a push."""
    first = next((raw for raw in entries if raw.type == "pull_push"), None)
    if first and first.created_at and first.created_at - opened < _OPENING:
        return [raw for raw in entries if raw is not first]
    return entries


async def _inline_comments(
    repo: Repo, index: int, reviews: list[RawReview], entries: list[RawEvent]
) -> list[tuple[datetime, RawReviewComment]]:
    """No timeline has them. Each counts from when others could see it, which is not before its review was submitted."""
    submitted = {raw.review_id: raw.created_at for raw in entries if raw.type == "review"}
    found = []
    for review in reviews:
        if review.comments_count and review.state != "PENDING":
            for comment in await repo.get(list[RawReviewComment], "pulls", index, "reviews", review.id, "comments"):
                if comment.created_at:
                    found.append((max(comment.created_at, submitted.get(review.id) or comment.created_at), comment))
    return sorted(found, key=lambda pair: pair[1].id)
