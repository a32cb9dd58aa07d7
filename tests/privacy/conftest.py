import pytest

from tests.support.forge import SeededRepo


@pytest.fixture
def public(developer):
    return SeededRepo.create(developer, {"README.md": "# Open\n"}, private=False)
