"""Redmine answers most writes with a bare 204, whatever it stored. These send once, and then read back."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from forgehand.core import writes
from forgehand.core.arguments import camel_case
from forgehand.core.errors import Conflict, NotFound, OutcomeUnknown
from forgehand.core.http import Segment
from forgehand.redmine.client import Redmine

Record = TypeVar("Record")


async def save(
    sending: Awaitable[Any],
    read: Callable[[], Awaitable[Record | None]],
    asked: Mapping[str, Any],
    what: str,
    check_with: str,
    *,
    fields: Callable[[Record], Mapping[str, Any]] = vars,
) -> Record:
    """What `read` finds after the write, if its `fields` hold what was `asked`. Errors use wire names."""
    asked = _on_the_wire(asked)

    def held(record: Record) -> dict[str, Any]:
        return _on_the_wire(fields(record))

    async def send() -> Record | None:
        await sending
        return await read()

    async def look() -> Record | None:
        record = await read()
        return record if record and not writes.differences(asked, held(record)) else None

    record = await writes.or_look(send(), look, check_with)
    if record is None:
        raise OutcomeUnknown(f"{what}, Redmine says, but it cannot be read back", f"Look with {check_with}")
    writes.confirm(what, asked, held(record))
    return record


async def delete(
    redmine: Redmine,
    *path: Segment,
    check_with: str,
    read: Callable[[], Awaitable[object]] | None = None,
    **query: Any,
) -> None:
    """Returns once it is gone. `read` gives it while it is there, for what a GET of `path` cannot tell."""

    async def gone() -> bool | None:
        try:
            return None if await (read() if read else redmine.get(*path)) else True
        except NotFound:
            return True

    async def send() -> bool | None:
        await redmine.request("DELETE", *path, query=query)
        return await gone()

    if not await writes.or_look(send(), gone, check_with):
        cause = f"Redmine accepted the request, but {'/'.join(map(str, path))} is still there"
        raise Conflict(cause, f"Look with {check_with}, and ask an administrator")


def _on_the_wire(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name if "." in name else camel_case(name): value for name, value in fields.items()}
