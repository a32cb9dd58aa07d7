"""The one route from a tool call, a resource read or the command line: validate, authorise, run, render."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Any

from forgehand.core.arguments import Dated, given_arguments, parse_arguments
from forgehand.core.config.instances import BACKENDS, REDMINE
from forgehand.core.config.settings import Settings
from forgehand.core.errors import Failure, Held, InvalidInput, OutcomeUnknown, Unavailable
from forgehand.core.http.responses import CHECK_BEFORE_RESENDING
from forgehand.core.http.state import SharedState
from forgehand.core.invisible import marked
from forgehand.core.logs import Entry, log_fault, logged
from forgehand.core.names import spelling
from forgehand.core.operations.call import Call, Caller
from forgehand.core.operations.deadlines import Deadlines
from forgehand.core.operations.declaration import Effect
from forgehand.core.operations.index import CATALOG, Operation, internal_operation
from forgehand.core.operations.rates import CallRates
from forgehand.core.operations.registry import Registry
from forgehand.core.operations.remembering import give_back_approvals, remember
from forgehand.core.operations.resources import RESOURCE_LIST, Block, Contents, Offer
from forgehand.core.privacy.echoes import Echoes
from forgehand.core.privacy.held import Hold, WriteHeld
from forgehand.core.privacy.reading import Reading
from forgehand.core.replies import Delegation, Image, Reply, SelfSized, Text, compact_json, leaves
from forgehand.core.replies.fitting import cut_to_bound, fit, size_against
from forgehand.core.replies.leaving_out import without_denied
from forgehand.core.replies.marking import with_marks, without_escapes
from forgehand.core.replies.text_form import as_own_block
from forgehand.core.shares import Claimant, on_behalf_of
from forgehand.core.times import has_relative_day, with_dates


class Dispatcher:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.registry = Registry(settings)
        self.shared = SharedState()
        self.deadlines = Deadlines(settings.deadline)
        self._rates = CallRates(settings.calls_per_minute)

    async def call(self, name: str, arguments: Mapping[str, Any], caller: Caller) -> Reply:
        """Runs a tool. A failure is a reply too."""
        try:
            with self._logged("tools/call", caller) as entry:
                return await self._call(self.registry.tool(name), arguments, caller, entry)
        except Failure as failure:
            return self.failed(failure)

    def failed(self, failure: Failure) -> Reply:
        as_json = self.settings.format == "json"
        text = str(failure)
        if as_json:
            text = compact_json({"error": failure.kind, "message": text})
        held = failure.hold_id if isinstance(failure, Held) else None
        return Reply(cut_to_bound(self.settings.max_reply_bytes, text, as_json=as_json), is_error=True, held=held)

    async def read(self, uri: str, caller: Caller) -> Contents:
        with self._logged("resources/read", caller) as entry:
            operation, variables = self.registry.resource(uri)
            entry.operation = operation.name
            return await self._read(operation, variables, caller)

    async def prompt(self, name: str, arguments: Mapping[str, Any], caller: Caller) -> str:
        self._rates.count(caller)
        if name not in self.registry.prompts:
            raise InvalidInput(f"There is no prompt {name[:80]!r}", f"Choose from: {', '.join(self.registry.prompts)}")
        text = await self.run(self.registry.prompts[name], arguments, caller)
        return marked(self.registry.denials.explained(str(text)))

    async def complete(
        self, template: str, variable: str, typed: str, known: Mapping[str, str], caller: Caller
    ) -> list[str]:
        """Values for a template's variable. The protocol has no way to explain an empty answer."""
        self._rates.count(caller)
        for completer in self._completers(variable):
            if completer.backend and template.startswith(f"{completer.backend.name}://"):
                takes = {spelling(parameter.name) for parameter in completer.parameters}
                offered = {**known, "typed": typed, "template": template}
                arguments = {name: value for name, value in offered.items() if spelling(name) in takes}
                with suppress(Failure):
                    values: list[str] = await self.run(completer, arguments, caller)
                    return [value for value in values if value.casefold().startswith(typed.casefold())]
        return []

    async def offers(self, caller: Caller) -> list[Offer]:
        """The entries of `resources/list`. One instance that fails does not hide the others."""
        self._rates.count(caller)
        offers: list[Offer] = []
        failures: list[Failure] = []
        for lister in self._completers(RESOURCE_LIST):
            for instance in self.settings.instances:
                if instance.backend is lister.backend:
                    try:
                        offers += await self.run(lister, {"instance": instance.name}, caller)
                    except Failure as failure:
                        failures.append(failure)
        if failures and not offers:
            raise failures[0]
        return [with_marks(offer) for offer in offers]

    async def run(self, operation: Operation, arguments: Mapping[str, Any], caller: Caller) -> Any:
        """Runs an operation that is not a tool, and returns its raw data."""
        with self._logged("prompts/get" if operation.kind == "prompt" else "completion", caller) as entry:
            entry.operation = operation.name
            call = self._begin(operation, arguments, caller)
            async with self._reporting_failures(call):
                return await self._perform(call)

    async def aclose(self) -> None:
        await self.shared.aclose()

    async def _call(self, tool: Operation, arguments: Mapping[str, Any], caller: Caller, entry: Entry) -> Reply:
        entry.operation = tool.name
        self._rates.count(caller)
        call = await self._with_dates(self._begin(tool, arguments, caller))
        while True:
            async with self._reporting_failures(call):
                data = await self._perform(call)
                if not isinstance(data, Delegation):
                    return await self._reply(call, data, with_json=tool.output_schema is not None)
            entry.operation = self.registry.tool(data.tool).name
            call = await self._pass_on(data, caller)

    async def _read(self, operation: Operation, variables: Mapping[str, str], caller: Caller) -> Contents:
        self._rates.count(caller)
        resource = operation.resource
        bound = self.settings.max_reply_bytes
        assert resource is not None

        def blocks(data: Any) -> list[Block]:
            found = [Block("application/json", compact_json(call.as_json(data, keep_empty=True)))]
            body = getattr(data, resource.body, None)
            if isinstance(body, Text) and body.content:
                found.append(Block(resource.body_type, as_own_block(resource.body, with_marks(body))))
            return found

        def size_of(data: Any) -> int:
            return size_against(bound, "\n".join(block.text for block in blocks(data)))

        call = self._begin(operation, resource.arguments_from(variables), caller)
        async with self._reporting_failures(call):
            data = await self._perform(call)
            fitted = fit(resource.view(data), size_of, bound)
            await remember(call, fitted)
            fitting = blocks(fitted)
            if size_of(fitted) > bound:
                fitting = fitting[:1]  # the JSON alone, without the body's own block
            sent = [Block(block.mime_type, cut_to_bound(bound, block.text, as_json=True)) for block in fitting]
            return Contents(sent, resource.lifetime(data, variables))

    def _completers(self, variable: str) -> list[Operation]:
        wanted = (completer for completer in self.registry.completers if completer.completes == variable)
        return [completer for completer in wanted if not self.registry.why_unavailable(completer)]

    def _begin(self, operation: Operation, arguments: Mapping[str, Any], caller: Caller) -> Call:
        self.registry.authorise(operation)
        given = given_arguments(operation.parameters, arguments)
        reading = Reading(hides_outsiders=self.settings.outsiders == "hide")
        return Call(operation, given, caller, self.settings, self.shared, self.deadlines, reading=reading)

    async def _with_dates(self, call: Call) -> Call:
        """Puts dates in place of words such as `today`, so that the call's later pages mean the same days too."""
        arguments = dict(call.arguments)
        for parameter in call.operation.parameters:
            typed = arguments.get(parameter.wire_name, "")
            if parameter.shape.dated and has_relative_day(typed):
                arguments[parameter.wire_name] = with_dates(typed, await self._today(call, parameter.shape.dated))
        return replace(call, arguments=arguments)

    async def _today(self, call: Call, dated: Dated) -> date:
        if call.operation.backend is not REDMINE:
            return datetime.now(UTC).date()
        arguments = {"instance": call.arguments.get("instance"), "forTimes": dated is Dated.TIME}
        asking = Call(internal_operation("callersDay"), arguments, call.caller, self.settings, self.shared)
        async with self._reporting_failures(asking):
            day: date = await self._perform(asking)
        return day

    async def _pass_on(self, wanted: Delegation, caller: Caller) -> Call:
        """Runs the call that another one delegates to. The caller may never have seen that tool's schema."""
        operation = self.registry.tool(wanted.tool)
        try:
            call = await self._with_dates(self._begin(operation, wanted.arguments, caller))
            parse_arguments(operation.parameters, call.arguments)
        except InvalidInput as wrong:
            wrong.next_step += f". {operation.name} takes {compact_json(operation.input_schema)}"
            raise
        return call

    async def _perform(self, call: Call) -> Any:
        values = parse_arguments(call.operation.parameters, call.arguments)
        for argument, tool in call.operation.includes_if.items():
            if values.get(argument):
                call.denials.require(tool, subject=f"With {call.operation.naming(argument)}, this call")
        if self.deadlines.has_stopped:
            raise Unavailable("The server is stopping, so the call was not begun", "Try again")
        backends = [call.operation.backend] if call.operation.backend else list(BACKENDS.values())
        if call.operation.area == CATALOG:  # it asks no instance itself
            backends = []
        call.values.update(values)
        call.recorder.is_dry_run = bool(values.get("dry_run"))
        has_failed = True
        try:
            with on_behalf_of(call.caller.identity) as claimant:
                async with self.deadlines.limit(is_write=call.operation.effect is not Effect.READ):
                    await call.sign_in(*backends)
                    data = await self._run(call)
            has_failed = False
            return data
        except TimeoutError:
            if self.deadlines.has_stopped:
                raise _unfinished(call.operation, "The server was stopped during the call", "Try again") from None
            raise _too_late(call, claimant) from None
        finally:
            call.reading.cancel()
            await call.recorder.finish(call.secrets, has_failed=has_failed)
            await give_back_approvals(call)

    async def _run(self, call: Call) -> Any:
        try:
            data = await call.operation.run(call.values, {Call: call, Registry: self.registry})
        except Failure as failure:  # which may quote what was read
            await call.reading.settle()
            failure.cause, failure.next_step = _without_echoes(call, [failure.cause, failure.next_step])
            raise
        except WriteHeld as held:
            raise _held(call, held.hold) from None
        await call.reading.settle()
        if call.denials and call.operation.kind == "tool" and call.operation.area != CATALOG:
            data = without_denied(data, call.denials.why, call.denials.explained)
        return _without_echoes(call, data)

    async def _reply(self, call: Call, data: Any, *, with_json: bool) -> Reply:
        bound = self.settings.max_reply_bytes
        contents = _contents_of(data)
        if isinstance(data, SelfSized):
            text = call.render(data)
        else:
            # A text far past the bound is never rendered whole: that would copy it several times.
            is_long = any(isinstance(leaf, Text) and len(leaf.content) > bound for leaf in contents)
            text = "" if is_long else call.render(data)
            if is_long or size_against(bound, text) > bound:
                data = fit(data, call.size_of, bound)
                text = call.render(data)
                contents = _contents_of(data)
            text = cut_to_bound(bound, text, as_json=call.answers_in_json)
        await remember(call, data)
        images = [leaf for leaf in contents if isinstance(leaf, Image)]
        if with_json:
            return Reply(text, images, without_escapes(call.as_json(data)))
        return Reply(text, images)

    @contextmanager
    def _logged(self, method: str, caller: Caller) -> Iterator[Entry]:
        tokens = caller.tokens or {}
        with logged(method) as entry:
            entry.client = caller.client
            entry.secrets.update(tokens.values(), [self.settings.http_key])
            try:
                yield entry
            finally:  # by when the login may have become known
                entry.user = caller.user or self.shared.owners.login(tokens) or caller.identity

    @asynccontextmanager
    async def _reporting_failures(self, call: Call) -> AsyncIterator[None]:
        """Turns any error into a `Failure` that contains no secret and says what the call had stored."""
        try:
            yield
        except Exception as error:
            failure = error if isinstance(error, Failure) else _unexpected(call.operation, error)
            failure.next_step = call.denials.explained(failure.next_step, failure.cause)
            for sentence in call.steps_report:
                failure.cause = f"{failure.cause.rstrip('.')}. {sentence}"
            if call.stored:
                failure.cause = f"{failure.cause.rstrip('.')}. Already accepted: {', '.join(call.stored)}"
            for token in call.secrets:
                failure.cause = failure.cause.replace(token, "[secret]")
                failure.next_step = failure.next_step.replace(token, "[secret]")
            if not isinstance(failure, Held):
                await remember(call, str(failure), has_failed=True)
            raise failure from None


def _without_echoes(call: Call, data: Any) -> Any:
    if not call.reading.outsiders_texts:
        return data
    is_read = call.operation.effect is Effect.READ
    return Echoes(call.reading, leaves(list(call.values.values())), is_read=is_read).screened(data)


def _contents_of(data: Any) -> list[Text | Image]:
    return [leaf for leaf in leaves(data) if isinstance(leaf, (Text, Image))]


def _unexpected(operation: Operation, error: Exception) -> Failure:
    log_fault(operation.name, error)
    cause = f"forgehand met an answer or a fault that it does not handle ({type(error).__name__})"
    return _unfinished(operation, cause, "Report it, with the line in the server's log")


def _held(call: Call, hold: Hold) -> Held:
    cause = hold.cause
    has_written = bool(call.stored) or any(item.counts for item in call.recorder.items)
    if not has_written:
        cause += ". Nothing was stored"
    if call.settings.private_to_public == "refuse":
        return Held(cause, "This server's --private-to-public refuses such a write. Tell the user")
    held = Held(cause, how_to_release(hold, call.caller))
    if not has_written:  # or else running the call again could double a write
        held.hold_id = hold.id
    return held


def how_to_release(hold: Hold, caller: Caller) -> str:
    where = "at a terminal, with `forgehand approve`"
    if caller.accounts:
        where = f"at {caller.server_url}/account"
    elif not caller.local:
        where = f"at a terminal where this server runs, with `forgehand approve {hold.id}`"
    return f"Only a person can release it, {where}. Ask the user, and then repeat this exact call"


def _too_late(call: Call, claimant: Claimant) -> Failure:
    deadline = call.settings.deadline
    cause = f"The call did not finish within {deadline:g} s"
    queue = claimant.waited_for
    if not queue or claimant.waited_seconds < deadline / 10:  # so short a wait explains nothing
        return _unfinished(call.operation, cause, "Ask for less, or raise --deadline")
    cause += f". It waited {claimant.waited_seconds:.1f} s in forgehand's own queue for {queue.what}"
    next_step = "Try again with fewer calls at one time"
    if queue.flag:
        next_step += f", or raise {queue.flag}"
    return _unfinished(call.operation, cause, next_step)


def _unfinished(operation: Operation, cause: str, next_step: str) -> Failure:
    if operation.effect is Effect.READ:
        return Unavailable(cause, next_step)
    return OutcomeUnknown(cause, CHECK_BEFORE_RESENDING)
