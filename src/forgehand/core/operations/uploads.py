"""A file that the caller sends: as text, as base64, by a link, or by its path below the upload root."""

import base64
import hashlib
import os
import re
import stat
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from forgehand.core.arguments import Content, ParsedBy
from forgehand.core.config.local_paths import expanded
from forgehand.core.config.settings import Settings
from forgehand.core.errors import Forbidden, InvalidInput, NotFound
from forgehand.core.operations.call import Call
from forgehand.core.operations.declaration import Group
from forgehand.core.operations.index import internal_operation
from forgehand.core.shares import in_thread

LONGEST_NAME = 255


def _file_name(typed: str) -> str:
    name = typed.strip()
    if name in ("", ".", "..") or re.search(r"[/\\\x00-\x1f\x7f]", name):
        raise ValueError("must be a file's name, without folders or control characters")
    if len(name) > LONGEST_NAME:
        raise ValueError(f"must have at most {LONGEST_NAME} characters")
    return name


def _digest(typed: str) -> str:
    # `sha256sum` prints the file name after the digest.
    if not (found := re.match(r"\s*(?:sha256:)?([0-9a-f]{64})(?!\S)", typed.lower())):
        raise ValueError("must be 64 hexadecimal digits")
    return found[1]


FileName = Annotated[str, ParsedBy(_file_name)]
Sha256 = Annotated[str, ParsedBy(_digest), "Checks the bytes"]


def from_base64(text: str, label: str) -> bytes:
    """Takes either alphabet, with or without padding and line breaks. `label` names the argument."""
    letters = "".join(text.split()).rstrip("=")
    try:
        return base64.b64decode(letters + "=" * (-len(letters) % 4), altchars="-_", validate=True)
    except ValueError:
        raise InvalidInput(f"{label} is not base64", "Send text as content") from None


async def copied(call: Call, link: str) -> bytes:
    # Through the index, because it needs both back ends, which are in a higher layer.
    data: bytes = await internal_operation("bytes_of").function(call, link)
    return data


def require_within_limit(size: int, settings: Settings) -> None:
    if size > settings.max_upload_mb * 1_000_000:
        raise InvalidInput(f"The file is over the limit of {settings.max_upload_mb} MB", "Raise --max-upload-mb")


def require_digest(name: str, data: bytes, expected: str | None) -> None:
    if expected and expected != (actual := hashlib.sha256(data).hexdigest()):
        cause = f"The {len(data):,} bytes that arrived for {name} have the SHA-256 {actual}. Nothing was stored"
        raise InvalidInput(cause, "Do not retype a file: pass a link to it, or send it to create_upload_address")


@dataclass(frozen=True)
class Upload(Group):
    filename: str
    data: bytes

    @classmethod
    async def provide(
        cls,
        call: Call,
        filename: FileName,
        content: Content | None = None,
        content_base64: str | None = None,
        local_path: Annotated[str | None, "below the server's --upload-root"] = None,
        copy_from: Annotated[str | None, "link to a file or attachment"] = None,
        sha256: Sha256 | None = None,
    ) -> Self:
        encoded, local, link = map(call.operation.naming, ("content_base64", "local_path", "copy_from"))
        # Models often fill in every argument, so an empty `content` is ignored if another source is given.
        given = sum(map(bool, (content, content_base64, local_path, copy_from)))
        if given > 1 or (not given and content is None):
            raise InvalidInput(f"A file needs exactly one of content, {encoded}, {link} and {local}", "Pass one")
        if local_path:
            data = await in_thread(_read_local, call.settings, local_path)
            await in_thread(call.reading.note_copy, f"the local file {local_path}", data)
        elif copy_from:
            data = await copied(call, copy_from)
        elif content_base64:
            data = from_base64(content_base64, encoded)
        else:
            data = (content or "").encode()
        require_digest(filename, data, sha256)
        return cls(filename, data)


def _read_local(settings: Settings, typed: str) -> bytes:
    if settings.upload_root is None:
        next_step = "Send the file's content, or start the server with --upload-root DIR"
        raise Forbidden("This server uploads no local files", next_step)
    root = Path(os.path.realpath(settings.upload_root))
    most = settings.max_upload_mb * 1_000_000
    try:
        descriptor = _open_below(root, Path(os.path.realpath(root / expanded(typed))).relative_to(root))
    except PermissionError:
        raise Forbidden(f"The server's user may not read {typed!r}", "Change its permissions") from None
    except (OSError, ValueError):
        # A missing file and one outside the root get the same error, so that it reveals nothing about the outside.
        cause = f"There is no file {typed!r} below the upload root"
        raise NotFound(cause, "Put it there: a link that leads out of --upload-root does not count") from None
    try:
        facts = os.fstat(descriptor)
        if not stat.S_ISREG(facts.st_mode):
            raise InvalidInput(f"{typed!r} is not a regular file", "Name one file; pack a folder first")
        with open(descriptor, "rb", closefd=False) as file:
            if facts.st_size <= most:
                data = file.read(most + 1)
                if len(data) <= most:  # a log may have grown since it was measured
                    return data
    finally:
        os.close(descriptor)
    cause = f"{typed!r} is over the limit of {settings.max_upload_mb} MB"
    raise InvalidInput(cause, "Compress it, or raise --max-upload-mb")


def _open_below(root: Path, resolved: Path) -> int:
    """Opens the file without blocking on a pipe or following a link, which may have appeared after the path was
    resolved.
    """
    if sys.platform == "win32":
        return _open_checked(root / resolved, os.O_BINARY)
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    for name in resolved.parts:
        folder = descriptor
        try:
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        finally:
            os.close(folder)
    return descriptor


def _open_checked(path: Path, flags: int) -> int:
    """Windows cannot open a file relative to an open folder, so this checks afterwards that no link has appeared."""
    descriptor = os.open(path, os.O_RDONLY | flags)
    if path.resolve() != path or not os.path.samestat(os.fstat(descriptor), path.stat()):
        os.close(descriptor)
        raise FileNotFoundError
    return descriptor
