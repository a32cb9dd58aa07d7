"""A write that waits for a person."""

from enum import StrEnum

import msgspec


class Decision(StrEnum):
    ONCE = "approved"
    FOR_THE_HOUR = "approved, and its place released for an hour"
    DECLINED = "declined"

    @property
    def label(self) -> str:
        """As a person is offered it."""
        return {
            Decision.ONCE: "Approve this write",
            Decision.FOR_THE_HOUR: "Approve, and release this place for an hour",
            Decision.DECLINED: "Decline",
        }[self]

    @property
    def confirmation(self) -> str:
        next_step = "" if self is Decision.DECLINED else " Tell the agent to repeat its call."
        return f"The write is {self}.{next_step}"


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
    accounts: dict[str, str]  # as in `Caller`
    user: str | None = None
    client: str | None = None
    decision: Decision | None = None
    decided: str | None = None  # what was decided, and where

    @property
    def cause(self) -> str:
        return f"This write would go to a public place, {', '.join(self.destinations)}. {'. '.join(self.reasons)}"

    @property
    def choices(self) -> list[Decision]:
        return [choice for choice in Decision if self.can_release_place or choice is not Decision.FOR_THE_HOUR]


class WriteHeld(Exception):
    """Ends the call. It is no `Failure`, so that no operation takes it for one request's and goes on."""

    def __init__(self, hold: Hold) -> None:
        self.hold = hold
