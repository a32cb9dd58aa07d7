"""Where the forges differ. Each test runs on the live forge, and on what each real Forgejo was recorded to answer.

A test here must do the same in every run: no random names, no clock, and no request that goes round `site`.
"""

import os
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import httpx2
import pytest

from forgehand.sandbox.gitea import Account, Sandbox
from tests.support.forge import SeededRepo, product_of
from tests.support.proxy import running_proxy
from tests.support.recordings import ORIGIN, Player, Recorder, name_suffix, sources

RECORDED = Path(__file__).parent / "recorded"


@dataclass(frozen=True)
class Site:
    forge: Sandbox
    suffix: str  # keeps this test's names apart from the others'

    @property
    def product(self):
        return product_of(self.forge.admin)

    def user(self, name):
        return self.forge.add_user(f"{name}-{self.suffix}")


@pytest.fixture(params=sources(RECORDED, pytest.mark.forge))
def site(request):
    """A test that is marked `forge_settings` gets a forge of its own."""
    name = request.node.originalname
    with ExitStack() as stack:
        if request.param == "live":
            marker = request.node.get_closest_marker("forge_settings")
            start = request.getfixturevalue("start_forge")
            real = stack.enter_context(start(*marker.args)) if marker else request.getfixturevalue("gitea")
            front, admin = stack.enter_context(running_proxy(real.url)), real.admin
            local = {real.url: ORIGIN, real.url.partition("//")[2]: "recorded.test", str(real.folder): "/forge"}
            rule = Recorder(local | {admin.token: "admin"})
        else:
            front, admin = stack.enter_context(running_proxy()), Account("sandbox", "", "admin", None)
            rule = Player(RECORDED / request.param / f"{name}.jsonl")
        front.on("*", "", rule)
        client = stack.enter_context(httpx2.Client(base_url=f"{front.url}/api/v1", timeout=120))
        site = Site(Sandbox(front.url, Path(), replace(admin, client=client)), name_suffix(name))
        yield site
        if request.param != "live":
            rule.check()
        elif os.environ.get("FORGEHAND_TEST_RECORD"):
            rule.save(RECORDED / f"{site.product.name.lower()}-{site.product.version}" / f"{name}.jsonl")


@pytest.fixture
def developer(site):
    return site.user("developer")


@pytest.fixture
def reviewer(site):
    return site.user("reviewer")


@pytest.fixture
def repo(developer):
    return SeededRepo.create(developer, {"README.md": "# Sample\n"}, name="shop")


@pytest.fixture
def connect(connect, site, tmp_path):
    """The recordings hold no look-up of what is public."""
    settings = tmp_path / "settings.toml"
    settings.write_text(f'[forgejo.default]\nurl = "{site.forge.url}"\npublic = false\n')
    return partial(connect, config=str(settings))


@pytest.fixture
async def agent(connect, site, developer):
    return await connect(forge=(site.forge.url, developer.token), git="none")  # whose requests vary by its version
