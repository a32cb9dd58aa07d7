"""Who is in a project, and in which roles."""

from contextlib import suppress
from functools import partial
from typing import Annotated

from forgehand.core import names, writes
from forgehand.core.errors import Conflict, Forbidden, InvalidInput
from forgehand.core.http.connection import Segment
from forgehand.core.operations import Effect, OffsetPaging, Page, operation
from forgehand.redmine.api import PAGE_CAP
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.lookups.people import resolve_person
from forgehand.redmine.domain.members import Member, members_of
from forgehand.redmine.domain.projects import Project, ProjectRef
from forgehand.redmine.records import RawMembership, RawNamed, names_of


async def member_named(project: Project, typed: str) -> Member:
    person = await resolve_person(project.redmine, project.id, typed)
    if member := await _member(project, person.id):
        return member
    raise InvalidInput(f"{person.name} is not a member of {project.name}", "listMembers shows who is")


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
    if await _member(project, person.id):
        raise Conflict(f"{person.name} is a member already", "Change their roles with updateMember")
    membership = {"user_id": person.id, "role_ids": list(chosen)}
    write = redmine.write("POST", *project.path, "memberships", key="membership", **membership)
    asked = {"roles": list(chosen.values())}
    return await write.save(asked, partial(_member, project, person.id), f"{person.name} was added", "listMembers")


@operation(Effect.DESTRUCTIVE, overwrites=True, words="change membership")
async def update_member(project: Project, user: str, roles: list[str]) -> Member:
    """Replace the roles of a project's member. Inherited roles stay."""
    member = await member_named(project, user)
    chosen = await _roles(project.redmine, roles)
    write = project.redmine.write("PUT", "memberships", member.membership_id, key="membership", role_ids=list(chosen))
    return await write.save(
        {"roles": [*chosen.values(), *member.inherited_roles]},
        partial(_member, project, member.id),
        f"The membership of {member.name} was updated",
        "listMembers",
        fields=lambda now: {"roles": now.roles + now.inherited_roles},
    )


@operation(Effect.DESTRUCTIVE, overwrites=True, words="membership revoke")
async def remove_member(project: Project, user: str) -> writes.Deleted:
    """Remove a member, a user or a group, from a project."""
    member = await member_named(project, user)
    if member.inherited_roles:
        cause = f"{member.name} inherits {', '.join(member.inherited_roles)} from a group or the parent project"
        raise Conflict(cause, "Remove them there, or remove the group")
    try:
        what = f"membership of {member.name} in {project.identifier}"
        return await project.redmine.delete("memberships", member.membership_id, what=what, check_with="listMembers")
    except InvalidInput:  # a 422 that gives no reason
        raise Forbidden(f"{member.name} has a role that you may not manage", "Ask an administrator") from None


async def _member(project: Project, person_id: int) -> Member | None:
    return next((member for member in await members_of(project.redmine, project.id) if member.id == person_id), None)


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
