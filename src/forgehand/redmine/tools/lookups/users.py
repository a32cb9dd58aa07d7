"""Users. Redmine sends API keys along with them, so only named fields are passed on."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Self

from forgehand.core.errors import NotFound
from forgehand.core.names import holds_all
from forgehand.core.operations import Effect, OffsetPaging, Page, operation
from forgehand.core.parallel import gather_limited
from forgehand.redmine.api import PAGE_CAP
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.custom_fields.labels import find_labels
from forgehand.redmine.domain.lookups.people import allowed_memberships, own_project_ids, resolve_person, users_matching
from forgehand.redmine.domain.members import members_of
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawUser, names_of

_LOCKED = 3


@dataclass(frozen=True)
class UserRow:
    id: int
    name: str
    login: str | None = None
    mail: str | None = None
    admin: bool | None = None

    @classmethod
    def of(cls, raw: RawUser) -> Self:
        return cls(raw.id, raw.name, raw.login or None, raw.mail, raw.admin or None)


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


@operation(Effect.READ, words="whoami my account")
async def get_current_user(redmine: Redmine, paging: OffsetPaging) -> User:
    """Who am I: the user whose API key this is, with their projects and roles."""
    raw = await redmine.get(RawUser, "users", "current", key="user", include="memberships,groups")
    return await _user(redmine, raw, paging)


@operation(Effect.READ, words="details email")
async def get_user(redmine: Redmine, user: Annotated[str, "A name, login or id"], paging: OffsetPaging) -> User:
    """Read a user's profile: login, mail, projects and roles."""
    person = await resolve_person(redmine, None, user)
    raw = await redmine.find_visible(RawUser, "users", person.id, key="user", include="memberships,groups")
    if raw is None:
        cause = f"{person.name} (id {person.id}) is a group, or a user who is locked or hidden from you"
        raise NotFound(cause, "listMembers shows their roles in a project")
    return await _user(redmine, raw, paging.with_arguments(user=str(person.id)))


@operation(Effect.READ, words="find")
async def list_users(
    redmine: Redmine,
    paging: OffsetPaging,
    project_id: str | None = None,
    query: Annotated[str | None, "Part of a name"] = None,
) -> Page[UserRow]:
    """List or search users (people): a project's, or else all for an administrator and those in your projects."""
    paging = paging.with_default_limit(PAGE_CAP)
    if project_id:
        project = await Project.provide(redmine, project_id)
        return paging.slice(await _members_matching(redmine, [project.id], query))
    if (await redmine.me()).admin:
        return replace(await _all_matching(redmine, query, paging), note="Locked users are left out")
    users = await _members_matching(redmine, await own_project_ids(redmine), query)
    note = "Only the members of your projects, locked ones too: listing all users takes an administrator"
    return replace(paging.slice(users), note=note)


async def _all_matching(redmine: Redmine, query: str | None, paging: OffsetPaging) -> Page[UserRow]:
    if query and len(query.split()) > 1:
        return paging.slice([UserRow.of(raw) for raw in await users_matching(redmine, query)])
    return await redmine.page(RawUser, "users", key="users", paging=paging, view=UserRow.of, name=query)


async def _members_matching(redmine: Redmine, project_ids: list[int], query: str | None) -> list[UserRow]:
    users: set[UserRow] = set()
    for members in await gather_limited(partial(members_of, redmine), project_ids):
        users.update(UserRow(member.id, member.name) for member in members if not member.group)
    words = (query or "").split()
    matching = [user for user in users if holds_all(words, user.name)]
    return sorted(matching, key=lambda user: (user.name.casefold(), user.id))


async def _user(redmine: Redmine, raw: RawUser, paging: OffsetPaging) -> User:
    labels = await find_labels(redmine, "user", [raw])
    memberships = []
    for membership in await allowed_memberships(redmine, raw.memberships):
        roles = list(dict.fromkeys(names_of(membership.roles)))
        memberships.append(Membership(membership.project.name, membership.project.id, roles))
    return User(
        **vars(UserRow.of(raw)),
        locked=raw.status == _LOCKED or None,
        groups=names_of(raw.groups),
        custom_fields=labels.filled(raw.custom_fields),
        memberships=paging.slice(memberships),
    )
