"""Sends any request but a GET. Only `core.writes.gate` may import this, which the import lint checks."""

from collections.abc import Callable, Mapping
from typing import Any

from forgehand.core.http.connection import Connection
from forgehand.core.http.responses import Response


class Changer(Connection):
    async def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None,
        body: Mapping[str, Any],
        accepted: Callable[[], None],
    ) -> Response:
        """`accepted` is called on a 2xx status, since the answer's body may yet be lost."""
        return await self._exchange(method, path, query, body, accepted)
