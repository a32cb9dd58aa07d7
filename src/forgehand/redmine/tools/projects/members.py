"""Who is in a project, and in which roles."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from forgehand.core import names, writes
from forgehand.core.errors import Conflict, Forbidden, InvalidInput
from forgehand.core.http.connection import Segment
from forgehand.core.journal.values import Values, differing, named
from forgehand.core.operations import Effect, OffsetPaging, Page, operation
from forgehand.core.undoing import Stateful
from forgehand.redmine.api import PAGE_CAP
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.lookups.people import resolve_person
from forgehand.redmine.domain.members import Member, memberships_of
from forgehand.redmine.domain.projects import Project, ProjectRef
from forgehand.redmine.records import RawMembership, RawNamed, names_of


@dataclass(frozen=True)
class Membership(Stateful):
    """Found by its user or group, since one that is brought back has a new id."""

    kind: ClassVar[str] = "redmine membership"

    redmine: Redmine
    project_id: int
    member_id: int
    name: str

    @property
    def what(self) -> str:
        return f"membership of {self.name}"

    @property
    def url(self) -> str:
        return self.redmine.page_of(("projects", self.project_id)) + "/settings/members"

    async def fetch(self) -> RawMembership | None:
        memberships = await memberships_of(self.redmine, self.project_id)
        return next((raw for raw in memberships if raw.member.id == self.member_id), None)

    async def read(self, names: list[str]) -> Values | None:
        raw = await self.fetch()
        return _own_roles(raw) if raw else None

    async def add(self, roles: dict[int, str]) -> Member:
        path = ("projects", self.project_id, "memberships")
        write = self.redmine.write("POST", *path, key="membership", user_id=self.member_id, role_ids=list(roles))
        with self.making(_as_values(roles)):
            asked = {"roles": list(roles.values())}
            return await write.save(asked, self._member, f"{self.name} was added", "listMembers")

    async def set_roles(self, old: RawMembership, roles: dict[int, str]) -> Member:
        write = self.redmine.write("PUT", "memberships", old.id, key="membership", role_ids=list(roles))
        with self.changing(_own_roles(old), _as_values(roles)) as item:
            stored = await write.save(
                {"roles": [*roles.values(), *Member.of(old).inherited_roles]},
                self.fetch,
                f"The membership of {self.name} was updated",
                "listMembers",
                fields=lambda now: {"roles": names_of(now.roles)},
            )
            item.stored(_own_roles(stored))
        return Member.of(stored)

    async def delete(self, old: RawMembership, what: str) -> writes.Deleted:
        if inherited := Member.of(old).inherited_roles:
            cause = f"{self.name} inherits {', '.join(inherited)} from a group or the parent project"
            raise Conflict(cause, "Remove them there, or remove the group")
        try:
            with self.removing(_own_roles(old)):
                return await self.redmine.delete("memberships", old.id, what=what, check_with="listMembers")
        except InvalidInput:  # a 422 that gives no reason
            raise Forbidden(f"{self.name} has a role that you may not manage", "Ask an administrator") from None

    async def restore(self, wanted: Values, now: Values) -> None:
        await self.set_roles(await self._as_read(now), await self._current_names(wanted))

    async def remove(self, now: Values) -> None:
        await self.delete(await self._as_read(now), self.what)

    async def bring_back(self, before: Values) -> None:
        await self.add(await self._current_names(before))

    async def _member(self) -> Member | None:
        raw = await self.fetch()
        return Member.of(raw) if raw else None

    async def _as_read(self, now: Values) -> RawMembership:
        raw = await self.fetch()
        if raw is None or differing(now, _own_roles(raw)):
            raise Conflict("Someone has just changed it, so it was left as it is")
        return raw

    async def _current_names(self, values: Values) -> dict[int, str]:
        known = {role.id: role.name for role in await lookups.roles(self.redmine)}
        if gone := [role["name"] for role in values["roles"] if role["id"] not in known]:
            raise Conflict(f"The role {', '.join(gone)} no longer exists")
        return {role["id"]: known[role["id"]] for role in values["roles"]}


async def member_named(project: Project, typed: str) -> Member:
    _, raw = await _membership_named(project, typed)
    return Member.of(raw)


@operation(Effect.READ, words="memberships people")
async def list_members(project: ProjectRef, paging: OffsetPaging) -> Page[Member]:
    """List a project's members (its team), users and groups, with their roles."""
    paging = paging.with_default_limit(PAGE_CAP)

    async def page(project_id: Segment) -> Page[Member]:
        path = ("projects", project_id, "memberships")
        return await project.redmine.page(RawMembership, *path, key="memberships", paging=paging, view=Member.of)

    return await project.read(page)


@operation(Effect.DESTRUCTIVE, words="membership grant invite")
async def add_member(
    project: Project,
    user: Annotated[str, "A user or group. By id, if they share no project with you and you are no administrator."],
    roles: list[str],
) -> Member:
    """Give a user or group access to a project, as a member with roles."""
    redmine = project.redmine
    person = await _user_or_group(redmine, user)
    chosen = await _roles(redmine, roles)
    membership = Membership(redmine, project.id, person.id, person.name)
    if await membership.fetch():
        raise Conflict(f"{person.name} is a member already", "Change their roles with updateMember")
    return await membership.add(chosen)


@operation(Effect.DESTRUCTIVE, overwrites=True, words="change membership")
async def update_member(project: Project, user: str, roles: list[str]) -> Member:
    """Replace the roles of a project's member. Inherited roles stay."""
    membership, old = await _membership_named(project, user)
    return await membership.set_roles(old, await _roles(project.redmine, roles))


@operation(Effect.DESTRUCTIVE, overwrites=True, words="membership revoke")
async def remove_member(project: Project, user: str) -> writes.Deleted:
    """Remove a member, a user or a group, from a project."""
    membership, old = await _membership_named(project, user)
    return await membership.delete(old, f"membership of {old.member.name} in {project.identifier}")


async def _membership_named(project: Project, typed: str) -> tuple[Membership, RawMembership]:
    person = await resolve_person(project.redmine, project.id, typed)
    membership = Membership(project.redmine, project.id, person.id, person.name)
    if raw := await membership.fetch():
        return membership, raw
    raise InvalidInput(f"{person.name} is not a member of {project.name}", "listMembers shows who is")


def _own_roles(raw: RawMembership) -> dict[str, Any]:
    return _as_values({role.id: role.name for role in raw.roles if not role.inherited})


def _as_values(roles: dict[int, str]) -> dict[str, Any]:
    return {"roles": [named(role_id, name) for role_id, name in roles.items()]}


async def _roles(redmine: Redmine, typed: list[str]) -> dict[int, str]:
    known = await lookups.roles(redmine)
    if chosen := names.resolve_each("role", typed, known):
        return {role.id: role.name for role in chosen}
    raise InvalidInput("A member needs a role", f"Choose from: {', '.join(names_of(known))}")


async def _user_or_group(redmine: Redmine, typed: str) -> RawNamed:
    try:
        return await resolve_person(redmine, None, typed)
    except InvalidInput as unknown:
        if typed.strip().isdecimal():  # a role may be allowed to add people whose user pages it cannot see
            group = await redmine.find_visible(RawNamed, "groups", typed.strip(), key="group")
            return group or RawNamed(int(typed), f"User {int(typed)}")
        groups = await redmine.find_visible(list[RawNamed], "groups", key="groups")
        if groups is not None:
            with suppress(InvalidInput):
                return names.resolve("group", typed, groups)
            raise
        next_step = f"{unknown.next_step}. Anyone outside your projects goes by id, as in the URL of their page"
        raise InvalidInput(unknown.cause, next_step) from None
