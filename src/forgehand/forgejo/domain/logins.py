"""People by name, and the names of people."""

from forgehand.core.names import resolve, resolve_each
from forgehand.core.records import Record
from forgehand.core.replies import Outsider
from forgehand.forgejo.client import Forge, Repo
from forgehand.forgejo.records import RawIssue, RawPost, RawUser, login
from forgehand.forgejo.refusals import MissingScope


class RawTeamName(Record, frozen=True):
    id: int = 0
    name: str = ""


def logins(users: list[RawUser] | None) -> list[str]:
    return [user.login for user in users or [] if user.login]


def author_of(post: RawPost) -> str | None:
    """Who wrote an issue or a comment.

    A migrated one has a placeholder user, and its author's name in another field.
    """
    return post.original_author or login(post.user)


def marked_title(issue: RawIssue) -> str:
    """For a row that leaves out the author."""
    return Outsider(issue.title) if isinstance(author_of(issue), Outsider) else issue.title


async def typed_login(forge: Forge, typed: str) -> str:
    """The login meant by `name`, `@name` or `me`. It may not exist."""
    name = typed.strip().removeprefix("@")
    if name.casefold() == "me":
        return await forge.me()
    return name


async def typed_logins(forge: Forge, typed: list[str]) -> list[str]:
    """A login has no comma, semicolon or space in it, so each of those is a separator."""
    words = " ".join(typed).replace(",", " ").replace(";", " ").split()
    return [await typed_login(forge, word) for word in words]


async def assignable(repo: Repo) -> list[RawUser]:
    """The users who can be assigned. The forge lists them only for callers who have a token."""
    if not repo.http.token:
        return []
    key = ("assignable", repo.full_name, repo.is_noted)
    return await repo.cached_in_call(key, lambda: repo.get(list[RawUser], "assignees"))


async def teams_of(repo: Repo) -> list[RawTeamName] | None:
    """The teams with access. None if the owner is a user."""
    response = await repo.unnoted.response("teams")
    if response.status == 405:
        return None
    if not response.ok:
        raise await repo.failure(response, "teams")
    return response.decode(list[RawTeamName])


async def find_account(forge: Forge, name: str) -> RawUser | None:
    """A user or an organisation. For a token that may not look one up, it is just the login as typed, with id 0."""
    try:
        return await forge.find(RawUser, "users", name)
    except MissingScope:
        return RawUser(login=name)


async def resolve_person(repo: Repo, typed: str) -> str:
    """The login of any user of the instance, as it is spelled there. The error suggests the repository's people."""
    name = await typed_login(repo.forge, typed)
    people = await assignable(repo)
    if name.casefold() not in map(str.casefold, logins(people)):
        account = await find_account(repo.forge, name)
        if account:
            return account.login
    return resolve("user", name, people).login


async def resolve_assignees(repo: Repo, typed: list[str]) -> list[RawUser]:
    names = await typed_logins(repo.forge, typed)
    return resolve_each("assignable user", names, await assignable(repo))
