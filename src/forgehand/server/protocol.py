"""Maps MCP requests onto the dispatcher."""

import base64
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import mcp_types as types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from mcp_types.version import is_version_at_least

from forgehand import __version__
from forgehand.core.arguments import REQUIRED
from forgehand.core.errors import Failure, Forbidden, InvalidInput, NotFound, Unauthenticated, Unsupported
from forgehand.core.operations import Effect
from forgehand.core.operations.call import Caller
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.core.operations.index import Operation
from forgehand.server.applications import OWN_ARGUMENTS, Application
from forgehand.server.callers import caller_of
from forgehand.server.elicitation import Approvals
from forgehand.server.instructions import instructions
from forgehand.server.telemetry import NO_TELEMETRY, Telemetry

Context = ServerRequestContext[Any]

MOST_COMPLETIONS = 100
LEGACY_RESOURCE_NOT_FOUND = -32002
_CODES = {
    InvalidInput.kind: types.INVALID_PARAMS,
    NotFound.kind: types.INVALID_PARAMS,
    Unsupported.kind: types.INVALID_PARAMS,
    Unauthenticated.kind: 401,
    Forbidden.kind: 403,
}


def build_server(dispatcher: Dispatcher, telemetry: Telemetry = NO_TELEMETRY) -> Server[Any]:
    handlers = _Handlers(dispatcher)

    @asynccontextmanager
    async def lifespan(_: Server[Any]) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await dispatcher.aclose()

    server = Server(
        "forgehand",
        version=__version__,
        instructions=instructions(dispatcher.settings),
        lifespan=lifespan,
        get_tool_input_schema=handlers.input_schema,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_resources=handlers.list_resources,
        on_list_resource_templates=handlers.list_templates,
        on_read_resource=handlers.read_resource,
        on_list_prompts=handlers.list_prompts,
        on_get_prompt=handlers.get_prompt,
        on_completion=handlers.complete,
    )
    server.middleware = [*telemetry.middleware, handlers.adapt_instructions]  # without the SDK's own tracing
    return server


class _Handlers:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        self.registry = dispatcher.registry

    async def adapt_instructions(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        result = await call_next(ctx)
        if isinstance(result, dict) and "instructions" in result:
            brief = Application.of(ctx.params).repeats_instructions
            return result | {"instructions": instructions(self.dispatcher.settings, brief=brief)}
        return result

    def caller(self, context: Context) -> Caller:
        return caller_of(context, self.dispatcher.settings)

    def input_schema(self, name: str) -> dict[str, Any] | None:
        tool = self.registry.tools.get(name)
        return tool.input_schema if tool else None

    async def list_tools(self, context: Context, _: object) -> types.ListToolsResult:
        application = _application(context)
        return types.ListToolsResult(tools=[self._listing(tool, application) for tool in self.registry.listed()])

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        arguments = {name: value for name, value in (params.arguments or {}).items() if name not in OWN_ARGUMENTS}
        reply = await Approvals(self.dispatcher).call(context, params, arguments, self.caller(context))
        if isinstance(reply, types.InputRequiredResult):
            return reply
        images = [
            types.ImageContent(data=base64.b64encode(image.data).decode(), mime_type=image.mime_type)
            for image in reply.images
        ]
        content: list[types.ContentBlock] = [types.TextContent(text=reply.text), *images]
        if reply.structured is None or not _application(context).takes_structure:
            return types.CallToolResult(content=content, is_error=reply.is_error)
        return types.CallToolResult(content=content, structured_content=reply.structured)

    async def list_resources(self, context: Context, _: object) -> types.ListResourcesResult:
        try:
            offers = await self.dispatcher.offers(self.caller(context))
        except Failure as failure:
            raise _protocol_error(context, failure) from None
        resources = [
            types.Resource(uri=o.uri, name=o.name, description=o.description, mime_type="application/json")
            for o in offers
        ]
        return types.ListResourcesResult(resources=resources)

    async def list_templates(self, context: Context, _: object) -> types.ListResourceTemplatesResult:
        templates = [
            types.ResourceTemplate(
                uri_template=resource.template,
                name=operation.name,
                description=operation.description,
                mime_type="application/json",
            )
            for resource, operation in self.registry.resources
            if not self.registry.why_unavailable(operation)
        ]
        return types.ListResourceTemplatesResult(resource_templates=templates)

    async def read_resource(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        try:
            contents = await self.dispatcher.read(params.uri, self.caller(context))
        except Failure as failure:
            raise _protocol_error(context, failure, uri=params.uri) from None
        blocks = [
            types.TextResourceContents(uri=params.uri, mime_type=b.mime_type, text=b.text) for b in contents.blocks
        ]
        return types.ReadResourceResult(
            contents=list(blocks), ttl_ms=int(contents.lifetime * 1000), cache_scope="private"
        )

    async def list_prompts(self, context: Context, _: object) -> types.ListPromptsResult:
        prompts = [
            types.Prompt(
                name=prompt.name,
                description=prompt.description,
                arguments=[
                    types.PromptArgument(name=p.wire_name, required=p.default is REQUIRED) for p in prompt.parameters
                ],
            )
            for prompt in self.registry.prompts.values()
            if not self.registry.why_unavailable(prompt)
        ]
        return types.ListPromptsResult(prompts=prompts)

    async def get_prompt(self, context: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        try:
            text = await self.dispatcher.prompt(params.name, params.arguments or {}, self.caller(context))
        except Failure as failure:
            raise _protocol_error(context, failure) from None
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=types.TextContent(text=text))])

    async def complete(self, context: Context, params: types.CompleteRequestParams) -> types.CompleteResult:
        values: list[str] = []
        if isinstance(params.ref, types.ResourceTemplateReference):
            known = (params.context and params.context.arguments) or {}
            argument = params.argument
            caller = self.caller(context)
            try:
                values = await self.dispatcher.complete(params.ref.uri, argument.name, argument.value, known, caller)
            except Failure as failure:
                raise _protocol_error(context, failure) from None
        completion = types.Completion(values=values[:MOST_COMPLETIONS], has_more=len(values) > MOST_COMPLETIONS)
        return types.CompleteResult(completion=completion)

    def _listing(self, tool: Operation, application: Application) -> types.Tool:
        reads = tool.effect is Effect.READ
        destroys = tool.overwrites or tool.effect is Effect.DESTRUCTIVE
        return types.Tool(
            name=tool.name,
            description=self.registry.description(tool),
            input_schema=self.registry.schema(tool),
            output_schema=tool.output_schema if application.takes_structure else None,
            annotations=types.ToolAnnotations(read_only_hint=reads, destructive_hint=destroys, idempotent_hint=reads),
        )


def _application(context: Context) -> Application:
    known = context.session.client_params
    return Application(known.client_info.name) if known else Application()


def _protocol_error(context: Context, failure: Failure, **data: str) -> MCPError:
    code = _CODES.get(failure.kind, types.INTERNAL_ERROR)
    if isinstance(failure, NotFound) and not is_version_at_least(context.protocol_version, "2026-07-28"):
        code = LEGACY_RESOURCE_NOT_FOUND
    return MCPError(code, str(failure), {**data, "kind": failure.kind})
