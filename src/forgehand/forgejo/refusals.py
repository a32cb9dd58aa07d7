"""What the forge's refusals mean."""

import re
from urllib.parse import unquote

from forgehand.core.errors import Failure, Forbidden
from forgehand.core.http.responses import Response


class MissingScope(Forbidden):
    """The user may well have the right, but the token does not."""


def refusal(response: Response) -> Failure:
    """The error for a response that means the same on every path."""
    reason, status = response.reason("message"), response.status
    if status == 403 and (scopes := re.search(r"scope.*?((?:read|write):\w+)", reason)):
        next_step = "Make a token that has it"
        if not scopes[1].endswith((":repository", ":issue")):
            next_step += ", and that is not limited to chosen repositories"
        return MissingScope(f"The token lacks the scope {scopes[1]}", next_step, status=status)
    if is_over_quota(response):
        cause = f"The storage quota of {response.reason('username') or 'the owner'} is used up"
        return Forbidden(cause, "Delete something there, or ask an administrator for more", status=status)
    if status == 423:
        return Forbidden("The repository is archived", "Its owner must unarchive it first", status=status)
    return response.failure(reason)


def is_over_quota(response: Response) -> bool:
    return response.status == 413 and "quota" in response.reason("message")


def renamed_by(asked: str, response: Response) -> tuple[str, str] | None:
    """The old and new name, if the redirect is for a renamed repository or owner."""
    name = r"/api/v1/(?:repos/([^/]+/[^/?]+)|(?:users|orgs)/([^/?]+))"
    old, new = (re.search(name, url) for url in (asked, response.headers.get("location", "")))
    if not old or not new or old[0] == new[0]:
        return None
    return unquote(old[1] or old[2]), unquote(new[1] or new[2])
