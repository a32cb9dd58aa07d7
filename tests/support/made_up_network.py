"""Names and addresses that exist only in a test. Whatever address is dialled, the socket goes to loopback."""

import socket
from ipaddress import ip_address

import httpcore2


class MadeUpNetwork:
    def __init__(self, monkeypatch):
        self.names = {}  # the addresses that each lookup of a name gives; the last answer stays
        self.unreachable = set()
        self.dialled = []
        connect_tcp = httpcore2.AnyIOBackend.connect_tcp

        async def to_loopback(backend, host, port, **options):
            address = self._lookup(host)[0]
            self.dialled.append(address)
            if address in self.unreachable:
                raise httpcore2.ConnectError("unreachable")
            return await connect_tcp(backend, "127.0.0.1", port, **options)

        monkeypatch.setattr(httpcore2.AnyIOBackend, "connect_tcp", to_loopback)
        monkeypatch.setattr(socket, "getaddrinfo", self._getaddrinfo)
        monkeypatch.setenv("no_proxy", "*")

    def _getaddrinfo(self, host, port, *options, **named):
        name = host.decode() if isinstance(host, bytes) else host
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (address, port or 0)) for address in self._lookup(name)]

    def _lookup(self, name):
        if answers := self.names.get(name):
            return answers.pop(0) if len(answers) > 1 else answers[0]
        try:
            return [str(ip_address(name))]
        except ValueError:
            raise socket.gaierror(socket.EAI_NONAME, "Name not known") from None
