"""The connections to one instance, and to the storage that it redirects downloads to."""

import ssl
from dataclasses import replace
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx2

from forgehand import __version__
from forgehand.core.config.instances import Instance
from forgehand.core.config.network import DIRECT
from forgehand.core.errors import InvalidInput
from forgehand.core.http.addresses import Rule, guarded

# A model thinks for longer than httpx's five seconds between calls. Load balancers drop a connection after sixty.
IDLE_SECONDS = 50


def _anonymous(instance: Instance) -> Instance:
    """The same authorities and proxy, with nothing that identifies the caller."""
    return replace(instance, network=replace(instance.network, client_cert=None, client_key=None, headers=()))


def way_to(instance: Instance) -> dict[str, Any]:
    """The options that any HTTP client needs to reach it."""
    network = instance.network
    return {
        "headers": {"User-Agent": f"forgehand/{__version__}", **dict(network.headers)},
        "verify": _tls(instance),
        "proxy": None if network.proxy == DIRECT else network.proxy,
        "trust_env": network.proxy is None,
    }


def new_pool(instance: Instance, most: int) -> httpx2.AsyncClient:
    try:
        return httpx2.AsyncClient(
            # Callers share the pool, so it must not keep one caller's session cookie for the next.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            # `Connection` does the queueing, so that it is fair and no wait counts against a timeout.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=most, keepalive_expiry=IDLE_SECONDS),
            **way_to(instance),
        )
    except (ValueError, ImportError):
        raise InvalidInput("A proxy variable is no HTTP proxy's address", "Correct it, or set proxy") from None


def new_storage_pool(instance: Instance, most: int, rule: Rule) -> httpx2.AsyncClient:
    return guarded(new_pool(_anonymous(instance), most), rule)


def _tls(instance: Instance) -> ssl.SSLContext:
    network = instance.network
    table = instance.table
    try:
        if network.ca_bundle:
            context = ssl.create_default_context(cafile=network.ca_bundle)
        else:
            context = httpx2.create_ssl_context()
    except OSError:
        source = f"ca_bundle in {table}" if network.ca_bundle else "SSL_CERT_FILE"
        raise InvalidInput(f"{source} is no readable PEM file of certificates", "Correct it") from None
    # From 3.13 on, Python refuses an authority without a key usage, which is what `openssl req -x509` makes.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if network.client_cert:
        try:  # without a password given, OpenSSL would ask the terminal for one
            context.load_cert_chain(network.client_cert, network.client_key, password="")
        except OSError:
            next_step = "It takes a PEM file, with its unencrypted key inside or in client_key"
            raise InvalidInput(f"Cannot use client_cert in {table}", next_step) from None
    return context
