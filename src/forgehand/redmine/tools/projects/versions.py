"""A project's versions."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, Self

from forgehand.core import names, writes
from forgehand.core.errors import Conflict, Forbidden, InvalidInput
from forgehand.core.operations import Effect, Group, OffsetPaging, Page, Risk, operation
from forgehand.core.times import Day
from forgehand.core.writes import Fields
from forgehand.redmine.domain.custom_fields.labels import Labels, find_labels
from forgehand.redmine.domain.custom_fields.values import CustomFields, values_for_record
from forgehand.redmine.domain.issues.losses import AcceptLoss, refuse_unless_accepted
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawVersion, id_of
from forgehand.redmine.tools.projects.sharing import lost_by_narrowing
from forgehand.redmine.tools.projects.undoing import VERSIONS_STAY_LOST, VersionRecord

Status = Literal["open", "locked", "closed"]


@dataclass(frozen=True)
class Version:
    id: int
    name: str
    status: str
    due_date: str | None
    description: str | None
    sharing: str | None
    shared_from: str | None
    wiki_page_title: str | None
    custom_fields: dict[str, Any]

    @classmethod
    def of(cls, raw: RawVersion, project: Project, labels: Labels) -> Self:
        return cls(
            id=raw.id,
            name=raw.name,
            status=raw.status,
            due_date=raw.due_date,
            description=raw.description,
            sharing=None if raw.sharing == "none" else raw.sharing,
            shared_from=None if raw.project.id == project.id else raw.project.name,
            wiki_page_title=raw.wiki_page_title,
            custom_fields=labels.filled(raw.custom_fields),
        )


@dataclass(frozen=True)
class VersionFields(Group):
    description: str | None = None
    status: Annotated[Status | None, "Only an open version takes more issues"] = None
    due_date: Day | None = None
    sharing: Annotated[
        Literal["none", "descendants", "hierarchy", "tree", "system"] | None,
        "Which other projects may use it",
    ] = None
    wiki_page_title: str | None = None
    custom_fields: CustomFields = None

    def on_the_wire(self) -> Fields:
        return {
            "description": self.description,
            "status": self.status,
            "dueDate": self.due_date and self.due_date.isoformat(),
            "sharing": self.sharing,
            "wikiPageTitle": self.wiki_page_title,
        }


@operation(Effect.READ, words="sprints")
async def list_versions(project: Project, paging: OffsetPaging, status: Status | None = None) -> Page[Version]:
    """List a project's versions (milestones, releases, roadmap) with due dates, and those shared with it."""
    page = paging.slice_whole([raw for raw in await _versions(project) if status in (None, raw.status)])
    labels = await find_labels(project.redmine, "version", page.items)
    return paging.wrap([Version.of(raw, project, labels) for raw in page.items], page.total)


@operation(Effect.WRITE, words="add new sprint")
async def create_version(project: Project, name: str, fields: VersionFields) -> Version:
    """Create a version (milestone, release) in a project."""
    project.redmine.audiences.start(fresh=fields.sharing not in (None, "none"))
    name = name.strip()
    if await _find_own(project, None, name):
        raise Conflict(f"{project.name} has a version {name} already", "Change it with updateVersion")
    return await _save(project, None, {"name": name, **fields.on_the_wire()}, fields.custom_fields)


@operation(Effect.WRITE, overwrites=True, full_access_if=(Risk.ERASES,), words="edit sprint")
async def update_version(
    project: Project,
    version: str,
    fields: VersionFields,
    name: str | None = None,
    clear: list[Literal["description", "dueDate", "wikiPageTitle"]] | None = None,
    accept_loss: AcceptLoss = False,
) -> Version:
    """Change a version (milestone): rename, close, lock, reopen or share it, or move its due date."""
    given = {"name": name and name.strip(), **fields.on_the_wire(), "customFields": fields.custom_fields or None}
    asked = writes.changes(given, clear)
    redmine = project.redmine
    redmine.audiences.start(fresh=True)  # it may be shared with a public project
    old = await _existing(project, version)
    redmine.call.require_text_kept("a version's description", old.description, asked.get("description"))
    losses = await lost_by_narrowing(redmine, old, fields.sharing or old.sharing)
    refuse_unless_accepted(redmine, losses, accepted=accept_loss)
    custom_fields = asked.pop("customFields", None)
    return await _save(project, old, asked, custom_fields, VERSIONS_STAY_LOST if losses else None)


@operation(
    Effect.DESTRUCTIVE,
    overwrites=True,
    words="remove sprint",
    one_way="Redmine cannot bring back a version; get_change shows its values",
)
async def delete_version(project: Project, version: str) -> writes.Deleted:
    """Delete a version (milestone) that nothing uses."""
    await _existing(project, version)
    found = names.resolve_to_delete("version", version, await _own_versions(project))
    try:
        what = f"version {found.name}"
        old = VersionRecord(project.redmine, found.id, found.name).values(found)
        return await project.redmine.delete("versions", found.id, what=what, check_with="listVersions", old=old)
    except InvalidInput:  # a 422 that gives no reason
        cause = f"The version {found.name} is in use by issues, files or a custom field"
        raise Conflict(cause, "Move those first, or close it with updateVersion") from None


async def _versions(project: Project) -> list[RawVersion]:
    return await project.redmine.get(list[RawVersion], *project.path, "versions", key="versions")


async def _own_versions(project: Project) -> list[RawVersion]:
    return [raw for raw in await _versions(project) if raw.project.id == project.id]


async def _find_own(project: Project, version_id: int | None, name: str) -> RawVersion | None:
    """Looks up by id if there is one, since a new name may belong to another version."""
    for raw in await _own_versions(project):
        if raw.id == version_id or (version_id is None and raw.name == name):
            return raw
    return None


async def _existing(project: Project, typed: str) -> RawVersion:
    versions = await _versions(project)
    with suppress(InvalidInput):
        return names.resolve("version", typed, [raw for raw in versions if raw.project.id == project.id])
    shared = names.resolve("version", typed, versions)
    cause = f"The version {shared.name} belongs to {shared.project.name}, which shares it"
    raise InvalidInput(cause, f"Pass projectId {shared.project.id} to change it there")


async def _save(
    project: Project, old: RawVersion | None, asked: Fields, custom_fields: Fields | None, one_way: str | None = None
) -> Version:
    redmine = project.redmine
    before = old or RawVersion()
    name = asked.get("name") or before.name
    if asked.get("sharing") == "system" and before.sharing != "system" and not (await redmine.me()).admin:
        raise Forbidden("Only an administrator may share a version with all projects", "Choose another sharing")
    custom = await values_for_record(redmine, custom_fields, "version", project.id, old)
    fields = {
        "name": asked.get("name"),
        "description": asked.get("description"),
        "status": asked.get("status"),
        "sharing": asked.get("sharing"),
        "due_date": asked.get("dueDate"),
        "wiki_page_title": asked.get("wikiPageTitle"),
        "custom_fields": custom.body(),
    }
    if old:
        write = redmine.write("PUT", "versions", old.id, key="version", **fields)
        what = f"The version {name} was updated"
    else:
        write = redmine.write("POST", *project.path, "versions", key="version", **fields)
        write = write.making(lambda new: VersionRecord(redmine, new.id, new.name).made_as(new))
        what = f"The version {name} was created"

    def held(raw: RawVersion) -> Fields:
        return {"dueDate": raw.due_date, "wikiPageTitle": raw.wiki_page_title, **custom.stored(raw)}

    read = partial(_find_own, project, id_of(old), name)
    saving = write.save({**asked, **custom.asked()}, read, what, "listVersions", fields=held)
    raw = await (VersionRecord(redmine, old.id, old.name).edited(old, write, saving, one_way) if old else saving)
    labels = await find_labels(redmine, "version", [raw])
    return Version.of(raw, project, labels)
