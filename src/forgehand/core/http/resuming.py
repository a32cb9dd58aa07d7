"""Completes a download that came with no length. Cut short by a proxy, it would end just as a whole one does."""

from collections.abc import AsyncIterator

import httpx2


def resumed(pool: httpx2.AsyncClient, answer: httpx2.Response) -> httpx2.Response:
    """The same answer, whose body continues with whatever the server still has after its end."""
    if not answer.is_success or "content-length" in answer.headers or answer.headers.get("accept-ranges") != "bytes":
        return answer
    headers = {name: value for name, value in answer.headers.items() if name != "content-encoding"}
    return httpx2.Response(answer.status_code, headers=headers, content=_chunks(pool, answer), request=answer.request)


async def _chunks(pool: httpx2.AsyncClient, answer: httpx2.Response) -> AsyncIterator[bytes]:
    asked = answer.request
    received = 0
    async for chunk in answer.aiter_bytes():
        received += len(chunk)
        yield chunk
    headers = {**asked.headers, "range": f"bytes={received}-", "accept-encoding": "identity"}
    async with pool.stream("GET", asked.url, headers=headers, extensions=asked.extensions) as rest:
        if rest.status_code != 206:  # 416 says that nothing is left
            return
        async for chunk in rest.aiter_bytes():
            received += len(chunk)
            yield chunk
    total = rest.headers.get("content-range", "").rpartition("/")[2]
    if total.isdecimal() and received < int(total):
        raise httpx2.ReadError("The rest was cut too")
