"""A repository's LFS objects, which git itself does not transfer.

The addresses in the forge's answers are not followed: both products serve an object at a path that is known.
"""

import json
from collections.abc import Iterable

from forgehand.core.errors import Failure, Forbidden, NotFound, OutcomeUnknown, Unavailable, Unsupported
from forgehand.core.http.connection import Segment, build_path
from forgehand.core.http.responses import Response
from forgehand.core.operations.call import Target
from forgehand.core.records import Empty, Record
from forgehand.core.writes.gate import probe, request_through_gate
from forgehand.forgejo.client import Repo
from forgehand.gitstore.lfs import Pointer
from forgehand.gitstore.remote import basic_authorization

_MEDIA_TYPE = "application/vnd.git-lfs+json"
_BYTES = "application/octet-stream"
_BATCH = 100


class _RawObject(Record, frozen=True):
    oid: str = ""
    error: Empty | None = None


class _RawBatch(Record, frozen=True):
    objects: list[_RawObject] = []


def switched_off(what: str) -> Unsupported:
    return Unsupported(f"{what} belongs in LFS, which this forge has switched off", "Nothing was stored. Use a clone")


async def lacking(repo: Repo, pointers: Iterable[Pointer]) -> list[Pointer]:
    """The LFS objects whose data this repository lacks."""
    wanted = list(dict.fromkeys(pointers))
    headers = _headers(repo, _MEDIA_TYPE)
    held = set()
    for start in range(0, len(wanted), _BATCH):
        objects = [{"oid": pointer.oid, "size": pointer.size} for pointer in wanted[start : start + _BATCH]]
        body = json.dumps({"operation": "download", "transfers": ["basic"], "objects": objects})
        response = await probe(repo.http, "POST", _path(repo, "batch"), headers=headers, content=body.encode())
        if response.status == 404:  # LFS is switched off
            break
        if not response.ok:
            raise _failure(repo, response)
        held |= {entry.oid for entry in response.decode(_RawBatch).objects if entry.error is None}
    return [pointer for pointer in wanted if pointer.oid not in held]


async def download(repo: Repo, pointer: Pointer) -> bytes:
    response = await repo.http.get(_path(repo, pointer.oid), headers=_headers(repo, _BYTES))
    if response.status == 404:
        raise NotFound(f"{repo.full_name} lacks the data of the LFS object {pointer.oid}", "Push it from a clone")
    if not response.ok:
        raise _failure(repo, response)
    if Pointer.to(response.body) != pointer:
        raise Unavailable(f"The bytes that arrived for the LFS object {pointer.oid} are not its own", "Try again")
    return response.body


async def upload(repo: Repo, pointer: Pointer, data: bytes) -> None:
    """The forge checks the digest.

    An object that no commit points to does no harm, so a failure is an ordinary error.
    """
    target = Target(repo.http.instance, repo.full_name, "PUT", _path(repo, pointer.oid, pointer.size), is_visible=False)
    try:
        response = await request_through_gate(
            repo.call, repo.http, target, headers=_headers(repo, _BYTES), content=data
        )
    except OutcomeUnknown as lost:
        raise Unavailable(f"An upload to LFS broke off, so no commit was made: {lost.cause}", "Try again") from None
    if response.status == 404:
        raise switched_off("A file")
    if not response.ok:
        raise _failure(repo, response)


def _path(repo: Repo, *path: Segment) -> str:
    return build_path(repo.owner, f"{repo.name}.git", "info", "lfs", "objects", *path)


def _headers(repo: Repo, content_type: str) -> dict[str, str]:
    headers = {"Accept": _MEDIA_TYPE, "Content-Type": content_type}
    if repo.http.token:
        headers["Authorization"] = basic_authorization(repo.http.token)
    return headers


def _failure(repo: Repo, response: Response) -> Failure:
    cause = f"The LFS server of {repo.full_name} answered {response.status}, so no commit was made"
    if response.status == 401 and (failure := repo.http.sign_in_failure()):  # it answers so to a lack of rights too
        return Forbidden(cause, f"Check that the user may write there. {failure.next_step}")
    if response.status in (401, 403):
        return Forbidden(cause, "Check that the user may write there, and that the token has write:repository")
    return Unavailable(cause, response.reason("message") or "Try again")
