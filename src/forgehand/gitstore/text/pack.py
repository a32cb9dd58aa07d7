"""A commit's files as one text and an index. The text is UTF-8 with LF line ends, whatever each was saved as."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from forgehand.core.errors import Unavailable, Unsupported
from forgehand.snapshot.limits import Limits
from forgehand.snapshot.processes import run_module

BINARY = "not searched, binary"
GUESSED = "encoding guessed"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1"
LARGEST_FILE_MB = 10

TEXT, INDEX, TREE = "text", "index.json", "tree.json"
DAMAGED, TOO_LARGE = 3, 4  # the worker's exit statuses


@dataclass(frozen=True)
class Pack:
    text: Path
    files: list[tuple[str, int, int]]  # each one's path, and its start and size in `text`
    remarks: dict[str, list[str]]  # for each remark, the paths that it is about

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(folder / TEXT, **json.loads((folder / INDEX).read_bytes()))


async def make_pack(archive: Path, tree: Mapping[str, str | None], folder: Path, limits: Limits) -> None:
    """Makes `folder`. `tree` has each file's blob sha, and None for a submodule: it shows what the archive lacks."""
    folder.mkdir(mode=0o700)
    (folder / TREE).write_text(json.dumps(tree))
    job = {"archive": archive, "folder": folder, "limits": asdict(limits)}
    status = await run_module("forgehand.gitstore.text.packer", job, limits.seconds)
    if status is None:
        raise Unsupported(limits.reached("seconds"), "Or search a clone")
    if status == TOO_LARGE:
        raise Unsupported(limits.reached("unpacked_mb"), "Or search a clone")
    if status == DAMAGED:
        archive.unlink(missing_ok=True)
        cause = "The repository's archive arrived damaged. Nothing was kept"
        raise Unavailable(cause, "Try again, and check any proxy in front of the instance")
    if status != 0:
        raise Unavailable("The process that unpacks repositories failed", "Check that the cache's disk has room")
