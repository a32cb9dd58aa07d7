"""A project's issue categories."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, ClassVar, Literal, Self

from forgehand.core import names, writes
from forgehand.core.errors import Conflict, Forbidden, InvalidInput
from forgehand.core.journal.values import Values
from forgehand.core.operations import Effect, OffsetPaging, Page, operation
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.subjects import RedmineRecord, sent_as
from forgehand.redmine.records import RawNamed, id_of, name_of
from forgehand.redmine.tools.projects.members import member_named

Assignee = Annotated[str | None, "The member who gets its new issues"]


class RawCategory(RawNamed, frozen=True):
    assigned_to: RawNamed | None = None


@dataclass(frozen=True)
class Category:
    id: int
    name: str
    assignee: str | None

    @classmethod
    def of(cls, raw: RawCategory) -> Self:
        return cls(raw.id, raw.name, name_of(raw.assigned_to))


@dataclass(frozen=True)
class CategoryRecord(RedmineRecord):
    kind: ClassVar[str] = "redmine category"
    route = "issue_categories"
    key = "issue_category"
    raw = RawCategory
    sent_as = sent_as("name", by_id=["assigned_to"])

    project_id: int

    @property
    def url(self) -> str:
        return self.redmine.page_of(("projects", self.project_id)) + "/settings/categories"

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        if count := await self.redmine.count_issues(project_id=self.project_id, category_id=self.id):
            return f"issues have it ({count})"
        # Redmine would also take it from the issues that the user cannot see.
        roles = await rights.roles_in(self.redmine, self.project_id)
        if not (await self.redmine.me()).admin and not any(role.issues_visibility == "all" for role in roles):
            return "issues that are hidden from you may have it"
        return await super().why_kept(made_with, now)


@operation(Effect.READ, words="components")
async def list_categories(project: Project, paging: OffsetPaging) -> Page[Category]:
    """List a project's issue categories, with their default assignees."""
    try:
        categories = await _categories(project)
    except Forbidden:
        named = (await lookups.project_now(project.redmine, project.id)).issue_categories
        page = paging.slice_whole([Category(raw.id, raw.name, assignee=None) for raw in named])
        return replace(page, note="Redmine does not show you their default assignees")
    return paging.slice_whole([Category.of(raw) for raw in categories])


@operation(Effect.WRITE, words="add new component")
async def create_category(project: Project, name: str, assignee: Assignee = None) -> Category:
    """Create an issue category in a project."""
    name = name.strip()
    if await _find(project, None, name):
        raise Conflict(f"{project.name} has a category {name} already", "Change it with updateCategory")
    return await _save(project, None, name, assignee)


@operation(Effect.WRITE, overwrites=True, words="edit")
async def update_category(
    project: Project,
    category: str,
    name: str | None = None,
    assignee: Assignee = None,
    clear: list[Literal["assignee"]] | None = None,
) -> Category:
    """Rename an issue category, or change its default assignee."""
    asked = writes.changes({"name": name, "assignee": assignee}, clear)
    found = names.resolve("category", category, await _categories(project))
    return await _save(project, found, (name or found.name).strip(), asked.get("assignee"))


@operation(
    Effect.DESTRUCTIVE,
    overwrites=True,
    words="remove",
    one_way="Redmine keeps no record of which issues had the category",
    includes_if={"reassign_to": "updateIssue"},
)
async def delete_category(project: Project, category: str, reassign_to: str | None = None) -> writes.Deleted:
    """Delete an issue category. Its issues move to the category reassignTo, or else are left with none."""
    categories = await _categories(project)
    found = names.resolve_to_delete("category", category, categories)
    heir = names.resolve("category", reassign_to, categories) if reassign_to else None
    if heir == found:
        raise InvalidInput("reassignTo is the category to delete", "Name another, or leave it out")
    what = f"category {found.name}"
    path = ("issue_categories", found.id)
    delete = partial(project.redmine.delete, *path, what=what, check_with="listCategories", old=found)
    return await delete(reassign_to_id=id_of(heir))


async def _categories(project: Project) -> list[RawCategory]:
    return await project.redmine.get(list[RawCategory], *project.path, "issue_categories", key="issue_categories")


async def _find(project: Project, category_id: int | None, name: str) -> RawCategory | None:
    """Looks up by id if there is one, since a new name may belong to another category."""
    for raw in await _categories(project):
        if raw.id == category_id or (category_id is None and raw.name == name):
            return raw
    return None


async def _save(project: Project, old: RawCategory | None, name: str, assignee: str | None) -> Category:
    """An `assignee` of "" clears it."""
    fields: dict[str, int | str | None] = {"name": name, "assigned_to_id": assignee}
    asked = {"name": name, "assignee": assignee}
    if assignee:
        # Redmine would accept anyone, and then assign no issue to them.
        member = await member_named(project, assignee)
        fields["assigned_to_id"] = member.id
        asked["assignee"] = member.name

    def record(raw: RawCategory) -> CategoryRecord:
        return CategoryRecord(project.redmine, raw.id, raw.name, project.id)

    if old:
        write = project.redmine.write("PUT", "issue_categories", old.id, key="issue_category", **fields)
        what = f"The category {name} was updated"
    else:
        write = project.redmine.write("POST", *project.path, "issue_categories", key="issue_category", **fields)
        write = write.making(lambda new: record(new).made_as(new))
        what = f"The category {name} was created"
    read = partial(_find, project, id_of(old), name)
    saving = write.save(asked, read, what, "listCategories", fields=lambda raw: {"assignee": name_of(raw.assigned_to)})
    return Category.of(await (record(old).edited(old, write, saving) if old else saving))
