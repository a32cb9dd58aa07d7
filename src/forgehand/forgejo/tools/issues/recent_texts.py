"""The texts of the newest issues, read directly. The forge's index lags, and may treat `batch_size` as one word."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from forgehand.core.http.connection import Segment
from forgehand.core.parallel import gather_limited
from forgehand.forgejo.client import Api, Repo
from forgehand.forgejo.domain.git.lookback import COMMENTS_PER_PULL, Lookback
from forgehand.forgejo.domain.issues.comments import parent_of
from forgehand.forgejo.records import RawComment, RawIssue
from forgehand.forgejo.tools.issues.orders import by_update

PAGES_READ = 6  # the most pages of issues, and also of a repository's comments
THREADS_READ = 10
LATELY = timedelta(hours=1)  # well over the index's lag and a clock's error
LONGEST_SHORT_WORD = 3


@dataclass(frozen=True)
class RecentTexts:
    issues: list[RawIssue]
    comments: dict[int, list[str]]  # by the issue's id
    has_older_issues: bool
    partly_read: list[RawIssue]  # those with comments that were not read

    @classmethod
    async def load(cls, api: Api, path: tuple[Segment, ...], filters: dict[str, Any], terms: list[str]) -> Self:
        size = await api.page_cap()
        issues, left = await api.get_first(RawIssue, *path, count=PAGES_READ * size, **filters)
        if left:  # the list is sorted by creation, and an old issue may have just been edited
            since = datetime.now(UTC).replace(microsecond=0) - LATELY
            if filters.get("since"):
                since = max(since, datetime.fromisoformat(filters["since"]))
            edited, _ = await api.get_first(RawIssue, *path, count=size, **filters | {"since": since.isoformat()})
            issues = list({issue.id: issue for issue in issues + edited}.values())

        undecided = []
        for issue in issues:
            if issue.comments and not all(holds(_own_text(issue), term) for term in terms):
                undecided.append(issue)
        if isinstance(api, Repo) and len(undecided) > THREADS_READ:
            comments = await _newest_comments(api, undecided, PAGES_READ * size)
        else:
            comments = await _latest_threads(api, undecided)
        partly_read = [issue for issue in undecided if len(comments.get(issue.id, [])) < issue.comments]
        return cls(issues, comments, bool(left), partly_read)

    def shows(self, issue: RawIssue, term: str) -> bool:
        """Whether the term is in what was read of an issue."""
        return any(holds(text, term) for text in (_own_text(issue), *self.comments.get(issue.id, [])))

    @property
    def note(self) -> str | None:
        unread = []
        if self.has_older_issues:
            unread.append(f"issues beyond the newest {len(self.issues)}")
        if self.partly_read:
            unread.append(f"comments on {len(self.partly_read)} of the issues")
        if not unread:
            return None
        return (
            f"Searched only by the forge's index, which misses parts of words: {' and '.join(unread)}. "
            "Other filters narrow what must be read"
        )


def holds(text: str, term: str) -> bool:
    """In any letter case, and also inside a word. A short term must be a whole part: `ci` is not in `special`."""
    if len(term) <= LONGEST_SHORT_WORD and term.isascii() and term.isalnum():
        parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", text) + re.findall(r"[A-Za-z0-9]+", text)
        return term.lower() in map(str.lower, parts)
    return " ".join(term.casefold().split()) in " ".join(text.casefold().split())


def _own_text(issue: RawIssue) -> str:
    return f"{issue.title}\0{issue.body}"  # a phrase cannot span the two


async def _newest_comments(repo: Repo, issues: list[RawIssue], count: int) -> dict[int, list[str]]:
    ids = {issue.number: issue.id for issue in issues}
    newest = await Lookback(repo, count // COMMENTS_PER_PULL, None).comments()
    found = defaultdict(list)
    for comment in newest.entries:
        _, index = parent_of(comment)
        if index in ids:
            found[ids[index]].append(comment.body)
    return found


async def _latest_threads(api: Api, issues: list[RawIssue]) -> dict[int, list[str]]:
    async def thread(issue: RawIssue) -> tuple[int, list[str]]:
        repo = api.forge.repo(*issue.repository.full_name.split("/"))
        comments = await repo.find_visible(list[RawComment], "issues", issue.number, "comments") or []
        return issue.id, [comment.body for comment in comments]

    latest = sorted(issues, key=by_update, reverse=True)
    return dict(await gather_limited(thread, latest[:THREADS_READ]))
