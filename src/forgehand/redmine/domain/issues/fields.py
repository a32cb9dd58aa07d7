"""An issue's fields: as a caller names them, as Redmine takes them, and as it then holds them."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

from forgehand.core import writes
from forgehand.core.errors import InvalidInput, looking_up
from forgehand.core.names import resolve
from forgehand.core.operations import Group, Id, Range
from forgehand.core.times import Day, Span
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.custom_fields.labels import NO_LABELS, Labels, Value
from forgehand.redmine.domain.custom_fields.values import CustomFields, CustomValues, key_of
from forgehand.redmine.domain.lookups.people import resolve_person
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawIssue, RawNamed, id_of

LONGEST_ECHO = 80

# Our name for a field, and Redmine's in a write.
KEYS = {
    "project": "project_id",
    "tracker": "tracker_id",
    "status": "status_id",
    "priority": "priority_id",
    "assignee": "assigned_to_id",
    "version": "fixed_version_id",
    "category": "category_id",
    "subject": "subject",
    "description": "description",
    "startDate": "start_date",
    "dueDate": "due_date",
    "estimatedHours": "estimated_hours",
    "doneRatio": "done_ratio",
    "private": "is_private",
    "parentId": "parent_issue_id",
}


@dataclass(frozen=True)
class Named:
    """Compared by id, since two people or versions can share a name, and shown by name."""

    id: int
    name: str = field(compare=False)

    @classmethod
    def of(cls, raw: RawNamed) -> Self:
        return cls(raw.id, raw.name)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class IssueFields(Group):
    description: str | None = None
    tracker: str | None = None
    status: str | None = None
    priority: str | None = None
    assignee: str | None = None
    version: str | None = None
    category: str | None = None
    parent_id: Id | None = None
    start_date: Day | None = None
    due_date: Day | None = None
    estimated_hours: Span | None = None
    done_ratio: Annotated[int, Range(0, 100), "0 to 100"] | None = None
    private: bool | None = None
    custom_fields: CustomFields = None

    async def read_site_lists(self, redmine: Redmine) -> None:
        """Caches those that `resolved` will need. They are the same in every project, so they need not wait for one."""
        if self.status:
            await lookups.statuses(redmine)
        if self.priority:
            await lookups.priorities(redmine)

    async def resolved(self, project: Project) -> dict[str, Any]:
        """The standard fields, with what each name means in that project. None where nothing was given."""
        redmine = project.redmine
        status = await _named("status", self.status, lambda: lookups.statuses(redmine))
        priority = await _named("priority", self.priority, lambda: lookups.priorities(redmine))
        version = await _named("version", self.version, lambda: lookups.versions(redmine, project.id))
        category = await _named("category", self.category, lambda: lookups.categories(redmine, project.id))
        tracker = None
        if self.tracker:
            tracker = Named.of(resolve("tracker", self.tracker, project.raw.trackers))
        assignee = None
        if self.assignee:
            with looking_up("assignee"):
                assignee = Named.of(await resolve_person(redmine, project.id, self.assignee))
        hours = None
        if self.estimated_hours is not None:
            hours = round(self.estimated_hours.total_seconds() / 3600, 2)
        return {
            "status": status,
            "priority": priority,
            "version": version,
            "category": category,
            "tracker": tracker,
            "assignee": assignee,
            "description": self.description,
            "parentId": self.parent_id,
            "startDate": self.start_date and self.start_date.isoformat(),
            "dueDate": self.due_date and self.due_date.isoformat(),
            "estimatedHours": hours,
            "doneRatio": self.done_ratio,
            "private": self.private,
        }


@dataclass(frozen=True)
class Wanted:
    """What one write asks for. "" clears a field."""

    standard: Mapping[str, Any]
    custom: CustomValues = field(default_factory=CustomValues)
    lists: Mapping[str, Sequence[object]] = field(default_factory=dict)  # uploads and watchers, which the caller checks

    def body(self) -> dict[str, Any]:
        body = {}
        for name, value in self.standard.items():
            body[KEYS[name]] = value.id if isinstance(value, Named) else value
        body.update(self.lists)
        if custom := self.custom.body():
            body["custom_fields"] = custom
        return body

    def asked(self) -> dict[str, Any]:
        return {**self.standard, **self.custom.asked()}

    def stored(self, issue: RawIssue) -> dict[str, Any]:
        """What the issue holds, under every name in `asked`."""
        return state_of(issue) | self.custom.stored(issue)


def state_of(issue: RawIssue, labels: Labels = NO_LABELS) -> dict[str, Any]:
    """Every field, under our name for it."""
    hours = issue.estimated_hours
    state = {
        "project": Named.of(issue.project),
        "tracker": Named.of(issue.tracker),
        "status": Named.of(issue.status),
        "priority": Named.of(issue.priority),
        "assignee": _reference(issue.assigned_to),
        "version": _reference(issue.fixed_version),
        "category": _reference(issue.category),
        "subject": issue.subject,
        "description": issue.description,
        "startDate": issue.start_date,
        "dueDate": issue.due_date,
        "estimatedHours": hours and round(hours, 2),
        "doneRatio": issue.done_ratio,
        "private": issue.is_private,
        "parentId": id_of(issue.parent),
    }
    return state | {key_of(custom.name): _unwrapped(labels.shown(custom)) for custom in issue.custom_fields}


def state_as_text(issue: RawIssue, labels: Labels = NO_LABELS) -> dict[str, str]:
    """Each field as a short text, which is empty if the field is empty."""
    texts = {}
    for name, value in state_of(issue, labels).items():
        if value is None:
            texts[name] = ""
        elif isinstance(value, list):
            texts[name] = ", ".join(value)
        else:
            texts[name] = str(echo(value))
    return texts


def difference(
    before: Mapping[str, Any], issue: RawIssue, labels: Labels = NO_LABELS
) -> tuple[dict[str, Any], list[str]]:
    """The fields that have a new value since the state `before`, and the names of those that lost theirs."""
    after = state_of(issue)
    shown = state_of(issue, labels)
    changed = {}
    cleared = []
    for name in {**after, **before}:
        value = after.get(name)
        if value is None:
            value = ""
        if not writes.differences({name: value}, {name: before.get(name)}):
            continue
        if value == "":
            cleared.append(name)
        else:
            changed[name] = echo(shown[name])
    return changed, cleared


def transitions(before: RawIssue, after: RawIssue, old_labels: Labels) -> dict[str, str]:
    changed, cleared = difference(state_of(before), after)
    old = state_as_text(before, old_labels)
    new = state_as_text(after)
    return {name: f"{old.get(name) or 'none'} → {new.get(name) or 'none'}" for name in (*changed, *cleared)}


def explained(refusal: InvalidInput) -> InvalidInput:
    """Adds a next step to a 422, in which Redmine names fields as its forms do and does not mark custom fields."""
    next_step = "Nothing was stored. Correct it; a field that is no argument goes in customFields"
    return InvalidInput(refusal.cause, next_step, status=refusal.status)


async def _named(noun: str, typed: str | None, load: Callable[[], Awaitable[Sequence[RawNamed]]]) -> Named | None:
    if not typed:
        return None
    with looking_up(noun):
        return Named.of(resolve(noun, typed, await load()))


def _reference(raw: RawNamed | None) -> Named | None:
    return Named.of(raw) if raw else None


def _unwrapped(value: Value) -> str | list[str] | None:
    """A list of one is its item, so that it compares with a value that was given alone."""
    if not isinstance(value, list):
        return value
    items = [item for item in value if item]
    if len(items) > 1:
        return items
    return items[0] if items else None


def echo(value: Any) -> Any:
    if isinstance(value, str) and (len(value) > LONGEST_ECHO or "\n" in value):
        return f"({len(value)} characters)"
    return value.name if isinstance(value, Named) else value
