"""What the journal holds. These fields are the stored format: add one with a default, and never rename one."""

from enum import StrEnum
from typing import Any

import msgspec


class Outcome(StrEnum):
    DONE = "done"
    PARTLY = "partly done"
    REFUSED = "refused"
    HELD = "held"
    UNKNOWN = "outcome unknown"

    @property
    def may_have_stored(self) -> bool:
        return self not in (Outcome.REFUSED, Outcome.HELD)


class Action(StrEnum):
    MADE = "made"
    CHANGED = "changed"
    REMOVED = "removed"
    SENT = "sent"  # a request of which no values are known, such as one that starts a workflow
    PREPARED = "prepared"  # an upload that nothing refers to yet, so there is nothing to undo


class Item(msgspec.Struct, omit_defaults=True):
    """One thing that a call wrote to. Until the write is verified, `after` holds what was intended."""

    action: Action
    what: str  # such as "issue #7"
    kind: str | None = None  # names the `Subject` that can undo it
    address: dict[str, Any] = {}  # what that subject needs to find it
    before: dict[str, Any] = {}
    after: dict[str, Any] = {}
    by_member: list[str] = []  # the list fields that it added to or took from, and did not replace
    one_way: str | None = None  # what an undo cannot take back, and why
    url: str | None = None
    place: str | None = None  # the repository's full name, or the project's id or identifier
    place_name: str | None = None  # for people, where `place` may be a number
    issue_id: int | None = None  # the Redmine issue that it is or belongs to
    requests: list[str] = []
    outcome: Outcome = Outcome.UNKNOWN
    restored: list[str] = []  # the fields that an undo has put back
    is_undone: bool = False
    outsiders: dict[str, str] = {}  # the fields that held an outsider's text, with whose it was
    is_private: bool = False  # it held a text that the public could not read, whatever its place is

    def stored(self, after: dict[str, Any]) -> None:
        """Records what the server was seen to hold, even if the call then fails because that is not what it asked."""
        self.after = after
        self.outcome = Outcome.DONE

    def found_as(self, made: "Item") -> None:
        """Completes the item of a new thing, once the server has given that an address."""
        self.what, self.kind, self.address, self.url = made.what, made.kind, made.address, made.url
        self.place = made.place or self.place
        self.one_way = made.one_way or self.one_way
        self.stored(made.after)

    @property
    def counts(self) -> bool:
        """Whether it may have changed anything that people see."""
        return self.outcome.may_have_stored and self.action is not Action.PREPARED


class User(msgspec.Struct, frozen=True):
    id: int
    login: str


class Change(msgspec.Struct, omit_defaults=True):
    """One call that sent a write."""

    id: str
    time: float
    tool: str
    backend: str
    url: str  # the instance's
    owner: str  # a digest that stands for the user on that instance
    user: str | None = None
    client: str | None = None
    outcome: Outcome = Outcome.UNKNOWN
    needs_full_access: bool = False
    one_way: str | None = None  # why no call of this tool can be undone
    decision: str | None = None  # why it was held, and who released it
    undoes: str | None = None
    was_undone: bool = False  # at least in part
    undone_by: str | None = None  # None also if the undo found everything as before

    @property
    def awaits_undo(self) -> bool:
        """Whether an undo with no id may mean this one. Repeated undos go back in time, and do not undo each other."""
        return self.outcome.may_have_stored and not self.undoes and not self.was_undone


class Entry(msgspec.Struct):
    change: Change
    items: list[Item]
