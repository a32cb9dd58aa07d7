"""A file's true bytes, whether git holds them or only an LFS pointer to them."""

import hashlib

from forgehand.core.errors import Unavailable
from forgehand.forgejo.client import Repo
from forgehand.gitstore.lfs import Pointer


def is_lfs_pointer(data: bytes) -> bool:
    return Pointer.parse(data) is not None


def is_blob_of(sha: str, data: bytes) -> bool:
    """Whether the blob `sha` holds `data`, or the LFS pointer to it."""
    return sha == blob_sha(data, like=sha) or sha == blob_sha(Pointer.to(data).blob, like=sha)


def blob_sha(content: bytes, like: str) -> str:
    """`like` is any sha of the repository."""
    algorithm = "sha1" if len(like) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0" % len(content) + content).hexdigest()


async def file_bytes(repo: Repo, commit: str, path: str, sha: str) -> bytes:
    """The file at a full commit sha. Where the forge lacks an LFS file's data, this is the pointer."""
    return await checked(repo, commit, path, sha, await unchecked_bytes(repo, commit, path))


async def unchecked_bytes(repo: Repo, commit: str, path: str) -> bytes:
    return await repo.download("media", *path.split("/"), ref=commit)


async def checked(repo: Repo, commit: str, path: str, sha: str, data: bytes) -> bytes:
    if not is_blob_of(sha, data):
        # A pointer that another tool wrote may differ from forgehand's in its line ends or extensions.
        pointer = Pointer.parse(await repo.download("raw", *path.split("/"), ref=commit))
        if pointer != Pointer.to(data):
            raise Unavailable(f"The bytes that arrived for {path} are not those of its sha", "Try again")
    return data
