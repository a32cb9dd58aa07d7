"""Connections to hosts that someone else names. A name is resolved once, and only the checked addresses are used."""

import asyncio
import socket
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

import httpcore2
import httpx2

Address = IPv4Address | IPv6Address
Rule = Callable[[str, list[Address]], None]  # given a host and its addresses, it raises to refuse them

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Tunnels, and special ranges that some versions of Python call global.
_SPECIAL = [ip_network(block) for block in ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16", "3fff::/20")]
_SECONDS_BEFORE_NEXT_ADDRESS = 2


def destination(address: Address) -> Address:
    """The IPv4 address that an IPv6 address stands for, or else the address itself."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def is_public(address: Address) -> bool:
    reached = destination(address)
    if any(address in block or reached in block for block in _SPECIAL):
        return False
    if reached.version == 6 and reached not in _GLOBAL_UNICAST:
        return False
    return reached.is_global and not reached.is_multicast


def is_this_machine(address: Address) -> bool:
    reached = destination(address)
    return reached.is_loopback or reached.is_unspecified


async def resolve(host: str, threads: Executor | None = None) -> list[Address]:
    loop = asyncio.get_running_loop()
    found = await loop.run_in_executor(threads, socket.getaddrinfo, host.encode(), None, 0, socket.SOCK_STREAM)
    return [ip_address(entry[4][0]) for entry in found]


def guarded(client: httpx2.AsyncClient, rule: Rule, threads: Executor | None = None) -> httpx2.AsyncClient:
    """The client, whose direct connections now obey `rule`. Those through a proxy are made by the proxy."""
    # httpx has no option for a backend. If these names change, reading them fails, so nothing goes unchecked.
    pool = client._transport._pool  # type: ignore[attr-defined]  # noqa: SLF001
    pool._network_backend = _CheckedBackend(pool._network_backend, rule, threads)  # noqa: SLF001
    return client


@dataclass
class _CheckedBackend(httpcore2.AsyncNetworkBackend):
    network: httpcore2.AsyncNetworkBackend
    rule: Rule
    threads: Executor | None

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Any = None,
    ) -> httpcore2.AsyncNetworkStream:
        async def connect(address: Address, seconds: float | None) -> httpcore2.AsyncNetworkStream:
            return await self.network.connect_tcp(str(address), port, seconds, local_address, socket_options)

        try:
            async with asyncio.timeout(timeout):
                addresses = await resolve(host, self.threads)
                self.rule(host, addresses)
                for address in addresses[:-1]:
                    with suppress(httpcore2.ConnectError, httpcore2.ConnectTimeout):
                        return await connect(address, _SECONDS_BEFORE_NEXT_ADDRESS)
                return await connect(addresses[-1], timeout)
        except TimeoutError as error:
            raise httpcore2.ConnectTimeout from error
        except OSError as error:
            raise httpcore2.ConnectError(str(error)) from error
