"""An issue's fields: as a caller names them, as Redmine takes them, and as it then holds them."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

from forgehand.core import writes
from forgehand.core.errors import InvalidInput, looking_up
from forgehand.core.names import resolve
from forgehand.core.operations import Group, Id, Range
from forgehand.core.times import Day, Span
from forgehand.core.untyped import Json, Raw
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.custom_fields.labels import filled_fields
from forgehand.redmine.domain.custom_fields.values import CustomFields, CustomValues, key_of
from forgehand.redmine.domain.lookups.people import resolve_person
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawIssue

LONGEST_ECHO = 80

# Our name for a field, and Redmine's. An issue shows a reference without the `_id`.
_REFERENCES = {
    "project": "project_id",
    "tracker": "tracker_id",
    "status": "status_id",
    "priority": "priority_id",
    "assignee": "assigned_to_id",
    "version": "fixed_version_id",
    "category": "category_id",
}
_VALUES = {
    "subject": "subject",
    "description": "description",
    "startDate": "start_date",
    "dueDate": "due_date",
    "estimatedHours": "estimated_hours",
    "doneRatio": "done_ratio",
    "private": "is_private",
}
KEYS = _REFERENCES | _VALUES | {"parentId": "parent_issue_id"}


@dataclass(frozen=True)
class Named:
    """Compared by id, since two people or versions can share a name, and shown by name."""

    id: int
    name: str = field(compare=False)

    @classmethod
    def of(cls, raw: Raw) -> Self:
        return cls(raw["id"], raw["name"])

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

    async def resolved(self, project: Project) -> dict[str, Any]:
        """The standard fields, with what each name means in that project. None where nothing was given."""
        redmine = project.redmine
        choices: dict[str, Callable[[], Awaitable[list[Json]]]] = {
            "status": lambda: lookups.statuses(redmine),
            "priority": lambda: lookups.priorities(redmine),
            "version": lambda: lookups.versions(redmine, project.id),
            "category": lambda: lookups.categories(redmine, project.id),
        }
        named: dict[str, Named | None] = dict.fromkeys([*choices, "tracker", "assignee"])
        for noun, load in choices.items():
            with looking_up(noun):
                named[noun] = Named.of(resolve(noun, typed, await load())) if (typed := getattr(self, noun)) else None
        if self.tracker:
            named["tracker"] = Named.of(resolve("tracker", self.tracker, project.raw["trackers"]))
        if self.assignee:
            with looking_up("assignee"):
                named["assignee"] = Named.of(await resolve_person(redmine, project.id, self.assignee))
        estimate = self.estimated_hours
        return {
            **named,
            "description": self.description,
            "parentId": self.parent_id,
            "startDate": self.start_date and self.start_date.isoformat(),
            "dueDate": self.due_date and self.due_date.isoformat(),
            "estimatedHours": None if estimate is None else round(estimate.total_seconds() / 3600, 2),
            "doneRatio": self.done_ratio,
            "private": self.private,
        }


@dataclass(frozen=True)
class Wanted:
    """What one write asks for. "" clears a field."""

    standard: Mapping[str, Any]
    custom: CustomValues = field(default_factory=CustomValues)
    lists: Json = field(default_factory=dict)  # uploads and watchers, which the caller checks

    def body(self) -> Json:
        body = {KEYS[name]: v.id if isinstance(v, Named) else v for name, v in self.standard.items()}
        return body | self.lists | ({"custom_fields": values} if (values := self.custom.body()) else {})

    def asked(self) -> dict[str, Any]:
        return {**self.standard, **self.custom.asked()}

    def stored(self, issue: RawIssue) -> dict[str, Any]:
        """What the issue holds, under every name in `asked`."""
        return state_of(issue) | self.custom.stored(issue)


def state_of(issue: Raw) -> dict[str, Any]:
    references = {name: issue.get(key.removesuffix("_id")) for name, key in _REFERENCES.items()}
    values = {name: issue.get(key) for name, key in _VALUES.items()}
    return {
        **{name: raw and Named.of(raw) for name, raw in references.items()},
        **{name: round(value, 2) if isinstance(value, float) else value for name, value in values.items()},
        "parentId": issue.get("parent", {}).get("id"),
        **{key_of(custom["name"]): _value(custom) for custom in issue.get("custom_fields", [])},
    }


def worded_state(issue: RawIssue) -> dict[str, str]:
    """Each field as a short text, which is empty if the field is."""
    texts = {name: "" if value is None else _echo(value) for name, value in _labelled_state(issue).items()}
    return {name: ", ".join(text) if isinstance(text, list) else str(text) for name, text in texts.items()}


def difference(before: Mapping[str, Any], issue: RawIssue) -> tuple[dict[str, Any], list[str]]:
    """The fields that have a new value since the state `before`, and the names of those that lost theirs."""
    after, shown = state_of(issue), _labelled_state(issue)
    now = {name: "" if after.get(name) is None else after[name] for name in {**after, **before}}
    names = writes.differences(now, {name: before.get(name) for name in now})
    return {name: _echo(shown[name]) for name in names if now[name] != ""}, [name for name in names if now[name] == ""]


def transitions(before: RawIssue, after: RawIssue) -> dict[str, str]:
    changed, cleared = difference(state_of(before), after)
    old, new = worded_state(before), worded_state(after)
    return {name: f"{old.get(name) or 'none'} → {new.get(name) or 'none'}" for name in (*changed, *cleared)}


def explained(refusal: InvalidInput) -> InvalidInput:
    """Redmine's 422 names fields as its forms do, and a custom field like any other."""
    next_step = "Nothing was stored. Correct it; a field that is no argument goes in customFields"
    return InvalidInput(refusal.cause, next_step, status=refusal.status)


def _labelled_state(issue: RawIssue) -> dict[str, Any]:
    return state_of(issue) | {key_of(name): _value({"value": shown}) for name, shown in filled_fields(issue).items()}


def _value(custom: Raw) -> Any:
    """A list of one is its item, so that it compares with a value that was given alone."""
    value = custom.get("value")
    if isinstance(value, list):
        value = [item for item in value if item]
        return value if value[1:] else next(iter(value), None)
    return value


def _echo(value: Any) -> Any:
    if isinstance(value, str) and (len(value) > LONGEST_ECHO or "\n" in value):
        return f"({len(value)} characters)"
    return value.name if isinstance(value, Named) else value
