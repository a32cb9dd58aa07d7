"""Keeps a write from replacing a text that has changed since the caller read it. No back end has such a guard.

A caller can pass the digest that came with the read. Otherwise this process goes by what it last showed that token.
"""

import hashlib
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass

from forgehand.core.errors import Conflict

MOST_REMEMBERED = 5_000


def digest(text: str | None) -> str:
    return hashlib.sha256((text or "").encode(errors="replace")).hexdigest()[:8]


@dataclass(frozen=True)
class SeenTexts:
    """Each text goes by its name in a message, such as "The body of #7"."""

    _digests: OrderedDict[Hashable, str]
    _scope: str

    def note(self, name: str, text: str | None) -> None:
        self._digests[self._scope, name] = digest(text)
        self._digests.move_to_end((self._scope, name))
        if len(self._digests) > MOST_REMEMBERED:
            self._digests.popitem(last=False)

    def advance(self, name: str, old: str | None, new: str) -> None:
        """Notes a change of the caller's own, unless they knew an earlier version than `old`."""
        if old is None or self._digests.get((self._scope, name)) in (None, digest(old)):
            self.note(name, new)

    def has(self, name: str) -> bool:
        return (self._scope, name) in self._digests

    def require_unchanged(self, name: str, text: str | None, read_with: str, given: str | None = None) -> None:
        expected = (given or "").strip().lower() or self._digests.get((self._scope, name))
        if expected not in (None, digest(text)):
            cause = f"{name} has changed since it was read, so it was not replaced"
            raise Conflict(cause, f"Read it again with {read_with}, and keep what was changed")


def body_of(index: int) -> str:
    return f"The body of #{index}"
