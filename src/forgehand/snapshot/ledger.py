"""A running total of the snapshot's size, shared by all processes, so that few calls have to measure all of it.

    <cache>/ledger/total.json                  the total, as of the sizes in the notes
    <cache>/ledger/used/<instance>-<file>      a note: that folder may have changed since it had this size

A note is made before its folder is touched, so what a killed process leaves is counted too.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

_WAIT_SECONDS = 30


@dataclass
class Total:
    size: int = 0
    updates_left: int = 0  # until everything is measured again, which corrects any drift


@dataclass(frozen=True)
class Ledger:
    root: Path  # of the snapshot

    def has_note(self, folder: Path) -> bool:
        return self._note_of(folder).exists()

    def note(self, folder: Path, size: int) -> None:
        self._prepare()
        with open(self._note_of(folder), "w", opener=_open_privately) as file:
            file.write(str(size))

    def drop_note(self, folder: Path) -> None:
        self._note_of(folder).unlink(missing_ok=True)

    def notes(self) -> dict[Path, int]:
        """Each noted folder, and the size that the total counts for it."""
        sizes = {}
        for note in self._notes_folder.iterdir():
            instance, _, name = note.name.partition("-")
            if instance.isalnum() and name.isalnum():
                text = note.read_text(errors="replace")
                sizes[self.root / instance / name] = int(text) if text.isdecimal() else 0
        return sizes

    @contextmanager
    def updating(self) -> Iterator[Total]:
        """Processes take turns. A total that is missing, or whose update broke off, starts as due to be measured."""
        import portalocker

        self._prepare()
        path = self._notes_folder.with_name("total.json")
        with portalocker.Lock(path, "a+b", _WAIT_SECONDS, check_interval=0.01, opener=_open_privately) as file:
            total = Total()
            file.seek(0)
            with suppress(ValueError, KeyError, TypeError):
                stored = json.loads(file.read())
                total = Total(int(stored["size"]), int(stored["updates_left"]))
            file.truncate(0)
            yield total
            file.write(json.dumps(asdict(total)).encode())
            file.flush()

    @property
    def _notes_folder(self) -> Path:
        return self.root.with_name("ledger") / "used"

    def _note_of(self, folder: Path) -> Path:
        return self._notes_folder / f"{folder.parent.name}-{folder.name}"

    def _prepare(self) -> None:
        for level in (self._notes_folder.parent, self._notes_folder):
            level.mkdir(mode=0o700, exist_ok=True)


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
