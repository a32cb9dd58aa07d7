"""What is answered while the SDK loads is what the SDK would answer."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from mcp_types.version import KNOWN_PROTOCOL_VERSIONS

from forgehand.core.config.settings import load_settings
from forgehand.core.operations.registry import Registry
from forgehand.server.greeting import Greeter
from tests.server.wire import Session
from tests.support.samples import serve_one_issue

# With the argument `early`, the SDK is not imported before SIGUSR1. Without it, the SDK answers all.
SERVER = """
import asyncio, os, signal, sys
from forgehand.core.config.settings import load_settings
from forgehand.core.operations.dispatch import Dispatcher
from forgehand.server.greeting import EarlyInput, Greeter

dispatcher, early = Dispatcher(load_settings({}, os.environ)), None
if sys.argv[1:]:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    early = EarlyInput(Greeter(dispatcher.registry))
    signal.sigwait([signal.SIGUSR1])
    assert "mcp" not in sys.modules
from forgehand.server.stdio import serve_stdio
asyncio.run(serve_stdio(dispatcher, early))
"""
HANDSHAKE = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


@contextmanager
def serving(environment, *arguments):
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", SERVER, *arguments], env=environment, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("revision", "name"),
    [
        *((one, "test") for one in KNOWN_PROTOCOL_VERSIONS),
        ("2025-11-25", "opencode"),
        ("2026-07-28", "codex-mcp-client"),
    ],
)
def test_early_answers_are_the_sdks_and_none_comes_twice(proxy, revision, name):
    environment = serve_one_issue(proxy())
    with serving(environment) as plain, serving(environment, "early") as quick:
        sdk, greeted = Session(plain, revision, name), Session(quick, revision, name)
        assert greeted.open() == sdk.open()
        assert greeted.ask("tools/list") == sdk.ask("tools/list")

        quick.send_signal(signal.SIGUSR1)
        read = {"name": "getIssue", "arguments": {"issueId": 7}}
        assert greeted.ask("tools/call", **read) == sdk.ask("tools/call", **read)
        assert greeted.ask("tools/list") == sdk.ask("tools/list")
        assert quick.communicate(timeout=60)[0] == b"" and quick.returncode == 0


@pytest.mark.parametrize(
    "request_",
    [
        {"method": "tools/list"},
        {"method": "initialize", "params": HANDSHAKE | {"protocolVersion": "2031-01-01"}},
        {"method": "initialize", "params": HANDSHAKE | {"clientInfo": None}},
        {"method": "initialize", "params": HANDSHAKE, "id": None},
        {"method": "initialize", "params": [1]},
        {"method": "server/discover", "params": {"_meta": {}}},
    ],
)
def test_anything_unusual_is_left_to_the_sdk_with_all_that_follows(request_):
    greeter = Greeter(Registry(load_settings({}, {"REDMINE_URL": "http://127.0.0.1:9"})))
    assert greeter.reply_to("[not json") is None
    assert greeter.reply_to(json.dumps({"jsonrpc": "2.0", "id": 1} | request_)) is None
    assert greeter.reply_to(json.dumps({"jsonrpc": "2.0", "id": 2, "method": "tools/list"})) is None
