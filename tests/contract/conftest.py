import pytest

from tests.contract.forge_world import forge_world


@pytest.fixture(scope="session")
def forgejo_world(gitea):
    return forge_world(gitea)


@pytest.fixture
def world(request, tool):
    return request.getfixturevalue(f"{tool.backend.name}_world")


@pytest.fixture
def front(proxy, world):
    """Stands before the world, and lets no write through."""
    held = proxy(world.url)
    held.on("*", "", world.hold)
    return held
