"""People by name. Only an administrator may list users, so they are looked for among a project's members."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from forgehand.core.errors import Forbidden, InvalidInput, NotFound
from forgehand.core.names import holds_all, resolve
from forgehand.core.operations import Effect
from forgehand.core.parallel import gather_limited
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.lookups import Person
from forgehand.redmine.records import RawMembership, RawNamed, RawUser

MOST_ASKED = 100


async def resolve_person(redmine: Redmine, project_id: int | None, typed: str) -> RawNamed:
    """The `id` and `name` meant by `me`, an id, a full name, a login, or a first or last name that is unique.

    Without a project, the members of the caller's own projects are searched.
    """
    text = typed.strip().removeprefix("@")
    me = await redmine.me()
    if text.casefold() in ("me", me.login.casefold()):
        return Person.of(me)
    people = await _members_to_search(redmine, project_id)
    try:
        return resolve("person", text, people)
    except InvalidInput:
        if text.isascii() and text.isdecimal():
            with suppress(NotFound, Forbidden):
                return await lookups.user(redmine, int(text))
        exact = await _with_login_or_name(redmine, people, text)
        if len(exact) == 1:
            return exact[0]
        words = set(text.casefold().replace(",", " ").split())
        named = [person for person in people if words and words <= set(person.name.casefold().split())]
        # A destructive tool needs the exact name.
        if len(named) == 1 and redmine.call.operation.effect is not Effect.DESTRUCTIVE:
            return named[0]
        raise


async def allowed_memberships(redmine: Redmine, memberships: list[RawMembership]) -> list[RawMembership]:
    """Those in projects that --allow admits."""
    return await redmine.policy.filtered(memberships, lambda membership: membership.project.id)


async def own_project_ids(redmine: Redmine) -> list[int]:
    """The ids of the projects that the caller is a member of and --allow admits."""
    memberships = await allowed_memberships(redmine, (await redmine.me()).memberships)
    return [membership.project.id for membership in memberships]


async def users_matching(redmine: Redmine, query: str) -> list[RawUser]:
    """For an administrator. From 6.0 on, Redmine looks for all the words in one field, so only one word is sent."""
    words = query.split()
    users = await redmine.get_all(RawUser, "users", key="users", name=max(words, key=len, default=None))
    return [user for user in users if holds_all(words, user.login, user.name, user.mail)]


async def _members_to_search(redmine: Redmine, project_id: int | None) -> list[RawNamed]:
    project_ids = [project_id] if project_id else await own_project_ids(redmine)
    by_id: dict[int, RawNamed] = {}
    for members in await gather_limited(partial(lookups.members, redmine), project_ids[:MOST_ASKED]):
        by_id |= {member.id: member for member in members}
    return list(by_id.values())


async def _with_login_or_name(redmine: Redmine, people: Sequence[RawNamed], login: str) -> list[Person]:
    """A membership shows no login, so each member is fetched, unless an administrator can search."""
    if (await redmine.me()).admin:
        found = [Person.of(user) for user in await users_matching(redmine.unshown, login)]
    elif len(people) <= MOST_ASKED and " " not in login:
        found = await gather_limited(partial(_user_or_group, redmine), people)
    else:
        return []
    by_login = [user for user in found if user.login.casefold() == login.casefold()]
    return by_login or [user for user in found if user.name.casefold() == login.casefold()]


async def _user_or_group(redmine: Redmine, member: RawNamed) -> Person:
    with suppress(NotFound, Forbidden):
        return await lookups.user(redmine, member.id)
    return Person(member.id, member.name)
