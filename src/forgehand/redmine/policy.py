"""--allow on Redmine. The client asks here before each request and after each read, so no operation can forget it.

Redmine also carries some writes on to other issues, even ones hidden from the user. `require_…` refuse those.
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
from forgehand.core.untyped import Json
from forgehand.redmine.api import Api
from forgehand.redmine.records import RELATION_KINDS, RawIssue, RawVersion, count_children, related_ids

Entry = TypeVar("Entry")

# What a GET by id shows the project of, and the key of its answer.
_IN_A_PROJECT = {
    "issues": "issue",
    "time_entries": "time_entry",
    "versions": "version",
    "issue_categories": "issue_category",
    "memberships": "membership",
    "news": "news",
}
# Redmine does not tell whose these are. Their ids must come from an allowed record's own lists.
_OF_AN_UNKNOWN_PROJECT = ("relations", "journals", "attachments")
_OF_NO_PROJECT = ("users", "groups", "roles", "trackers", "issue_statuses", "enumerations", "custom_fields", "queries")
_NOT_A_FILTER = re.compile(r"offset|limit|sort|include|from|to|project_id|(f|op|v)\[.*")
_SHORT_FORM = re.compile(r"(\*o|!\*|\*|o|c|~|>=|<=|=!p|t[+-])?(.*)")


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
            return str((await self.redmine.request("GET", "projects", project_id)).json()["project"]["identifier"])

        if self.is_confined and not self.allows(await self.redmine.cached(("identifier", project_id), identifier)):
            raise self.refusal(subject)
        self.redmine.call.checked.add(REDMINE)

    async def require_record(self, route: str, record_id: Segment) -> None:
        if self.is_confined:
            await self.redmine.cached_in_call(("allowed", route, record_id), lambda: self.redmine.get(route, record_id))

    async def check_request(self, method: str, path: Sequence[Segment]) -> None:
        """Refuses all that is not known to stay inside."""
        route, rest = str(path[0]), path[1:]
        is_screened = route in ("projects", *_IN_A_PROJECT) and not rest[1:]
        if not self.is_confined or (method == "GET" and (is_screened or route in _OF_NO_PROJECT)):
            return
        if route == "projects" and rest:
            await self.require_project(rest[0], f"Project {rest[0]}")
        elif route in _IN_A_PROJECT and rest:
            await self.require_record(route, rest[0])
        elif route not in ("projects", "uploads") and not (
            route in (*_OF_AN_UNKNOWN_PROJECT, "time_entries") and REDMINE in self.redmine.call.checked
        ):
            raise Forbidden(f"--allow cannot confine a request to {route}", "Ask this server's operator")

    async def check_answer(self, path: Sequence[Segment], answer: Json) -> None:
        """Refuses a single record from outside."""
        if not self.is_confined or len(path) != 2:
            return
        if path[0] == "projects":
            if not self.allows(answer["project"]["identifier"]):
                raise self.refusal(f"Project {path[1]}")
            self.redmine.call.checked.add(REDMINE)
        elif key := _IN_A_PROJECT.get(str(path[0])):
            await self.require_project(answer[key]["project"]["id"], f"{key.replace('_', ' ').capitalize()} {path[1]}")

    async def scoped(self, project_id: Segment | None, query: Json) -> Json:
        """A query for issues or time entries, rewritten so that Redmine looks in just the projects that are meant."""
        if self.is_confined:
            found = await (self.redmine.subprojects(int(project_id)) if project_id else self.redmine.all_projects())
            ids = [raw["id"] for raw in found if self.allows(raw["identifier"])]
            return _narrowed(query, "subproject_id" if project_id else "project_id", ids)
        if project_id and "f[]" in query:  # left unsaid, a site setting would decide about subprojects
            return {**query, "f[]": [*query["f[]"], "subproject_id"], "op[subproject_id]": "*"}
        return {"subproject_id": "*", **query} if project_id else query

    async def filtered(self, entries: list[Entry], home: Callable[[Entry], int | None]) -> list[Entry]:
        """Without those whose `home` is a project outside."""
        if not self.is_confined:
            return entries
        allowed = {None, *(raw["id"] for raw in await self.redmine.projects())}
        return [entry for entry in entries if home(entry) in allowed]

    async def require_subtasks(self, issue: RawIssue) -> None:
        """Before a write that takes an issue's `children` along."""
        if self.is_confined and await self.redmine.count_issues(parent_id=f"~{issue['id']}") < count_children(issue):
            raise self.refusal(f"A subtask of issue {issue['id']}")

    async def require_related(self, issues: Sequence[RawIssue], kinds: Collection[str] = RELATION_KINDS) -> None:
        """Before a write that ends the issues' `relations` of those kinds, or acts along them."""
        if not self.is_confined:
            return
        ends = await self.redmine.issues_by_id(other for issue in issues for other in related_ids(issue, kinds))
        inside, is_admin = {raw["id"]: raw["project"]["id"] for raw in ends}, (await self.redmine.me()).get("admin")
        expected: defaultdict[tuple[str, int | None], list[int]] = defaultdict(list)
        for issue, kind in ((issue, kind) for issue in issues for kind in kinds):
            homes = {inside.get(other) for other in related_ids(issue, [kind])} or {issue["project"]["id"]}
            # With ends in several projects, nothing tells whether there is a hidden one besides.
            if None in homes or (len(homes) > 1 and not is_admin):
                raise self.refusal(f"An issue related to issue {issue['id']}")
            if len(homes) == 1:
                expected[kind, homes.pop()].append(issue["id"])

        async def check(group: tuple[str, int | None]) -> None:
            # Unlike an issue's relations, the filter for "any not in that project" knows of hidden issues.
            for issue in await self.redmine.issues_by_id(expected[group], **{group[0]: f"=!p{group[1]}"}):
                raise self.refusal(f"An issue related to issue {issue['id']}")

        await gather_limited(check, expected)

    async def require_issues_of(self, version: RawVersion) -> None:
        """Before a write that takes a shared version off issues. Only an administrator sees them all."""
        if self.is_confined:
            query = {"fixed_version_id": version["id"], "status_id": "*", "limit": 1}
            everywhere = (await self.redmine.request("GET", "issues", query=query)).json()["total_count"]
            inside = await self.redmine.count_issues(fixed_version_id=version["id"])
            if inside < everywhere or not (await self.redmine.me()).get("admin"):
                raise self.refusal(f"An issue that may have the version {version['name']}")


def _narrowed(query: Json, field: str, project_ids: Iterable[int]) -> dict[str, Any]:
    """Only the long form can name several projects, and beside it Redmine ignores filters in the short form."""
    given = {name: value for name, value in query.items() if value is not None}
    short = {name: str(given.pop(name)) for name in list(given) if not _NOT_A_FILTER.fullmatch(name)}
    if short.get(field) != "!*":
        short[field] = "|".join(map(str, project_ids)) or "0"
    for name, expression in short.items():
        operator, values = _SHORT_FORM.findall(expression)[0]
        given |= {f"op[{name}]": operator or "=", f"v[{name}][]": values.split("|") if values else None}
    return given | {"f[]": [*given.get("f[]", []), *short]}
