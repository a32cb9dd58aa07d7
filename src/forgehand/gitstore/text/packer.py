"""A worker that turns a commit's archive into a `Pack`. No entry's name becomes a path."""

import gzip
import hashlib
import json
import re
import sys
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from forgehand.core.encoding import decode, is_binary, is_utf8, marked_encoding
from forgehand.gitstore.text.pack import (
    BINARY,
    DAMAGED,
    GUESSED,
    INDEX,
    LARGEST_FILE_MB,
    LFS_POINTER,
    TEXT,
    TOO_LARGE,
    TREE,
    Pack,
)
from forgehand.snapshot.limits import MEGABYTE, Limits, confine

REWRITTEN = "searched as the archive rewrote them (export-subst, ident)"


@dataclass
class _Entry:
    start: int = 0
    size: int = 0
    remark: str | None = None
    shas: list[str] = field(default_factory=list)  # of the blobs that its text may have come from


def _entries(archive: Path, text: BinaryIO, algorithm: str, most_bytes: int) -> Iterator[tuple[str, _Entry]]:
    open_archive = open if archive.suffix == ".tar" else gzip.open
    with open_archive(archive, "rb") as stream, tarfile.open(fileobj=stream, mode="r|", encoding="utf-8") as tar:
        for member in tar:
            if member.offset_data + member.size > most_bytes:
                sys.exit(TOO_LARGE)
            name = re.sub("[\udc80-\udcff]", "\ufffd", member.name)  # as the forge's JSON spells such bytes
            if member.size > LARGEST_FILE_MB * MEGABYTE:
                yield name, _Entry(remark=f"not searched, over {LARGEST_FILE_MB} MB")
            elif member.isfile() and (file := tar.extractfile(member)):
                yield name, _append(file.read(), text, algorithm)
        stream.read(MEGABYTE)  # to the checksum


def _append(data: bytes, text: BinaryIO, algorithm: str) -> _Entry:
    if data.startswith(LFS_POINTER):
        return _Entry(remark="not searched, in LFS")
    if is_binary(data):
        return _Entry(remark=BINARY)
    remark = None
    if is_utf8(data):
        content = data.decode("utf-8-sig")
    else:
        content, _ = decode(data)
        if not marked_encoding(data):
            remark = GUESSED
    blobs = {data, data.replace(b"\r\n", b"\n")}  # an archive applies `eol=crlf`
    shas = [hashlib.new(algorithm, b"blob %d\0%b" % (len(blob), blob)).hexdigest() for blob in blobs]
    start = text.tell()
    size = text.write(content.replace("\r\n", "\n").encode(errors="replace"))
    text.write(b"\n")  # no line runs on into the next file
    return _Entry(start, size, remark, shas)


def pack_of(files: Iterable[tuple[str, bytes]], path: Path) -> Pack:
    """For files that are at hand, and so need no worker. Their text is written to `path`."""
    pack = Pack(path, [], {})
    with path.open("wb") as text:
        for name, data in files:
            entry = _append(data, text, "sha256")
            if entry.size:
                pack.files.append((name, entry.start, entry.size))
            if entry.remark:
                pack.remarks.setdefault(entry.remark, []).append(name)
    return pack


def _index(entries: dict[str, _Entry], tree: dict[str, str | None]) -> dict[str, object]:
    # Whether the archive wraps everything in a folder is a setting of the forge.
    unwrapped = {name.partition("/")[2]: entry for name, entry in entries.items()}
    entries = max(unwrapped, entries, key=lambda named: len(named.keys() & tree.keys()))
    files: list[tuple[str, int, int]] = []
    remarks: dict[str, list[str]] = {}
    for path, sha in sorted(tree.items()):
        absent = "not searched, export-ignore" if sha else "not searched, submodule"
        entry = entries.get(path) or _Entry(remark=absent)
        if entry.size:
            files.append((path, entry.start, entry.size))
        is_rewritten = entry.shas and sha not in entry.shas
        remark = REWRITTEN if is_rewritten else entry.remark
        if remark:
            remarks.setdefault(remark, []).append(path)
    return {"files": files, "remarks": remarks}


def main(arguments: str) -> None:
    given = json.loads(arguments)
    archive = Path(given["archive"])
    folder = Path(given["folder"])
    limits = Limits(**given["limits"])
    confine(limits)
    tree = json.loads((folder / TREE).read_bytes())
    algorithm = "sha256" if any(len(sha or "") == 64 for sha in tree.values()) else "sha1"
    try:
        with (folder / TEXT).open("wb") as text:
            entries = dict(_entries(archive, text, algorithm, limits.unpacked_mb * MEGABYTE))
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError):
        sys.exit(DAMAGED)
    (folder / INDEX).write_text(json.dumps(_index(entries, tree)))
    (folder / TREE).unlink()


if __name__ == "__main__":
    main(sys.stdin.read())
