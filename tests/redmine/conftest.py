import pytest

from tests.support.redmine import Board


@pytest.fixture
def board(redmine):
    """A new project whose issues have a custom field of every format."""
    return Board(redmine, redmine.add_project(with_fields=True))


@pytest.fixture
async def manager(connect, redmine):
    """The agent of a Manager, who is no administrator."""
    return await connect(redmine=(redmine.url, redmine.manager.key))


@pytest.fixture
def setting(redmine):
    """Changes a setting of the site for one test."""
    old = {}

    def change(name, value):
        old.setdefault(name, redmine.ruby(f"Setting.{name}"))
        redmine.ruby(f"Setting.{name} = '{value}'")

    yield change
    for name, value in old.items():
        redmine.ruby(f"Setting.{name} = '{value}'")
