"""What waits for the caller on one forge."""

import asyncio
from collections import defaultdict
from datetime import UTC, datetime

from forgehand.core.errors import Failure, Unauthenticated
from forgehand.core.parallel import gather_limited
from forgehand.forgejo.ci.statuses import overall_state
from forgehand.forgejo.client import Forge, Repo
from forgehand.forgejo.deadlines import due_day
from forgehand.forgejo.issues.numbering import fetch_pull, kind_of
from forgehand.forgejo.pulls.listing import checks_of
from forgehand.forgejo.pulls.reviews.reading import review_entries, verdicts
from forgehand.forgejo.records import RawIssue, login
from forgehand.links.work_items import UNCHECKED, WorkItem, assignment, is_unanswered


async def work_on(forge: Forge) -> list[WorkItem]:
    if not forge.http.token:  # the forge would return everyone's
        raise Unauthenticated("It needs a token", forge.call.how_to_give_token(forge.http.instance))

    async def search(relation: str, kind: str | None = None) -> list[RawIssue]:
        return await forge.get_all("repos", "issues", "search", key=None, state="open", type=kind, **{relation: True})

    own, asked, mentioning, assigned = await asyncio.gather(
        search("created", "pulls"), search("review_requested", "pulls"), search("mentioned"), search("assigned")
    )
    troubles, waits = await asyncio.gather(
        gather_limited(lambda pull: _troubles(_home(forge, pull), pull["number"]), own),
        gather_limited(lambda issue: _awaits_answer(_home(forge, issue), issue), mentioning),
    )
    today = datetime.now(UTC).date()
    why: dict[int, list[str]] = defaultdict(list)
    for pull, reasons in zip(own, troubles, strict=True):
        why[pull["id"]] += reasons
    for pull in asked:
        why[pull["id"]].append("review requested")
    for issue, is_waiting in zip(mentioning, waits, strict=True):
        why[issue["id"]] += ["mentioned"] * is_waiting
    for issue in assigned:
        why[issue["id"]].append(assignment(due_day(issue.get("due_date")), today))
    found = {issue["id"]: issue for issue in (*own, *asked, *mentioning, *assigned)}
    return [_item(_home(forge, found[key]), found[key], reasons) for key, reasons in why.items() if reasons]


def _home(forge: Forge, issue: RawIssue) -> Repo:
    return forge.repo(issue["repository"]["owner"], issue["repository"]["name"])


def _item(repo: Repo, issue: RawIssue, why: list[str]) -> WorkItem:
    return WorkItem(
        item=f"{repo.full_name}#{issue['number']}",
        why=why,
        title=issue["title"],
        due=due_day(issue.get("due_date")),
        instance=repo.address["instance"],
        backend="forgejo",
        place=repo.full_name,
        number=issue["number"],
        kind=kind_of(issue),
        url=issue.get("html_url"),
    )


async def _troubles(repo: Repo, index: int) -> list[str]:
    try:
        pull, entries = await asyncio.gather(fetch_pull(repo, index), review_entries(repo, index))
        checks = await checks_of(repo, pull)
    except Failure as failure:
        return [f"{UNCHECKED}: {failure.cause}"]
    # The forge calls a draft, and a pull that it is still checking, not mergeable too.
    is_behind = pull.get("merge_base") not in (pull["base"]["sha"], pull["head"]["sha"])
    found = {
        "checks failed": overall_state(checks) == "failure",
        "conflict": is_behind and not pull.get("mergeable") and not pull.get("draft"),
        "changes requested": any(review.state == "REQUEST_CHANGES" for review in verdicts(entries)),
    }
    return [reason for reason, holds in found.items() if holds]


async def _awaits_answer(repo: Repo, issue: RawIssue) -> bool:
    """A mention that is in no comment, such as one in a review, counts as unanswered."""
    if not issue.get("comments") or not (me := await repo.forge.me_if_known()):
        return True
    posts = [issue, *(await repo.find_visible("issues", issue["number"], "comments") or [])]
    return is_unanswered(me, ((login(post.get("user")) == me, post.get("body")) for post in posts)) is not False
