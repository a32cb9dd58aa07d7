"""Runs one worker process for one file. Native parsers cannot be interrupted, but a process can be killed."""

import asyncio
import json
import os
import sys
from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path
from subprocess import DEVNULL

from forgehand.core.errors import Unavailable
from forgehand.core.settings import Settings
from forgehand.documents.limits import Limits
from forgehand.documents.manifest import MANIFEST, append_record, read_records
from forgehand.documents.windows import count_chars

# The worker parses other people's files, so it is not given the rest of the environment, which holds tokens.
_INHERITED = ("PATH", "PYTHON", "LANG", "LC_", "LD_LIBRARY_PATH", "DYLD_", "HOME", "APPDATA", "SYSTEMROOT")
_UNCAUGHT_EXCEPTION = 1


def limits_of(settings: Settings) -> Limits:
    return Limits(**{field.name: getattr(settings, f"extract_{field.name}") for field in fields(Limits)})


async def run_worker(file: Path, name: str, folder: Path, limits: Limits, *, ocr: bool = False) -> None:
    """Makes `folder` and fills it with the parts of `file`. If the worker is stopped, what it had read is kept."""
    folder.mkdir(mode=0o700)
    job = json.dumps({"file": str(file), "name": name, "folder": str(folder), "limits": asdict(limits), "ocr": ocr})
    environment = {key: value for key, value in os.environ.items() if key.startswith(_INHERITED)}
    command = (sys.executable, "-P", "-m", "forgehand.documents.worker", job)
    worker = await asyncio.create_subprocess_exec(
        *command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, env=environment
    )
    try:
        status = await asyncio.wait_for(worker.wait(), limits.seconds)
    except TimeoutError:
        status = None
    finally:
        if worker.returncode is None:
            with suppress(ProcessLookupError):
                worker.kill()
            await worker.wait()
    if status == 0:
        return
    overdue = f"Reading stopped at the limit of {limits.seconds:g} s."
    if status == _UNCAUGHT_EXCEPTION or not (folder / MANIFEST).exists():
        # This says nothing about the file, so it must not be cached.
        cause = overdue if status is None else "The process that reads documents failed"
        raise Unavailable(cause, "Check that the cache's disk has room and that forgehand is fully installed")
    crashed = f"The reader crashed: the file is damaged, or needs more than the limit of {limits.memory_mb:,} MB."
    await asyncio.to_thread(_close_open_parts, folder, overdue if status is None else crashed)


def _close_open_parts(folder: Path, why: str) -> None:
    for record in read_records(folder):
        if not record.finished:
            text = folder / record.text_file
            record.chars = count_chars(text) if text.exists() else 0
            record.notes.append(why)
            record.incomplete = record.finished = True
            append_record(folder, record)
