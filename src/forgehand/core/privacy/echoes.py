"""Screens the outsiders' texts that a call needed whole, where its reply repeats them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any

from forgehand.core.invisible import short_id
from forgehand.core.privacy.markup import without_hidden
from forgehand.core.privacy.reading import OUTSIDERS_TEXT, Reading
from forgehand.core.replies import Marker, Outsider, Page, Text, ToolCall, is_record

_START = 12  # a line is recognised by so many characters, since a reply may cut it
_NO_CHANCE = 32  # two lines that part sooner may merely start alike
# A shorter text counts only as the whole of such a field. Elsewhere it may be a word of ours, such as "open".
_PEOPLES_FIELDS = {"title", "subject", "body", "description", "code", "name", "full_name", "context", "workflow"}
_PEOPLES_FIELDS |= {"path", "from_path", "filename"}


class Echoes:
    def __init__(self, reading: Reading, asked: Iterable[object], *, is_read: bool) -> None:
        """`asked` are the caller's own values. The bodies in a read's reply are screened already."""
        self._reading = reading
        self._is_read = is_read
        self._own = {value for value in asked if isinstance(value, str)}
        self._texts = {text.strip() for text in reading.outsiders_texts if text not in self._own}
        self._lines: dict[str, list[tuple[str, str]]] = {}
        for text in self._texts if reading.hides_outsiders or not is_read else ():
            for line in map(str.strip, text.splitlines()):
                if len(line) >= _START:
                    self._lines.setdefault(line[:_START], []).append((line, text))
        self._pages = cache(_on_every_page)

    def screened(self, value: Any, field: str = "") -> Any:
        if isinstance(value, Marker | ToolCall):
            return value
        if isinstance(value, str):
            return self._string(value, field)
        if isinstance(value, Text):
            return value if self._is_read else replace(value, content=self._string(value.content, field))
        if isinstance(value, Page):
            return replace(value, items=self.screened(list(value.items), field))
        if type(value) is list:
            return [self.screened(item, field) for item in value]
        if type(value) is dict:
            return {name: self.screened(member, name) for name, member in value.items()}
        if is_record(value):
            return replace(
                value, **{name: self.screened(getattr(value, name), name) for name in value.__dataclass_fields__}
            )
        return value

    def _string(self, shown: str, field: str) -> str:
        if field in _PEOPLES_FIELDS and shown.strip() in self._texts:
            if self._reading.hides_outsiders:
                return OUTSIDERS_TEXT
            if field in ("title", "subject"):
                return Outsider(shown)
        if not self._lines or shown in self._own or field.endswith(("url", "uri")):
            return shown
        pieces: list[str] = []
        done = 0
        for at in range(len(shown) - _START + 1):
            if at >= done and (length := self._withheld_at(shown, at)):
                pieces += [shown[done:at], self._marker(shown[at : at + length])]
                done = at + length
        return "".join([*pieces, shown[done:]]) if pieces else shown

    def _marker(self, part: str) -> str:
        return OUTSIDERS_TEXT if self._reading.hides_outsiders else f"[withheld: hidden text ~{short_id(part)}]"

    def _withheld_at(self, shown: str, at: int) -> int:
        length = 0
        for line, text in self._lines.get(shown[at : at + _START], ()):
            if self._reading.hides_outsiders or any(line not in page for page in self._pages(text)):
                shared = _shared_start(line, shown[at : at + len(line)])
                if shared == len(line) or shared >= _NO_CHANCE or shown.startswith("…", at + shared):
                    length = max(length, shared)
        return length


def _on_every_page(text: str) -> list[str]:
    return [without_hidden(text, "markdown")[0], without_hidden(text, "either")[0]]


def _shared_start(one: str, other: str) -> int:
    return next((at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), len(other))
