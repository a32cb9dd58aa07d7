"""The users and teams that a rule may list. The forge drops those that lack access."""

from forgehand.core.errors import InvalidInput
from forgehand.core.names import resolve_each
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.logins import teams_of, typed_logins
from forgehand.forgejo.records import RawUser


async def users_with_access(repo: Repo, typed: list[str], *, must_write: bool) -> list[str]:
    noun = "user with write access" if must_write else "user with access"
    source = "assignees" if must_write else "reviewers"
    names = await typed_logins(repo.forge, typed)
    users = await repo.get(list[RawUser], source)
    return [user.login for user in resolve_each(noun, names, users)]


async def teams_with_access(repo: Repo, typed: list[str]) -> list[str]:
    teams = await teams_of(repo)
    if teams is None:
        raise InvalidInput(f"{repo.full_name} belongs to a user, so it has no teams", "List users instead")
    return [team.name for team in resolve_each("team with access", typed, teams)]
