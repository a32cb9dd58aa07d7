"""The snapshot: downloads and their text on disk, private to the OS user. It is only a cache.

    <cache>/snapshot-v2/<instance>/<file>/file.pdf     the download
    <cache>/snapshot-v2/<instance>/<file>/<recipe>/    what a worker made of it, and the size of each file in that
    <cache>/snapshot-v2/<instance>/<repository>/git/   a bare git repository, which counts as one file

Both are made under a temporary name and then renamed, so that other processes see all or nothing. Whoever uses a
file's folder holds a shared lock on `<file>.lock` at the top, and it is removed only under an exclusive one.
"""

import hashlib
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from forgehand import __version__
from forgehand.snapshot.ledger import Ledger
from forgehand.snapshot.locks import open_lock_file
from forgehand.snapshot.naming import PASSING, safe_suffix

LAYOUT = "snapshot-v2"
_ANY_LAYOUT = "snapshot-v[0-9]*"
_DRAFT, _REMOVED = ".draft-", ".removed-"
_SIZES = "sizes.json"
_SHARE_KEPT = 0.9  # a full snapshot is trimmed to this, so that the next files fit without another look at all of it
_FEWEST_UPDATES = 100  # between two measurements of a snapshot that is not full


@dataclass(frozen=True)
class Slot:
    """One file's folder in the snapshot."""

    folder: Path

    def download(self, size: int | None) -> Path | None:
        """The stored file, under whichever name it had then."""
        return next((path for path in self.folder.glob("file*") if size in (None, path.stat().st_size)), None)

    def download_path(self, name: str) -> Path:
        return self.folder / f"file{safe_suffix(name)}"

    def made_by(self, *recipe: object, password: str | None = None) -> Path:
        """`recipe` is whatever shapes the result. Another one, or another release, reads the file anew.

        If the folder is there, it is whole: one with a file that is missing or cut is discarded.
        What a `password` opened is found only with that password.
        """
        name = _digest(f"{__version__} {recipe!r}", 8)
        if password:  # replies show the name, so each guess from it must be slow
            salt = f"{self.folder.name} {name}".encode()
            name = hashlib.scrypt(password.encode(), salt=salt, n=2**14, r=8, p=2, dklen=16).hex()
        folder = self.folder / name
        if folder.is_dir() and not _is_whole(folder):
            shutil.rmtree(folder, ignore_errors=True)
        return folder

    def keep(self, draft: Path, folder: Path) -> Path:
        """Publishes a worker's folder, and says where. What may go better next time is put where no call looks."""
        if (draft / PASSING).exists():
            return draft.rename(self.folder / f"{_DRAFT}{secrets.token_hex(8)}")
        sizes = {path.name: path.stat().st_size for path in draft.iterdir()}
        (draft / _SIZES).touch(mode=0o600)
        (draft / _SIZES).write_text(json.dumps(sizes))
        try:
            draft.replace(folder)
        except OSError:
            if not folder.is_dir():  # otherwise another process published the same folder first
                raise
        return folder

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        """A path at which to make a file or folder. Whatever is still there when the block ends is removed."""
        with tempfile.TemporaryDirectory(prefix=_DRAFT, dir=self.folder, ignore_cleanup_errors=True) as scratch:
            yield Path(scratch, "draft")


@dataclass(frozen=True)
class Snapshot:
    cache_dir: Path | None

    @property
    def root(self) -> Path:
        from platformdirs import user_cache_path  # on use, since most starts read no file

        return (self.cache_dir or user_cache_path("forgehand", appauthor=False)) / LAYOUT

    @contextmanager
    def slot(self, instance: str, key: str) -> Iterator[Slot]:
        """The folder for that file, safe from removal until the block ends."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.root.chmod(0o700)  # fails on a folder that is another user's
        folder = self.root / _digest(instance, 12) / _digest(f"{instance} {key}", 20)
        while True:
            for level in (folder.parent, folder):
                level.mkdir(mode=0o700, exist_ok=True)
            with _locked(folder, exclusive=False) as held:
                if held:
                    os.utime(folder)
                    self._note_use(folder)
                    yield Slot(folder)
                    return

    def usage(self) -> dict[Path, int]:
        """The bytes in each file's folder, the least recently used first. Another layout counts as one file."""
        others = [path for path in self.root.parent.glob(_ANY_LAYOUT) if path != self.root]
        measured = []
        for folder in (*others, *self._folders()):
            with suppress(FileNotFoundError):  # another process removed it
                is_leftover = folder in others or folder.name.startswith(_REMOVED)
                used = 0 if is_leftover else folder.stat().st_mtime_ns
                measured.append((used, folder, size_of(folder)))
        return {folder: size for _, folder, size in sorted(measured)}

    def trim(self, most_bytes: int) -> None:
        """Removes what killed processes left, then files until the rest fits. Files in use stay."""
        self._trim(most_bytes, most_bytes)

    def keep_within(self, most_bytes: int) -> None:
        """Like `trim`, but mostly measures only the folders that were used since the last time."""
        from portalocker import LockException

        try:
            self._trim_by_ledger(most_bytes)
        except (OSError, LockException):  # as on a full disk, where trimming matters most
            self.trim(most_bytes)

    def _trim_by_ledger(self, most_bytes: int) -> None:
        ledger = Ledger(self.root)
        with ledger.updating() as total:
            for folder, counted in ledger.notes().items():
                total.size += _measure_noted(folder, ledger) - counted
            total.updates_left -= 1
            if total.size > most_bytes or total.updates_left < 0:
                kept = self._trim(most_bytes, int(most_bytes * _SHARE_KEPT))
                total.size = sum(kept.values())
                total.updates_left = max(len(kept), _FEWEST_UPDATES)
                for folder in ledger.notes():
                    ledger.note(folder, kept.get(folder, 0))

    def _trim(self, most_bytes: int, down_to: int) -> dict[Path, int]:
        """Returns the sizes of what is left."""
        for folder in self._folders():
            _remove_drafts(folder)
        usage = self.usage()
        total = sum(usage.values())
        wanted = down_to if total > most_bytes else most_bytes
        for folder, size in list(usage.items()):
            if (total > wanted or not size) and _remove(folder, unless_used=folder):
                total -= usage.pop(folder)
        return usage

    def _folders(self) -> list[Path]:
        return [folder for instance in _children(self.root) for folder in _children(instance)]

    def _note_use(self, folder: Path) -> None:
        ledger = Ledger(self.root)
        with suppress(OSError):  # a full disk must not stop the reading of what is there
            if not ledger.has_note(folder):
                ledger.note(folder, size_of(folder))


def _measure_noted(folder: Path, ledger: Ledger) -> int:
    """Its note stays for as long as some call is using it, and so may still change it."""
    if not folder.is_dir():
        ledger.drop_note(folder)
        return 0
    _remove_drafts(folder)
    with _locked(folder, exclusive=True) as is_idle:
        if is_idle:
            ledger.drop_note(folder)
    size = size_of(folder)
    if not is_idle:
        ledger.note(folder, size)
    return size


def _children(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):  # another process removed it, or it is a lock
        return []


def _remove_drafts(folder: Path) -> None:
    for path in _children(folder):
        if path.name.startswith(_DRAFT):
            _remove(path, unless_used=folder)


def _is_whole(folder: Path) -> bool:
    try:
        sizes = json.loads((folder / _SIZES).read_bytes())
        return all((folder / name).stat().st_size == size for name, size in sizes.items())
    except (FileNotFoundError, ValueError):
        return False


def _remove(path: Path, *, unless_used: Path) -> bool:
    # Renaming is all that happens under the lock, since a reader may be waiting for it.
    prefix = _REMOVED if path == unless_used else _DRAFT
    removed = path.with_name(f"{prefix}{secrets.token_hex(8)}")
    with _locked(unless_used, exclusive=True) as held:
        if not held:
            return False
        try:
            path.rename(removed)
        except OSError:
            return False
    shutil.rmtree(removed, ignore_errors=True)
    return True


@contextmanager
def _locked(folder: Path, *, exclusive: bool) -> Iterator[bool]:
    """Whether the lock is held on what is still at that path. An exclusive one is not waited for."""
    import portalocker

    # The lock file is outside the folder: Windows cannot lock a folder, or rename one that has an open file.
    top = next((above for above in folder.parents if above.name == LAYOUT), folder.parent)
    path = top / f"{folder.name}.lock"
    flags = portalocker.LockFlags.SHARED
    if exclusive:
        flags = portalocker.LockFlags.EXCLUSIVE | portalocker.LockFlags.NON_BLOCKING
    with open_lock_file(path) as file:
        held = False
        with suppress(FileNotFoundError, portalocker.AlreadyLocked):
            portalocker.lock(file, flags)
            held = os.path.samestat(os.fstat(file.fileno()), path.stat()) and folder.is_dir()
        yield held
        if held and not folder.exists():
            with suppress(OSError):  # Windows keeps it
                path.unlink()


def size_of(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # git renames its files as it works
                total += Path(parent, name).lstat().st_size
    return total


def _digest(text: str, digits: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:digits]
