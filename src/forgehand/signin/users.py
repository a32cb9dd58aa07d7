"""What is at an address, and whose a token is."""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace

from forgehand.core.config.instances import FORGEJO, REDMINE, Backend, Instance
from forgehand.core.config.settings import Settings
from forgehand.core.errors import (
    Failure,
    Forbidden,
    InvalidInput,
    OutcomeUnknown,
    Unauthenticated,
    Unavailable,
    Unsupported,
)
from forgehand.core.http.connection import Connection
from forgehand.core.http.state import SharedState
from forgehand.core.writes.gate import probe

UNNAMED = "the owner of the token"
_TOKEN_PAGES = {FORGEJO: "/user/settings/applications", REDMINE: "/my/api_key"}
_OWN_USER = {FORGEJO: "/api/v1/user", REDMINE: "/users/current.json"}
TOKEN_PATHS = {FORGEJO: "/login/oauth/access_token", REDMINE: "/oauth/token"}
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
        return User(None, UNNAMED)
    if response.status == 403 and instance.backend is REDMINE:
        raise Forbidden("Redmine's REST API is switched off", "An administrator can enable it under Settings, API")
    if response.status == 401:
        raise Unauthenticated(f"{instance.url} does not accept that token", "Copy it again", status=401)
    raise replace(response, source=instance.url).failure()


async def backend_at(url: str, settings: Settings) -> Backend:
    """Each product has a route that the other lacks. It may ask for a token there, but it does not answer 404."""
    for backend, path in ((FORGEJO, "/api/v1/version"), (REDMINE, _OWN_USER[REDMINE])):
        async with _connected(Instance(backend, "new", url), None, settings) as http:
            response = await http.get(path)
        if response.status in (200, 401, 403) and not response.is_page:
            return backend
        if response.status != 404 and not response.ok:
            raise replace(response, source=url).failure()
    raise Unavailable(f"No Forgejo, Gitea or Redmine answers at {url}", "Give its front page, with any sub-path")


async def require_public_application(instance: Instance, client_id: str, settings: Settings) -> None:
    """In the browser, a wrong id ends on an error page of the instance. Its answer to a made-up code tells sooner."""
    fields = {"grant_type": "authorization_code", "client_id": client_id, "code": "-", "redirect_uri": instance.url}
    with suppress(OutcomeUnknown):
        async with _connected(instance, None, settings) as http:
            response = await probe(http, "POST", TOKEN_PATHS[instance.backend], data=fields)
        if response.status == 404:
            raise Unsupported(f"{instance.url} offers no OAuth", "Pass --paste to use a token")
        if response.reason("error") == "invalid_client" or "secret" in response.reason("error_description"):
            cause = f"{instance.url} has no public application with that client id"
            raise InvalidInput(cause, "Check the id, and that the application is not confidential. Or pass --paste")


@contextmanager
def naming_the_address(instance: Instance) -> Iterator[None]:
    """Errors name the back end, but what is at the address is not known yet."""
    try:
        yield
    except Failure as failure:
        name = rf"(?i)\b{instance.backend.noun}\b( at {re.escape(instance.url)})?"
        failure.cause = re.sub(name, lambda _: instance.url, failure.cause, count=1)
        raise


@asynccontextmanager
async def _connected(instance: Instance, token: str | None, settings: Settings) -> AsyncIterator[Connection]:
    async with aclosing(SharedState()) as shared:
        with naming_the_address(instance):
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
