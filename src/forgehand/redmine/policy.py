"""--allow on Redmine. The client asks here before each request and after each read, so no operation can forget it.

Redmine also propagates some writes to other issues, even ones hidden from the user. `require_…` refuse those.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from forgehand.core.config.instances import REDMINE
from forgehand.core.errors import Forbidden
from forgehand.core.http.connection import Segment
from forgehand.core.parallel import gather_limited
from forgehand.core.records import Empty, Record, converted
from forgehand.core.writes import Fields
from forgehand.redmine.api import Api, RawCounted
from forgehand.redmine.records import (
    RELATION_KINDS,
    RawIssue,
    RawNamed,
    RawProject,
    RawVersion,
    count_children,
    related_ids,
)

Entry = TypeVar("Entry")

# The records whose project a GET by id reveals, and the key that wraps each response.
_IN_A_PROJECT = {
    "issues": "issue",
    "time_entries": "time_entry",
    "versions": "version",
    "issue_categories": "issue_category",
    "memberships": "membership",
    "news": "news",
}
# Redmine does not reveal which project these belong to. Their ids must come from an allowed record's own lists.
_OF_AN_UNKNOWN_PROJECT = ("relations", "journals", "attachments")
_OF_NO_PROJECT = ("users", "groups", "roles", "trackers", "issue_statuses", "enumerations", "custom_fields", "queries")
_NOT_A_FILTER = re.compile(r"offset|limit|sort|include|from|to|project_id|(f|op|v)\[.*")
_SHORT_FORM = re.compile(r"(\*o|!\*|\*|o|c|~|>=|<=|=!p|t[+-])?(.*)")


class RawInProject(Record, frozen=True):
    project: RawNamed = RawNamed()


@dataclass(frozen=True)
class Policy:
    redmine: Api

    @property
    def is_confined(self) -> bool:
        return self.redmine.call.settings.allowlist.confines(REDMINE)

    def allows(self, identifier: str) -> bool:
        return self.redmine.call.settings.allowlist.admits(REDMINE, identifier)

    def refusal(self, subject: str) -> Forbidden:
        return self.redmine.call.settings.allowlist.refusal(REDMINE, subject)

    async def require_project(self, project_id: Segment, subject: str) -> None:
        async def identifier() -> str:
            response = await self.redmine.success("projects", project_id)
            return response.decode(RawProject, "project").identifier

        if self.is_confined and not self.allows(await self.redmine.cached(("identifier", project_id), identifier)):
            raise self.refusal(subject)
        self.redmine.call.checked.add(REDMINE)

    async def require_record(self, route: str, record_id: Segment) -> None:
        if self.is_confined:
            key = ("allowed", route, record_id)
            await self.redmine.cached_in_call(key, lambda: self.redmine.get(Empty, route, record_id))

    async def check_request(self, method: str, path: Sequence[Segment]) -> None:
        """Refuses any request that is not known to stay inside --allow."""
        if not self.is_confined:
            return
        route = str(path[0])
        answer_is_checked = route in ("projects", *_IN_A_PROJECT) and len(path) <= 2
        if method == "GET" and (answer_is_checked or route in _OF_NO_PROJECT):
            return
        if route == "projects" and len(path) > 1:
            await self.require_project(path[1], f"Project {path[1]}")
        elif route in _IN_A_PROJECT and len(path) > 1:
            await self.require_record(route, path[1])
        elif not self._allows_without_project(route):
            raise Forbidden(f"--allow cannot confine a request to {route}", "Ask this server's operator")

    def _allows_without_project(self, route: str) -> bool:
        if route in (*_OF_AN_UNKNOWN_PROJECT, "time_entries"):
            return REDMINE in self.redmine.call.checked
        return route in ("projects", "uploads")

    async def check_answer(self, path: Sequence[Segment], answer: object) -> None:
        """Refuses a single record that is outside --allow."""
        if not self.is_confined or len(path) != 2:
            return
        if path[0] == "projects":
            if not self.allows(converted(RawProject, answer, "project").identifier):
                raise self.refusal(f"Project {path[1]}")
            self.redmine.call.checked.add(REDMINE)
        elif key := _IN_A_PROJECT.get(str(path[0])):
            noun = key.replace("_", " ").capitalize()
            await self.require_project(converted(RawInProject, answer, key).project.id, f"{noun} {path[1]}")

    async def scoped(self, project_id: Segment | None, query: Fields) -> dict[str, Any]:
        """A query for issues or time entries, rewritten so that Redmine looks in just the projects that are meant."""
        if self.is_confined and project_id:
            subprojects = await self.redmine.subprojects(int(project_id))
            return _narrowed(query, "subproject_id", self._allowed_ids(subprojects))
        if self.is_confined:
            return _narrowed(query, "project_id", self._allowed_ids(await self.redmine.all_projects()))
        if not project_id:
            return dict(query)
        # If this is left out, a site setting decides whether subprojects are included.
        if "f[]" in query:
            return {**query, "f[]": [*query["f[]"], "subproject_id"], "op[subproject_id]": "*"}
        return {"subproject_id": "*", **query}

    def _allowed_ids(self, projects: Iterable[RawProject]) -> list[int]:
        return [project.id for project in projects if self.allows(project.identifier)]

    async def filtered(self, entries: list[Entry], home: Callable[[Entry], int | None]) -> list[Entry]:
        """Removes the entries whose `home` project is outside --allow."""
        if not self.is_confined:
            return entries
        allowed = {project.id for project in await self.redmine.projects()}
        return [entry for entry in entries if home(entry) is None or home(entry) in allowed]

    async def require_subtasks(self, issue: RawIssue) -> None:
        """Checks before a write that also affects an issue's `children`."""
        if self.is_confined and await self.redmine.count_issues(parent_id=f"~{issue.id}") < count_children(issue):
            raise self.refusal(f"A subtask of issue {issue.id}")

    async def require_related(self, issues: Sequence[RawIssue], kinds: Collection[str] = RELATION_KINDS) -> None:
        """Checks before a write that removes the issues' `relations` of those kinds, or propagates along them."""
        if not self.is_confined:
            return
        ends = await self.redmine.issues_by_id(other for issue in issues for other in related_ids(issue, kinds))
        project_of = {end.id: end.project.id for end in ends}
        is_admin = (await self.redmine.me()).admin
        expected: defaultdict[tuple[str, int | None], list[int]] = defaultdict(list)
        for issue in issues:
            for kind in kinds:
                homes = {project_of.get(other) for other in related_ids(issue, [kind])} or {issue.project.id}
                # If the related issues are in several projects, there is no way to tell whether a hidden one exists
                # too.
                if None in homes or (len(homes) > 1 and not is_admin):
                    raise self.refusal(f"An issue related to issue {issue.id}")
                if len(homes) == 1:
                    expected[kind, homes.pop()].append(issue.id)

        async def check(group: tuple[str, int | None]) -> None:
            kind, project_id = group
            # Unlike an issue's relations, the filter for "any not in that project" knows of hidden issues.
            reaching_outside = await self.redmine.issues_by_id(expected[group], **{kind: f"=!p{project_id}"})
            if reaching_outside:
                raise self.refusal(f"An issue related to issue {reaching_outside[0].id}")

        await gather_limited(check, expected)

    async def require_issues_of(self, version: RawVersion) -> None:
        """Checks before a write that removes a shared version from issues. Only an administrator sees them all."""
        if not self.is_confined:
            return
        unscoped = await self.redmine.success("issues", fixed_version_id=version.id, status_id="*", limit=1)
        everywhere = unscoped.decode(RawCounted).total_count
        inside = await self.redmine.count_issues(fixed_version_id=version.id)
        if inside < everywhere or not (await self.redmine.me()).admin:
            raise self.refusal(f"An issue that may have the version {version.name}")


def _narrowed(query: Fields, field: str, project_ids: Iterable[int]) -> dict[str, Any]:
    """Only the long filter form can name several projects, and with it Redmine ignores filters in the short form."""
    given = {name: value for name, value in query.items() if value is not None}
    narrowed = {name: value for name, value in given.items() if _NOT_A_FILTER.fullmatch(name)}
    short_filters = {name: str(value) for name, value in given.items() if name not in narrowed}
    if short_filters.get(field) != "!*":
        short_filters[field] = "|".join(map(str, project_ids)) or "0"
    for name, expression in short_filters.items():
        operator, values = _SHORT_FORM.findall(expression)[0]
        narrowed[f"op[{name}]"] = operator or "="
        narrowed[f"v[{name}][]"] = values.split("|") if values else None
    narrowed["f[]"] = [*narrowed.get("f[]", []), *short_filters]
    return narrowed
