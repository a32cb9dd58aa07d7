"""Opens the git store for a repository on the forge."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from forgehand.core.http.connection import build_path
from forgehand.core.records import Record
from forgehand.forgejo.client import Repo
from forgehand.forgejo.records import RawRepository, RawUser
from forgehand.forgejo.refusals import MissingScope
from forgehand.gitstore.objects import Person
from forgehand.gitstore.remote import Remote
from forgehand.gitstore.store import Store, opened


class _RawUserSettings(Record, frozen=True):
    hide_email: bool = False


async def remote_of(repo: Repo, *, wiki: bool = False) -> Remote:
    """A `Repo` cannot be made outside --allow, so this remote is always inside it."""
    about = await repo.about()
    created = about.created_at.isoformat().replace("+00:00", "Z") if about.created_at else None
    identity = f"{about.id} {created}"  # a database restored from a backup reuses ids
    if wiki:
        path = build_path(repo.owner, f"{repo.name}.wiki.git")
        return Remote(repo.http, path, f"{repo.full_name}.wiki", f"{identity} wiki")
    return Remote(repo.http, build_path(repo.owner, f"{repo.name}.git"), repo.full_name, identity)


@asynccontextmanager
async def store_of(repo: Repo, like: str, *, with_history: bool = True, wiki: bool = False) -> AsyncIterator[Store]:
    expected_bytes = 0 if wiki else (await repo.about()).size * 1024
    remote = await remote_of(repo, wiki=wiki)
    async with opened(repo.call, remote, like, expected_bytes, with_history=with_history) as store:
        yield store


@asynccontextmanager
async def holding(repo: Repo, *commits: str, wiki: bool = False) -> AsyncIterator[Store]:
    """The store, with those commits and their history. Resolve a ref first: that confirms the caller's access."""
    async with store_of(repo, commits[0], wiki=wiki) as store:
        await store.fetch(*commits)
        yield store


async def committer(repo: Repo, about: RawRepository) -> Person:
    """The token's user, with a placeholder for an address that they keep private, as in the forge's own commits."""

    async def load() -> Person:
        login = await repo.forge.me_if_known()
        if not login:
            cause = "A commit that is pushed needs its committer's name, but the token lacks the scope read:user"
            raise MissingScope(cause, "Nothing was stored. Make a token that has both that and write:repository")
        stand_in = f"{login.lower()}@noreply.{urlsplit(about.html_url).hostname}"
        try:
            user = await repo.forge.get(RawUser, "user")
            settings = await repo.forge.get(_RawUserSettings, "user", "settings")
        except MissingScope:
            return Person(login, stand_in)
        email = stand_in if settings.hide_email else user.email
        return Person(user.full_name or login, email)

    return await repo.cached_in_call("committer", load)
