"""Where the records that a call has read belong, so that a write is placed and judged with no further request."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from forgehand.core.http.connection import Segment

_ROUTES = {
    "issue": "issues",
    "issue_category": "issue_categories",
    "membership": "memberships",
    "project": "projects",
    "time_entry": "time_entries",
    "version": "versions",
}
_PARTS = ("attachments", "journals", "relations")


@dataclass(frozen=True)
class Home:
    project: str | None = None  # its id or identifier
    issue_id: int | None = None


@dataclass(frozen=True)
class Places:
    _homes: dict[tuple[str, str], Home] = field(default_factory=dict)  # by route and id
    _identifiers: dict[str, str] = field(default_factory=dict)  # by the project's id
    _names: dict[str, str] = field(default_factory=dict)
    _records: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)

    def learn(self, path: Sequence[Segment], answer: object) -> None:
        if not isinstance(answer, dict):
            return
        for key, held in answer.items():
            route = "attachments" if key == "files" else _ROUTES.get(key, str(key))
            for record in held if isinstance(held, list) else [held]:
                if isinstance(record, dict):
                    self._learn_record(route, record, self.home_of(path))
                    if key != "issues":  # such a list may be long, and lacks the issues' parts
                        self._keep(route, record)

    def record(self, route: str, record_id: Segment) -> dict[str, Any] | None:
        """As it was last read. A project also goes by its identifier."""
        return self._records.get((route, str(record_id)))

    def home_of(self, path: Sequence[Segment]) -> Home:
        if len(path) < 2:
            return Home()
        if path[0] == "projects":
            return Home(str(path[1]))
        return self._homes.get((str(path[0]), str(path[1])), Home())

    def identifier_of(self, project: str) -> str:
        """The project as it was given, if the call has not read its identifier."""
        return self._identifiers.get(project, project)

    def name_of(self, project: str) -> str | None:
        return self._identifiers.get(project) or self._names.get(project)

    def _keep(self, route: str, record: dict[str, Any]) -> None:
        earlier = self.record(route, record.get("id", "")) or {}
        parts = {part: earlier[part] for part in ("children", "journals") if part in earlier}
        for name in filter(None, (record.get("id"), record.get("identifier"))):
            self._records[route, str(name)] = parts | record

    def _learn_record(self, route: str, record: dict[str, Any], home: Home) -> None:
        match record:
            case {"id": int(project_id), "identifier": str(identifier)} if route == "projects":
                self._identifiers[str(project_id)] = self._identifiers[identifier] = identifier
                return
            case {"project": {"id": int(project_id), "name": str(name)}}:
                self._names[str(project_id)] = name
                home = Home(str(project_id), record.get("id") if route == "issues" else None)
        self._homes[route, str(record.get("id"))] = home
        for part in _PARTS:
            for member in record.get(part) or ():
                self._homes[part, str(member.get("id"))] = home
