"""Members as the users of a server with `--auth oauth`."""

from tests.signin.clients import HandClient, query_of


class SignIns:
    def __init__(self, server, members):
        self._clients = {member.secret: _signed_in(server, member) for member in members}
        self.refreshes = 0

    def headers(self, member):
        """With a token that the client has just refreshed."""
        tokens = self._clients[member.secret].refresh()
        self.refreshes += 1
        return {"Authorization": f"Bearer {tokens['access_token']}"}


def _signed_in(server, member):
    """To the forge by its OAuth, and to Redmine with a pasted key, since only Redmine 6.1 and later have OAuth."""
    client = HandClient(server)
    browser = client.begin().press("[name=connect]", token1=member.user.key).agree_on_forge(member.repo.account)
    assert "access_token" in client.exchange(query_of(browser.press("[value=allow]").location)["code"])
    return client
