"""One call in progress: the caller, the arguments, and the connections to the instances."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Protocol, Self, TypeVar

from forgehand.core.config.denials import Denials
from forgehand.core.config.instances import DEFAULT, REDMINE, Backend, Instance, clean_token
from forgehand.core.config.settings import Settings
from forgehand.core.errors import Failure, Forbidden, Unauthenticated
from forgehand.core.escapes import on_one_line
from forgehand.core.http.connection import Connection
from forgehand.core.http.retries import Retries
from forgehand.core.http.state import SharedState
from forgehand.core.journal.entries import User
from forgehand.core.journal.recording import Recorder
from forgehand.core.logs import current_entry
from forgehand.core.operations.deadlines import Deadlines
from forgehand.core.operations.declaration import Effect, Group, Risk
from forgehand.core.operations.index import Operation
from forgehand.core.operations.registry import denials_of
from forgehand.core.privacy.markup import Markup, redmine_markup
from forgehand.core.privacy.outgoing import Outgoing, free_texts
from forgehand.core.privacy.reading import Reading
from forgehand.core.replies import Continuation, compact_json, first_few
from forgehand.core.replies.fitting import size_against
from forgehand.core.replies.json_form import to_json
from forgehand.core.replies.marking import lines_with_invisible, may_need_marks, with_marks
from forgehand.core.replies.text_form import to_text

Value = TypeVar("Value")

_MOST_PLACES = 20
_SPARE_SECONDS = 2  # for the renewal of a token that the call may not need


async def _unreported(done: float, total: float | None, message: str) -> None:
    """A no-op for callers that cannot receive progress reports."""


@dataclass(frozen=True)
class Target:
    """What a write changes."""

    instance: Instance
    place: str | None  # the repository or project, where the path names it
    action: str  # an HTTP method, or "push to"
    path: str  # the URL's path, or the branch
    is_visible: bool = True  # False for an upload that nothing refers to yet
    fields: Mapping[str, Any] = field(default_factory=dict)  # the request's JSON

    def __str__(self) -> str:
        return f"{self.action} {self.path}"


@dataclass(frozen=True)
class Part:
    """One of the parts of a call that run side by side, such as an issue of a bulk."""

    turn_for: Callable[[Target], AbstractAsyncContextManager[None]]  # the gate holds it while it sends that write
    stored: list[str] = field(default_factory=list)


current_part: ContextVar[Part | None] = ContextVar("part of a call", default=None)


class Site(Protocol):
    """What the gate asks a back end's client."""

    @property
    def http(self) -> Connection: ...

    async def user(self) -> User | None: ...

    async def public_destination(self, target: Target) -> str | None: ...

    async def judge(self, target: Target) -> None: ...


@dataclass
class Contact:
    """What one request has met at the instances, for a transport that must answer a revoked token itself."""

    refused: set[Instance] = field(default_factory=set)  # these answered 401
    writes: int = 0  # those that are under way or may have been stored


@dataclass(frozen=True)
class Caller:
    """What the transport knows about who is asking."""

    progress: Callable[[float, float | None, str], Awaitable[None]] = _unreported
    local: bool = True  # on this machine, and so able to open its files
    # The caller's own tokens; None to use the server's.
    tokens: Mapping[Instance, str] | None = field(default=None, repr=False)
    server_url: str | None = None  # the URL at which the caller reaches this server over HTTP
    identity: str = ""  # the same for all of one person's calls, and no secret. Shares and limits count by it
    user: str | None = None  # their login, if the sign-in tells it
    accounts: Mapping[str, str] = field(default_factory=dict)  # who they are on each instance, by their sign-in
    users: Mapping[Instance, User] = field(default_factory=dict)  # the same with their logins, where it knows them
    client: str | None = None  # the name that their application gave itself
    renewals: Mapping[Instance, asyncio.Task[str | None]] = field(default_factory=dict)  # of `tokens`, under way
    request: Hashable = field(default_factory=object)  # the key under which its cancellation is announced
    contact: Contact = field(default_factory=Contact)
    # A counter, since a request's progress may only increase.
    beats: Iterator[int] = field(default_factory=lambda: count(1))


@dataclass(frozen=True)
class Call(Group):
    operation: Operation
    arguments: Mapping[str, Any]  # as given, under their wire names
    caller: Caller
    settings: Settings
    shared: SharedState
    deadlines: Deadlines = field(default_factory=lambda: Deadlines(math.inf), repr=False)
    began: float = field(default_factory=time.monotonic)
    steps_report: list[str] = field(default_factory=list)  # how far the call got, reported if it is interrupted
    withheld: list[str] = field(default_factory=list)  # secrets among the arguments, which no error may repeat
    checked: set[Backend] = field(default_factory=set)  # the back ends on which a record was found to be inside --allow
    recorder: Recorder = field(default_factory=Recorder)
    reading: Reading = field(default_factory=Reading)
    values: dict[str, Any] = field(default_factory=dict, repr=False)  # the arguments, once they are parsed
    also_written: dict[str, str] = field(default_factory=dict, repr=False)  # free text that is in no argument
    released: set[str] = field(default_factory=set)  # the public places to which it may write
    outgoing: Outgoing = field(default_factory=Outgoing, repr=False)
    dropped: dict[str, None] = field(default_factory=dict)  # the hidden text that it replaces
    shows_texts: bool = True  # False if the caller will not see what it reads
    sites: dict[Instance, Site] = field(default_factory=dict, repr=False)
    _stored: list[str] = field(default_factory=list)
    _logins: dict[Instance, str | Failure] = field(default_factory=dict, repr=False)
    _looked_up: dict[Hashable, asyncio.Future[Any]] = field(default_factory=dict)

    @classmethod
    def provide(cls) -> Self:
        raise TypeError("Only the dispatcher makes a Call")

    @property
    def stored(self) -> list[str]:
        """The writes that an instance has accepted. Each part of a bulk has its own."""
        part = current_part.get()
        return part.stored if part else self._stored

    def again(self, **changes: Any) -> Continuation:
        """This call with some arguments changed, for a truncation marker."""
        renamed = {self.operation.naming(name): value for name, value in changes.items()}
        return Continuation(self.operation.name, self.arguments).with_arguments(**renamed)

    def free_texts(self) -> dict[str, str]:
        return free_texts(self.operation.name, self.values, self.operation.input_schema) | self.also_written

    def markup_on(self, backend: Backend | None) -> Markup:
        return redmine_markup(self.settings.redmine_markup) if backend is REDMINE else "markdown"

    def aside(self) -> Self:
        """For reading something that the reply does not show. It has clients and a `reading` of its own."""
        return replace(self, checked=set(), reading=Reading(), sites={}, _looked_up={})

    def quiet(self) -> Self:
        """For the steps of work that reports its progress as a whole."""
        return replace(self, caller=replace(self.caller, progress=_unreported))

    async def sign_in(self, *backends: Backend) -> None:
        """Fetches the tokens that `forgehand login` keeps. A failure is raised only if its instance is then used."""

        async def fetch(instance: Instance) -> None:
            if instance.login and instance.backend in backends:
                try:
                    self._logins[instance] = await instance.login.token(is_needed=self._is_addressed_to(instance))
                except Failure as failure:
                    self._logins[instance] = failure

        if any(instance.login for instance in self.settings.instances):
            await asyncio.gather(*map(fetch, self.settings.instances))
        await self._await_renewals(backends)

    async def _await_renewals(self, backends: Collection[Backend]) -> None:
        for instance, renewal in self.caller.renewals.items():
            if instance.backend not in backends:
                continue
            is_needed = self.operation.backend is None or self._is_addressed_to(instance)
            await asyncio.wait([renewal], timeout=None if is_needed else _SPARE_SECONDS)
            if renewal.done():
                token = renewal.result()
                if token is None:
                    self.caller.contact.refused.add(instance)
                ended = Unauthenticated(f"{instance.url} has ended this sign-in", self.how_to_give_token(instance))
                self._logins[instance] = token or ended

    def _is_addressed_to(self, instance: Instance) -> bool:
        if self.operation.backend is not instance.backend:
            return False
        name = self.arguments.get("instance")
        try:
            return self.settings.instance(instance.backend, str(name) if name else None) == instance
        except Failure:  # the operation reports that
            return False

    def connect(self, backend: Backend, name: str | None) -> Connection:
        self.denials.require_backend(backend)
        instance = self.settings.instance(backend, name)
        if len(self.settings.instances_of(backend)) > 1:
            current_entry().instances.append(instance.name)
        current_entry().secrets.update(self.secrets)
        token = self._logins.get(instance, instance.token)
        if isinstance(token, Failure):
            raise token
        if self.caller.tokens is not None:
            sent = token if instance in self.caller.renewals and token else self.caller.tokens.get(instance)
            token = sent if self.settings.auth == "oauth" else clean_token(sent, instance.caller_header)
            if token is None:
                raise Unauthenticated("This server uses each caller's own token", self.how_to_give_token(instance))
        return Connection(instance, token, self.settings, self.shared, self.caller.contact.refused.add)

    def how_to_give_token(self, instance: Instance) -> str:
        if self.settings.auth == "oauth":
            return f"Connect {instance.url} at {self.caller.server_url}/account, or sign in again from your client"
        if instance.login:
            return f"Run `forgehand login {instance.url}`"
        if self.caller.tokens is not None:
            return f"Send the header {instance.caller_header}"
        if instance.name == DEFAULT:
            return f"Set {instance.backend.token_variable}"
        return f"Set token or token_env in {instance.table}"

    @property
    def secrets(self) -> list[str]:
        secrets: list[str | None] = []
        for instance in self.settings.instances:
            secrets += [instance.token, *instance.network.secrets]
        secrets += [token for token in self._logins.values() if isinstance(token, str)]
        secrets += self.withheld
        if self.caller.tokens:
            secrets += self.caller.tokens.values()
        return [secret for secret in secrets if secret]

    async def downloading(self, download: Callable[[], Awaitable[Value]]) -> Value:
        """Runs code that consumes a connection's `download`, and restarts it if the download is interrupted."""
        return await Retries("GET", self.settings.deadline).past_interruptions(download)

    async def cached(self, key: Hashable, load: Callable[[], Awaitable[Value]]) -> Value:
        """What `load` returns, loaded only once in this call."""
        if key not in self._looked_up:
            self._looked_up[key] = asyncio.ensure_future(load())
        value: Value = await self._looked_up[key]
        return value

    def forget(self) -> None:
        """Clears cached values, after a write that may have made them stale."""
        self._looked_up.clear()

    @property
    def denials(self) -> Denials:
        return denials_of(self.settings.deny)

    def require_full_access(self, risk: Risk, what: str) -> None:
        """Declares that a risk which the operation declares in `full_access_if` applies to this call."""
        self._require_declared(risk)
        self.recorder.needs_full_access = True
        if self.settings.access != Effect.DESTRUCTIVE.access:
            cause = f"{what} needs --access {Effect.DESTRUCTIVE.access}. Nothing was changed"
            raise Forbidden(cause, "Ask this server's operator, or use the web page")

    def require_text_kept(self, what: str, old: str | None, new: str | None) -> None:
        """Guards against replacing a text that has no history. Adding to it is an ordinary write."""
        self._require_declared(Risk.ERASES)
        if new is not None and " ".join((old or "").split()) not in " ".join(new.split()):
            cause = f"No history keeps {what}, so replacing it, other than by adding to it,"
            self.require_full_access(Risk.ERASES, cause)

    def _require_declared(self, risk: Risk) -> None:
        if self.operation.effect is not Effect.DESTRUCTIVE and risk not in self.operation.full_access_if:
            raise TypeError(f"{self.operation.name} must declare {risk} in full_access_if")

    @property
    def answers_in_json(self) -> bool:
        operation = self.operation
        return self.settings.format == "json" or operation.effect is not Effect.READ

    def render(self, data: Any) -> str:
        if self.answers_in_json:
            return self._json(data)[1]
        text = to_text(data, self.operation.naming)
        invisible = None
        if may_need_marks(text):
            text, invisible = to_text(with_marks(data), self.operation.naming), lines_with_invisible(data)
        remarks = [f"{name}: {_in_text(value)}" for name, value in self._remarks(text, invisible).items()]
        return "\n".join([*remarks, text])

    def as_json(self, data: Any, *, keep_empty: bool = False) -> Any:
        return self._json(data, keep_empty)[0]

    def _json(self, data: Any, keep_empty: bool = False) -> tuple[Any, str]:
        """As values and as text."""
        fields = to_json(data, self.operation.naming, keep_empty=keep_empty)
        text = compact_json(fields)
        invisible = None
        if may_need_marks(text):
            fields = to_json(with_marks(data), self.operation.naming, keep_empty=keep_empty)
            text, invisible = compact_json(fields), lines_with_invisible(data)
        if isinstance(fields, dict) and (remarks := self._remarks(text, invisible)):
            fields |= remarks
            text = compact_json(fields)
        return fields, text

    def _remarks(self, reply: str, invisible: str | None) -> dict[str, Any]:
        """What any reply may say beside its own fields."""
        remarks: dict[str, Any] = {}
        if self.reading.unsigned:
            remarks["from_outsider"] = first_few(list(self.reading.unsigned), _MOST_PLACES)
        public = list(self.reading.public)
        if public and not self.reading.private:
            remarks["public"] = True
        elif public:
            remarks["public_places"] = first_few(public, _MOST_PLACES)
        if self.reading.withheld_from(reply):
            remarks["withheld"] = str(
                Continuation("read_withheld", {"name": self.operation.name, "arguments": self.arguments})
            )
        if self.outgoing.foreseen:
            remarks["would_be_held"] = self.outgoing.foreseen
        if invisible:
            remarks["invisible_characters"] = invisible
        if self.dropped:
            remarks["dropped_hidden_text"] = first_few(list(self.dropped), _MOST_PLACES)
        if reasons := self._one_way_reasons():
            remarks["cannot_undo"] = "; ".join(reasons)
        return {self.operation.naming(name): with_marks(value) for name, value in remarks.items()}

    def _one_way_reasons(self) -> list[str]:
        items = [item for item in self.recorder.items if item.counts]
        if items and self.operation.one_way:
            return [self.operation.one_way]
        return list(dict.fromkeys(item.one_way for item in items if item.one_way))

    def size_of(self, data: Any) -> int:
        """How many bytes of this call's `max_reply_bytes` `data` uses."""
        return size_against(self.settings.max_reply_bytes, self.render(data))


def _in_text(remark: str | bool) -> str:
    return "true" if remark is True else on_one_line(str(remark))
