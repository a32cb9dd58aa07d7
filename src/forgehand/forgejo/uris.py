"""The `forgejo://` templates. They are kept apart from their operations so that any resource can link to any other."""

from typing import Literal

from forgehand.core.operations import Resource

Kind = Literal["issue", "pr"]

_REPO = "forgejo://repo/{owner}/{repo}"
_NUMBER = "[0-9]+"
_SHA = {"sha": "[0-9a-fA-F]{7,64}"}

OWNER = Resource("forgejo://owner/{owner}")
REPO = Resource(_REPO)
COMMIT = Resource(_REPO + "/commit/{sha}", _SHA, {"sha": "ref"}, body="message")
STATUS = Resource(_REPO + "/commit/{sha}/status", _SHA, {"sha": "ref"})
ISSUE = Resource(_REPO + "/issue/{index}", {"index": _NUMBER})
PULL = Resource(_REPO + "/pr/{index}", {"index": _NUMBER})
COMMENT = Resource(
    _REPO + "/{kind}/{index}/comment/{id}",
    {"kind": "issue|pr", "index": _NUMBER, "id": _NUMBER},
    {"id": "comment_id"},
)

BY_KIND: dict[Kind, Resource] = {"issue": ISSUE, "pr": PULL}
