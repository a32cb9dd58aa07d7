"""How long an issue has spent in each status."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from forgehand.core.operations import Effect, OffsetPaging, Page, operation
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.records import RawIssue, RawStatus, name_of
from forgehand.redmine.tools.issues.history.journals import in_order


@dataclass(frozen=True)
class Stay:
    status: str
    since: datetime
    set_by: str | None
    hours: float


@dataclass(frozen=True)
class StatusTotal:
    status: str
    closed: bool | None
    hours: float
    stays: int


@dataclass(frozen=True)
class StatusHistory:
    totals: list[StatusTotal]
    history: Page[Stay]


@operation(Effect.READ, words="ticket cycle time transitions", includes=("getIssue",))
async def get_issue_status_history(ref: IssueRef, paging: OffsetPaging) -> StatusHistory:
    """Show how long an issue spent in each status, in calendar hours up to now, and who moved it when."""
    issue = await ref.read("journals")
    known = {status.id: status for status in (issue.status, *await lookups.statuses(ref.redmine))}
    entries = _entries(issue)
    ends = [since for _, since, _ in entries[1:]] + [datetime.now(UTC)]
    history: list[Stay] = []
    lengths: dict[int, list[timedelta]] = {}
    for (status_id, since, person), end in zip(entries, ends, strict=True):
        length = max(end - since, timedelta())
        lengths.setdefault(status_id, []).append(length)
        status = known.setdefault(status_id, RawStatus(status_id, f"id {status_id}"))
        history.append(Stay(status.name, since, person, _hours([length])))
    totals = [
        StatusTotal(known[status_id].name, known[status_id].is_closed or None, _hours(spent), len(spent))
        for status_id, spent in lengths.items()
    ]
    return StatusHistory(totals, paging.slice_whole(history))


def _entries(issue: RawIssue) -> list[tuple[int, datetime, str | None]]:
    """Each status that the issue entered, with when and by whom, oldest first."""
    first_status = None
    moves = []
    for journal in in_order(issue):
        for detail in journal.details:
            if detail.property == "attr" and detail.name == "status_id":
                first_status = first_status or detail.old_value
                moves.append((int(detail.new_value or 0), journal.created_on, name_of(journal.user)))
    created = (int(first_status or issue.status.id), issue.created_on, name_of(issue.author))
    return [created, *moves]


def _hours(lengths: Iterable[timedelta]) -> float:
    return round(sum(lengths, timedelta()) / timedelta(hours=1), 2)
