"""The undo of a record that one path reads, edits and deletes. Each custom field is a field of its own."""

import re
from collections.abc import Awaitable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from forgehand.core.journal.entries import Item
from forgehand.core.journal.values import Values, as_value, differing
from forgehand.core.records import Record
from forgehand.core.undoing import Stateful
from forgehand.core.writes import Write
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.custom_fields.labels import for_journal, values_of

Raw = TypeVar("Raw")

CHECK_WITH = "list_my_changes"


def sent_as(*plain: str, by_id: Iterable[str] = ()) -> dict[str, str]:
    return {name: name for name in plain} | {name: f"{name}_id" for name in by_id}


@dataclass(frozen=True)
class RedmineRecord(Stateful):
    route: ClassVar[str]
    key: ClassVar[str]  # wraps a request and an answer
    raw: ClassVar[type[Record]]
    sent_as: ClassVar[Mapping[str, str]]  # each field of `raw` that can be written, and its name in a request

    redmine: Redmine
    id: int
    name: str

    @property
    def what(self) -> str:
        return f"{self.kind.removeprefix('redmine ')} {self.name}"

    @property
    def url(self) -> str:
        return self.redmine.page_of((self.route, self.id))

    def values(self, raw: Any) -> dict[str, Any]:
        values = {name: as_value(getattr(raw, name)) for name in self.sent_as}
        for custom in getattr(raw, "custom_fields", ()):
            held = for_journal(self.redmine, custom.id, values_of(custom))
            values[f"{custom.name} (custom field {custom.id})"] = held if custom.multiple else next(iter(held), "")
        return values

    def made_as(self, raw: Any) -> Item:
        return self.made(self.values(raw))

    async def edited(self, old: Raw, write: Write, saving: Awaitable[Raw], one_way: str | None = None) -> Raw:
        """Awaits `saving`, which sends `write`, and records the fields that it sends."""
        sent = dict(write.shape.sent)
        sent |= {custom["id"]: custom["value"] for custom in sent.get("custom_fields", ())}
        before, intended = {}, {}
        for name, value in self.values(old).items():
            if (key := _custom_id(name) or self.sent_as[name]) in sent:
                before[name], intended[name] = value, sent[key]
        with self.changing(before, intended) as item:
            item.one_way = one_way
            stored = await saving
            item.stored(self._among(stored, list(intended)))
        return stored

    async def fetch(self) -> Any:
        return await self.redmine.find(self.raw, self.route, self.id, key=self.key)

    async def read(self, names: list[str]) -> Values | None:
        raw = await self.fetch()
        return None if raw is None else self._among(raw, names)

    async def restore(self, wanted: Values, now: Values) -> None:
        body = {self.sent_as[name]: _to_send(value) for name, value in wanted.items() if name in self.sent_as}
        by_id = {_custom_id(name): value for name, value in wanted.items() if _custom_id(name)}
        custom = [{"id": field_id, "value": _to_send(value or "")} for field_id, value in by_id.items()]
        write = self.redmine.write("PUT", self.route, self.id, key=self.key, custom_fields=custom or None, **body)

        async def as_wanted() -> bool:
            held = await self.read(list(wanted))
            if held is not None:
                item.stored(dict(held))
            return held is not None and not differing(wanted, held)

        with self.changing({name: now[name] for name in wanted}, wanted) as item:
            await write.ensure(as_wanted, CHECK_WITH, otherwise=f"it did not store all of {', '.join(wanted)}")

    async def remove(self, now: Values) -> None:
        await self.redmine.delete(self.route, self.id, what=self.what, check_with=CHECK_WITH, old=now)

    def _among(self, raw: Any, names: list[str]) -> dict[str, Any]:
        """A custom field is found by its id, since it may have been renamed."""
        held = {_custom_id(name) or name: value for name, value in self.values(raw).items()}
        return {name: held.get(_custom_id(name) or name) for name in names}


def _custom_id(name: str) -> int | None:
    found = re.search(r" \(custom field (\d+)\)$", name)
    return int(found[1]) if found else None


def _to_send(value: Any) -> Any:
    if isinstance(value, list):
        return [_to_send(member) for member in value]
    if isinstance(value, dict):
        return value["id"]
    return "" if value is None else value
