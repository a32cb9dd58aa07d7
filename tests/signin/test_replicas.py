"""Two replicas on one PostgreSQL, before a forge whose tokens expire in seconds."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

from tests.signin.clients import HandClient, forge_application
from tests.support.serving import running_replica

TOKEN_SECONDS = 8


def test_twenty_users_stay_signed_in_through_expiry_and_a_restart(start_forge, postgres, proxy, tmp_path):
    oauth = {"ACCESS_TOKEN_EXPIRATION_TIME": TOKEN_SECONDS, "INVALIDATE_REFRESH_TOKENS": "true"}
    front = proxy()
    with start_forge({"oauth2": oauth}) as forge, ThreadPoolExecutor(8) as threads:
        environment = {"FORGEJO_URL": forge.url, **forge_application(forge, f"{front.url}/callback/forgejo.default")}
        environment |= {"FORGEHAND_OAUTH_DATABASE": postgres, "FORGEHAND_OAUTH_KEY": "k" * 32}
        flags = ("--auth", "oauth", "--public-url", front.url)

        def two_replicas(stack):
            replicas = [stack.enter_context(running_replica(tmp_path / name, environment, *flags)) for name in "ab"]
            turns = itertools.cycle([proxy(replica.url.removesuffix("/mcp")) for replica in replicas])
            front.on("*", "", lambda request: replace(request, proxy=next(turns)).forward())

        def after_expiry():
            """Each client calls twice at once, so that both replicas want to renew the one grant."""
            time.sleep(TOKEN_SECONDS)
            return list(threads.map(HandClient.login, [client for client in clients for _ in "ab"]))[::2]

        users = [forge.add_user(f"user{number}") for number in range(20)]
        users.insert(0, users[0])  # with a second client
        with ExitStack() as stack:
            two_replicas(stack)
            clients = [HandClient(front.url).signed_in(user) for user in users]
            assert after_expiry() == [user.login for user in users]
        with ExitStack() as stack:
            two_replicas(stack)
            twice = [(client, client.tokens["refresh_token"]) for client in clients for _ in "ab"]
            assert all(
                "access_token" in answer for answer in threads.map(HandClient.refresh, *zip(*twice, strict=True))
            )
            assert all("access_token" in client.refresh() for client in clients)
            assert after_expiry() == [user.login for user in users]
            forge.admin.api("DELETE", f"/admin/users/{users[-1].login}")
            assert after_expiry() == [*(user.login for user in users[:-1]), 401]
