"""A file that the caller sends: as text, as base64, or by its path below the upload root."""

import asyncio
import base64
import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from forgehand.core.arguments import Content, ParsedBy
from forgehand.core.config.local_paths import expanded
from forgehand.core.config.settings import Settings
from forgehand.core.errors import Forbidden, InvalidInput, NotFound
from forgehand.core.operations.call import Call
from forgehand.core.operations.declaration import Group

LONGEST_NAME = 255


def _file_name(typed: str) -> str:
    name = typed.strip()
    if name in ("", ".", "..") or re.search(r"[/\\\x00-\x1f\x7f]", name):
        raise ValueError("must be a file's name, without folders or control characters")
    if len(name) > LONGEST_NAME:
        raise ValueError(f"must have at most {LONGEST_NAME} characters")
    return name


FileName = Annotated[str, ParsedBy(_file_name)]


def from_base64(text: str, label: str) -> bytes:
    """Takes either alphabet, with or without padding and line breaks. `label` names the argument."""
    letters = "".join(text.split()).rstrip("=")
    try:
        return base64.b64decode(letters + "=" * (-len(letters) % 4), altchars="-_", validate=True)
    except ValueError:
        raise InvalidInput(f"{label} is not base64", "Send text as content") from None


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
    ) -> Self:
        encoded, local = map(call.operation.naming, ("content_base64", "local_path"))
        # An empty `content` beside another source is a model filling in every argument.
        if sum(map(bool, (content, content_base64, local_path))) <= 1:
            if local_path:
                return cls(filename, await asyncio.to_thread(_read_local, call.settings, local_path))
            if content_base64:
                return cls(filename, from_base64(content_base64, encoded))
            if content is not None:
                return cls(filename, content.encode())
        raise InvalidInput(f"A file needs exactly one of content, {encoded} and {local}", "Pass one")


def _read_local(settings: Settings, typed: str) -> bytes:
    if settings.upload_root is None:
        next_step = "Send the file's content, or start the server with --upload-root DIR"
        raise Forbidden("This server uploads no local files", next_step)
    root, most = Path(os.path.realpath(settings.upload_root)), settings.max_upload_mb * 1_000_000
    try:
        descriptor = _open_below(root, Path(os.path.realpath(root / expanded(typed))).relative_to(root))
    except PermissionError:
        raise Forbidden(f"The server's user may not read {typed!r}", "Change its permissions") from None
    except (OSError, ValueError):
        # One answer for what is missing and what is outside, so that it tells nothing of the outside.
        cause = f"There is no file {typed!r} below the upload root"
        raise NotFound(cause, "Put it there: a link that leads out of --upload-root does not count") from None
    try:
        facts = os.fstat(descriptor)
        if not stat.S_ISREG(facts.st_mode):
            raise InvalidInput(f"{typed!r} is not a regular file", "Name one file; pack a folder first")
        with open(descriptor, "rb", closefd=False) as file:
            # A log may have grown since it was measured.
            if facts.st_size <= most and len(data := file.read(most + 1)) <= most:
                return data
    finally:
        os.close(descriptor)
    cause = f"{typed!r} is over the limit of {settings.max_upload_mb} MB"
    raise InvalidInput(cause, "Compress it, or raise --max-upload-mb")


def _open_below(root: Path, resolved: Path) -> int:
    """Follows no link, since one may have been made after the path was resolved, and waits for no pipe."""
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    for name in resolved.parts:
        folder = descriptor
        try:
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        finally:
            os.close(folder)
    return descriptor
