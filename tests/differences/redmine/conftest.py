"""Where versions of Redmine differ. Each test runs on the live one, and on what newer ones were recorded to answer.

A test here must do the same in every run: no random names, no clock, and no request that goes round `site`.
"""

from pathlib import Path

import pytest

from tests.differences.recorded_redmine import recorded_site
from tests.support.recordings import sources

RECORDED = Path(__file__).parent / "recorded"


@pytest.fixture(params=sources(RECORDED, pytest.mark.redmine))
def site(request):
    """A `RedmineServer` with people of this test's own."""
    yield from recorded_site(request, RECORDED)
