"""Where the text that one call reads comes from. The clients fill this in, so that no operation can forget to."""

import asyncio
import hashlib
import re
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass, field
from enum import Enum

from forgehand.core.privacy.markup import Markup, without_hidden
from forgehand.core.replies import Altered

OUTSIDERS_TEXT = "[withheld: an outsider's text]"
_LEAST_PRIVATE_CHARACTERS = 12
_WITHHELD = re.compile(r"\[withheld: [^\[\]]*\]")


class Audience(Enum):
    PUBLIC = "public"
    PRIVATE = "private"
    UNKNOWN = "unknown"  # counts as private when read, and as public when written to

    @property
    def may_be_public(self) -> bool:
        return self is not Audience.PRIVATE


@dataclass(frozen=True)
class Copy:
    """Something private that a write carries, though its arguments only name it."""

    source: str
    digest: str  # of the content, so that an approval does not cover a later version


@dataclass
class Reading:
    """A place is named as people know it, such as "acme/web" or "a private note on Redmine's #7"."""

    hides_outsiders: bool = False
    public: dict[str, None] = field(default_factory=dict)
    private: dict[str, None] = field(default_factory=dict)
    outsiders: dict[str, None] = field(default_factory=dict)  # such as "eve in acme/web"
    unsigned: dict[str, None] = field(default_factory=dict)  # outsiders whose text has no author beside it, as a diff
    public_texts: list[str] = field(default_factory=list)  # tell the public part of a reply that has both
    outsiders_texts: dict[str, str] = field(default_factory=dict)  # that a write has met, with whose each is
    withheld: dict[str, tuple[str, str]] = field(default_factory=dict)  # by marker: whose it is, and the text
    copies: list[Copy] = field(default_factory=list)
    _look_ups: list[asyncio.Future[object]] = field(default_factory=list)

    def note(self, place: str, audience: Audience, texts: Iterable[str] = ()) -> None:
        """`texts` are what was read there."""
        if audience is Audience.PUBLIC:
            self.public[place] = None
            self.public_texts += texts
        else:
            self.private[place] = None

    def include(self, earlier: "Reading") -> None:
        """For a reply that shows what an earlier call has read."""
        self.public |= earlier.public
        self.private |= earlier.private
        self.outsiders |= earlier.outsiders
        self.unsigned |= earlier.unsigned
        self.public_texts += earlier.public_texts
        self.outsiders_texts |= earlier.outsiders_texts
        self.withheld |= earlier.withheld

    def is_private_part(self, text: str) -> bool:
        """Whether a text was met only in private, such as in a draft. A short one may be a status or a name."""
        return bool(self.private) and len(text) >= _LEAST_PRIVATE_CHARACTERS and text not in self.public_texts

    def note_outsider(self, whose: str) -> None:
        self.outsiders[whose] = None

    def note_unsigned(self, author: str, whose: str) -> None:
        self.unsigned[author] = None
        self.note_outsider(whose)

    def note_copy(self, source: str, content: bytes) -> None:
        copy = Copy(source, hashlib.sha256(content).hexdigest())
        if copy not in self.copies:  # a request may be judged twice
            self.copies.append(copy)

    def screened(self, text: str, whose: str, markup: Markup | None = None) -> str:
        """An outsider's text as a read shows it. A title has no `markup`.

        A write needs the text whole, and only puts it in `outsiders_texts`.
        """
        if not text.strip():
            return text
        if self.hides_outsiders:
            return Altered.of(OUTSIDERS_TEXT, text)
        self.note_outsider(whose)
        shown, hidden = without_hidden(text, markup) if markup else (text, {})
        self.withheld |= {marker: (whose, part) for marker, part in hidden.items()}
        return Altered.of(shown, text) if hidden else text

    def withheld_from(self, reply: str) -> dict[str, tuple[str, str]]:
        """Those of `withheld` whose markers a reply shows. A list of titles, for one, shows none."""
        if not self.withheld:
            return {}
        return {marker: self.withheld[marker] for marker in _WITHHELD.findall(reply) if marker in self.withheld}

    def beside(self, look_up: Awaitable[object]) -> None:
        """Runs a look-up beside the call's own requests. It must note what it finds, and never raise a `Failure`."""
        self._look_ups.append(asyncio.ensure_future(look_up))

    async def settle(self) -> None:
        while self._look_ups:
            await self._look_ups.pop()

    def cancel(self) -> None:
        for look_up in self._look_ups:
            look_up.cancel()
