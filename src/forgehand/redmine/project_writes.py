"""Creating, changing and deleting projects."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Annotated, Literal

from forgehand.core import names, writes
from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.instances import REDMINE
from forgehand.core.operation import Effect, Group, operation
from forgehand.redmine import lookups, rights, stored
from forgehand.redmine.client import Json, Redmine, names_in
from forgehand.redmine.projects import BEING_DELETED, ProjectRow
from forgehand.redmine.scope import Project

AREA = "projects"

# Redmine stores any word as a module, and has no list of the real ones.
_MODULES = "issue_tracking time_tracking news documents files wiki repository boards calendar gantt"


@dataclass(frozen=True)
class ProjectFields(Group):
    description: str | None = None
    homepage: str | None = None
    parent: Annotated[str | None, "The project that it is a subproject of"] = None
    inherit_members: bool | None = None
    trackers: Annotated[list[str] | None, "All that it is to have"] = None
    modules: Annotated[list[str] | None, "All that it is to have, such as issue_tracking and wiki"] = None

    async def resolved(self, redmine: Redmine, enabled: list[str] | None = None) -> Json:
        """Under their wire names, and as `_held` gives them. `enabled` are the modules that it has now."""
        known = [{"name": name} for name in dict.fromkeys([*_MODULES.split(), *(enabled or [])])]
        typed = [re.sub(r"(?<=\w)[ -](?=\w)", "_", name) for name in self.modules or []]
        modules = [module["name"] for module in names.resolve_each("module", typed, known)]
        trackers = await _trackers(redmine, self.trackers)
        if trackers and "issue_tracking" not in ((enabled or ["issue_tracking"]) if self.modules is None else modules):
            raise InvalidInput("Trackers need the module issue_tracking", "Name it in modules")
        return {
            "description": self.description,
            "homepage": self.homepage,
            "parent": (await Project.provide(redmine, self.parent)).id if self.parent else None,
            "inheritMembers": self.inherit_members,
            "trackers": None if self.trackers is None else [tracker["name"] for tracker in trackers],
            "modules": None if self.modules is None else modules,
        }


@operation(Effect.WRITE, confined=True)
async def create_project(
    redmine: Redmine,
    name: str,
    fields: ProjectFields,
    identifier: Annotated[str | None, "For URLs; it cannot be changed. Default: made from the name."] = None,
    public: bool = False,
) -> ProjectRow:
    """Create a project or a subproject. It is private unless public is true."""
    identifier = identifier.strip().lower() if identifier else _identifier_from(name)
    if not re.fullmatch(r"(?![0-9]+$|new$)[a-z0-9_-]{1,100}", identifier):
        next_step = "Pass an identifier of up to 100 letters a-z, digits, - and _ that is not a number or 'new'"
        raise InvalidInput(f"{identifier!r} cannot identify a project", next_step)
    redmine.call.settings.allowlist.require(REDMINE, identifier)
    if await redmine.find("projects", identifier):
        raise Conflict(f"A project has the identifier {identifier} already", "Use it, or pass another identifier")
    asked = {"name": name.strip(), "identifier": identifier, "public": public, **await fields.resolved(redmine)}
    return await _save(redmine, "POST", identifier, asked)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def update_project(
    project: Project,
    fields: ProjectFields,
    name: str | None = None,
    public: bool | None = None,
    clear: list[Literal["description", "homepage", "parent"]] | None = None,
) -> ProjectRow:
    """Change a project's settings: rename it, move it, make it public or private, or set its trackers or modules."""
    redmine = project.redmine
    given = await fields.resolved(redmine, names_in(project.raw, "enabled_modules"))
    asked = writes.changes({"name": name and name.strip(), "public": public, **given}, clear)
    if "modules" in asked:
        await rights.require(redmine, project.id, "Choosing modules", "select_project_modules")
    return await _save(redmine, "PUT", project.identifier, asked)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def delete_project(project: Project, project_id: str, with_subprojects: bool = False) -> writes.Deleted:
    """Delete a project for good, with all its issues, wiki, files, time and archived subprojects. Not by its name."""
    # One project's name may be another's identifier.
    if project_id.strip() not in (project.identifier, str(project.id)):
        cause = f"A project is deleted only by its exact identifier or number. {project_id!r} reads as {project.name}"
        raise InvalidInput(cause, f"If that is the one, pass {project.identifier}")
    redmine = project.redmine
    below = await redmine.subprojects(project.id)
    for raw in below:
        await redmine.require_reach(raw["id"], "One of its subprojects")
    children = ", ".join(raw["identifier"] for raw in below if raw["parent"]["id"] == project.id)
    if children and not with_subprojects:
        raise Conflict(f"Its subprojects would be deleted too: {children}", "Move them, or pass withSubprojects")

    async def remains() -> bool:
        # From 5.1 on, Redmine only marks the project, and deletes it in the background.
        found = await redmine.find(*project.path)
        return found is not None and found["project"]["status"] != BEING_DELETED

    await stored.delete(redmine, *project.path, check_with="listProjects", read=remains)
    return writes.Deleted(f"project {project.identifier}" + (f", with {children} and all below" if children else ""))


async def _save(redmine: Redmine, method: Literal["POST", "PUT"], identifier: str, asked: Json) -> ProjectRow:
    trackers = asked.get("trackers")
    sending = redmine.write(
        method,
        *(("projects",) if method == "POST" else ("projects", identifier)),
        key="project",
        **{name: asked.get(name) for name in ("name", "identifier", "description", "homepage")},
        is_public=asked.get("public"),
        parent_id=asked.get("parent"),
        inherit_members=asked.get("inheritMembers"),
        tracker_ids=trackers and [tracker["id"] for tracker in await _trackers(redmine, trackers)],
        enabled_module_names=asked.get("modules"),
    )
    what = f"The project {identifier} was {'created' if method == 'POST' else 'updated'}"
    raw = await stored.save(
        sending, lambda: lookups.project_now(redmine, identifier), asked, what, "getProject", fields=_held
    )
    return ProjectRow.of(raw)


async def _trackers(redmine: Redmine, typed: list[str] | None) -> list[Json]:
    return names.resolve_each("tracker", typed, await lookups.trackers(redmine)) if typed else []


def _held(raw: Json) -> Json:
    return raw | {
        "public": raw["is_public"],
        "parent": raw.get("parent", {}).get("id"),
        "trackers": names_in(raw, "trackers"),
        "modules": names_in(raw, "enabled_modules"),
    }


def _identifier_from(name: str) -> str:
    letters = "".join(c for c in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(c))
    return "-".join(re.findall(r"[a-z0-9_]+", letters))[:100]
