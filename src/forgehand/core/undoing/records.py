"""Undoes what `core/writes/tracking.py` derived, so that a tool with an ordinary request needs no code for it."""

from dataclasses import dataclass
from typing import Any, ClassVar

from forgehand.core.client import Client
from forgehand.core.http.connection import Segment
from forgehand.core.journal.values import Values, in_words, same, shown
from forgehand.core.undoing.subjects import Stateful
from forgehand.core.writes.tracking import REST_KIND, values_in

_CHECK_WITH = "list_my_changes"


@dataclass(frozen=True)
class RestRecord(Stateful):
    """A record that one path reads, edits and deletes. Extend it for one with a quirk, and see `Write.undone_as`."""

    kind: ClassVar[str] = REST_KIND

    api: Client
    path: list[Segment]
    method: str = "PATCH"
    key: str | None = None

    @property
    def what(self) -> str:
        return "/".join(map(str, self.path))

    @property
    def url(self) -> str:
        return self.api.page_of(self.path)

    async def fetch(self) -> dict[str, Any] | None:
        return await self.api.find(dict[str, Any], *self.path, key=self.key)

    async def read(self, names: list[str]) -> Values | None:
        record = await self.fetch()
        return None if record is None else values_in(record, names)

    async def to_send(self, name: str, value: Any) -> Any:
        """A value as a request gives it. None leaves the field out."""
        if isinstance(value, list):
            return [await self.to_send(name, member) for member in value]
        if isinstance(value, dict):
            return value["id"]
        return "" if value is None else value

    async def restore(self, wanted: Values, now: Values) -> None:
        # The other fields of the first request are sent as they are now, since an edit without one may reset it.
        values = {name: value for name, value in now.items() if value is not None} | dict(wanted)
        body = {name: await self.to_send(name, value) for name, value in values.items()}
        body = {name: value for name, value in body.items() if value is not None}

        async def as_wanted() -> bool:
            held = await self.read(list(wanted))
            if held is not None:
                item.stored({**now, **held})
            return held is not None and all(same(value, held.get(name)) for name, value in wanted.items())

        write = self.api.write_request(self.method, *self.path, json={self.key: body} if self.key else body)
        expected = ", ".join(f"{name} is not {in_words(shown(value))}" for name, value in wanted.items())
        with self.changing(now, {**now, **wanted}) as item:
            await write.ensure(as_wanted, _CHECK_WITH, otherwise=expected)

    async def remove(self, now: Values) -> None:
        await self.api.delete(*self.path, what=self.what, check_with=_CHECK_WITH, find=self.fetch, old=now)
