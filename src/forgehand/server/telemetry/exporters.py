"""Where traces and metrics go. The providers are not the global ones, so no library can add spans of its own."""

import threading
import time

from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import NoOpTracer, Tracer
from prometheus_client import start_http_server

from forgehand import __version__
from forgehand.core.config.settings import Settings
from forgehand.core.errors import InvalidInput, Unavailable
from forgehand.core.logs import log
from forgehand.server.telemetry.spans import Measuring

FINISH_SECONDS = 2


class Exporters:
    def __init__(self, settings: Settings, *, traces: bool, metrics: bool) -> None:
        own = Resource.create({"service.name": "forgehand", "service.version": __version__})
        resource = own.merge(OTELResourceDetector().detect())  # the operator's variables win
        readers: list[MetricReader] = []
        if settings.metrics_port is not None:
            _serve_metrics(settings.metrics_host, settings.metrics_port)
            readers.append(PrometheusMetricReader())
        tracer: Tracer = NoOpTracer()
        try:
            tracers = TracerProvider(resource=resource, shutdown_on_exit=False)
            if traces:
                tracers.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
                tracer = tracers.get_tracer("forgehand", __version__)
            if metrics:
                readers.append(PeriodicExportingMetricReader(OTLPMetricExporter()))
        except ValueError as error:
            raise InvalidInput(f"An OTEL_ variable has an unusable value: {error}", "Correct it") from None
        meters = MeterProvider(readers, resource, shutdown_on_exit=False)
        self.middleware = Measuring(tracer, meters.get_meter("forgehand", __version__))
        self._shutdowns = [tracers.shutdown, meters.shutdown]

    def finish(self) -> None:
        """Sends what is still waiting. In threads, so that a receiver that is down cannot hold up the exit."""
        threads = [threading.Thread(target=shutdown, daemon=True) for shutdown in self._shutdowns]
        self._shutdowns = []
        for thread in threads:
            thread.start()
        deadline = time.monotonic() + FINISH_SECONDS
        for thread in threads:
            thread.join(deadline - time.monotonic())
        if any(thread.is_alive() for thread in threads):
            log.warning(f"the OTLP receiver did not take the last spans or metrics within {FINISH_SECONDS} s")


def _serve_metrics(host: str, port: int) -> None:
    address = host.strip("[]")
    try:
        server, _ = start_http_server(port, address)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", "it is no host name")
        cause = f"Cannot serve metrics on {host}, port {port}: {reason}"
        raise Unavailable(cause, "Change --metrics-host or --metrics-port") from None
    if ":" in address:
        address = f"[{address}]"
    log.info(f"metrics are at http://{address}:{server.server_port}/metrics")
