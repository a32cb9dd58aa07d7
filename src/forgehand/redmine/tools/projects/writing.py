"""Creating, changing and deleting projects."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

from forgehand.core import names, writes
from forgehand.core.errors import Conflict, Failure, InvalidInput
from forgehand.core.operations import Effect, Group, operation
from forgehand.core.records import Empty
from forgehand.core.writes import Fields
from forgehand.redmine.api import PAGE_CAP
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.custom_fields.values import CustomFields, CustomValues, values_for_record
from forgehand.redmine.domain.issues import scanning
from forgehand.redmine.domain.issues.losses import AcceptLoss, refuse_unless_accepted
from forgehand.redmine.domain.issues.side_effects import AffectedIssues, parent_step
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawProject, RawTracker, id_of, names_of
from forgehand.redmine.tools.projects import privacy
from forgehand.redmine.tools.projects.reading import BEING_DELETED, ProjectRow
from forgehand.redmine.tools.projects.sharing import lost_by_moving
from forgehand.redmine.tools.projects.undoing import VERSIONS_STAY_LOST, ProjectRecord

# Redmine stores any word as a module, and has no list of the real ones.
_MODULES = "issue_tracking time_tracking news documents files wiki repository boards calendar gantt"
_TEXTS = ("name", "description", "homepage")


@dataclass(frozen=True)
class ProjectFields(Group):
    description: str | None = None
    homepage: str | None = None
    parent: Annotated[str | None, "The project that it is a subproject of"] = None
    inherit_members: bool | None = None
    trackers: Annotated[list[str] | None, "All that it is to have"] = None
    modules: Annotated[list[str] | None, "All that it is to have, such as issue_tracking and wiki"] = None
    custom_fields: CustomFields = None

    async def resolved(self, redmine: Redmine, enabled: list[str]) -> dict[str, Any]:
        """Under their wire names, and as `_held` returns them. `enabled` are the modules that it has now."""
        modules = self._modules(enabled)
        trackers = None
        if self.trackers is not None:
            trackers = names_of(await _trackers(redmine, self.trackers))
        future_modules = modules
        if future_modules is None:
            future_modules = enabled or ["issue_tracking"]
        if trackers and "issue_tracking" not in future_modules:
            raise InvalidInput("Trackers need the module issue_tracking", "Name it in modules")
        parent_id = None
        if self.parent:
            parent_id = (await Project.provide(redmine, self.parent)).id
        return {
            "description": self.description,
            "homepage": self.homepage,
            "parent": parent_id,
            "inheritMembers": self.inherit_members,
            "trackers": trackers,
            "modules": modules,
        }

    def _modules(self, enabled: list[str]) -> list[str] | None:
        if self.modules is None:
            return None
        known = [names.Choice(name, name) for name in dict.fromkeys([*_MODULES.split(), *enabled])]
        typed = [re.sub(r"(?<=\w)[ -](?=\w)", "_", name) for name in self.modules]
        return [module.name for module in names.resolve_each("module", typed, known)]


@operation(Effect.WRITE, words="new add", one_way="Only deleteProject removes a project, with all that it holds")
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
    if not redmine.policy.allows(identifier):
        raise redmine.policy.refusal(identifier)
    if await redmine.find_visible(Empty, "projects", identifier):
        raise Conflict(f"A project has the identifier {identifier} already", "Use it, or pass another identifier")
    asked = {"name": name.strip(), "identifier": identifier, "public": public, **await fields.resolved(redmine, [])}
    is_certain = public or await privacy.is_surely_private(redmine)
    custom = await values_for_record(redmine, fields.custom_fields, "project", None)
    if is_certain:
        return await _save(redmine, "POST", identifier, asked, custom)
    return await _create_before_text(redmine, identifier, asked, custom)


@operation(Effect.DESTRUCTIVE, overwrites=True, words="edit enable description")
async def update_project(
    project: Project,
    fields: ProjectFields,
    name: str | None = None,
    public: bool | None = None,
    clear: list[Literal["description", "homepage", "parent"]] | None = None,
    accept_loss: AcceptLoss = False,
) -> ProjectRow:
    """Change a project's settings: rename it, move it, make it public or private, or set its trackers or modules."""
    redmine = project.redmine
    given = await fields.resolved(redmine, names_of(project.raw.enabled_modules))
    given |= {"name": name and name.strip(), "public": public, "customFields": fields.custom_fields or None}
    asked = writes.changes(given, clear)
    if public is False and project.raw.is_public:
        await privacy.check_may_hide(project)
    losses = await lost_by_moving(project, asked["parent"] or None) if "parent" in asked else []
    refuse_unless_accepted(redmine, losses, accepted=accept_loss)
    if "modules" in asked:
        await rights.require(redmine, project.id, "Choosing modules", "select_project_modules")
    custom = await values_for_record(redmine, asked.pop("customFields", None), "project", project.id, project.raw)
    return await _save(
        redmine, "PUT", project.identifier, asked, custom, project.raw, VERSIONS_STAY_LOST if losses else None
    )


@operation(
    Effect.DESTRUCTIVE,
    overwrites=True,
    words="remove",
    one_way="Redmine keeps nothing of a deleted project",
    includes=("deleteIssue", "deleteWikiPage", "deleteNews", "deleteTimeEntry", "deleteAttachment"),
)
async def delete_project(project: Project, project_id: str, with_subprojects: bool = False) -> writes.Deleted:
    """Delete a project for good, with all its issues, wiki, files, time and archived subprojects. Not by its name."""
    # One project's name may be another's identifier.
    if project_id.strip() not in (project.identifier, str(project.id)):
        cause = f"A project is deleted only by its exact identifier or number. {project_id!r} reads as {project.name}"
        raise InvalidInput(cause, f"If that is the one, pass {project.identifier}")
    redmine = project.redmine
    below = await redmine.subprojects(project.id)
    for raw in below:
        await redmine.policy.require_project(raw.id, "One of its subprojects")
    # A project whose parent is hidden from the user is listed without a parent.
    children = ", ".join(raw.identifier for raw in below if id_of(raw.parent) in (project.id, None))
    if children and not with_subprojects:
        raise Conflict(f"Its subprojects would be deleted too: {children}", "Move them, or pass withSubprojects")
    await _check_ties(project, {project.id, *(raw.id for raw in below)})
    what = f"project {project.identifier}"
    if children:
        what += f", with {children} and all below"
    return await _delete(redmine, project.id, what)


async def _create_before_text(
    redmine: Redmine, identifier: str, asked: dict[str, Any], custom: CustomValues
) -> ProjectRow:
    """For a project that may come out public: its text is added once it is confirmed to be private."""
    bare = asked | {"description": None, "homepage": None}
    if _identifier_from(asked["name"]) != identifier:
        bare["name"] = identifier
    bare_custom = custom.without_text()
    try:
        created = await _save(redmine, "POST", identifier, bare, bare_custom)
    except Conflict:
        await _withdraw_if_public(redmine, identifier)
        raise
    if bare == asked and bare_custom.body() == custom.body():
        return created
    try:
        return await _save(redmine, "PUT", identifier, {key: asked[key] for key in _TEXTS}, custom)
    except Failure as failure:
        cause = f"The private project {identifier} was created, but adding its text failed: {failure.cause}"
        raise Conflict(cause, "Do not create it again. updateProject adds the rest") from None


async def _withdraw_if_public(redmine: Redmine, identifier: str) -> None:
    found = await redmine.find_visible(RawProject, "projects", identifier, key="project")
    if not found or not found.is_public:
        return
    outcome = f"The project {identifier} was created without the text given, and is public"
    with suppress(Failure):
        await _delete(redmine, found.id, f"project {identifier}")
        outcome = f"The project {identifier} was created without the text given, and deleted again"
    cause = f"A private project needs the permission select_project_publicity. {outcome}"
    raise Conflict(cause, "Ask an administrator")


async def _delete(redmine: Redmine, project_id: int, what: str) -> writes.Deleted:
    async def remains() -> bool:
        # From 5.1 on, Redmine only marks the project, and deletes it in the background.
        found = await redmine.find_visible(RawProject, "projects", project_id, key="project")
        return found is not None and found.status != BEING_DELETED

    return await redmine.delete("projects", project_id, what=what, check_with="listProjects", find=remains)


async def _check_ties(project: Project, going: set[int]) -> None:
    """A project's issues are deleted with their subtasks and relations, even those in other projects."""
    redmine = project.redmine
    scope = {"project_id": project.id, "status_id": "*"}
    if "issue_tracking" not in names_of(project.raw.enabled_modules):
        return
    parents = await scanning.scan(redmine, lambda raw: raw.id, child_id="*", **scope)
    for start in range(0, len(parents), PAGE_CAP):
        listed = ",".join(map(str, parents[start : start + PAGE_CAP]))
        subtasks = await scanning.scan(redmine, scanning.whole, parent_id=listed, status_id="*")
        if elsewhere := [f"#{raw.id}" for raw in subtasks if raw.project.id not in going]:
            cause = f"Subtasks in other projects would be deleted too: {', '.join(elsewhere)}"
            raise Conflict(cause, "Give them another parent, or none, first")
    if redmine.policy.is_confined:
        issues = await scanning.scan(redmine, scanning.whole, include="relations", **scope)
        await redmine.policy.require_related(issues)
        inside = {raw.id for raw in issues}
        outside = [step for raw in issues for step in parent_step(raw) if step[0] not in inside]
        await AffectedIssues.trace(redmine, outside)
        for number in parents:
            await redmine.policy.require_subtasks(await redmine.issue(number, "children"))


async def _save(
    redmine: Redmine,
    method: Literal["POST", "PUT"],
    identifier: str,
    asked: dict[str, Any],
    custom: CustomValues,
    old: RawProject | None = None,
    one_way: str | None = None,
) -> ProjectRow:
    tracker_ids = None
    if asked.get("trackers") is not None:
        tracker_ids = [tracker.id for tracker in await _trackers(redmine, asked["trackers"])]
    path: tuple[str, ...]
    if method == "POST":
        path = ("projects",)
        what = f"The project {identifier} was created"
    else:
        path = ("projects", identifier)
        what = f"The project {identifier} was updated"
    write = redmine.write(
        method,
        *path,
        key="project",
        name=asked.get("name"),
        identifier=asked.get("identifier"),
        description=asked.get("description"),
        homepage=asked.get("homepage"),
        is_public=asked.get("public"),
        parent_id=asked.get("parent"),
        inherit_members=asked.get("inheritMembers"),
        tracker_ids=tracker_ids,
        enabled_module_names=asked.get("modules"),
        custom_fields=custom.body(),
    )

    def held(raw: RawProject) -> Fields:
        return {**_held(raw), **custom.stored(raw)}

    read = partial(lookups.project_now, redmine, identifier)
    saving = write.save(asked | custom.asked(), read, what, "getProject", fields=held)
    if old:
        return ProjectRow.of(await ProjectRecord(redmine, old.id, identifier).edited(old, write, saving, one_way))
    return ProjectRow.of(await saving)


async def _trackers(redmine: Redmine, typed: list[str]) -> list[RawTracker]:
    if not typed:
        return []
    return names.resolve_each("tracker", typed, await lookups.trackers(redmine))


def _held(raw: RawProject) -> Fields:
    return {
        "public": raw.is_public,
        "parent": id_of(raw.parent),
        "inheritMembers": raw.inherit_members,
        "trackers": names_of(raw.trackers),
        "modules": names_of(raw.enabled_modules),
    }


def _identifier_from(name: str) -> str:
    letters = "".join(c for c in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(c))
    return "-".join(re.findall(r"[a-z0-9_]+", letters))[:100]
