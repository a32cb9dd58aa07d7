"""The last steps of a write to a project or its settings: send once, and tell what Redmine then holds."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from forgehand.core import writes
from forgehand.core.arguments import camel_case
from forgehand.core.errors import NotFound, OutcomeUnknown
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
    """What `read` finds after the write, if its `fields` hold what was `asked` under their wire names."""

    def held(record: Record) -> dict[str, Any]:
        return {camel_case(name): value for name, value in fields(record).items()}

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


async def delete(redmine: Redmine, *path: Segment, check_with: str, **query: Any) -> None:
    async def gone() -> object:
        try:
            await redmine.get(*path)
        except NotFound:
            return True
        return None

    sending: Awaitable[object] = redmine.request("DELETE", *path, query=query)
    await writes.or_look(sending, gone, check_with)
