"""The forge's API as verbs. A path is given as segments, each of which is escaped."""

import re
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any, Self, TypeVar
from urllib.parse import unquote

from forgehand.core.call import Call
from forgehand.core.errors import Failure, Forbidden, InvalidInput, NotFound, Unauthenticated, Unsupported
from forgehand.core.http import Connection, Segment, build_path
from forgehand.core.instances import DEFAULT, FORGEJO
from forgehand.core.operation import Group
from forgehand.core.paging import Paging
from forgehand.core.parallel import each
from forgehand.core.read_texts import ReadTexts
from forgehand.core.replies import Next, Page
from forgehand.core.resources import Resource
from forgehand.core.responses import Response
from forgehand.forgejo.products import Product

Json = dict[str, Any]
Value = TypeVar("Value")

MOST_LISTED = 50_000
_COUNTED_IN_BODY = ("workflow_runs", "jobs")  # other lists that have a `total_count` count only their page


def moment(text: str | None) -> datetime | None:
    """A time from the forge, which writes "never" as year 1 or as the epoch."""
    parsed = datetime.fromisoformat(text) if text else None
    return parsed if parsed and parsed.year > 1970 else None


def day(text: str | None) -> date | None:
    time = moment(text)
    return time.astimezone(UTC).date() if time else None


def login(user: Json | None) -> str | None:
    return user.get("login") if user else None


def home_of(entity: Json) -> str:
    """The full name of the repository that an issue or a notification is in."""
    return str((entity.get("repository") or {}).get("full_name", ""))


def is_over_quota(response: Response) -> bool:
    return response.status == 413 and "quota" in response.reason("message")


class MissingScope(Forbidden):
    """The user may well have the right, but the token does not."""


class _SmallerPages(Exception):
    """A list has a cap of its own, as commits do."""

    def __init__(self, size: int) -> None:
        self.size = size


@dataclass(frozen=True)
class Api:
    """The endpoints below one prefix. Keyword arguments are the query; None leaves one out."""

    call: Call
    http: Connection
    prefix: tuple[Segment, ...]

    async def send(self, method: str, *path: Segment, query: Json | None = None, **body: Any) -> Response:
        """The answer, whatever its status."""
        return await self.http.send(method, self.path(*path), query, **body)

    async def request(self, method: str, *path: Segment, query: Json | None = None, **body: Any) -> Response:
        response = await self.send(method, *path, query=query, **body)
        if not response.ok:
            raise await self.failure(response, *path)
        return response

    async def get(self, *path: Segment, **query: Any) -> Any:
        return (await self.request("GET", *path, query=query)).json()

    async def find(self, *path: Segment, **query: Any) -> Any:
        """Like `get`, but None for what does not exist."""
        response = await self.send("GET", *path, query=query)
        if not response.ok and response.status != 404:
            raise await self.failure(response, *path)
        return response.json() if response.ok else None

    async def download(self, *path: Segment, **query: Any) -> bytes:
        """A file's bytes, which the forge may have its storage serve."""

        async def attempt() -> Response:
            async with self.http.download(self.path(*path), query) as answer:
                return await self.http.read(answer)

        if not (response := await self.call.downloading(attempt)).ok:
            raise await self.failure(response, *path)
        return response.body

    async def write(self, method: str, *path: Segment, **fields: Any) -> Any:
        """Sends the fields that are not None as a JSON body."""
        body = {name: value for name, value in fields.items() if value is not None}
        return (await self.request(method, *path, json=body if fields else None)).json()

    async def page(
        self,
        *path: Segment,
        paging: Paging,
        view: Callable[[Json], Value],
        key: str | None = None,
        **query: Any,
    ) -> Page[Value]:
        """One page of a paged list, of any size. `key` names the field that holds it, if it is wrapped."""
        items, total, more = await self._span(path, range(paging.offset, paging.offset + paging.limit), key, query)
        return paging.wrap([view(item) for item in items], total, more=more)

    async def page_where(
        self,
        *path: Segment,
        paging: Paging,
        view: Callable[[Json], Value],
        keep: Callable[[Json], bool],
        key: str | None = None,
        **query: Any,
    ) -> Page[Value]:
        """A page of the items that `keep` passes, for a filter that the forge lacks. Reads no further than needed."""
        kept: list[Json] = []
        read, batch = 0, await self.page_cap()
        while len(kept) <= paging.offset + paging.limit:
            if read >= MOST_LISTED:
                raise _too_long()
            items, total, more = await self._span(path, range(read, read + batch), key, query)
            kept += filter(keep, items)
            read += batch
            if not (more if total is None else read < total):
                return paging.slice([view(item) for item in kept])
            batch = min(read, 10 * await self.page_cap())  # a long search reads several pages at once
        return paging.wrap([view(item) for item in kept[paging.offset :][: paging.limit]], None, more=True)

    async def every(self, *path: Segment, key: str | None = None, **query: Any) -> list[Json]:
        """A whole paged list."""
        items, _, more = await self._span(path, range(MOST_LISTED), key, query)
        if more:
            raise _too_long()
        return items

    async def page_within_reach(
        self, *path: Segment, paging: Paging, view: Callable[[Json], Value], home: Callable[[Json], str], **query: Any
    ) -> Page[Value]:
        """A page of a list that spans repositories. The forge cannot filter by --allow, so that reads all of it."""
        if not self.is_confined:
            return await self.page(*path, paging=paging, view=view, **query)
        return paging.slice([view(item) for item in await self.every(*path, **query) if self.reaches(home(item))])

    async def page_cap(self) -> int:
        # The forge lowers a larger limit in silence, which would shift every later page.
        async def load() -> int:
            limits = await self.forge.find("settings", "api") or {}
            return int(limits.get("max_response_items") or 50)

        return await self.call.shared.remember((self.http.instance, "page cap"), 3600, load)

    async def product(self) -> Product:
        async def load() -> Product:
            version, _, suffix = str((await self.forge.get("version"))["version"]).partition("+")
            # Forgejo's suffix names the Gitea that it came from. A build may lack it, but not Forgejo's own API.
            own_api = build_path("api", "forgejo", "v1", "version")
            is_forgejo = "gitea" in suffix or (await self.http.send("GET", own_api)).ok
            return Product("Forgejo" if is_forgejo else "Gitea", version)

        return await self.forge.remember("product", load)

    @property
    def is_confined(self) -> bool:
        return self.call.settings.allowlist.confines(FORGEJO)

    def reaches(self, full_name: str) -> bool:
        return self.call.settings.allowlist.admits(FORGEJO, full_name)

    def require_reach(self, full_name: str, subject: str | None = None) -> None:
        self.call.settings.allowlist.require(FORGEJO, full_name, subject)

    async def remember(self, key: Hashable, load: Callable[[], Awaitable[Value]]) -> Value:
        return await self.call.remember(self.http, (self.prefix, key), load)

    def path(self, *path: Segment) -> str:
        return build_path("api", "v1", *self.prefix, *path)

    def next(self, tool: str, **arguments: Any) -> Next:
        """A call of another tool on the same instance and, from a `Repo`, the same repository."""
        return Next(tool, {**self._address, **arguments, "instance": self._instance_name})

    def uri(self, resource: Resource, **variables: object) -> str:
        return resource.uri(self._instance_name, **{**self._address, **variables})

    @property
    def forge(self) -> "Forge":
        return Forge(self.call, self.http, ())

    async def failure(self, response: Response, *path: Segment) -> Failure:
        """The error for an answer that is not a success."""
        reason, status = response.reason("message"), response.status
        if status in (301, 307, 308) and (renamed := _renamed(self.path(*path), response)):
            if "/" in renamed[1] and not self.reaches(renamed[1]):
                return self.call.settings.allowlist.refusal(FORGEJO, f"{renamed[0]} was moved, and")
            return NotFound(f"{renamed[0]} was renamed to {renamed[1]}", "Call again with the new name")
        if status in (401, 403) and not self.http.token:
            return Unauthenticated("This needs a token", self.call.how_to_give_token(self.http.instance), status=status)
        if status == 403 and (scopes := re.search(r"scope.*?((?:read|write):\w+)", reason)):
            next_step = "Make a token that has it"
            if not scopes[1].endswith((":repository", ":issue")):
                next_step += ", and that is not limited to chosen repositories"
            return MissingScope(f"The token lacks the scope {scopes[1]}", next_step, status=status)
        if is_over_quota(response):
            cause = f"The storage quota of {response.reason('username') or 'the owner'} is used up"
            return Forbidden(cause, "Delete something there, or ask an administrator for more", status=status)
        if status == 423:
            return Forbidden("The repository is archived", "Its owner must unarchive it first", status=status)
        if status == 404:
            wanted = "/".join(map(str, (*self.prefix, *path)))
            cause = f"Forgejo has no {wanted}, or hides it from this token"
            return NotFound(cause, "Check the names and numbers", status=status)
        return response.failure(reason)

    @property
    def _address(self) -> Json:
        return {}

    @property
    def _instance_name(self) -> str | None:
        name = self.http.instance.name
        return None if name == DEFAULT or len(self.call.settings.instances_of(FORGEJO)) == 1 else name

    async def _span(
        self, path: tuple[Segment, ...], span: range, key: str | None, query: Json
    ) -> tuple[list[Json], int | None, bool]:
        """The items at those positions, the list's total if it is told, and otherwise whether more may follow."""
        size = min(len(span), await self.page_cap())
        while True:
            first, skipped = divmod(span.start, size)
            pages = range(first, (span.stop - 1) // size + 1)
            try:
                items, total = await self._pages(path, pages, size, key, query)
            except _SmallerPages as cap:
                size = cap.size
                continue
            more = total is None and (len(items) == len(pages) * size or len(items) > skipped + len(span))
            return items[skipped : skipped + len(span)], total, more

    async def _pages(
        self, path: tuple[Segment, ...], pages: range, size: int, key: str | None, query: Json
    ) -> tuple[list[Json], int | None]:
        async def fetch(page: int) -> tuple[list[Json], int | None]:
            response = await self.request("GET", *path, query={**query, "page": page + 1, "limit": size})
            if 0 < (served := int(response.headers.get("x-perpage", size))) < size:
                raise _SmallerPages(served)
            body = response.json()
            total = body.get("total_count") if key in _COUNTED_IN_BODY else response.headers.get("x-total-count")
            return (body[key] if key else body) or [], None if total is None else int(total)

        batch, total = await fetch(pages[0])
        items = list(batch)
        if total is not None:
            if len(pages) * size > MOST_LISTED - size and total > MOST_LISTED:
                raise _too_long()
            later = await each(fetch, (page for page in pages[1:] if page * size < total))
            items += [item for found, _ in later for item in found]
        else:
            for page in pages[1:]:
                if len(batch) != size:
                    break
                batch, _ = await fetch(page)
                items += batch
        return items, total


@dataclass(frozen=True)
class Forge(Api, Group):
    """One instance."""

    @classmethod
    def provide(cls, call: Call, instance: str | None = None) -> Self:
        return cls(call, call.connect(FORGEJO, instance), ())

    def repo(self, owner: str, name: str) -> "Repo":
        return Repo.provide(self, owner, name)

    async def me(self) -> str:
        """The login of the token's user."""
        if name := await self.me_if_known():
            return name
        cause = "The token lacks the scope read:user, so the forge does not tell whose it is"
        raise MissingScope(cause, "Pass a login in place of me, or make a token that has it", status=403)

    async def me_if_known(self) -> str | None:
        """A token for chosen repositories may never ask whose it is, but it may ask what its user opened."""

        async def load() -> str | None:
            with suppress(MissingScope):
                return login(await self.get("user"))
            with suppress(MissingScope):
                opened = await self.get("repos", "issues", "search", created=True, state="all", page=1, limit=1)
                return login(opened[0].get("user")) if opened else None
            return None

        return await self.remember("me", load)

    async def may_be_me(self, user: Json | None) -> bool:
        return await self.me_if_known() in (None, login(user))


@dataclass(frozen=True)
class Repo(Api, Group):
    """One repository. Paths are relative to it."""

    confines = FORGEJO

    owner: str
    name: str

    @classmethod
    def provide(cls, forge: Forge, owner: str, repo: str) -> Self:
        owner, name = owner.strip(), repo.strip().removesuffix(".git")
        name = re.sub(f"^{re.escape(owner)}/", "", name, flags=re.IGNORECASE)
        for part in (owner, name):
            if not re.fullmatch(r"(?!\.\.?$)[\w.-]{1,100}", part):
                raise InvalidInput(f"{part[:100]!r} is no owner or repository name", "Pass each on its own")
        forge.require_reach(f"{owner}/{name}")
        return cls(forge.call, forge.http, ("repos", owner, name), owner, name)

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.name}"

    async def read_texts(self) -> ReadTexts:
        return await ReadTexts.of(self.http, self.full_name.casefold())

    async def failure(self, response: Response, *path: Segment) -> Failure:
        if response.status == 404 and (not path or (await self.send("GET")).status == 404):
            cause = f"There is no repository {self.full_name}, or it is hidden from this token"
            return NotFound(cause, "Check the owner and name", status=404)
        return await super().failure(response, *path)

    @property
    def _address(self) -> Json:
        return {"owner": self.owner, "repo": self.name}


def _too_long() -> Unsupported:
    return Unsupported(f"The list has over {MOST_LISTED:,} entries", "Narrow it with a filter")


def _renamed(asked: str, response: Response) -> tuple[str, str] | None:
    """The old and new name, if the redirect is for a renamed repository or owner."""
    name = r"/api/v1/(?:repos/([^/]+/[^/?]+)|(?:users|orgs)/([^/?]+))"
    old, new = (re.search(name, url) for url in (asked, response.headers.get("location", "")))
    if not old or not new or old[0] == new[0]:
        return None
    return unquote(old[1] or old[2]), unquote(new[1] or new[2])
