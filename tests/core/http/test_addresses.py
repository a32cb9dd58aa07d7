"""The address that a download really connects to. Every socket goes to a stub on loopback."""

from ipaddress import ip_address

import pytest

from forgehand.core.config.instances import REDMINE, Instance
from forgehand.core.config.network import Network
from forgehand.core.config.settings import Settings
from forgehand.core.errors import Unavailable, Unsupported
from forgehand.core.http.addresses import is_public
from forgehand.core.http.connection import Connection
from forgehand.core.http.state import SharedState
from tests.support.made_up_network import MadeUpNetwork
from tests.support.proxy import Answer

NOT_PUBLIC = "0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.2 169.254.1.1 172.16.0.1 192.0.0.9 192.0.2.1 192.88.99.1 192.168.0.1"
NOT_PUBLIC += " 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255"


@pytest.mark.parametrize("form", ["{}", "::ffff:{}", "64:ff9b::{}"])
def test_an_ipv4_address_is_judged_alike_in_each_form(form):
    assert is_public(ip_address(form.format("11.0.0.1")))
    assert [address for address in NOT_PUBLIC.split() if is_public(ip_address(form.format(address)))] == []


def test_ipv6_is_public_only_as_plain_global_unicast():
    others = ":: ::1 ::10.0.0.1 ::ffff:0:a00:1 64:ff9b:1::1 2001::1 2001:db8::1 2002:a00:1:: 2002:b00:1:: 3fff::1"
    others += " fc00::1 fe80::1%1 fec0::1 ff0e::1"
    assert [address for address in others.split() if is_public(ip_address(address))] == []
    assert is_public(ip_address("2a00::1"))


@pytest.fixture
def network(monkeypatch):
    return MadeUpNetwork(monkeypatch)


@pytest.fixture
def stub(proxy):
    """Both the instance and its storage."""
    stub = proxy()
    location = f"http://storage.test:{stub.server_port}/stored"
    stub.on("GET", "/file", Answer(302, headers={"location": location}, has_length=False))
    stub.on("GET", "/stored", Answer(200, b"content"))
    return stub


async def download(stub, proxy=None):
    instance = Instance(REDMINE, "main", f"http://instance.test:{stub.server_port}", network=Network(proxy=proxy))
    shared = SharedState()
    try:
        async with Connection(instance, None, Settings(), shared).download("/file") as answer:
            return await answer.aread()
    finally:
        await shared.aclose()


@pytest.mark.parametrize(
    ("instance", "later", "why"),
    [
        ("127.0.0.1", "169.254.1.1", "link-local"),
        ("127.0.0.1", "::ffff:169.254.1.1", "link-local"),
        ("192.0.2.1", "127.0.0.1", "this machine"),
    ],
)
async def test_a_name_that_changes_after_the_first_look_is_refused(network, stub, instance, later, why):
    network.names = {"instance.test": [[instance]], "storage.test": [["192.0.2.2"], [later]]}
    with pytest.raises(Unsupported, match=why):
        await download(stub)
    assert network.dialled == [instance]


async def test_an_instance_cannot_claim_afterwards_to_be_on_this_machine(network, stub, monkeypatch):
    monkeypatch.setattr("httpcore2._backends.anyio.AnyIOStream.get_extra_info", remote_peer)
    network.names = {"instance.test": [["192.0.2.1"], ["127.0.0.1"]], "storage.test": [["127.0.0.1"]]}
    with pytest.raises(Unsupported, match="this machine"):
        await download(stub)


def remote_peer(stream, name):
    return {"server_addr": ("192.0.2.1", 80)}.get(name)


@pytest.mark.parametrize(("instance", "storage"), [("192.0.2.1", "10.0.0.1"), ("127.0.1.1", "127.0.0.1")])
async def test_the_checked_address_is_the_one_dialled(network, stub, instance, storage):
    both = ["192.0.2.9", storage]
    network.names = {"instance.test": [[instance]], "storage.test": [both, both, ["169.254.1.1"]]}
    network.unreachable = {"192.0.2.9"}
    assert await download(stub) == b"content"
    assert network.dialled == [instance, *both]
    assert stub.requests[-1].headers["host"].startswith("storage.test:")


async def test_an_unknown_storage_is_named(network, stub):
    network.names = {"instance.test": [["192.0.2.1"]]}
    with pytest.raises(Unavailable, match=r"storage\.test: the host name is not known"):
        await download(stub)


async def test_a_proxy_on_this_machine_is_used_and_opens_no_way_to_it(network, stub):
    assert await download(stub, proxy=stub.url) == b"content"  # with names that only the proxy knows
    network.names = {"storage.test": [["127.0.0.1"]]}
    with pytest.raises(Unsupported, match="this machine"):
        await download(stub, proxy=stub.url)
