"""Where a download may be sent. An instance that keeps its files in object storage redirects to a signed address."""

from dataclasses import dataclass
from ipaddress import ip_address

import httpx2

from forgehand.core.errors import Unsupported
from forgehand.core.http.addresses import Address, destination, is_this_machine, resolve

MOST_HOPS = 3


@dataclass(frozen=True)
class StorageRule:
    is_instance_here: bool

    def __call__(self, host: str, addresses: list[Address]) -> None:
        if any(destination(address).is_link_local for address in addresses):
            raise refusal(host, "is a link-local address")
        if any(map(is_this_machine, addresses)) and not self.is_instance_here:
            raise refusal(host, "is this machine, while the instance is not")


async def rule_after(redirect: httpx2.Response) -> StorageRule:
    """For an instance's answer that is still open. Its name alone may change, and its peer alone may be a proxy."""
    peer = redirect.extensions["network_stream"].get_extra_info("server_addr")
    if not peer or not is_this_machine(ip_address(peer[0])):
        return StorageRule(is_instance_here=False)
    return StorageRule(any(map(is_this_machine, await _addresses(redirect.url))))


async def checked_target(rule: StorageRule, current: httpx2.URL, location: str) -> httpx2.URL:
    """The address that `location` names, unless a download must not go there.

    This is all that can be checked for a proxy. A direct connection applies the rule again, to the address it uses.
    """
    try:
        target = current.join(location).copy_with(userinfo=b"")
    except httpx2.InvalidURL:
        raise refusal("an address", "is malformed") from None
    if target.scheme not in ("https", current.scheme) or not target.host:
        raise refusal(target.host or "an address", "is not reached by https")
    rule(target.host, await _addresses(target))
    return target


def refusal(host: str, why: str) -> Unsupported:
    """Names the host alone, since the rest of the address is a permit to read the file."""
    next_step = "Download it in a browser, or ask an administrator to check the address of the instance's storage"
    return Unsupported(f"The download is redirected to {host}, which {why}, so it was not followed", next_step)


async def _addresses(url: httpx2.URL) -> list[Address]:
    try:
        return await resolve(url.raw_host.decode())
    except OSError:  # a proxy may know the name; without one, the connection fails by itself
        return []
