"""Sees that a write took where the forge's answer does not tell: it has no body, or it was lost."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from forgehand.core.errors import Conflict
from forgehand.core.http import Segment
from forgehand.core.writes import Deleted, differences, or_look
from forgehand.forgejo.client import Api, Json, login

Value = TypeVar("Value")


async def bring_about(
    write: Awaitable[object], look: Callable[[], Awaitable[Value | None]], check_with: str, *, otherwise: str
) -> Value:
    """What `look` finds after the write. `otherwise` says what it means if that is nothing, or False."""

    async def seen() -> Value | None:
        return await look() or None

    async def send() -> None:
        await write

    if found := await or_look(send(), seen, check_with) or await seen():
        return found
    raise Conflict(f"The forge accepted the request, but {otherwise}", f"Look with {check_with}")


async def remove(
    api: Api, *path: Segment, what: str, check_with: str, is_gone: Callable[[], Awaitable[bool]] | None = None
) -> Deleted:
    """Deletes what is known to be at that path. `is_gone` is for a path that cannot be read."""

    async def is_not_found() -> bool:
        return await api.find(*path) is None

    write = api.write("DELETE", *path)
    await bring_about(write, is_gone or is_not_found, check_with, otherwise=f"{what} is still there")
    return Deleted(what)


async def grant(api: Api, *path: Segment, check_with: str) -> None:
    """Gives the access that the path stands for."""
    write = api.write("PUT", *path)
    await bring_about(write, lambda: has_access(api, *path), check_with, otherwise="nothing changed")


async def revoke(api: Api, *path: Segment, what: str, check_with: str) -> Deleted:
    async def is_gone() -> bool:
        return not await has_access(api, *path)

    return await remove(api, *path, what=what, check_with=check_with, is_gone=is_gone)


async def has_access(api: Api, *path: Segment) -> bool:
    """The status alone tells. Whoever has given up their own access is redirected or refused."""
    response = await api.send("GET", *path)
    if not response.ok and response.status not in (303, 403, 404):
        raise await api.failure(response, *path)
    return response.ok


def added(before: Sequence[Json], now: Sequence[Json], **fields: Any) -> Json | None:
    """The entry that is newer than all from `before` and holds those fields. An older twin proves nothing."""
    newest = max((entry["id"] for entry in before), default=0)
    return next((entry for entry in now if entry["id"] > newest and not differences(fields, entry)), None)


def described(noun: str, entry: Json | None) -> str | None:
    """A match for a write whose answer was lost, in enough words that the caller need not look."""
    if entry is None:
        return None
    author = login(entry.get("user")) or entry.get("user_name")
    created = entry.get("created_at") or entry.get("created") or entry.get("submitted_at")
    number = f"#{entry['number']}" if "number" in entry else entry["id"]
    return f"{noun} {number}" + (f" by {author}" if author else "") + (f", made at {created}" if created else "")
