"""Where a download may be sent. An instance that keeps its files in object storage redirects to a signed address."""

import asyncio
import ipaddress

import httpx2

from forgehand.core.errors import Unsupported

MOST_HOPS = 3

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


async def checked_target(origin: httpx2.URL, current: httpx2.URL, location: str) -> httpx2.URL:
    """The address that `location` names, unless a download that began at `origin` must not go there."""
    try:
        target = current.join(location).copy_with(userinfo=b"")
    except httpx2.InvalidURL:
        raise refusal("an address", "is malformed") from None
    if target.scheme not in ("https", current.scheme) or not target.host:
        raise refusal(target.host or "an address", "is not reached by https")
    addresses = await _addresses(target)
    if any(address.is_link_local for address in addresses):
        raise refusal(target.host, "is a link-local address")
    if any(map(_is_this_machine, addresses)) and not any(map(_is_this_machine, await _addresses(origin))):
        raise refusal(target.host, "is this machine, while the instance is not")
    return target


def refusal(host: str, why: str) -> Unsupported:
    """Names the host alone, since the rest of the address is a permit to read the file."""
    next_step = "Download it in a browser, or ask an administrator to check the address of the instance's storage"
    return Unsupported(f"The download is redirected to {host}, which {why}, so it was not followed", next_step)


async def _addresses(url: httpx2.URL) -> list[Address]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, None)
    except OSError:  # a proxy may know the name; without one, the connection fails by itself
        return []
    addresses = (ipaddress.ip_address(entry[4][0]) for entry in found)
    return [getattr(address, "ipv4_mapped", None) or address for address in addresses]


def _is_this_machine(address: Address) -> bool:
    return address.is_loopback or address.is_unspecified
