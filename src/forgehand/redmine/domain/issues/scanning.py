"""Issues in bulk: counted, read by id, or read for as long as they match. Each comes with its status's `is_closed`."""

import math
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from forgehand.core.errors import Unsupported
from forgehand.core.operations.progress import reporting
from forgehand.core.parallel import AT_ONCE, gather_limited
from forgehand.core.records import Record
from forgehand.redmine.api import PAGE_CAP
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.records import RawIssue

Value = TypeVar("Value")

MOST_SCANNED = 20_000
_STRIDE = PAGE_CAP - 1
_PART = PAGE_CAP // AT_ONCE


class _RawPage(Record, frozen=True):
    issues: list[RawIssue] = []
    total_count: int = 0


class TooMany(Unsupported):
    total = 0  # of the issues that match


def whole(issue: RawIssue) -> RawIssue:
    """The view that keeps every field."""
    return issue


def pages_for(total: int) -> int:
    return total // _STRIDE + 1


def require_scannable(total: int, most: int | None = None) -> None:
    most = most or MOST_SCANNED
    if total > most:
        cause = f"This needs {total:,} issues to be read, over the limit of {most:,}"
        refusal = TooMany(cause, "Ask about fewer, or filter them with listIssues")
        refusal.total = total
        raise refusal


async def by_id(
    redmine: Redmine, view: Callable[[RawIssue], Value], ids: Iterable[int], **filters: Any
) -> dict[int, Value]:
    """The `view` of those that the caller may see, that --allow admits and that match."""
    issues = await redmine.issues_by_id(ids, **filters)
    return {raw.id: view(raw) for raw in await lookups.with_is_closed(redmine, issues)}


async def scan(redmine: Redmine, view: Callable[[RawIssue], Value], **filters: Any) -> list[Value]:
    return await scan_up_to(MOST_SCANNED, redmine, view, **filters)


async def scan_up_to(most: int, redmine: Redmine, view: Callable[[RawIssue], Value], **filters: Any) -> list[Value]:
    """The `view` of each matching issue, once, in the order of ids. Nothing else of a page is kept.

    Offsets shift when an issue starts or stops matching meanwhile, even if `total_count` stays the same. So pages
    overlap by one issue, and if two pages fail to overlap, the gap is read by id.
    """
    found: dict[int, Value] = {}
    total = 0

    async def read(limit: int = PAGE_CAP, **position: Any) -> tuple[float, float]:
        """The first and last id that this page covers. A short page also covers all later ids."""
        nonlocal total
        page = await redmine.get(_RawPage, "issues", sort="id", limit=limit, **filters, **position)
        total = page.total_count
        require_scannable(max(total, len(found)), most)
        issues = await lookups.with_is_closed(redmine, page.issues)
        found.update((raw.id, view(raw)) for raw in issues)
        first = issues[0].id if issues else math.inf
        last = issues[-1].id if len(issues) == limit else math.inf
        return first, last

    async def first_page() -> list[tuple[float, float]]:
        if filters.get("include") != "attachments":
            return [await read()]
        # Redmine takes long over each attachment, so several of its workers get a part each.
        return await gather_limited(lambda start: read(_PART + 1, offset=start), range(0, PAGE_CAP, _PART))

    async with reporting(redmine.call, "Reading issues"):
        (_, reached), *spans = await first_page()
        spans += await gather_limited(lambda page: read(offset=page * _STRIDE), range(1, pages_for(total)))
        for first, last in [*sorted(spans), (math.inf, math.inf)]:
            while reached < first:
                _, further = await read(issue_id=f">={reached}")
                if further <= reached:
                    raise Unsupported("This Redmine does not filter issues by id", "Use Redmine 5.0 or later")
                reached = further
            reached = max(reached, last)
    return [found[issue_id] for issue_id in sorted(found)]
