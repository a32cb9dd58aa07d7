"""An OAuth client that takes each step by hand, so that a test can take a wrong one."""

import base64
import hashlib
import secrets
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2

from tests.signin.browsers import Forms

RETURN = "http://127.0.0.1:9/back"
ACCEPT = {"Accept": "application/json, text/event-stream"}


def forge_application(forge, *redirect_uris, confidential=True):
    fields = {"name": "forgehand", "redirect_uris": redirect_uris, "confidential_client": confidential}
    made = forge.admin.api("POST", "/user/applications/oauth2", fields)
    return {"FORGEJO_CLIENT_ID": made["client_id"], "FORGEJO_CLIENT_SECRET": made["client_secret"]}


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


class HandClient:
    def __init__(self, server, name="By hand", redirect_uri=RETURN):
        self.server, self.verifier, self.tokens = server, secrets.token_urlsafe(48), {}
        self.http = httpx2.Client(base_url=server, trust_env=False, timeout=120)
        facts = {"client_name": name, "redirect_uris": [redirect_uri], "token_endpoint_auth_method": "none"}
        self.id = self.http.post("/register", json=facts).raise_for_status().json()["client_id"]

    def address(self, **changes):
        challenge = base64.urlsafe_b64encode(hashlib.sha256(self.verifier.encode()).digest()).decode().rstrip("=")
        asked = {"response_type": "code", "client_id": self.id, "redirect_uri": RETURN, "state": "s"}
        asked |= {"code_challenge": challenge, "code_challenge_method": "S256", "resource": f"{self.server}/mcp"}
        return f"{self.server}/authorize?{urlencode(asked | changes)}"

    def begin(self, browser=None, **changes):
        return (browser or Forms(RETURN)).open(self.address(**changes))

    def code(self, account):
        """The user connects the first instance, a forge, in the way that the page offers."""
        browser = self.begin().press("[name=connect]", token0=account.token).agree_on_forge(account)
        return query_of(browser.press("[value=allow]").location)["code"]

    def exchange(self, code, **changes):
        asked = {"grant_type": "authorization_code", "code": code, "code_verifier": self.verifier}
        return self._token(asked | {"redirect_uri": RETURN} | changes)

    def refresh(self, token=None):
        return self._token({"grant_type": "refresh_token", "refresh_token": token or self.tokens["refresh_token"]})

    def signed_in(self, account):
        assert "access_token" in self.exchange(self.code(account))
        return self

    def call(self, tool, url="/mcp", /, **arguments):
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        headers = ACCEPT | {"Authorization": f"Bearer {self.tokens['access_token']}"}
        return self.http.post(url, json=request, headers=headers)

    def login(self, url="/mcp"):
        """Who the forge takes this client for, or else the refusal's status."""
        answer = self.call("get_current_user", url)
        return answer.text.partition("login: ")[2].partition("\\n")[0] if answer.is_success else answer.status_code

    def _token(self, fields):
        answer = self.http.post("/token", data={"client_id": self.id} | fields).json()
        self.tokens = answer if "access_token" in answer else self.tokens
        return answer
