"""An issue's fields: as a caller names them, as Redmine takes them, and as it then holds them."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

from forgehand.core import writes
from forgehand.core.arguments import Id, Range
from forgehand.core.errors import InvalidInput
from forgehand.core.names import resolve
from forgehand.core.operation import Group
from forgehand.core.times import Day, Span
from forgehand.redmine import lookups
from forgehand.redmine.client import Json
from forgehand.redmine.custom_values import resolve_values
from forgehand.redmine.people import resolve_person
from forgehand.redmine.scope import Project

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
    def of(cls, raw: Json) -> Self:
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
    done_ratio: Annotated[int, Range(0, 100)] | None = None
    private: bool | None = None
    custom_fields: Annotated[dict[str, Any] | None, "Name: text, list, boolean or null"] = None

    async def resolved(self, project: Project) -> dict[str, Any]:
        """The standard fields, with what each name means in that project. None where nothing was given."""
        redmine = project.redmine
        choices: dict[str, Callable[[], Awaitable[list[Json]]]] = {
            "status": lambda: lookups.statuses(redmine),
            "priority": lambda: lookups.priorities(redmine),
            "version": lambda: lookups.versions(redmine, project.id),
            "category": lambda: lookups.categories(redmine, project.id),
        }
        named = {
            noun: Named.of(resolve(noun, typed, await load())) if (typed := getattr(self, noun)) else None
            for noun, load in choices.items()
        }
        if self.parent_id and redmine.is_confined:  # the parent changes too
            await redmine.issue(self.parent_id)
        estimate = self.estimated_hours
        return named | {
            "tracker": Named.of(resolve("tracker", self.tracker, project.raw["trackers"])) if self.tracker else None,
            "assignee": Named.of(await resolve_person(redmine, project.id, self.assignee)) if self.assignee else None,
            "description": self.description,
            "parentId": self.parent_id,
            "startDate": self.start_date and self.start_date.isoformat(),
            "dueDate": self.due_date and self.due_date.isoformat(),
            "estimatedHours": None if estimate is None else round(estimate.total_seconds() / 3600, 2),
            "doneRatio": self.done_ratio,
            "private": self.private,
        }

    async def custom(self, project: Project, tracker_id: int, issue: Json | None = None) -> list[Json]:
        return await resolve_values(project, tracker_id, self.custom_fields, issue) if self.custom_fields else []


@dataclass(frozen=True)
class Wanted:
    """What one write asks for. "" clears a field."""

    standard: Mapping[str, Any]
    custom: Sequence[Json]

    def body(self) -> Json:
        body = {KEYS[name]: v.id if isinstance(v, Named) else v for name, v in self.standard.items()}
        values = [{"id": custom["id"], "value": custom["value"]} for custom in self.custom]
        return body | ({"custom_fields": values} if values else {})

    def asked(self) -> dict[str, Any]:
        return {**self.standard, **{_label(custom): custom["value"] for custom in self.custom}}

    def stored(self, issue: Json) -> dict[str, Any]:
        """What the issue holds, under every name in `asked`."""
        held = {custom["id"]: _value(custom) for custom in issue.get("custom_fields", [])}
        return state_of(issue) | {_label(custom): held.get(custom["id"]) for custom in self.custom}


def state_of(issue: Json) -> dict[str, Any]:
    references = {name: issue.get(key.removesuffix("_id")) for name, key in _REFERENCES.items()}
    values = {name: issue.get(key) for name, key in _VALUES.items()}
    return {
        **{name: raw and Named.of(raw) for name, raw in references.items()},
        **{name: round(value, 2) if isinstance(value, float) else value for name, value in values.items()},
        "parentId": issue.get("parent", {}).get("id"),
        **{_label(custom): _value(custom) for custom in issue.get("custom_fields", [])},
    }


def difference(before: Mapping[str, Any], after: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The fields of a state that have a new value, and the names of those that lost theirs."""
    now = {name: "" if after.get(name) is None else after[name] for name in {**after, **before}}
    names = writes.differences(now, {name: before.get(name) for name in now})
    return {name: _echo(now[name]) for name in names if now[name] != ""}, [name for name in names if now[name] == ""]


def explained(refusal: InvalidInput) -> InvalidInput:
    """Redmine's 422 names fields as its forms do, and a custom field like any other."""
    next_step = "Nothing was stored. Correct it; a field that is no argument goes in customFields"
    return InvalidInput(refusal.cause, next_step, status=refusal.status)


def _label(custom: Json) -> str:
    return f"customFields.{custom['name']}"


def _value(custom: Json) -> Any:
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
