"""The snapshot: downloads and their text on disk, private to the OS user. It is only a cache.

    <cache>/v1/<instance>/<file>/file.pdf     the download
    <cache>/v1/<instance>/<file>/<recipe>/    what the worker made of it

Both are made under a temporary name and then renamed, so that other processes see all or nothing.
"""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from platformdirs import user_cache_path

from forgehand import __version__
from forgehand.documents.manifest import MANIFEST, Record, read_records, safe_suffix

LAYOUT = "v1"


@dataclass(frozen=True)
class Slot:
    """One file's folder in the snapshot."""

    folder: Path

    @classmethod
    def open(cls, cache_dir: Path | None, instance: str, key: str) -> Self:
        root = (cache_dir or user_cache_path("forgehand", appauthor=False)) / LAYOUT
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        root.chmod(0o700)  # fails on a folder that is another user's
        folder = root / _digest(instance, 12) / _digest(key, 20)
        for level in (folder.parent, folder):
            level.mkdir(mode=0o700, exist_ok=True)
        return cls(folder)

    def download(self, size: int | None) -> Path | None:
        """The stored file, under whichever name it had then."""
        return next((path for path in self.folder.glob("file*") if size in (None, path.stat().st_size)), None)

    def download_path(self, name: str) -> Path:
        return self.folder / f"file{safe_suffix(name)}"

    def parts_folder(self, recipe: object) -> Path:
        """`recipe` is whatever shapes the text. Another one, or another release, reads the file anew."""
        return self.folder / _digest(f"{__version__} {recipe!r}", 8)

    @contextmanager
    def publishing(self, target: Path) -> Iterator[Path]:
        """A path at which to make a file or folder. It becomes `target` if the block ends well."""
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=self.folder) as scratch:
            draft = Path(scratch, target.name)
            yield draft
            try:
                draft.replace(target)
            except OSError:
                if not target.is_dir():  # otherwise another process published the same folder first
                    raise


def stored_records(folder: Path) -> list[Record] | None:
    """The parts in a published folder. One from which files were removed is discarded."""
    if not folder.is_dir():
        return None
    present = {path.name for path in folder.iterdir()}
    records = read_records(folder) if MANIFEST in present else []
    needed = {record.text_file for record in records if record.chars} | {r.file for r in records if r.file}
    if records and needed <= present:
        return records
    shutil.rmtree(folder, ignore_errors=True)
    return None


def _digest(text: str, digits: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:digits]
