"""Writes that the forge answers with no body, and that show only in whether their path exists afterwards."""

from typing import Any

from forgehand.core.errors import Conflict
from forgehand.core.http import Segment
from forgehand.core.writes import or_look
from forgehand.forgejo.client import Api

# Whoever gives up their own access is then redirected or refused.
_GONE = (303, 403, 404)


async def put(api: Api, *path: Segment, check_with: str, **fields: Any) -> None:
    await _bring_about("PUT", api, path, check_with, fields)


async def remove(api: Api, *path: Segment, check_with: str) -> None:
    await _bring_about("DELETE", api, path, check_with, {})


async def _bring_about(
    method: str, api: Api, path: tuple[Segment, ...], check_with: str, fields: dict[str, Any]
) -> None:
    async def took() -> bool | None:
        response = await api.send("GET", *path)
        if not response.ok and response.status not in _GONE:
            raise await api.failure(response, *path)
        return response.ok == (method == "PUT") or None

    seen = await or_look(api.write(method, *path, **fields), took, check_with)
    if seen is not True and not await took():
        raise Conflict("The forge accepted the request, but nothing changed", f"Look with {check_with}")
