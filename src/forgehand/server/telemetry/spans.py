"""A span and a duration for each message, under OpenTelemetry's conventions for MCP.

This replaces the SDK's own middleware, whose spans hold error messages and any name that a caller makes up.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS
from mcp_types.methods import SPEC_CLIENT_METHODS, SPEC_CLIENT_NOTIFICATION_METHODS
from mcp_types.version import KNOWN_PROTOCOL_VERSIONS
from opentelemetry.context import Context
from opentelemetry.metrics import Meter
from opentelemetry.trace import Link, Span, SpanKind, StatusCode, Tracer, get_current_span, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from pydantic import ValidationError

from forgehand.core.logs import observer

_BUCKETS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300]
_METHODS = {*SPEC_CLIENT_METHODS, *SPEC_CLIENT_NOTIFICATION_METHODS}
_TARGETS = {"tools/call": "gen_ai.tool.name", "prompts/get": "gen_ai.prompt.name"}
# The log's fields that a span repeats. They can take any number of values, so no metric has them.
_ONLY_ON_SPANS = {
    "operation": "forgehand.operation",
    "user": "user.name",
    "client": "forgehand.client",
    "instance": "forgehand.instance",
    "repository": "forgehand.repository",
    "project": "forgehand.project",
}


class Measuring:
    def __init__(self, tracer: Tracer, meter: Meter) -> None:
        self._tracer = tracer
        self._duration = meter.create_histogram(
            "mcp.server.operation.duration",
            unit="s",
            description="The time from receiving an MCP message to answering it.",
            explicit_bucket_boundaries_advisory=_BUCKETS,
        )

    async def __call__(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
        start = time.perf_counter()
        labels = _labels_of(ctx)
        message = _Message(self._tracer, self._start_span(ctx, labels), labels)
        outer = observer.set(message)
        try:
            result = await call_next(ctx)
            if isinstance(result, dict) and result.get("isError"):
                labels["error.type"] = "tool_error"
            return result
        except Exception as error:
            labels["error.type"] = labels["rpc.response.status_code"] = str(_code_of(error))
            raise
        except BaseException:
            labels["error.type"] = "cancelled"
            raise
        finally:
            observer.reset(outer)
            message.end()
            self._duration.record(time.perf_counter() - start, labels, set_span_in_context(message.span))

    def _start_span(self, ctx: ServerRequestContext[Any, Any], labels: Mapping[str, str]) -> Span:
        """The message's own trace context is the parent. That of the HTTP request is then only linked."""
        carriers = [ctx.meta]
        if ctx.request is not None:
            carriers.append(ctx.request.headers)
        parent, *others = [context for context in map(_trace_context, carriers) if context] or [Context()]
        links = [Link(get_current_span(other).get_span_context()) for other in others]
        span = self._tracer.start_span(labels["mcp.method.name"], parent, SpanKind.SERVER, labels, links)
        if isinstance(ctx.request_id, int) and ctx.request_id.bit_length() <= 64:  # any other may be content
            span.set_attribute("jsonrpc.request.id", str(ctx.request_id))
        return span


@dataclass
class _Message:
    """Follows one message through the dispatcher."""

    tracer: Tracer
    span: Span
    labels: dict[str, str]  # each has few possible values
    calls: list[Mapping[str, str]] = field(default_factory=list)

    def call_ended(self, fields: Mapping[str, str]) -> None:
        self.calls.append(fields)

    def request_ended(self, method: str, masked_path: str, outcome: object, seconds: float) -> None:
        span = self.tracer.start_span(
            f"{method} {masked_path}",
            set_span_in_context(self.span),
            SpanKind.CLIENT,
            {"http.request.method": method, "url.template": masked_path},
            start_time=time.time_ns() - round(seconds * 1e9),
        )
        if isinstance(outcome, int):
            span.set_attribute("http.response.status_code", outcome)
        if not isinstance(outcome, int) or outcome >= 400:
            span.set_attribute("error.type", str(outcome))
            span.set_status(StatusCode.ERROR)
        span.end()

    def end(self) -> None:
        if len(self.calls) == 1:  # `resources/list` makes one for each instance
            self._describe(self.calls[0])
        self.span.set_attributes(self.labels)
        if "error.type" in self.labels:
            self.span.set_status(StatusCode.ERROR)
        self.span.end()

    def _describe(self, call: Mapping[str, str]) -> None:
        method = self.labels["mcp.method.name"]
        self.labels["forgehand.outcome"] = call["outcome"]
        if method in _TARGETS and "operation" in call:
            self.labels[_TARGETS[method]] = call["operation"]
            self.span.update_name(f"{method} {call['operation']}")
        for name, attribute in _ONLY_ON_SPANS.items():
            if name in call:
                self.span.set_attribute(attribute, call[name])


def _labels_of(ctx: ServerRequestContext[Any, Any]) -> dict[str, str]:
    labels = {"mcp.method.name": "_OTHER", "network.transport": "pipe"}
    if ctx.method in _METHODS:
        labels["mcp.method.name"] = ctx.method
    if ctx.method == "tools/call":
        labels["gen_ai.operation.name"] = "execute_tool"
    if ctx.protocol_version in KNOWN_PROTOCOL_VERSIONS:
        labels["mcp.protocol.version"] = ctx.protocol_version
    if ctx.request is not None:
        labels |= {"network.transport": "tcp", "network.protocol.name": "http"}
    return labels


def _trace_context(carrier: Mapping[str, Any] | None) -> Context:
    """Empty unless `traceparent` is valid. `tracestate` and `baggage` are a caller's free text, and are left out."""
    traceparent = (carrier or {}).get("traceparent")
    if not isinstance(traceparent, str):
        return Context()
    return TraceContextTextMapPropagator().extract({"traceparent": traceparent}, Context())


def _code_of(error: Exception) -> int:
    if isinstance(error, MCPError):
        return error.error.code
    if isinstance(error, ValidationError):
        return INVALID_PARAMS
    return INTERNAL_ERROR
