"""Groups of users. Only an administrator may list them all, or change one."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from forgehand.core import names, writes
from forgehand.core.errors import Conflict, Forbidden, InvalidInput
from forgehand.core.operations import Effect, OffsetPaging, Page, operation
from forgehand.core.parallel import gather_limited
from forgehand.core.untyped import Json, names_in
from forgehand.redmine.client import Redmine, WholeRedmine
from forgehand.redmine.domain.lookups.people import allowed_memberships, resolve_person
from forgehand.redmine.domain.members import members_of


@dataclass(frozen=True)
class GroupRow:
    id: int
    name: str


@dataclass(frozen=True)
class StoredGroup(GroupRow):
    users: list[str]

    @classmethod
    def of(cls, raw: Json) -> Self:
        return cls(raw["id"], raw["name"], names_in(raw, "users"))


@dataclass(frozen=True)
class UserGroup(GroupRow):
    projects: list[str]
    users: Page[GroupRow]


@operation(Effect.READ)
async def list_groups(redmine: Redmine, paging: OffsetPaging) -> Page[GroupRow]:
    """List the groups of users: all for an administrator, and otherwise those in your projects."""
    page = paging.slice_whole([GroupRow(raw["id"], raw["name"]) for raw in await _groups(redmine)])
    return page if (await redmine.me()).get("admin") else replace(page, note="Only those in your projects")


@operation(Effect.READ)
async def get_group(redmine: Redmine, group: str, paging: OffsetPaging) -> UserGroup:
    """Read a group: the users who are its members, and its projects."""
    raw = await _fetch(redmine, names.resolve("group", group, await _groups(redmine))["id"])
    projects = [held["project"]["name"] for held in await allowed_memberships(redmine, raw)]
    users = [GroupRow(user["id"], user["name"]) for user in raw.get("users", [])]
    return UserGroup(raw["id"], raw["name"], projects, paging.slice_whole(users))


@operation(Effect.WRITE)
async def create_group(redmine: WholeRedmine, name: str, users: list[str] | None = None) -> StoredGroup:
    """Create a group of users. addMember gives it access to a project."""
    await _require_admin(redmine)
    name, ids = name.strip(), await _user_ids(redmine, users)

    async def read() -> Json | None:
        found = [raw for raw in await _groups(redmine) if raw["name"].casefold() == name.casefold()]
        return await _fetch(redmine, found[0]["id"]) if found else None

    if await read():
        raise Conflict(f"There is a group {name} already", "Change it with updateGroup")
    write = redmine.write("POST", "groups", key="group", name=name, user_ids=ids).unanswered()
    asked = {"name": name, "userIds": ids}
    return StoredGroup.of(await write.save(asked, read, f"The group {name} was created", "listGroups", _held))


@operation(Effect.DESTRUCTIVE, overwrites=True)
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
    group_id = names.resolve("group", group, await _groups(redmine))["id"]
    read = partial(_fetch, redmine, group_id)
    members = set(_held(await read())["userIds"])
    adding, removing = set(await _user_ids(redmine, add_users)), set(await _user_ids(redmine, remove_users))
    if adding & removing:
        raise InvalidInput("A user is in both addUsers and removeUsers", "Do one or the other")

    async def send() -> None:  # one by one, since a whole list would undo another administrator's change
        if name:
            await redmine.write("PUT", "groups", group_id, key="group", name=name).send()
        if adding - members:
            await redmine.request("POST", "groups", group_id, "users", json={"user_ids": sorted(adding - members)})
        for user_id in removing & members:
            await redmine.request("DELETE", "groups", group_id, "users", user_id)

    def held(raw: Json) -> Json:
        now = set(_held(raw)["userIds"])
        return {"addUsers": adding & now, "removeUsers": removing - now}

    asked = {"name": name, "addUsers": adding, "removeUsers": removing}
    return StoredGroup.of(await redmine.write_by(send).save(asked, read, "The group was updated", "getGroup", held))


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def delete_group(redmine: WholeRedmine, group: str) -> writes.Deleted:
    """Delete a group. Its users lose the access that it gave them, and its issues their assignee."""
    await _require_admin(redmine)
    found = names.resolve_to_delete("group", group, await _groups(redmine))
    return await redmine.delete("groups", found["id"], what=f"group {found['name']}", check_with="listGroups")


async def _require_admin(redmine: Redmine) -> None:
    if not (await redmine.me()).get("admin"):
        raise Forbidden("Only an administrator may change groups", "Ask one")


async def _groups(redmine: Redmine) -> list[Json]:
    if (me := await redmine.me()).get("admin"):
        return list((await redmine.get("groups"))["groups"])
    project_ids = [held["project"]["id"] for held in await allowed_memberships(redmine, me)]
    lists = await gather_limited(partial(members_of, redmine), project_ids)
    found = {(member.name, member.id) for members in lists for member in members if member.group}
    return [{"id": group_id, "name": name} for name, group_id in sorted(found)]


async def _fetch(redmine: Redmine, group_id: int) -> Json:
    return dict((await redmine.get("groups", group_id, include="users,memberships"))["group"])


async def _user_ids(redmine: Redmine, typed: list[str] | None) -> list[int]:
    return [(await resolve_person(redmine, None, name))["id"] for name in typed or []]


def _held(raw: Json) -> Json:
    return {"userIds": [user["id"] for user in raw.get("users", [])]}
