"""The users and teams that a rule may list. The forge drops those that lack access."""

from forgehand.core.errors import InvalidInput
from forgehand.core.names import resolve_each
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.logins import teams_of, typed_logins


async def users_with_access(repo: Repo, typed: list[str], *, must_write: bool) -> list[str]:
    noun, source = ("user with write access", "assignees") if must_write else ("user with access", "reviewers")
    names = await typed_logins(repo.forge, typed)
    return [user["login"] for user in resolve_each(noun, names, await repo.get(source) or [], key="login")]


async def teams_with_access(repo: Repo, typed: list[str]) -> list[str]:
    if (teams := await teams_of(repo)) is None:
        raise InvalidInput(f"{repo.full_name} belongs to a user, so it has no teams", "List users instead")
    return [team["name"] for team in resolve_each("team with access", typed, teams)]
