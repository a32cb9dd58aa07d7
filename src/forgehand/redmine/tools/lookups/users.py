"""Users. Redmine sends API keys along with them, so only named fields are passed on."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Self

from forgehand.core.errors import NotFound
from forgehand.core.operations import Effect, OffsetPaging, Page, operation
from forgehand.core.parallel import gather_limited
from forgehand.core.untyped import Json, full_name, names_in
from forgehand.redmine.api import PAGE_CAP
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.custom_fields.labels import add_labels, filled_fields
from forgehand.redmine.domain.lookups.people import allowed_memberships, resolve_person, users_matching
from forgehand.redmine.domain.members import members_of
from forgehand.redmine.domain.projects import Project

_LOCKED = 3


@dataclass(frozen=True)
class UserRow:
    id: int
    name: str
    login: str | None = None
    mail: str | None = None
    admin: bool | None = None

    @classmethod
    def of(cls, raw: Json) -> Self:
        return cls(raw["id"], full_name(raw), raw.get("login"), raw.get("mail"), raw.get("admin") or None)


@dataclass(frozen=True)
class Membership:
    project: str
    project_id: int
    roles: list[str]


@dataclass(frozen=True, kw_only=True)
class User(UserRow):
    locked: bool | None
    groups: list[str]
    custom_fields: dict[str, Any]
    memberships: Page[Membership]


@operation(Effect.READ)
async def get_current_user(redmine: Redmine, paging: OffsetPaging) -> User:
    """Who am I: the user whose API key this is, with their projects and roles."""
    return await _user(redmine, await redmine.get("users", "current", include="memberships,groups"), paging)


@operation(Effect.READ)
async def get_user(redmine: Redmine, user: Annotated[str, "A name, login or id"], paging: OffsetPaging) -> User:
    """Read a user's profile: login, mail, projects and roles."""
    person = await resolve_person(redmine, None, user)
    answer = await redmine.find_visible("users", person["id"], include="memberships,groups")
    if answer is None:
        cause = f"{person['name']} (id {person['id']}) is a group, or a user who is locked or hidden from you"
        raise NotFound(cause, "listMembers shows their roles in a project")
    return await _user(redmine, answer, paging.with_arguments(user=str(person["id"])))


@operation(Effect.READ)
async def list_users(
    redmine: Redmine,
    paging: OffsetPaging,
    project_id: str | None = None,
    query: Annotated[str | None, "Part of a name"] = None,
) -> Page[UserRow]:
    """List or search users (people): a project's, or else all for an administrator and those in your projects."""
    paging, note = paging.with_default_limit(PAGE_CAP), None
    if project_id:
        project_ids = [(await Project.provide(redmine, project_id)).id]
    elif (me := await redmine.me()).get("admin"):
        if len((query or "").split()) > 1:
            page = paging.slice([UserRow.of(raw) for raw in await users_matching(redmine, query or "")])
        else:
            page = await redmine.page("users", key="users", paging=paging, view=UserRow.of, name=query)
        return replace(page, note="Locked users are left out")
    else:
        project_ids = [membership["project"]["id"] for membership in await allowed_memberships(redmine, me)]
        note = "Only the members of your projects, locked ones too: listing all users takes an administrator"
    lists = await gather_limited(partial(members_of, redmine), project_ids)
    users = {UserRow(member.id, member.name) for members in lists for member in members if not member.group}
    words = (query or "").casefold().split()
    matching = (user for user in users if all(word in user.name.casefold() for word in words))
    return replace(paging.slice(sorted(matching, key=lambda user: (user.name.casefold(), user.id))), note=note)


async def _user(redmine: Redmine, answer: Json, paging: OffsetPaging) -> User:
    raw = answer["user"]
    await add_labels(redmine, "user", [raw])
    memberships = [
        Membership(held["project"]["name"], held["project"]["id"], list(dict.fromkeys(names_in(held, "roles"))))
        for held in await allowed_memberships(redmine, raw)
    ]
    return User(
        **vars(UserRow.of(raw)),
        locked=raw.get("status") == _LOCKED or None,
        groups=names_in(raw, "groups"),
        custom_fields=filled_fields(raw),
        memberships=paging.slice(memberships),
    )
