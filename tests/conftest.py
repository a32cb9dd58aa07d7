"""Fixtures. Each server starts when a test first needs it, and is shared: make your own data on it."""

import gc
import os
import secrets
import subprocess
from contextlib import AsyncExitStack, ExitStack, contextmanager

import httpx2
import pytest
from hypothesis import HealthCheck, settings

from forgehand.sandbox.gitea import forge_binary, running_forge
from tests.support.agent import connected
from tests.support.forge import SeededRepo, product_of, with_direct_hooks
from tests.support.proxy import running_proxy
from tests.support.redmine import running_redmine
from tests.support.specification import Specification

SPECIFICATION = pytest.StashKey()

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        # The contract tests pick their server by the tool.
        backend = item.callspec.params["tool"].backend.name if "world" in item.fixturenames else None
        if "start_forge" in item.fixturenames or backend == "forgejo":
            item.add_marker(pytest.mark.forge)
        if "redmine" in (*item.fixturenames, backend):
            item.add_marker(pytest.mark.redmine)
        if item.get_closest_marker("forge") or item.get_closest_marker("redmine"):
            item.add_marker(pytest.mark.live)


def pytest_collection_finish():
    """Spares the garbage collector from walking thousands of collected tests again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def _data_folder_of_the_test(_own_data_folder, tmp_path_factory, monkeypatch):
    """What one test has read must not hold another's writes."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.getbasetemp() / "data" / secrets.token_hex(8)))


@pytest.fixture(scope="session", autouse=True)
def _own_data_folder(tmp_path_factory):
    """Keeps the tests out of the user's own journal, and so too each server that gets an environment of its own."""
    folder, start = str(tmp_path_factory.mktemp("data")), subprocess.Popen.__init__
    home = os.environ.get("HOME")

    def start_apart(self, *arguments, env=None, **options):
        if env and {"FORGEJO_URL", "REDMINE_URL"} & env.keys() and env.get("HOME", home) == home:
            env = {"XDG_DATA_HOME": os.environ["XDG_DATA_HOME"], **env}
        start(self, *arguments, env=env, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", folder)
        patch.setattr(subprocess.Popen, "__init__", start_apart)
        yield


@pytest.fixture(scope="session")
def start_forge(tmp_path_factory, pytestconfig):
    """A context manager for a real forge, with `settings` for its app.ini."""

    @contextmanager
    def start(settings=None, **options):
        cap = os.environ.get("FORGEHAND_TEST_PAGE_CAP")
        settings = ({"api": {"MAX_RESPONSE_ITEMS": cap}} if cap else {}) | (settings or {})
        binary, folder = forge_binary(), tmp_path_factory.mktemp("forge")
        with running_forge(binary, folder, settings=with_direct_hooks(binary, folder) | settings, **options) as sandbox:
            pytestconfig.stash[SPECIFICATION] = Specification(httpx2.get(f"{sandbox.url}/swagger.v1.json").json())
            yield sandbox

    return start


@pytest.fixture(scope="session")
def gitea(start_forge):
    """The forge under test: Gitea, or whatever FORGEHAND_FORGE_BINARY names."""
    with start_forge() as sandbox:
        yield sandbox


@pytest.fixture(scope="session")
def product(gitea):
    return product_of(gitea.admin)


@pytest.fixture(scope="session")
def developer(gitea):
    """The plain forge user whose token `agent` holds."""
    return gitea.add_user("developer")


@pytest.fixture(scope="session")
def reviewer(gitea):
    """A second plain forge user, with no rights until a test shares a repository."""
    return gitea.add_user("reviewer")


@pytest.fixture
def repo(developer):
    """A new repository with one commit."""
    return SeededRepo.create(developer, {"README.md": "# Sample\n"})


@pytest.fixture(scope="session")
def redmine(tmp_path_factory):
    with running_redmine(tmp_path_factory.mktemp("redmine")) as server:
        yield server


@pytest.fixture
def project(redmine):
    return redmine.add_project()


@pytest.fixture
async def connect(tmp_path, monkeypatch):
    """Makes an `Agent` from `forge=(url, token)`, `redmine=(url, key)` and flags such as `access`."""
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):  # or each agent would spend 40 ms on the machine's authorities
        monkeypatch.delenv(name, raising=False)
    async with AsyncExitStack() as stack:

        async def make(forge=(), redmine=(), **flags):
            environment = dict(zip(("FORGEJO_URL", "FORGEJO_ACCESS_TOKEN"), forge, strict=False))
            environment |= zip(("REDMINE_URL", "REDMINE_API_KEY"), redmine, strict=False)
            flags = {"access": "full", "cache_dir": str(tmp_path / "cache"), **flags}
            return await stack.enter_async_context(connected(environment, **flags))

        yield make


@pytest.fixture
async def agent(connect, gitea, developer):
    return await connect(forge=(gitea.url, developer.token))


@pytest.fixture
async def redmine_agent(connect, redmine):
    return await connect(redmine=(redmine.url, redmine.developer.key))


@pytest.fixture
def proxy():
    """Starts proxies: `proxy(gitea.url)` stands before a real server, and `proxy()` is a stub."""
    with ExitStack() as stack:
        yield lambda upstream=None, prefix="", tls=None: stack.enter_context(running_proxy(upstream, prefix, tls))


@pytest.fixture(autouse=True)
def sent(request, monkeypatch):
    """The requests that the server has sent. With a real forge, each must be in that forge's specification."""
    requests, everything = [], []  # a test may clear the first
    send = httpx2.AsyncClient.send

    async def recording(self, request, **options):
        requests.append(request)
        everything.append(request)
        return await send(self, request, **options)

    monkeypatch.setattr(httpx2.AsyncClient, "send", recording)
    yield requests
    if "start_forge" in request.fixturenames and not request.node.get_closest_marker("beyond_specification"):
        to_forge = [one for one in everything if "/api/v1/" in one.url.path]
        departures = {found for one in to_forge for found in request.config.stash[SPECIFICATION].departures(one)}
        known = tuple(marker.args[0] for marker in request.node.iter_markers("undescribed"))
        assert not {departure for departure in departures if not departure.endswith(known)}
