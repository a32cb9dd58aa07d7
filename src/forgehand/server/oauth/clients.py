"""The applications that may ask a user to sign in.

`client ID` is a registration, or the last good document of a client that someone has signed in with. `document URL`
is a document that is still fresh. What anyone can add without signing in belongs to a family of bounded size.
"""

from dataclasses import dataclass, field

from mcp.shared.auth import OAuthClientInformationFull

from forgehand.core.config.settings import Settings
from forgehand.core.errors import InvalidInput, Unavailable
from forgehand.server.oauth.client_documents import LEAST_FRESH_SECONDS, MOST_URL_CHARS, Documents, is_document
from forgehand.server.oauth.client_records import Client, check, record_of
from forgehand.server.oauth.store import Record, Store
from forgehand.server.oauth.vault import IDLE_SECONDS

CLIENT_SECONDS = 3 * IDLE_SECONDS
UNUSED_SECONDS = 86_400
MOST_UNUSED = 5_000
MOST_DOCUMENTS = 1_000
_MOST_CAUSES = 100
_REACH = "reach of documents"  # whether this server can fetch any


@dataclass(frozen=True)
class Clients:
    store: Store
    settings: Settings
    _documents: Documents = field(default_factory=Documents, init=False)
    _causes: dict[str, str] = field(default_factory=dict, init=False)  # why the latest documents were refused

    async def find(self, client_id: str) -> OAuthClientInformationFull | None:
        if is_document(client_id):
            record = await self._described(client_id)
        else:
            record = await self.store.get(f"client {client_id}")
        return Client.model_validate(record) if record else None

    async def are_documents_out_of_reach(self) -> bool:
        """Whether a fetch has failed and none has lately worked, as on a server with no way to the internet."""
        reach = await self.store.get(_REACH)
        return reach is not None and not reach["has_worked"]

    async def why_unknown(self, client_id: str) -> str:
        """Once `find` has found nothing: the cause and the next step, in plain text for a person."""
        if not is_document(client_id):
            cause = "The application is not registered here, or its registration has expired"
            return f"{cause}. Remove this server from the application, and add it again."
        cause = self._causes.get(client_id[: MOST_URL_CHARS + 1], "It could not be read")
        next_step = "Try again later. If it stays so, tell the application's maker or this server's administrator"
        if await self.are_documents_out_of_reach():
            next_step = "Start the sign-in again in the application, which will then register here instead"
        return f"The document that describes the application cannot be used. {cause}. {next_step}."

    async def register(self, client: OAuthClientInformationFull) -> None:
        check(client)
        await self.store.sweep()
        await self.store.put(f"client {client.client_id}", record_of(client), UNUSED_SECONDS, family="unused clients")
        await self.store.trim("unused clients", MOST_UNUSED)

    async def keep(self, client_id: str) -> None:
        """Called whenever a user's sign-in gives it tokens. From then on, no flood of others pushes it out."""
        if client := await self.find(client_id):
            await self.store.put(f"client {client_id}", record_of(client), CLIENT_SECONDS)

    async def _described(self, url: str) -> Record | None:
        if fresh := await self.store.get(f"document {url}"):
            return fresh
        kept = await self.store.get(f"client {url}")
        try:
            document = await self._documents.read(url)
        except InvalidInput as failure:
            if kept:  # or the next outage would bring back what its maker has withdrawn
                await self.store.delete(f"client {url}")
            self._note_cause(url, failure.cause)
            return None
        except Unavailable as failure:
            if kept:  # so that not every request waits for a host that is down
                await self._cache(url, kept, LEAST_FRESH_SECONDS)
            self._note_cause(url, failure.cause)
            await self.store.put(_REACH, {"has_worked": False}, IDLE_SECONDS, if_absent=True)
            return kept
        await self.store.put(_REACH, {"has_worked": True}, IDLE_SECONDS)
        if kept and kept != document.record:
            await self.store.put(f"client {url}", document.record, CLIENT_SECONDS)
        await self._cache(url, document.record, document.fresh_seconds)
        return document.record

    async def _cache(self, url: str, record: Record, seconds: int) -> None:
        await self.store.put(f"document {url}", record, seconds, family="documents")
        await self.store.trim("documents", MOST_DOCUMENTS)

    def _note_cause(self, url: str, cause: str) -> None:
        self._causes[url[: MOST_URL_CHARS + 1]] = cause
        if len(self._causes) > _MOST_CAUSES:
            del self._causes[next(iter(self._causes))]
