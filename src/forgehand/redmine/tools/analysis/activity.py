"""What happened in a project. Redmine has no API for its activity, so this is read from the issues' histories."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Annotated

from forgehand.core.errors import Forbidden, InvalidInput, NotFound, Unsupported
from forgehand.core.http.connection import Segment
from forgehand.core.operations import Effect, OffsetPaging, Page, json_only, operation
from forgehand.core.operations.progress import reporting
from forgehand.core.parallel import RECORDS_AT_ONCE, both, gather_limited
from forgehand.core.replies import start_of
from forgehand.core.times import DayOrMoment
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.days import earliest_start, instant, latest_end
from forgehand.redmine.domain.issues import scanning
from forgehand.redmine.domain.issues.changes import Wording, quotes_outsider
from forgehand.redmine.domain.projects import Project, ProjectRef
from forgehand.redmine.domain.zones import zone_of
from forgehand.redmine.records import RawDetail, RawJournal, name_of

MOST_ISSUES = 2_000
NOTE_START = 120


@dataclass(frozen=True)
class Event:
    time: datetime
    issue_id: int
    by: str | None
    what: list[str]
    subject: str | None  # in text, only on an issue's first row
    note: str | None
    journal_id: int | None  # a note's id; getIssueJournal gives its full text
    kinds: list[str] = json_only()
    quotes_outsider: bool | None = None


@dataclass(frozen=True)
class Activity:
    issues: int
    counts: dict[str, int]  # of issues with such an event
    events: Page[Event]


@operation(Effect.READ, words="recent feed standup tickets", includes=("listIssues",))
async def get_activity(
    project: ProjectRef,
    since: DayOrMoment,
    paging: OffsetPaging,
    until: Annotated[DayOrMoment | None, "A day counts whole"] = None,
) -> Activity:
    """Report what moved in a project and its subprojects in a period, for a stand-up or sprint report: the issues
    that were created, closed or reassigned, other changes and notes, by whom, oldest first."""
    redmine = project.redmine
    if redmine.policy.is_confined:  # a project outside --allow is refused before anything else is asked
        await Project.provide(redmine, project.project_id)
    start, end, caveat = await _period(redmine, since, until)
    if end and start > end:
        raise InvalidInput("since is after until", "Swap them")
    filters = {"status_id": "*", "updated_on": f">={instant(start)}"}
    if end:
        filters["created_on"] = f"<={instant(end)}"

    async def updated_in(place: Segment) -> list[int]:
        try:
            return await scanning.scan_up_to(
                MOST_ISSUES, redmine.unshown, lambda raw: raw.id, project_id=place, **filters
            )
        except scanning.TooMany as many:
            cause = f"{many.total:,} issues were updated since then, over the limit of {MOST_ISSUES:,}"
            raise Unsupported(cause, "Pass a later since, or a subproject") from None

    async with reporting(redmine.call, "Reading the issues' histories"):
        redmine.audiences.start()
        ids, _ = await both(project.read(updated_in), lookups.statuses(redmine))  # the histories need the statuses
        histories = await gather_limited(lambda number: _events(redmine, number, start, end), ids, RECORDS_AT_ONCE)
    events = sorted((event for history in histories for event in history), key=lambda event: event.time)
    page = paging.slice_whole(events)
    if not redmine.call.answers_in_json:
        page = replace(page, items=_with_each_subject_once(page.items))
    issues_with_events = sum(1 for history in histories if history)
    return Activity(issues_with_events, _issues_by_kind(events), replace(page, note=caveat))


def _issues_by_kind(events: Iterable[Event]) -> dict[str, int]:
    issue_ids = defaultdict(set)
    for event in events:
        for kind in event.kinds:
            issue_ids[kind].add(event.issue_id)
    return {kind: len(ids) for kind, ids in issue_ids.items()}


def _with_each_subject_once(events: Iterable[Event]) -> list[Event]:
    rows = []
    named = set()
    for event in events:
        rows.append(replace(event, subject=None) if event.issue_id in named else event)
        named.add(event.issue_id)
    return rows


async def _period(redmine: Redmine, since: date, until: date | None) -> tuple[datetime, datetime | None, str | None]:
    """Its first and last moment, and a note if those are uncertain. A day is the caller's, not UTC's."""
    has_day = any(bound and not isinstance(bound, datetime) for bound in (since, until))
    zone = await zone_of(redmine) if has_day else None
    if isinstance(since, datetime):
        start = since
    elif zone:
        start = zone.start_of(since)
    else:
        start = await earliest_start(redmine, since)
    if until is None or isinstance(until, datetime):
        end = until
    elif zone:
        end = zone.end_of(until)
    else:
        end = await latest_end(redmine, until)
    if zone or not has_day:
        return start, end, None
    period = f"{instant(start)} to {instant(end) if end else 'now'}"
    return start, end, f"Your time zone could not be read, so this may take in parts of the days around: {period}"


async def _events(redmine: Redmine, issue_id: int, since: datetime, until: datetime | None) -> list[Event]:
    def is_within(time: datetime) -> bool:
        return since <= time and (until is None or time <= until)

    try:
        issue = await redmine.issue(issue_id, "journals")
    except (NotFound, Forbidden):  # deleted or hidden since it was listed
        return []
    journals = sorted((raw for raw in issue.journals if is_within(raw.created_on)), key=lambda raw: raw.id)
    wording = await Wording.load(redmine, issue, journals)
    closed = await lookups.closed_statuses(redmine)
    events = []
    if is_within(issue.created_on):
        author = name_of(issue.author)
        events.append(
            Event(issue.created_on, issue_id, author, ["created"], issue.subject, None, None, kinds=["created"])
        )
    for journal in journals:
        kinds = kinds_of(journal, closed)
        what = [kind for kind in kinds if kind in ("closed", "reopened")]
        what += map(wording.change, journal.details)
        if journal.private_notes:
            what.append("private note")
        note = start_of(journal.notes, NOTE_START)
        journal_id = journal.id if note else None
        author = name_of(journal.user)
        facts = (journal.created_on, issue_id, author, what, issue.subject, note, journal_id)
        events.append(Event(*facts, kinds=kinds, quotes_outsider=quotes_outsider(journal)))
    return events


def kinds_of(journal: RawJournal, closed: set[int]) -> list[str]:
    changed = {detail.name: detail for detail in journal.details if detail.property == "attr"}
    kinds = []
    if "status_id" in changed:
        kinds.append(_kind_of_status_change(changed["status_id"], closed))
    if "assigned_to_id" in changed:
        kinds.append("reassigned")
    if journal.notes:
        kinds.append("noted")
    return kinds


def _kind_of_status_change(change: RawDetail, closed: set[int]) -> str:
    was_closed = int(change.old_value or 0) in closed
    is_closed = int(change.new_value or 0) in closed
    if was_closed == is_closed:
        return "status changed"
    return "closed" if is_closed else "reopened"
