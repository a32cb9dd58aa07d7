"""What moved in a project. Redmine has no API for its activity, so this is read from the issues' histories."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Annotated

from forgehand.core.errors import Forbidden, InvalidInput, NotFound, Unsupported
from forgehand.core.operations import Effect, OffsetPaging, Page, json_only, operation
from forgehand.core.operations.progress import reporting
from forgehand.core.parallel import gather_limited
from forgehand.core.replies import start_of
from forgehand.core.times import DayOrMoment
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.days import earliest_start, instant, latest_end
from forgehand.redmine.domain.issues import scanning
from forgehand.redmine.domain.issues.changes import Wording
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.zones import zone_of
from forgehand.redmine.records import RawJournal, name_of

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
    journal_id: int | None  # of a note, which getIssueJournal has whole
    kinds: list[str] = json_only()


@dataclass(frozen=True)
class Activity:
    issues: int
    counts: dict[str, int]  # of issues with such an event
    events: Page[Event]


@operation(Effect.READ)
async def get_activity(
    project: Project,
    since: DayOrMoment,
    paging: OffsetPaging,
    until: Annotated[DayOrMoment | None, "A day counts whole"] = None,
) -> Activity:
    """Report what moved in a project and its subprojects in a period, for a stand-up or sprint report: the issues
    that were created, closed or reassigned, other changes and notes, by whom, oldest first."""
    redmine = project.redmine
    start, end, caveat = await _period(redmine, since, until)
    if end and start > end:
        raise InvalidInput("since is after until", "Swap them")
    filters = {"project_id": project.id, "status_id": "*", "updated_on": f">={instant(start)}"}
    filters |= {"created_on": f"<={instant(end)}"} if end else {}
    if (count := await redmine.count_issues(**filters)) > MOST_ISSUES:
        cause = f"{count:,} issues were updated since then, over the limit of {MOST_ISSUES:,}"
        raise Unsupported(cause, "Pass a later since, or a subproject")
    async with reporting(redmine.call, "Reading the issues' histories"):
        ids = await scanning.scan(redmine, lambda raw: raw["id"], **filters)
        histories = await gather_limited(lambda number: _events(redmine, number, start, end), ids)
    events = sorted((event for history in histories for event in history), key=lambda event: event.time)
    counts = Counter(kind for kind, _ in {(kind, event.issue_id): 0 for event in events for kind in event.kinds})
    page, named = paging.slice_whole(events), set()

    def shown(event: Event) -> Event:
        is_repeated = event.issue_id in named and not redmine.call.answers_in_json
        named.add(event.issue_id)
        return replace(event, subject=None) if is_repeated else event

    rows = replace(page, items=list(map(shown, page.items)), note=caveat)
    return Activity(sum(map(bool, histories)), dict(counts), rows)


async def _period(redmine: Redmine, since: date, until: date | None) -> tuple[datetime, datetime | None, str | None]:
    """Its first and last moment, and a note if those are uncertain. A day is the caller's, not UTC's."""
    has_day = any(bound and not isinstance(bound, datetime) for bound in (since, until))
    zone = await zone_of(redmine) if has_day else None
    if isinstance(since, datetime):
        start = since
    else:
        start = zone.start_of(since) if zone else await earliest_start(redmine, since)
    if until is None or isinstance(until, datetime):
        end = until
    else:
        end = zone.end_of(until) if zone else await latest_end(redmine, until)
    if zone or not has_day:
        return start, end, None
    period = f"{instant(start)} to {instant(end) if end else 'now'}"
    return start, end, f"Your time zone could not be read, so this may take in parts of the days around: {period}"


async def _events(redmine: Redmine, issue_id: int, since: datetime, until: datetime | None) -> list[Event]:
    def is_within(created_on: str) -> bool:
        time = datetime.fromisoformat(created_on)
        return since <= time <= (until or time)

    try:
        issue = await redmine.issue(issue_id, "journals")
    except (NotFound, Forbidden):  # deleted or hidden since it was listed
        return []
    journals = sorted((raw for raw in issue["journals"] if is_within(raw["created_on"])), key=lambda raw: raw["id"])
    wording, closed = await Wording.load(redmine, issue, journals), await lookups.closed_statuses(redmine)
    events = []
    if is_within(issue["created_on"]):
        time, author = datetime.fromisoformat(issue["created_on"]), name_of(issue["author"])
        events.append(Event(time, issue_id, author, ["created"], issue["subject"], None, None, kinds=["created"]))
    for raw in journals:
        kinds, note = _kinds(raw, closed), start_of(raw.get("notes"), NOTE_START)
        what = [kind for kind in kinds if kind in ("closed", "reopened")]
        what += [*map(wording.change, raw.get("details", [])), *["private note"] * bool(raw.get("private_notes"))]
        time, author = datetime.fromisoformat(raw["created_on"]), name_of(raw.get("user"))
        events.append(
            Event(time, issue_id, author, what, issue["subject"], note, raw["id"] if note else None, kinds=kinds)
        )
    return events


def _kinds(journal: RawJournal, closed: set[int]) -> list[str]:
    changed = {detail["name"]: detail for detail in journal.get("details", []) if detail["property"] == "attr"}
    kinds = ["reassigned"] * ("assigned_to_id" in changed) + ["noted"] * bool(journal.get("notes"))
    if status := changed.get("status_id"):
        was_closed, is_closed = (int(status.get(side) or 0) in closed for side in ("old_value", "new_value"))
        kinds.insert(0, "status changed" if was_closed == is_closed else "closed" if is_closed else "reopened")
    return kinds
