"""A repository's LFS objects, which git itself does not transfer.

The addresses in the forge's answers are not followed: both products serve an object at a path that is known.
"""

import json
from collections.abc import Iterable
from dataclasses import replace

from forgehand.core.errors import Failure, Forbidden, NotFound, OutcomeUnknown, Unavailable, Unsupported
from forgehand.core.http.connection import Segment, build_path
from forgehand.core.http.responses import Response
from forgehand.forgejo.client import Repo
from forgehand.gitstore.lfs import Pointer
from forgehand.gitstore.remote import basic_authorization

_MEDIA_TYPE = "application/vnd.git-lfs+json"
_BATCH = 100


def switched_off(what: str) -> Unsupported:
    return Unsupported(f"{what} belongs in LFS, which this forge has switched off", "Nothing was stored. Use a clone")


async def lacking(repo: Repo, pointers: Iterable[Pointer]) -> list[Pointer]:
    """Those whose data this repository does not hold."""
    wanted = list(dict.fromkeys(pointers))
    held = set()
    for start in range(0, len(wanted), _BATCH):
        objects = [{"oid": pointer.oid, "size": pointer.size} for pointer in wanted[start : start + _BATCH]]
        body = json.dumps({"operation": "download", "transfers": ["basic"], "objects": objects})
        response = await _send(repo, "POST", "batch", content=body.encode())
        if response.status == 404:  # LFS is switched off
            break
        if not response.ok:
            raise _failure(repo, response)
        held |= {entry["oid"] for entry in response.json().get("objects") or [] if not entry.get("error")}
    return [pointer for pointer in wanted if pointer.oid not in held]


async def download(repo: Repo, pointer: Pointer) -> bytes:
    response = await _send(repo, "GET", pointer.oid)
    if response.status == 404:
        raise NotFound(f"{repo.full_name} lacks the data of the LFS object {pointer.oid}", "Push it from a clone")
    if not response.ok:
        raise _failure(repo, response)
    if Pointer.to(response.body) != pointer:
        raise Unavailable(f"The bytes that arrived for the LFS object {pointer.oid} are not its own", "Try again")
    return response.body


async def upload(repo: Repo, pointer: Pointer, data: bytes) -> None:
    """The forge checks the digest. An object that no commit points to does no harm, so a failure is a plain one."""
    try:
        response = await _send(repo, "PUT", pointer.oid, pointer.size, content=data)
    except OutcomeUnknown as lost:
        raise Unavailable(f"An upload to LFS broke off, so no commit was made: {lost.cause}", "Try again") from None
    if response.status == 404:
        raise switched_off("A file")
    if not response.ok:
        raise _failure(repo, response)


async def _send(repo: Repo, method: str, *path: Segment, content: bytes | None = None) -> Response:
    headers = {"Accept": _MEDIA_TYPE, "Content-Type": _MEDIA_TYPE if method == "POST" else "application/octet-stream"}
    if repo.http.token:
        headers["Authorization"] = basic_authorization(repo.http.token)
    connection = replace(repo.http, stored=[])  # none of these requests changes what people see
    target = build_path(repo.owner, f"{repo.name}.git", "info", "lfs", "objects", *path)
    return await connection.send(method, target, headers=headers, content=content)


def _failure(repo: Repo, response: Response) -> Failure:
    cause = f"The LFS server of {repo.full_name} answered {response.status}, so no commit was made"
    if response.status in (401, 403):
        return Forbidden(cause, "Check that the user may write there, and that the token has write:repository")
    return Unavailable(cause, response.reason("message") or "Try again")
