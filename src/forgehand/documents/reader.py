"""The entry point for every back end: reads a remote file as text or as a picture."""

import json
import shutil
from dataclasses import dataclass
from functools import partial
from itertools import chain

from forgehand.core.errors import InvalidInput
from forgehand.core.escapes import on_one_line
from forgehand.core.operations import Call
from forgehand.core.replies import Image
from forgehand.core.replies.text_form import delimiter_for
from forgehand.core.shares import in_thread
from forgehand.documents.extraction import Extraction
from forgehand.documents.manifest import Record, read_records
from forgehand.documents.options import ReadOptions
from forgehand.documents.painter import FACTS, PICTURE
from forgehand.documents.reply import AttachmentFacts, Document, Picture, compose
from forgehand.documents.runner import limits_of, run_painter, run_worker
from forgehand.documents.windows import read_window
from forgehand.snapshot.downloads import RemoteFile as RemoteFile
from forgehand.snapshot.downloads import Stored, stored

MOST_WHOLE_CHARS = 10_000_000


@dataclass(frozen=True)
class Whole:
    kind: str
    text: str
    note: str
    image: Image | None


async def read_document(
    call: Call, remote: RemoteFile, options: ReadOptions, attachment: AttachmentFacts | None = None
) -> Document:
    """The file's parts, as `options` ask for them."""
    if options.page and (options.query or options.offset):
        raise InvalidInput("page gives a picture, in which query and offset find nothing", "Leave out one or the other")
    async with stored(call, remote) as place:
        extraction = await extract(place, ocr=options.ocr, password=options.password)
        top = extraction.named(options.part)
        wants_text = options.query or options.offset
        picture = None
        if not wants_text:
            picture = await _picture(place, extraction, top, options.page, options.password)
        return await in_thread(compose, call, extraction, options, attachment, picture)


async def read_whole(call: Call, remote: RemoteFile) -> Whole:
    """The file as one text, for a caller that pages it by itself."""
    async with stored(call, remote) as place:
        extraction = await extract(place, ocr=False)
        whole = extraction.records[0]
        picture = await _picture(place, extraction, whole, None)
        if picture:
            return Whole(whole.kind, "", picture.note, picture.image)
        text, notes = await in_thread(_joined, extraction)
        return Whole(whole.kind, text, " ".join([*whole.notes, *notes]), None)


async def extract(place: Stored, *, ocr: bool, password: str | None = None) -> Extraction:
    """The file's parts, from the snapshot if a worker has read it before."""
    file = await place.file()
    name = place.remote.name
    limits = limits_of(place.call.settings)
    languages = "+".join(place.call.settings.ocr_languages)
    tesseract = await place.call.cached("tesseract", partial(in_thread, shutil.which, "tesseract"))
    folder = await in_thread(partial(place.slot.made_by, password=password), limits, ocr, tesseract, languages)
    work = partial(run_worker, file, name, limits=limits, ocr=ocr, languages=languages, password=password)
    folder = await place.make(folder, work)
    records = await in_thread(read_records, folder)
    records[0].name = name  # it may have been renamed since it was read
    return Extraction(file, folder, records)


async def _picture(
    place: Stored, extraction: Extraction, record: Record, page: int | None, password: str | None = None
) -> Picture | None:
    file = extraction.bytes_of(record)
    has_picture = record.kind == "image" or (record.kind == "pdf" and page)
    if file is None or not has_picture:
        if page:
            next_step = "Leave it out and use query or offset, or name a PDF with part"
            raise InvalidInput(f"page is for a PDF, and {record.name} is {record.kind}", next_step)
        return None
    limits = limits_of(place.call.settings)
    # Keyed by path, since `ocr` adds parts and so changes which file a number refers to.
    path = str(file.relative_to(place.slot.folder))
    folder = await in_thread(partial(place.slot.made_by, password=password), limits, path, page or 1)
    folder = await place.make(
        folder, partial(run_painter, file, record.kind, page or 1, limits=limits, password=password)
    )
    facts = json.loads((folder / FACTS).read_bytes())
    if "pages" in facts:
        raise InvalidInput(f"There is no page {page}: {record.name} has {facts['pages']}", "Lower it")
    if "mime_type" in facts:
        image = Image((folder / PICTURE).read_bytes(), facts["mime_type"])
        return Picture(image, facts["note"])
    if record.incomplete:
        return Picture(None, " ".join(record.notes))
    return Picture(None, facts["note"])


def _joined(extraction: Extraction) -> tuple[str, list[str]]:
    """Joins the parts' text, with each entry under a heading that no text can imitate. Also returns overall notes."""
    parts = []
    notes = []
    room = MOST_WHOLE_CHARS
    for record in extraction.records:
        if not record.searched:
            continue
        content = ""
        if record.chars:
            content = read_window(extraction.text_of(record), 0, room)
        parts.append((_heading(record), content))
        room -= record.chars
        if room < 0:
            notes.append(f"Only its first {MOST_WHOLE_CHARS:,} characters.")
            break
    _, own_text = parts[0]
    entries = parts[1:]
    if not entries:
        return own_text, notes
    lead = delimiter_for(chain.from_iterable(parts))
    sections = [f"{lead} {heading}\n{content}" for heading, content in entries]
    if own_text:
        sections.insert(0, own_text)
    notes.append(f"Only a line that starts with {lead} begins an entry.")
    return "\n".join(sections), notes


def _heading(record: Record) -> str:
    if record.parent is None:
        return ""
    return on_one_line(" ".join([f"[entry {record.name!r}]", *record.notes]))
