"""People by name, and the names of people."""

from forgehand.core.names import resolve, resolve_each
from forgehand.core.untyped import Json
from forgehand.forgejo.client import Forge, MissingScope, Repo
from forgehand.forgejo.records import RawPost, RawUser, login


def logins(users: list[RawUser] | None) -> list[str]:
    return [name for user in users or [] if (name := login(user))]


def author_of(post: RawPost) -> str | None:
    """Who wrote an issue or a comment. A migrated one belongs to a stand-in, and keeps its writer's name apart."""
    return post.get("original_author") or login(post.get("user"))


async def typed_login(forge: Forge, typed: str) -> str:
    """The login meant by `name`, `@name` or `me`. It may not exist."""
    name = typed.strip().removeprefix("@")
    return await forge.me() if name.casefold() == "me" else name


async def typed_logins(forge: Forge, typed: list[str]) -> list[str]:
    """A login holds no comma, semicolon or space, so each of those parts two."""
    return [await typed_login(forge, word) for word in " ".join(typed).replace(",", " ").replace(";", " ").split()]


async def assignable(repo: Repo) -> list[RawUser]:
    """The users who can be assigned. The forge tells only callers who have a token."""
    return (await repo.get("assignees") or []) if repo.http.token else []


async def teams_of(repo: Repo) -> list[Json] | None:
    """The teams with access. None if the owner is a user."""
    response = await repo.send("GET", "teams")
    if not response.ok and response.status != 405:
        raise await repo.failure(response, "teams")
    return (response.json() or []) if response.ok else None


async def find_account(forge: Forge, name: str) -> Json | None:
    """A user or an organisation. For a token that may not look one up, it is just the login as typed, with no id."""
    try:
        account: Json | None = await forge.find("users", name)
    except MissingScope:
        return {"login": name}
    return account


async def resolve_person(repo: Repo, typed: str) -> str:
    """The login of any user of the instance, as it is spelled there. A miss offers the repository's people."""
    name = await typed_login(repo.forge, typed)
    people = await assignable(repo)
    if name.casefold() not in map(str.casefold, logins(people)) and (user := await find_account(repo.forge, name)):
        return str(user["login"])
    return str(resolve("user", name, people, key="login")["login"])


async def resolve_assignees(repo: Repo, typed: list[str]) -> list[str]:
    names = await typed_logins(repo.forge, typed)
    return logins(resolve_each("assignable user", names, await assignable(repo), key="login"))
