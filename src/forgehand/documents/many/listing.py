"""What a back end hands to a search of many files."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from forgehand.core.errors import Failure
from forgehand.core.operations import Call
from forgehand.snapshot.downloads import RemoteFile

WITHHELD = "It is an outsider's, and this server's --outsiders hide withholds it"


@dataclass(frozen=True)
class Listed:
    """A file that the instance has shown to the caller in this call, which proves that they may read it."""

    on: dict[str, Any]  # what it is attached to, as the reading tool's arguments
    id: int
    name: str  # marked or withheld if it is an outsider's
    remote: Callable[[], RemoteFile]  # raises if the file is not to be read


@dataclass
class Listing:
    files: list[Listed] = field(default_factory=list)
    not_listed: list[str] = field(default_factory=list)  # the places that may hold more, each with the cause


def cause_of(call: Call, failure: Failure) -> str:
    """For a reply. The dispatcher takes secrets out of errors only."""
    cause = failure.cause
    for secret in call.secrets:
        cause = cause.replace(secret, "[secret]")
    return cause
