"""`forgehand login` and `logout`."""

import asyncio
import os
import sys
import threading
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import click

from forgehand.cli.options import given_flags, with_settings
from forgehand.cli.printing import show
from forgehand.core.config.credentials import Application
from forgehand.core.config.instances import DEFAULT, FORGEJO, Instance, base_url, clean_token
from forgehand.core.config.settings import Settings, load_settings
from forgehand.core.errors import InvalidInput, NotFound
from forgehand.signin.grants import Grant
from forgehand.signin.logins import Login, changing, forget, keep, logins, logins_file
from forgehand.signin.renewing import ONE_GRANT


@click.command()
@click.argument("url")
@click.option("--name", help="What tools call this instance, where you have several.")
@click.option("--client-id", help="Of an OAuth application on the instance, to sign in through the browser.")
@click.option("--paste", is_flag=True, help="Take a token, even where there is an application.")
@with_settings
def login(url: str, name: str | None, client_id: str | None, paste: bool, **flags: Any) -> None:
    """Sign in to the Forgejo, Gitea or Redmine at URL, and keep the token for every client."""
    from forgehand.signin import browser, users

    url = base_url(url, "The URL")
    settings = load_settings(given_flags(flags), os.environ)
    configured = next((instance for instance in settings.instances if instance.url == url), None)
    earlier = next((one for one in logins() if one.url == url), None)
    instance = configured or Instance(asyncio.run(users.backend_at(url, settings)), DEFAULT, url)
    instance = replace(instance, application=None if paste else _application(instance, client_id, earlier))
    if not name and earlier:
        name = earlier.name
    application = instance.application
    new = Login(instance.backend.name, _name_for(instance, name), url, application.client_id if application else None)

    async def accept(grant: Grant) -> str:
        user = await users.user_of(instance, grant.token, settings)
        with changing():
            kept = keep(new, grant)
        place = logins_file() if kept.grant else "the keyring"
        return f"Signed in to {url} as {user.login}. The token is in {place}."

    def open_consent(address: str) -> None:
        _open(address)
        check = f"check that the application is public and redirects to {browser.REDIRECT_URI}"
        show(f"Waiting for the browser. If it shows an error, press Ctrl+C and {check}, or pass --paste.", err=True)
        if instance.backend is FORGEJO:
            show(f"{ONE_GRANT}.", err=True)

    if application:
        if not application.client_secret:
            asyncio.run(users.require_public_application(instance, application.client_id, settings))
        show(asyncio.run(browser.sign_in(instance, open_consent, accept)))
    else:
        grant = _pasted(users.token_page(instance), users.TOKEN_ADVICE[instance.backend])
        show(asyncio.run(accept(grant)))
    show(_what_next(settings, configured))


@click.command()
@click.argument("url", required=False)
def logout(url: str | None) -> None:
    """Remove an instance that `login` added, and its token. URL may be left out if there is only one."""
    with changing():
        known = logins()
        chosen = [one for one in known if url is None or one.url == base_url(url, "The URL")]
        others = f"Name one of: {', '.join(one.url for one in known)}" if known else ""
        if not chosen:
            raise NotFound("There is no such login", others)
        if len(chosen) > 1:
            raise InvalidInput("There are several logins", others)
        forget(chosen[0])
    show(f"Signed out of {chosen[0].url}. To end the token itself, revoke it in your account there.")


def _application(instance: Instance, client_id: str | None, earlier: Login | None) -> Application | None:
    if client_id:
        return Application(client_id.strip())
    configured = instance.application
    is_a_servers = bool(configured and configured.client_secret and instance.backend is FORGEJO)
    if configured and not is_a_servers:
        return configured
    if earlier and earlier.client_id and not (configured and configured.client_id == earlier.client_id):
        return Application(earlier.client_id)
    if is_a_servers:
        show(f"The application with a secret is left to the team's server. {ONE_GRANT}.", err=True)
    return None


def _name_for(instance: Instance, wanted: str | None) -> str:
    others = (one for one in logins() if one.backend == instance.backend.name and one.url != instance.url)
    taken = {one.name.casefold() for one in others}
    name = wanted or DEFAULT
    if taken and not wanted:
        parts = urlsplit(instance.url)
        name = parts.netloc + parts.path
    if name.casefold() in taken:
        raise InvalidInput(f"Another instance is called {name}", "Pass another --name")
    return name


def _open(address: str) -> None:
    import webbrowser

    show(f"Open {address}", err=True)
    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()  # some browsers do not return


def _pasted(page: str, advice: str) -> Grant:
    if sys.stdin.isatty():
        _open(page)
        typed = click.prompt(f"{advice}\nPaste it here (it stays hidden)", hide_input=True, err=True)
    else:
        typed = sys.stdin.readline()
    if token := clean_token(typed, "The token"):
        return Grant(token)
    raise InvalidInput("No token was given", f"Get one at {page}")


def _what_next(settings: Settings, configured: Instance | None) -> str:
    if configured and configured.token:
        return "It is not used while a variable or the settings file has a token for this instance."
    if settings.instances and not configured:
        return "It is not used while variables or a settings file name other instances. Add its URL there."
    return "To connect a client: forgehand config claude-code --write"
