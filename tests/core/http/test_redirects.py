"""The rule alone: nothing here connects to anything."""

import pytest
from httpx2 import URL

from forgehand.core.errors import Unsupported
from forgehand.core.http.redirects import StorageRule, checked_target

pytestmark = pytest.mark.anyio

REMOTE, LOCAL = URL("https://192.0.2.1/a"), URL("http://127.0.0.1/a")
RULES = {REMOTE: StorageRule(is_instance_here=False), LOCAL: StorageRule(is_instance_here=True)}


@pytest.mark.parametrize(
    ("origin", "location", "why"),
    [
        (REMOTE, "http://192.0.2.2/file", "not reached by https"),
        (REMOTE, "https://127.0.0.1/file", "this machine"),
        (REMOTE, "https://localhost/file", "this machine"),
        (REMOTE, "https://0.0.0.0/file", "this machine"),
        (REMOTE, "https://[::ffff:127.0.0.1]/file", "this machine"),
        (LOCAL, "http://169.254.1.1/file", "link-local"),
        (LOCAL, "http://[64:ff9b::169.254.1.1]/file", "link-local"),
        (LOCAL, "http://[2002:a9fe:101::]/file", "link-local"),
        (LOCAL, "http://[fe80::1]/file", "link-local"),
    ],
)
async def test_where_a_download_never_goes(origin, location, why):
    with pytest.raises(Unsupported, match=why):
        await checked_target(RULES[origin], origin, location)


async def test_where_it_may_go():
    assert await checked_target(RULES[REMOTE], REMOTE, "//user:word@192.0.2.2/b?c=%2F") == "https://192.0.2.2/b?c=%2F"
    assert await checked_target(RULES[LOCAL], LOCAL, "http://127.0.0.1:9/b") == "http://127.0.0.1:9/b"
