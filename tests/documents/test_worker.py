"""The real worker process, on files of each format and at each limit."""

import asyncio
import os
import pkgutil
import random
import subprocess
import sys
from dataclasses import replace

import pytest

from forgehand.core.config.settings import Settings
from forgehand.documents import formats
from forgehand.documents.formats.interface import BLOCK_BYTES
from forgehand.documents.manifest import MANIFEST, Record, append_record, read_records
from forgehand.documents.runner import _close_open_parts, limits_of, run_worker
from tests.support.documents import PNG, docx_of, pdf_of, pptx_of, xlsx_of, zip_of


async def test_kinds_are_judged_from_the_bytes(extract):
    files = {
        "pdf": pdf_of("Alpha"),
        "docx": docx_of("Alpha"),
        "xlsx": xlsx_of(Costs=[["Alpha"]]),
        "pptx": pptx_of((None, "Alpha")),
        "text": b"BMW Alpha, saved as %PDF-1.4",
        "zip": zip_of({"a": "b"}),
        "image": PNG,
        "binary": random.Random(1).randbytes(4000),
    }
    parts = await extract(zip_of({f"{kind}.txt": data for kind, data in files.items()}))
    assert [parts[f"{kind}.txt"].kind for kind in files] == list(files)
    assert all("Alpha" in parts[f"{kind}.txt"].text for kind in ("pdf", "docx", "xlsx", "pptx", "text"))
    assert parts["zip.txt/a"].text == "b"


async def test_pages_sheets_and_slides_are_marked(extract):
    files = {
        "pdf": pdf_of("One", "", "Three"),
        "xlsx": xlsx_of(Costs=[["a\n## b", 3.5]], Plan=[["c"]]),
        "pptx": pptx_of(("Goals", "x"), (None, "y"), ("Goals", "z")),
    }
    parts = await extract(zip_of(files))
    starts = {name: {at: parts[name].text[n:].split("\n")[0] for n, at in parts[name].marks} for name in files}
    assert starts == {
        "pdf": {"page 1": "[page 1]", "page 3": "[page 3]"},
        "xlsx": {"sheet Costs": "## Costs", "sheet Plan": "## Plan"},
        "pptx": {"slide 1": "## Slide 1: Goals", "slide 2": "## Slide 2", "slide 3": "## Slide 3: Goals"},
    }
    assert not parts["pdf"].notes  # nothing is missing from a blank page


async def test_text_is_the_same_however_it_was_saved(extract):
    text = "Съешь же ещё этих мягких французских булок,\r\nда выпей чаю.\rЭто обычный текст письма.\n" * 5
    encodings = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1251")
    parts = await extract(zip_of({encoding: text.encode(encoding) for encoding in encodings}))
    assert {parts[encoding].text for encoding in encodings} == {text.replace("\r\n", "\n").replace("\r", "\n")}


async def test_a_line_end_that_straddles_two_blocks_is_one(extract):
    line = "x" * (BLOCK_BYTES - 1)
    assert (await extract(f"{line}\r\nend\r".encode()))["file"].text == f"{line}\nend\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
async def test_a_text_too_large_for_memory_keeps_its_beginning(extract, encoding):
    text = "a" + "😀" * 4_000_000  # so that the cut falls within a character
    whole = (await extract(text.encode(encoding), memory_mb=100))["file"]
    assert whole.incomplete and whole.chars > 3_000_000 and text.startswith(whole.text)


async def test_a_bad_entry_names_its_cause_and_spoils_no_other(extract):
    locked = bytearray(zip_of({"secret": "x"}))
    locked[locked.index(b"PK\x01\x02") + 8] |= 1
    bad = {"pdf": pdf_of("a")[:60], "docx": docx_of("a")[:200], "bare": pdf_of(""), "locked": bytes(locked), "void": ""}
    parts = await extract(zip_of({**bad, "good": "fine"}))
    causes = {"pdf": "damaged", "docx": "damaged", "bare": "blank", "locked/secret": "password", "void": "empty"}
    assert all(cause in parts[name].notes[0] and not parts[name].text for name, cause in causes.items())
    assert parts["good"].text == "fine"


@pytest.mark.filterwarnings("ignore:Duplicate name")
async def test_entry_names_never_reach_the_disk(extract, tmp_path):
    names = ["../escaped", str(tmp_path / "absolute"), MANIFEST, "twice", "twice", "n" * 5000]
    parts = await extract(zip_of([(name, str(number)) for number, name in enumerate(names)]))
    assert [part.text for part in parts.values()] == ["", "0", "1", "2", "3", "4", "5"]
    assert {path.name for path in tmp_path.iterdir()} == {"file", "parts"}


@pytest.mark.parametrize(
    ("limits", "rest", "said"),
    [
        ({"entries": 2}, {"b": "b", "c": "c"}, "limit of 2 entries"),
        ({"depth": 1}, {"inner": zip_of({"b": "b"})}, "limit of 1 archives"),
        ({"unpacked_mb": 1}, {"large": bytes(2_000_000)}, "limit of 1 MB"),
        ({"chars": 10}, {"long": "x" * 20}, "limit of 10 characters"),
        ({"memory_mb": 100}, {"large": b"x" * 60_000_000}, "limit of 100 MB"),
    ],
    ids=["entries", "depth", "unpacked", "text", "memory"],
)
async def test_a_limit_is_named_and_what_came_before_is_kept(extract, limits, rest, said):
    parts = await extract(zip_of({"first": "kept", **rest}), **limits)
    assert parts["first"].text == "kept"
    assert any(said in part.notes[0] for part in parts.values() if part.incomplete)
    flag = f"--extract-{next(iter(limits)).replace('_', '-')}"
    assert any(flag in part.notes[0] for part in parts.values() if part.incomplete)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
async def test_a_worker_that_hangs_is_killed(tmp_path, folder):
    os.mkfifo(tmp_path / "endless")
    await run_worker(tmp_path / "endless", "endless", folder, limits_of(Settings(extract_seconds=4)))
    (whole,) = await asyncio.to_thread(read_records, folder)
    assert whole.incomplete and "limit of 4 s" in whole.notes[0] and "--extract-seconds" in whole.notes[0]


def test_text_written_before_a_kill_is_kept(tmp_path):
    append_record(tmp_path, Record(0, "log", None, 9, "text"))
    (tmp_path / "0.txt").write_bytes("a\r\néé".encode()[:-1])
    with (tmp_path / MANIFEST).open("a") as manifest:
        manifest.write('\n{"number": 0, "na')
    _close_open_parts(tmp_path, "Stopped.")
    (whole,) = read_records(tmp_path)
    assert (whole.chars, whole.notes, whole.incomplete) == (4, ["Stopped."], True)


def test_the_worker_imports_nothing_heavy():
    code = "import sys, forgehand.documents.worker; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"mcp", "httpx2", "pydantic", "asyncio", "pypdfium2", "office_oxide", "bs4"}
    assert {name for name in loaded if name.startswith("forgehand.core.")} == {"forgehand.core.encoding"}


@pytest.mark.parametrize(
    "text", ["Nom;Prix\nCafé crème;3,50 €\nÀ régler après réception\n", "Größe: 5 m², Gebühr fällig\n"]
)
async def test_short_western_text_is_not_taken_for_another_script(extract, text):
    assert (await extract(text.encode("cp1252")))["file"].text == text


async def test_a_worker_that_is_given_up_ends_at_once(tmp_path):
    os.mkfifo(stuck := tmp_path / "stuck")  # opening it waits for ever
    await run_worker(stuck, "stuck", tmp_path / "parts", replace(limits_of(Settings()), seconds=3))
    assert "--extract-seconds" in read_records(tmp_path / "parts")[0].notes[0]
    with pytest.raises(OSError, match="No such device"):  # which says that nothing reads it
        os.open(stuck, os.O_WRONLY | os.O_NONBLOCK)


def test_the_fork_server_preloads_every_format():
    code = "import sys, forgehand.documents.preloaded; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    modules = pkgutil.walk_packages(formats.__path__, f"{formats.__name__}.")
    assert {module.name for module in modules} - loaded == set()
