"""Groups of users. Only an administrator may list them all, or change one."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

from forgehand.core import names, writes
from forgehand.core.errors import Conflict, Forbidden, InvalidInput
from forgehand.core.journal.values import Values, as_values, without
from forgehand.core.operations import Effect, OffsetPaging, Page, operation
from forgehand.core.parallel import gather_limited
from forgehand.core.privacy.reading import Audience
from forgehand.core.undoing import Stateful
from forgehand.core.writes import Fields, Step
from forgehand.redmine.client import Redmine, WholeRedmine
from forgehand.redmine.domain.lookups.people import allowed_memberships, own_project_ids, resolve_person
from forgehand.redmine.domain.members import members_of
from forgehand.redmine.records import RawMembership, RawNamed, names_of


class RawGroup(RawNamed, frozen=True):
    users: list[RawNamed] = []
    memberships: list[RawMembership] = []

    @property
    def user_ids(self) -> list[int]:
        return [user.id for user in self.users]


@dataclass(frozen=True)
class GroupRow:
    id: int
    name: str


@dataclass(frozen=True)
class StoredGroup(GroupRow):
    users: list[str]

    @classmethod
    def of(cls, raw: RawGroup) -> Self:
        return cls(raw.id, raw.name, names_of(raw.users))


@dataclass(frozen=True)
class UserGroup(GroupRow):
    projects: list[str]
    users: Page[GroupRow]


@dataclass(frozen=True)
class GroupSubject(Stateful):
    kind: ClassVar[str] = "redmine group"

    redmine: Redmine
    id: int
    name: str

    @property
    def what(self) -> str:
        return f"group {self.name}"

    @property
    def url(self) -> str:
        return self.redmine.page_of(("groups", self.id))

    async def read(self, names: list[str]) -> Values | None:
        raw = await self.redmine.find(RawGroup, "groups", self.id, key="group", include="users")
        return _values(raw) if raw else None

    async def restore(self, wanted: Values, now: Values) -> None:
        users = wanted.get("users", now["users"])
        adding = [RawNamed(user["id"], user["name"]) for user in without(users, now["users"])]
        removing = {user["id"] for user in without(now["users"], users)}
        await _change(self.redmine, await _fetch(self.redmine, self.id), wanted.get("name"), adding, removing)

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        if (await _fetch(self.redmine, self.id)).memberships:
            return "it is a member of a project"
        if await self.redmine.count_issues(assigned_to_id=self.id):
            return "issues are assigned to it"
        return await super().why_kept(made_with, now)

    async def remove(self, now: Values) -> None:
        await self.redmine.delete("groups", self.id, what=self.what, check_with="listGroups", old=now)


@operation(Effect.READ)
async def list_groups(redmine: Redmine, paging: OffsetPaging) -> Page[GroupRow]:
    """List the groups of users: all for an administrator, and otherwise those in your projects."""
    page = paging.slice_whole([GroupRow(raw.id, raw.name) for raw in await _groups(redmine)])
    if (await redmine.me()).admin:
        return page
    return replace(page, note="Only those in your projects")


@operation(Effect.READ)
async def get_group(redmine: Redmine, group: str, paging: OffsetPaging) -> UserGroup:
    """Read a group: the users who are its members, and its projects."""
    raw = await _fetch(redmine, names.resolve("group", group, await _groups(redmine)).id)
    projects = [held.project.name for held in await allowed_memberships(redmine, raw.memberships)]
    users = [GroupRow(user.id, user.name) for user in raw.users]
    return UserGroup(raw.id, raw.name, projects, paging.slice_whole(users))


@operation(Effect.WRITE, words="new")
async def create_group(redmine: WholeRedmine, name: str, users: list[str] | None = None) -> StoredGroup:
    """Create a group of users. addMember gives it access to a project."""
    await _require_admin(redmine)
    name = name.strip()
    ids = [user.id for user in await _users(redmine, users)]

    async def read() -> RawGroup | None:
        found = [raw for raw in await _groups(redmine) if raw.name.casefold() == name.casefold()]
        return await _fetch(redmine, found[0].id) if found else None

    if await read():
        raise Conflict(f"There is a group {name} already", "Change it with updateGroup")
    write = redmine.write("POST", "groups", key="group", name=name, user_ids=ids)
    write = write.making(lambda new: GroupSubject(redmine, new.id, new.name).made(_values(new)))
    asked = {"name": name, "user_ids": ids}
    return StoredGroup.of(await write.save(asked, read, f"The group {name} was created", "listGroups"))


@operation(Effect.DESTRUCTIVE, overwrites=True, words="member")
async def update_group(
    redmine: WholeRedmine,
    group: str,
    name: str | None = None,
    add_users: list[str] | None = None,
    remove_users: list[str] | None = None,
) -> StoredGroup:
    """Add users to a group or remove them from it, which changes their access, or rename it."""
    writes.changes({"name": name, "addUsers": add_users or None, "removeUsers": remove_users or None})
    await _require_admin(redmine)
    group_id = names.resolve("group", group, await _groups(redmine)).id
    old = await _fetch(redmine, group_id)
    adding = await _users(redmine, add_users)
    removing = {user.id for user in await _users(redmine, remove_users)}
    if any(user.id in removing for user in adding):
        raise InvalidInput("A user is in both addUsers and removeUsers", "Do one or the other")
    return StoredGroup.of(await _change(redmine, old, name, adding, removing))


@operation(
    Effect.DESTRUCTIVE,
    overwrites=True,
    words="remove",
    one_way="Redmine cannot bring back a group, its access or its assignments",
)
async def delete_group(redmine: WholeRedmine, group: str) -> writes.Deleted:
    """Delete a group. Its users lose the access that it gave them, and its issues their assignee."""
    await _require_admin(redmine)
    found = names.resolve_to_delete("group", group, await _groups(redmine))
    return await redmine.delete("groups", found.id, what=f"group {found.name}", check_with="listGroups")


async def _change(
    redmine: Redmine, old: RawGroup, name: str | None, added: list[RawNamed], removing: set[int]
) -> RawGroup:
    group_id = old.id
    members = set(old.user_ids)
    adding = {user.id for user in added}

    async def steps() -> AsyncIterator[
        Step
    ]:  # one by one, since sending the whole list could undo another administrator's change
        if name:
            yield Step(redmine.write("PUT", "groups", group_id, key="group", name=name), {"name": name})
        if adding - members:
            body = {"user_ids": sorted(adding - members)}
            yield Step(redmine.write_request("POST", "groups", group_id, "users", json=body), {"addUsers": adding})
        removed = removing - members
        for user_id in removing & members:
            removed = removed | {user_id}
            yield Step(redmine.write_request("DELETE", "groups", group_id, "users", user_id), {"removeUsers": removed})

    def held(raw: RawGroup) -> Fields:
        now = set(raw.user_ids)
        return {"addUsers": adding & now, "removeUsers": removing - now}

    asked = {"name": name, "addUsers": adding, "removeUsers": removing}
    users = {user.id: user for user in (*added, *old.users) if user.id not in removing}
    intended = _values(RawGroup(group_id, name or old.name, list(users.values())))
    read = partial(_fetch, redmine, group_id)
    with GroupSubject(redmine, group_id, old.name).changing(_values(old), intended, by_member=["users"]):
        return await writes.save_in_steps(steps(), asked, read, "The group was updated", "getGroup", fields=held)


def _values(raw: RawGroup) -> Values:
    return as_values({"name": raw.name, "users": raw.users})


async def _require_admin(redmine: Redmine) -> None:
    if not (await redmine.me()).admin:
        raise Forbidden("Only an administrator may change groups", "Ask one")


async def _groups(redmine: Redmine) -> list[RawNamed]:
    if (await redmine.me()).admin:
        return await redmine.get(list[RawNamed], "groups", key="groups")
    # They are found among projects' members, but belong to no project.
    redmine.call.reading.note(redmine.label("the groups"), Audience.PRIVATE)
    groups: set[RawNamed] = set()
    for members in await gather_limited(partial(members_of, redmine.unshown), await own_project_ids(redmine)):
        groups.update(RawNamed(member.id, member.name) for member in members if member.group)
    return sorted(groups, key=lambda group: (group.name, group.id))


async def _fetch(redmine: Redmine, group_id: int) -> RawGroup:
    return await redmine.get(RawGroup, "groups", group_id, key="group", include="users,memberships")


async def _users(redmine: Redmine, typed: list[str] | None) -> list[RawNamed]:
    return [await resolve_person(redmine, None, name) for name in typed or []]
