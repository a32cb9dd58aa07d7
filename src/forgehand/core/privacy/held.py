"""A write that waits for a person."""

from enum import StrEnum

import msgspec


class Decision(StrEnum):
    ONCE = "approved"
    FOR_THE_HOUR = "approved, and its place released for an hour"
    DECLINED = "declined"


class Hold(msgspec.Struct):
    id: str  # that of its entry in the journal
    time: float
    caller: str
    subject: str  # a digest of the exact write
    tool: str
    destinations: list[str]
    reasons: list[str]
    text: str  # what would be written, with credentials masked
    can_release_place: bool  # its only reason is what the caller has read lately
    owner: str  # as in the journal
    user: str | None = None
    client: str | None = None
    decided: str | None = None  # what was decided, and where


class WriteHeld(Exception):
    """Ends the call. It is no `Failure`, so that no operation takes it for one request's and goes on."""

    def __init__(self, hold: Hold) -> None:
        self.hold = hold
