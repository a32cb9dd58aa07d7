"""People by name. Only an administrator may list users, so they are looked for among a project's members."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from forgehand.core.errors import Forbidden, InvalidInput, NotFound
from forgehand.core.names import resolve
from forgehand.core.operations import Effect
from forgehand.core.parallel import gather_limited
from forgehand.core.untyped import Json, full_name
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups

MOST_ASKED = 100


async def resolve_person(redmine: Redmine, project_id: int | None, typed: str) -> Json:
    """The `id` and `name` meant by `me`, an id, a full name, a login, or a first or last name that is unique.

    Without a project, the members of the caller's own projects are searched.
    """
    text, me = typed.strip().removeprefix("@"), await redmine.me()
    if text.casefold() in ("me", str(me.get("login")).casefold()):
        return {"id": me["id"], "name": full_name(me)}
    own = [] if project_id else await memberships_of(redmine, me)
    project_ids = [project_id] if project_id else [held["project"]["id"] for held in own][:MOST_ASKED]
    people = _merged(await gather_limited(partial(lookups.members, redmine), project_ids))
    try:
        return resolve("person", text, people)
    except InvalidInput:
        if text.isascii() and text.isdecimal():
            with suppress(NotFound, Forbidden):
                return await lookups.user(redmine, int(text))
        words = set(text.casefold().replace(",", " ").split())
        named = [person for person in people if words and words <= set(person["name"].casefold().split())]
        if len(exact := await _with_login_or_name(redmine, people, text)) == 1:
            return exact[0]
        if len(named) == 1 and redmine.call.operation.effect is not Effect.DESTRUCTIVE:  # which takes no guess
            return named[0]
        raise


async def memberships_of(redmine: Redmine, user: Json) -> list[Json]:
    return await redmine.policy.filtered(user.get("memberships", []), lambda held: held["project"]["id"])


async def users_matching(redmine: Redmine, query: str) -> list[Json]:
    """For an administrator. From 6.0 on, Redmine looks for all the words in one field, so it is given only one."""
    words = query.casefold().split()
    users = await redmine.get_all("users", key="users", name=max(query.split(), key=len, default=None))
    texts = ((user, f"{user['login']} {full_name(user)} {user.get('mail')}".casefold()) for user in users)
    return [user for user, text in texts if all(word in text for word in words)]


def _merged(lists: list[list[Json]]) -> list[Json]:
    return list({member["id"]: member for members in lists for member in members}.values())


async def _with_login_or_name(redmine: Redmine, people: Sequence[Json], login: str) -> list[Json]:
    """A membership shows no login, so each member is asked about, unless an administrator can search."""
    if (await redmine.me()).get("admin"):
        users = await users_matching(redmine, login)
        found = [{"id": u["id"], "name": full_name(u), "login": u["login"]} for u in users]
    else:
        asked = people if len(people) <= MOST_ASKED and " " not in login else []
        found = await gather_limited(partial(_user_or_group, redmine), asked)
    by_login = [user for user in found if (user.get("login") or "").casefold() == login.casefold()]
    return by_login or [user for user in found if user["name"].casefold() == login.casefold()]


async def _user_or_group(redmine: Redmine, member: Json) -> Json:
    with suppress(NotFound, Forbidden):
        return await lookups.user(redmine, member["id"])
    return member
