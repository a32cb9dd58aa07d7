"""A file's true bytes, whether git holds them or only an LFS pointer to them."""

import hashlib
import re

from forgehand.core.errors import Unavailable
from forgehand.forgejo.client import Repo

_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\nsize \d+\s*"
)


def is_lfs_pointer(data: bytes) -> bool:
    return bool(_POINTER.fullmatch(data))


def is_blob_of(sha: str, data: bytes) -> bool:
    """Whether the blob `sha` holds `data`, or the LFS pointer to it."""
    algorithm = "sha1" if len(sha) == 40 else "sha256"

    def blob_sha(content: bytes) -> str:
        return hashlib.new(algorithm, b"blob %d\0" % len(content) + content).hexdigest()

    return sha == blob_sha(data) or sha == blob_sha(_pointer_to(data))


async def file_bytes(repo: Repo, commit: str, path: str, sha: str) -> bytes:
    """The file at a full commit sha. Where the forge lacks an LFS file's data, this is the pointer."""
    return await checked(repo, commit, path, sha, await unchecked_bytes(repo, commit, path))


async def unchecked_bytes(repo: Repo, commit: str, path: str) -> bytes:
    return await repo.download("media", *path.split("/"), ref=commit)


async def checked(repo: Repo, commit: str, path: str, sha: str, data: bytes) -> bytes:
    if not is_blob_of(sha, data):
        # A pointer that another tool wrote may differ from ours in its line ends or extensions.
        pointer = _POINTER.fullmatch(await repo.download("raw", *path.split("/"), ref=commit))
        if not pointer or pointer[1].decode() != hashlib.sha256(data).hexdigest():
            raise Unavailable(f"The bytes that arrived for {path} are not those of its sha", "Try again")
    return data


def _pointer_to(data: bytes) -> bytes:
    oid = hashlib.sha256(data).hexdigest()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(data)}\n".encode()
