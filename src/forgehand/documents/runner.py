"""Runs one worker process for one file, and records why if it was stopped."""

from dataclasses import asdict, fields
from pathlib import Path

from forgehand.core.config.settings import Settings
from forgehand.core.errors import Unavailable
from forgehand.core.shares import in_thread
from forgehand.documents.manifest import MANIFEST, append_record, read_records
from forgehand.documents.painter import FACTS
from forgehand.documents.windows import count_chars
from forgehand.snapshot.limits import Limits
from forgehand.snapshot.naming import PASSING
from forgehand.snapshot.processes import run_module

WORKER = "forgehand.documents.worker"
FORK_SERVER = "forgehand.documents.fork_server"
_UNCAUGHT_EXCEPTION = 1


def limits_of(settings: Settings) -> Limits:
    return Limits(**{field.name: getattr(settings, f"extract_{field.name}") for field in fields(Limits)})


async def run_worker(
    file: Path,
    name: str,
    folder: Path,
    limits: Limits,
    *,
    ocr: bool = False,
    languages: str = "eng",
    password: str | None = None,
) -> None:
    """Makes `folder` and fills it with the parts of `file`. If the worker is stopped, what it had read is left."""
    folder.mkdir(mode=0o700)
    job = {"file": file, "name": name, "folder": folder, "limits": asdict(limits), "ocr": ocr}
    job |= {"ocr_languages": languages, "password": password}
    status = await run_module(WORKER, job, limits.seconds, fork_server=FORK_SERVER)
    if status == 0:
        return
    if status == _UNCAUGHT_EXCEPTION or not (folder / MANIFEST).exists():
        raise _not_about_the_file(status, limits)
    (folder / PASSING).touch()  # the machine may have been busy, or short of memory
    await in_thread(_close_open_parts, folder, _why_stopped(status, limits))


async def run_painter(
    file: Path, kind: str, page: int, folder: Path, limits: Limits, password: str | None = None
) -> None:
    """Makes `folder` and puts the picture of that page in it."""
    folder.mkdir(mode=0o700)
    job = {"file": file, "kind": kind, "page": page, "folder": folder, "limits": asdict(limits), "password": password}
    status = await run_module("forgehand.documents.painter", job, limits.seconds)
    if status == _UNCAUGHT_EXCEPTION:
        raise _not_about_the_file(status, limits)
    if status != 0 or not (folder / FACTS).exists():
        raise Unavailable(f"No picture was made. {_why_stopped(status, limits)}", "Ask for a smaller copy")


def _why_stopped(status: int | None, limits: Limits) -> str:
    if status is None:
        return limits.reached("seconds")
    return f"The reader crashed: the file may be damaged, or need over {limits.memory_mb:,} MB (--extract-memory-mb)."


def _not_about_the_file(status: int | None, limits: Limits) -> Unavailable:
    """An error rather than a note, so that it is not cached."""
    cause = _why_stopped(status, limits) if status is None else "The process that reads documents failed"
    return Unavailable(cause, "Check that the cache's disk has room and that forgehand is fully installed")


def _close_open_parts(folder: Path, why: str) -> None:
    for record in read_records(folder):
        if not record.finished:
            text = folder / record.text_file
            record.chars = count_chars(text) if text.exists() else 0
            record.notes.append(why)
            record.incomplete = record.finished = True
            append_record(folder, record)
