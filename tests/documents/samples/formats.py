"""Builds documents from their raw parts, and reads one with the real worker."""

import io
import json
import struct
import zipfile
import zlib

from forgehand.core.config.settings import Settings
from forgehand.documents.manifest import read_records
from forgehand.documents.runner import limits_of, run_worker
from tests.support.documents import zip_of

_END, _FREE, _TABLE = -2, -1, -3


async def parts_of(file, folder, **options):
    """Each part's record by name, with its `text` and the first line at each of its `marks`."""
    await run_worker(file, "file", folder, limits_of(Settings()), **options)
    records = read_records(folder)
    for record in records:
        record.text = (folder / record.text_file).read_bytes().decode() if record.chars else ""
        marks = folder / record.marks_file
        lines = marks.read_text().splitlines() if marks.exists() else []
        record.marks = {at: record.text[start:].strip().split("\n")[0] for start, at in map(json.loads, lines)}
    return {record.name: record for record in records}


def edited(package, *replacements, add=None):
    """A ZIP with each `(entry, old, new)` applied and the entries of `add` put in."""
    with zipfile.ZipFile(io.BytesIO(package)) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    for name, old, new in replacements:
        assert old.encode() in entries[name]
        entries[name] = entries[name].replace(old.encode(), new.encode(), 1)
    return zip_of(entries | (add or {}))


def pdf_of_objects(*objects):
    """The first object is the catalogue."""
    body, table = "%PDF-1.7\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    return f"{body}{table}trailer\n<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n".encode()


def pdf_of_drawing(drawing, page=""):
    """One page, with Helvetica as `/F`. `page` is more of its dictionary."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    return pdf_of_objects(
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources{font}/Contents 4 0 R{page}>>",
        f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream",
    )


def opendocument_of(family, body, master="", styles="", manifest="<manifest/>"):
    prefixes = {name: name for name in ("office", "text", "table", "style", "presentation")} | {"draw": "drawing"}
    spaces = " ".join(f'xmlns:{key}="urn:oasis:names:tc:opendocument:xmlns:{to}:1.0"' for key, to in prefixes.items())
    return zip_of(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{family}",
            "META-INF/manifest.xml": manifest,
            "content.xml": f"<office:document-content {spaces}>{styles}<office:body><office:{family}>{body}"
            f"</office:{family}></office:body></office:document-content>",
            "styles.xml": f"<office:document-styles {spaces}><style:master-page>{master}</style:master-page>"
            "</office:document-styles>",
        }
    )


def compound_file_of(tree):
    """`tree` maps names to the bytes of a stream, which is under 4,096 bytes, or to another tree."""
    entries, small, small_table = [], bytearray(), []

    def enter(name, content, kind):
        entry = {"name": name, "kind": kind, "next": _FREE, "child": _FREE, "start": _END, "size": 0}
        entries.append(entry)
        if kind == 2:
            blocks = -(-len(content) // 64)
            entry |= {"start": len(small_table), "size": len(content)}
            small_table.extend(_chain(len(small_table), blocks))
            small.extend(content.ljust(blocks * 64, b"\0"))
            return entry
        previous, link = entry, "child"
        for key in sorted(content, key=lambda key: (len(key), key.upper())):
            previous[link] = len(entries)
            previous, link = enter(key, content[key], 1 if isinstance(content[key], dict) else 2), "next"
        return entry

    enter("Root Entry", tree, 5).update(start=1, size=len(small))
    directory = b"".join(
        struct.pack(
            "<64sHBB3i36xiQ",
            *(entry["name"].encode("utf-16-le"), 2 * len(entry["name"]) + 2, entry["kind"], 1),
            *(_FREE, entry["next"], entry["child"], entry["start"], entry["size"]),
        )
        for entry in entries
    )
    table, starts, sectors = [_TABLE], [], b""
    for area in (bytes(small), _numbers(small_table), directory):
        count = -(-len(area) // 512)
        starts.append(len(table))
        table += _chain(len(table), count)
        sectors += area.ljust(count * 512, b"\0")
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H10x9i", 0x3E, 3, 0xFFFE, 9, 6, 1, starts[2], 0, 4096, starts[1], starts[2] - starts[1], _END, 0, 0
    )
    return header.ljust(512, b"\xff") + _numbers(table) + sectors


def _chain(first, count):
    return [*range(first + 1, first + count), _END]


def _numbers(numbers):
    return struct.pack(f"<{len(numbers)}i", *numbers) + b"\xff" * (-4 * len(numbers) % 512)


def doc_of(text, flags=0, storages=None):
    return compound_file_of(doc_streams(text, flags) | (storages or {}))


def doc_streams(text, flags=0):
    """Word 97: the file information block, then the text as one piece in Windows-1252."""
    block = bytearray(1024)
    pieces = b"\x02" + struct.pack("<IIIHIH", 16, 0, len(text), 0, 1 << 30 | 2 * len(block), 0)
    fields = {0: 0xA5EC, 2: 0xC1, 0x0A: flags, 0x20: 14, 0x3E: 22, 0x4C: len(text), 0x98: 93, 0x1A6: len(pieces)}
    for offset, value in fields.items():
        struct.pack_into("<H", block, offset, value)
    return {"WordDocument": bytes(block) + text.encode("cp1252"), "0Table": pieces}


def doc_with_runs(text, formats, data=b""):
    """`formats` gives the stored format of the character at each offset. `data` is the stream that those point into."""
    streams, page = doc_streams(text), bytearray(512)
    main, table = bytearray(streams["WordDocument"].ljust(1536, b"\0")), streams["0Table"]
    borders = sorted({0, len(text), *formats, *(offset + 1 for offset in formats)})
    struct.pack_into(f"<{len(borders)}I", page, 0, *(1024 + border for border in borders))
    page[511] = len(borders) - 1
    for number, (offset, stored) in enumerate(formats.items()):
        at = 256 + 32 * number
        page[4 * len(borders) + borders.index(offset)] = at // 2
        page[at : at + 1 + len(stored)] = bytes([len(stored)]) + stored
    struct.pack_into("<II", main, 250, len(table), 12)
    table += struct.pack("<3I", 1024, 1024 + len(text), 3)
    return compound_file_of({"WordDocument": bytes(main + page), "0Table": table, "Data": data or b"\0"})


def xls_of(sheet, number, *, locked=False, number_format=0, font=bytes(16), storages=None):
    """Excel 97: one sheet with one number."""

    def record(kind, data=b""):
        return struct.pack("<HH", kind, len(data)) + data

    start = record(0x809, struct.pack("<HH12x", 0x600, 5)) + (record(0x2F, bytes(6)) if locked else b"")
    start += record(0x31, font) + record(0xE0, bytes(20)) + record(0xE0, struct.pack("<2xH16x", number_format))
    name = struct.pack("<HBB", 0, len(sheet), 0) + sheet.encode()
    book = start + record(0x85, struct.pack("<I", len(start) + len(name) + 12) + name) + record(0x0A)
    cells = record(0x809, struct.pack("<HH12x", 0x600, 0x10)) + record(0x203, struct.pack("<4xHd", 1, number))
    return compound_file_of({"Workbook": book + cells + record(0x0A)} | (storages or {}))


def ppt_of(*titles, embedded=b""):
    """PowerPoint 97: the list of slides with their texts."""

    def record(kind, data, version=0):
        return struct.pack("<HHI", version, kind, len(data)) + data

    slides = b"".join(
        record(1011, struct.pack("<5I", number, 0, 1, 255 + number, 0))
        + record(3999, bytes(4))
        + record(4000, title.encode("utf-16-le"))
        for number, title in enumerate(titles, 1)
    )
    packed = record(4113, struct.pack("<I", len(embedded)) + zlib.compress(embedded), 16) if embedded else b""
    return compound_file_of({"PowerPoint Document": record(1000, record(4080, slides, 15), 15) + packed})


def msg_storage(header_bytes, properties):
    """One storage of an Outlook message. `properties` maps ids to text or bytes."""
    streams, listing = {}, bytes(header_bytes)
    for number, value in properties.items():
        kind, data = (0x1F, value.encode("utf-16-le")) if isinstance(value, str) else (0x102, value)
        streams[f"__substg1.0_{number:04X}{kind:04X}"] = data
        listing += struct.pack("<HHIQ", kind, number, 6, len(data))
    return streams | {"__properties_version1.0": listing}
