"""An instance's answer, and what its status means."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from forgehand.core import errors
from forgehand.core.errors import Failure, OutcomeUnknown, Unauthenticated, Unavailable, UnreadableAnswer
from forgehand.core.http.retries import asked_pause
from forgehand.core.records import converted, without_nulls

Value = TypeVar("Value")

CHECK_BEFORE_RESENDING = "Read it back to see whether it was stored, and send it again only if it was not"

_SIGN_ON = re.compile(
    r"(?<![a-z])(log[_-]?in|sign[_-]?(in|on)|sso|saml|o?auth(orize)?|openid|oidc|cloudflareaccess)(?![a-z])", re.I
)
_OWN_ADDRESS = re.compile(r"/api/v1/|/projects/[^/]+/wiki/[^/]+$")  # in which people choose the words
_SIGNED_FOR_STORAGE = re.compile(r"[?&](X-Amz-Signature|X-Goog-Signature|sig)=", re.IGNORECASE)
_PASS_THE_PROXY = "Have any single sign-on proxy let the API and /attachments through, or set the headers it wants"


@dataclass(frozen=True)
class Response:
    source: str  # who answered, for messages
    method: str
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_page(self) -> bool:
        return bool(re.match(rb"\s*<[a-zA-Z!]", self.body))

    @property
    def target(self) -> str:
        """Where it redirects to, without the query, which may hold a secret."""
        return self.headers.get("location", "").partition("?")[0][:200]

    def decode(self, kind: type[Value], key: str | None = None) -> Value:
        """The body as a `Record`, or a list of them. `key` names the field that wraps it, if one does."""
        try:
            return converted(kind, self.json(), key)
        except Unavailable as failure:
            if self.method == "GET":
                raise
            raise UnreadableAnswer(failure.cause, CHECK_BEFORE_RESENDING) from None

    def json(self) -> object:
        """The body without its nulls, or None for a 204."""
        if not self.body.strip():
            if self.status == 204:
                return None
            cause = f"{self.source.capitalize()}'s answer arrived with no body"
            if self.method != "GET":
                raise UnreadableAnswer(cause, CHECK_BEFORE_RESENDING)
            raise Unavailable(cause, "Try again, and check any proxy in front of the instance")
        try:
            return json.loads(self.body, object_hook=without_nulls)
        except ValueError:
            cause = f"{self.source.capitalize()} answered with something other than JSON, such as a login page"
            if self.method != "GET":
                raise UnreadableAnswer(cause, CHECK_BEFORE_RESENDING) from None
            if self.is_page and re.search(rb"(?i)log ?in|sign[ -]?(in|on)|password|saml|oauth", self.body):
                raise sign_on_failure(self.source, "a login page") from None
            raise Unavailable(cause, "Check the instance's URL, and any proxy in front of it") from None

    def sign_on_failure(self) -> Failure | None:
        """For a refusal by something in front of the instance, whose API refuses with neither page nor redirect."""
        is_own = _OWN_ADDRESS.search(self.target) or _SIGNED_FOR_STORAGE.search(self.headers.get("location", ""))
        if self.status in (302, 303) and _SIGN_ON.search(self.target) and not is_own:
            return sign_on_failure(self.source, f"a redirect to the login page {self.target}")
        if self.status in (401, 403) and self.is_page:
            return sign_on_failure(self.source, f"a web page of status {self.status}, such as a login page,")
        if self.status in (400, 495, 496) and self.is_page and b"SSL certificate" in self.body:  # as nginx words it
            cause = f"The proxy before {self.source} wants a client certificate that it knows"
            return Unauthenticated(cause, "Set client_cert in the instance's table of the settings file")
        return None

    def reason(self, key: str) -> str:
        """The instance's own words for a refusal, from that JSON field or plain text. Never an HTML page."""
        try:
            said = json.loads(self.body).get(key) or ""
        except (ValueError, AttributeError):
            if re.search(rb"<[a-zA-Z!]", self.body):
                return ""
            said = self.body.decode(errors="replace")
        if isinstance(said, list):
            said = "; ".join(map(str, said))
        return " ".join(str(said).split())[:600]

    def failure(self, reason: str = "") -> Failure:
        """What this status means anywhere. A back end says more where it knows more."""
        kind, next_step = _MEANINGS.get(self.status, (Unavailable, "Try again later"))
        if 300 <= self.status < 400:
            reason = f"it redirects to {self.target}"
            next_step = "Set the instance's URL to its final address"
        elif self.status >= 500 and self.method != "GET":
            kind = OutcomeUnknown
            next_step = CHECK_BEFORE_RESENDING
        elif self.status in (429, 503) and (pause := asked_pause(self.headers)):
            next_step = f"Wait {pause:.0f} s, then try again"
        cause = f"{self.source.capitalize()} answered {self.status}"
        if reason:
            cause += f": {reason}"
        return kind(cause, next_step, status=self.status)


def sign_on_failure(source: str, sent: str) -> Failure:
    return Unauthenticated(f"Something sent {sent} in place of {source}'s answer", _PASS_THE_PROXY)


_MEANINGS: dict[int, tuple[type[Failure], str]] = {
    400: (errors.InvalidInput, "Correct the arguments"),
    401: (errors.Unauthenticated, "Check that the token is set and still valid"),
    403: (errors.Forbidden, "Ask for the right, or use a token that has it"),
    404: (errors.NotFound, "Check the names and ids"),
    405: (errors.Unsupported, "Check that this version of the product offers it"),
    407: (errors.Unauthenticated, "Put the proxy's user name and password in its URL"),
    409: (errors.Conflict, "Read it again, then retry"),
    412: (errors.Conflict, "Settle that first, then retry"),
    413: (errors.InvalidInput, "It is larger than the instance or its quota allows"),
    422: (errors.InvalidInput, "Correct the arguments"),
    429: (errors.RateLimited, "Wait, then try again"),
}
