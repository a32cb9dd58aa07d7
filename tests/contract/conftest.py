import pytest

from tests.contract.forge_world import seeded_forge
from tests.contract.redmine_world import seeded_redmine


@pytest.fixture(scope="session")
def forgejo_world(gitea):
    return seeded_forge(gitea)


@pytest.fixture(scope="session")
def redmine_world(redmine):
    return seeded_redmine(redmine)


@pytest.fixture
def world(request, tool):
    found = request.getfixturevalue(f"{tool.backend.name}_world")
    if tool.name in found.lacking:
        pytest.skip(f"This version of the server has no API for {tool.name}")
    return found


@pytest.fixture
def front(proxy, world):
    """Stands before the world, and lets no write through."""
    held = proxy(world.url)
    held.on("*", "", world.hold)
    return held
