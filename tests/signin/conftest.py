import pytest

from tests.signin.postgres import running_postgres


@pytest.fixture
def postgres():
    with running_postgres() as address:
        yield address
