"""A loopback proxy for faults and for Forgejo's different answers. With no upstream it is a stub."""

import json
import re
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import httpx2

HOP_HEADERS = {
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "content-encoding",
    "accept-encoding",
}
_AUTHORITIES = httpx2.create_ssl_context()  # slow to load, so all proxies share them


@dataclass
class Answer:
    status: int = 200
    body: object = b""  # bytes, or anything to send as JSON
    headers: dict = field(default_factory=dict)
    cut_after: int | None = None  # break the connection after this many bytes of the body
    has_length: bool = True  # otherwise only the end of the connection ends the body

    @classmethod
    def of_json(cls, value):
        return cls(200, json.dumps(value).encode(), {"content-type": "application/json"})

    def json(self):
        return json.loads(self.body)


@dataclass
class Request:
    method: str
    target: str
    headers: dict  # with names in lower case
    body: bytes
    proxy: "Proxy"

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2]))

    def json(self):
        return json.loads(self.body)

    def forward(self):
        """The real server's answer."""
        target = re.sub("^http://[^/]+", "", self.target)  # as a client words it for a forward proxy
        if self.proxy.upstream is None or not target.startswith(self.proxy.prefix):
            return Answer(404, {"message": "not found"})
        url = self.proxy.upstream + target.removeprefix(self.proxy.prefix)
        headers = {
            name: value for name, value in self.headers.items() if name not in HOP_HEADERS - {"content-encoding"}
        }
        real = self.proxy.client.send(httpx2.Request(self.method, url, headers=headers, content=self.body))
        kept = {name: value for name, value in real.headers.items() if name not in HOP_HEADERS}
        return Answer(real.status_code, real.content, kept)


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, upstream, prefix, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.prefix = upstream, prefix
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}{prefix}"
        if tls:
            # Not while accepting, or a client that connects and says nothing would stop the proxy.
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.client = httpx2.Client(timeout=120, verify=_AUTHORITIES)
        self.requests = []
        self.closing = threading.Event()
        self._rules = []

    def on(self, method, pattern, answer, *, times=None):
        """Answers the matching paths with an `Answer`, or with a function of the request that returns one.

        A function that returns None drops the connection. The newest rule wins.
        """
        self._rules.insert(0, [method, re.compile(pattern), answer, times])

    def handle_error(self, request, client_address):
        if not self.closing.is_set():  # closing cuts off the requests that were being forwarded
            super().handle_error(request, client_address)

    def silence(self, request):
        """An answer that never comes."""
        self.closing.wait()

    def answer(self, request):
        self.requests.append(request)
        for rule in self._rules:
            method, pattern, answer, times = rule
            if method in (request.method, "*") and pattern.search(request.path) and times != 0:
                rule[3] = times and times - 1
                return answer(request) if callable(answer) else answer
        return request.forward()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # such as a handshake that a test means to fail
            super().handle()

    def serve(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        is_chunked = "transfer-encoding" in self.headers
        while is_chunked and (chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]):
            body += chunk
        headers = {name.lower(): value.strip() for name, value in self.headers.items()}
        answer = self.server.answer(Request(self.command, self.path, headers, body, self.server))
        with suppress(OSError):
            if answer is not None:
                self.send(answer)
            if answer is None or answer.cut_after is not None or not answer.has_length:
                self.close_connection = True
                self.connection.shutdown(socket.SHUT_RDWR)

    def send(self, answer):
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.send_response_only(answer.status)
        framing = {"content-length": len(body)} if answer.has_length else {"connection": "close"}
        for name, value in (answer.headers | framing).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body[: answer.cut_after])

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = serve  # noqa: N815


@contextmanager
def running_proxy(upstream=None, prefix="", tls=None):
    with Proxy(upstream, prefix, tls) as proxy, proxy.client:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.closing.set()
            proxy.shutdown()
