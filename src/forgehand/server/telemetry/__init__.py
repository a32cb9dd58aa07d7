"""Traces and metrics. OpenTelemetry's SDK is imported only if they are asked for."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from mcp.server.context import ServerMiddleware

from forgehand.core.config.settings import Settings
from forgehand.core.errors import InvalidInput, Unsupported

_SWITCH_OFF = "If the OTEL_ variables are meant for another program, set OTEL_SDK_DISABLED=true"


@dataclass(frozen=True)
class Telemetry:
    middleware: Sequence[ServerMiddleware[Any]] = ()
    finish: Callable[[], None] = lambda: None  # sends what is still waiting


NO_TELEMETRY = Telemetry()


@contextmanager
def configured_telemetry(settings: Settings) -> Iterator[Telemetry]:
    serves_metrics = settings.metrics_port is not None
    if serves_metrics and _is_disabled():
        raise InvalidInput("With OTEL_SDK_DISABLED, --metrics-port would serve no calls", "Leave one of them out")
    traces, metrics = _is_exported("TRACES"), _is_exported("METRICS")
    if not (traces or metrics or serves_metrics):
        yield NO_TELEMETRY
        return
    try:
        from forgehand.server.telemetry.exporters import Exporters
    except ImportError:
        next_step = "Install forgehand with its `telemetry` extra"
        if serves_metrics:
            raise Unsupported("--metrics-port needs OpenTelemetry's SDK", next_step) from None
        raise Unsupported("Exporting by OTLP needs OpenTelemetry's SDK", f"{next_step}. {_SWITCH_OFF}") from None
    exporters = Exporters(settings, traces=traces, metrics=metrics)
    try:
        yield Telemetry([exporters.middleware], exporters.finish)
    finally:
        exporters.finish()


def _is_exported(signal: str) -> bool:
    exporter = _variable(f"OTEL_{signal}_EXPORTER")
    if _is_disabled() or exporter == "none":
        return False
    if exporter not in ("", "otlp"):
        next_step = f"Set it to otlp or none; for Prometheus, pass --metrics-port. {_SWITCH_OFF}"
        raise InvalidInput(f"OTEL_{signal}_EXPORTER names an exporter that forgehand lacks", next_step)
    if not exporter and not _otlp_option(signal, "ENDPOINT"):
        return False
    if _otlp_option(signal, "PROTOCOL") not in ("", "http/protobuf"):
        next_step = f"Set OTEL_EXPORTER_OTLP_PROTOCOL to that, and name the receiver's HTTP port. {_SWITCH_OFF}"
        raise InvalidInput("forgehand sends OTLP only as http/protobuf", next_step)
    endpoint = _otlp_option(signal, "ENDPOINT")
    if endpoint and not endpoint.startswith(("http://", "https://")):
        raise InvalidInput("The OTLP endpoint is not a URL", f"Begin it with http:// or https://. {_SWITCH_OFF}")
    return True


def _is_disabled() -> bool:
    return _variable("OTEL_SDK_DISABLED") == "true"


def _otlp_option(signal: str, name: str) -> str:
    return _variable(f"OTEL_EXPORTER_OTLP_{signal}_{name}") or _variable(f"OTEL_EXPORTER_OTLP_{name}")


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip().lower()
