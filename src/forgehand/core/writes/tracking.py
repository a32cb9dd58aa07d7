"""Derives a journal item, and with it the undo, from the shape of a request to a REST API."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from forgehand.core.http.connection import Segment
from forgehand.core.journal.entries import Action, Item
from forgehand.core.journal.values import Values, as_value, as_values, name_in, withheld

REST_KIND = "record"


@dataclass(frozen=True)
class Shape:
    """A request, as far as its inverse follows from it. Paths start at the API's root."""

    method: str
    path: Sequence[Segment]
    list_path: Sequence[Segment]  # below which a record that it makes is found by its id
    key: str | None  # the field that wraps the body and the answer
    sent: Values
    page: str  # the web page of the repository or project

    def bare(self, asked: Values | None = None) -> Item:
        """For a request whose old values are not known."""
        action = Action.REMOVED if self.method == "DELETE" else Action.SENT
        given = {name: value for name, value in (asked or {}).items() if value is not None}
        return Item(action, "/".join(map(str, self.path)), after=as_values(given), url=self.page)

    def changing(self, old: object, kind: str = REST_KIND) -> Item:
        """An edit is undone by the same request with the old values."""
        record = _fields_of(old)
        unknown = [name for name in self.sent if _field_for(name, record) is None]
        before = values_in(record, list(self.sent)) | {name: withheld(None) for name in unknown}
        address = {"path": list(self.path), "method": self.method, "key": self.key}
        item = Item(Action.CHANGED, _title(self.path[:-1], record), kind, address, before, as_values(self.sent))
        return self._placed(item, record)

    def changed(self, new: object) -> dict[str, Any]:
        record = _fields_of(new)
        known = [name for name in self.sent if _field_for(name, record)]
        return as_values(self.sent) | values_in(record, known)

    def making(self, asked: Values) -> Item:
        """Until the answer arrives, the new record has no address."""
        item = self.bare(asked)
        item.action = Action.MADE
        item.what = f"a new {_noun(self.list_path)}"
        return item

    def made(self, new: object, kind: str = REST_KIND) -> Item:
        """A new record is undone by deleting it, if it still holds what it was made with."""
        record = _fields_of(new)
        path = [*self.list_path, record["id"]] if record.get("id") else list(self.path)
        item = Item(Action.MADE, _title(self.list_path, record), kind, {"path": path, "key": self.key})
        item.after = {name: as_value(value) for name, value in record.items() if not _is_incidental(name)}
        return self._placed(item, record)

    def removing(self, what: str, old: object) -> Item:
        item = self.bare()
        item.what = what
        if old is not None:
            item.before = self.made(old).after
            return self._placed(item, _fields_of(old))
        return item

    def _placed(self, item: Item, record: Values) -> Item:
        item.url = record.get("html_url") or self.page
        if isinstance(record.get("project"), dict):
            item.place = str(record["project"]["id"])
        return item


def values_in(record: Values, names: Sequence[str]) -> dict[str, Any]:
    """What a record holds, under the names that a request uses."""
    return {name: as_value(record.get(_field_for(name, record) or name)) for name in names}


def _field_for(name: str, record: Values) -> str | None:
    """A request says `category_id` where an answer has `category`."""
    return next((field for field in (name, name.removesuffix("_id")) if field in record), None)


def _fields_of(record: object) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(dict(record) if isinstance(record, Mapping) else record)
    return fields


def _is_incidental(name: str) -> bool:
    """Whether the field can change without anyone working on the record."""
    return name == "id" or name.startswith(("updated_", "created_")) or name.endswith("url")


def _noun(list_path: Sequence[Segment]) -> str:
    plural = str(list_path[-1]).replace("_", " ") if list_path else "record"
    if plural.endswith("ies"):
        return f"{plural[:-3]}y"
    return plural if plural == "news" else plural.removesuffix("s")


def _title(list_path: Sequence[Segment], record: Values) -> str:
    return f"{_noun(list_path)} {name_in(record) or record.get('id', '')}".strip()
