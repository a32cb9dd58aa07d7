"""Error messages for network failures."""

import socket
import ssl
from collections.abc import Iterator

import httpx2

from forgehand.core.config.instances import Instance
from forgehand.core.errors import Failure, Interrupted, OutcomeUnknown, Unavailable, as_sentence
from forgehand.core.http.responses import CHECK_BEFORE_RESENDING


def explained(error: Exception, method: str, instance: Instance, seconds: float, where: str = "") -> Failure:
    where = where or f"{instance.backend.noun} at {instance.url}"
    if never_arrived := _never_arrived(error, instance):
        reason, next_step = never_arrived
        return Unavailable(f"Cannot connect to {where}: {reason}", next_step)
    silent = isinstance(error, TimeoutError | httpx2.TimeoutException)
    if silent:
        cause = f"{as_sentence(where)} did not answer within {seconds:g} s"
    else:
        cause = f"The connection to {where} broke"
    if method != "GET":
        return OutcomeUnknown(cause, CHECK_BEFORE_RESENDING)
    if silent:
        return Unavailable(cause, "Try again, or raise --timeout")
    # Under TLS 1.3 a certificate is refused after the handshake, and a reset can swallow the alert that says so.
    if instance.url.startswith("https:"):
        return Interrupted(cause, "Try again. If it always does, the server may want a client_cert")
    return Interrupted(cause, "Try again")


def _never_arrived(error: Exception, instance: Instance) -> tuple[str, str] | None:
    """The cause and the next step, if the instance cannot have seen the request."""
    table = f"{instance.table} of the settings file"
    for cause in causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            next_step = f"For a private authority, add it to the system's store or set ca_bundle in {table}"
            return f"its certificate is not trusted ({cause.verify_message.rstrip('.')})", next_step
        alert = ""
        if isinstance(cause, ssl.SSLError):
            alert = getattr(cause, "reason", None) or ""
        if "ALERT" in alert and ("CERTIFICATE" in alert or "UNKNOWN_CA" in alert):
            return "it wants a client certificate that it knows", f"Set client_cert in {table}"
        if alert in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE") and isinstance(error, httpx2.ConnectError):
            return "it does not speak TLS", "Write the URL with http://"
        if isinstance(cause, ConnectionRefusedError):
            return "the connection was refused", "Check the URL's port and any proxy, and that the server is up"
        if isinstance(cause, socket.gaierror):
            return "the host name is not known", "Check the URL, any proxy, and that this machine is on that network"
    if isinstance(error, httpx2.ProxyError):
        return f"the proxy answered {str(error)[:100]}", f"Check proxy in {table}, or HTTPS_PROXY and NO_PROXY"
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
        return str(error) or "timed out", "Check the URL and that the server is up"
    return None


def causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        for member in getattr(error, "exceptions", ()):  # one for each address that was tried
            yield from causes(member)
        error = error.__cause__ or error.__context__
