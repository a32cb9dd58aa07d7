"""What is at an address, and whose a token is."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

from forgehand.core.config.instances import FORGEJO, REDMINE, Backend, Instance
from forgehand.core.config.settings import Settings
from forgehand.core.errors import Forbidden, Unauthenticated, Unavailable
from forgehand.core.http.connection import Connection
from forgehand.core.http.state import SharedState

_TOKEN_PAGES = {FORGEJO: "/user/settings/applications", REDMINE: "/my/api_key"}
_OWN_USER = {FORGEJO: "/api/v1/user", REDMINE: "/users/current.json"}
TOKEN_ADVICE = {
    FORGEJO: "Make a token that may write to repositories and issues, and read the user.",
    REDMINE: "Copy your API access key.",
}


@dataclass(frozen=True)
class User:
    id: int | None  # a forge does not tell a narrow token whose it is
    login: str


def token_page(instance: Instance) -> str:
    return instance.url + _TOKEN_PAGES[instance.backend]


async def user_of(instance: Instance, token: str, settings: Settings) -> User:
    """Raises unless the instance accepts the token."""
    async with _connected(instance, token, settings) as http:
        response = await http.get(_OWN_USER[instance.backend])
    if response.ok:
        return response.decode(User, key="user" if instance.backend is REDMINE else None)
    if response.status == 403 and instance.backend is FORGEJO and "scope" in response.reason("message"):
        return User(None, "the owner of the token")
    if response.status == 403 and instance.backend is REDMINE:
        raise Forbidden("Redmine's REST API is switched off", "An administrator can enable it under Settings, API")
    if response.status == 401:
        raise Unauthenticated(f"{instance.url} does not accept that token", "Copy it again", status=401)
    raise response.failure()


async def backend_at(url: str, settings: Settings) -> Backend:
    """Each product has a route that the other lacks. It may ask for a token there, but it does not answer 404."""
    for backend, path in ((FORGEJO, "/api/v1/version"), (REDMINE, _OWN_USER[REDMINE])):
        async with _connected(Instance(backend, "new", url), None, settings) as http:
            response = await http.get(path)
        if response.status in (200, 401, 403) and not response.is_page:
            return backend
        if response.status != 404 and not response.ok:
            raise response.failure()
    raise Unavailable(f"No Forgejo, Gitea or Redmine answers at {url}", "Give its front page, with any sub-path")


@asynccontextmanager
async def _connected(instance: Instance, token: str | None, settings: Settings) -> AsyncIterator[Connection]:
    async with aclosing(SharedState()) as shared:
        yield Connection(instance, token, settings, shared)


async def product_at(instance: Instance, settings: Settings) -> str:
    """Forgejo, Gitea or Redmine. Only Forgejo has an API of its own, though it may ask for a token there."""
    if instance.backend is REDMINE:
        return REDMINE.title
    async with _connected(instance, None, settings) as http:
        response = await http.get("/api/forgejo/v1/version")
    if response.status >= 500:
        raise response.failure()
    return "Forgejo" if response.status in (200, 401, 403) and not response.is_page else "Gitea"
