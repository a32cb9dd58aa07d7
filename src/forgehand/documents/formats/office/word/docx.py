"""What the library would lose or alter in a DOCX."""

import re
import zipfile
from html import escape
from pathlib import PurePosixPath
from xml.etree.ElementTree import fromstring

from forgehand.documents.formats import embedded
from forgehand.documents.formats.interface import DELETIONS, Sink
from forgehand.documents.formats.office.numerals import numeral
from forgehand.documents.formats.office.package import mended, parts, with_latex, with_text
from forgehand.documents.formats.office.symbols import as_seen
from forgehand.documents.formats.office.word.numbering import with_labels

_BODY = r"word/document\d*\.xml"
_OTHER_TEXTS = r"word/(header|footer|footnotes|endnotes|comments)\d*\.xml"
_TEXT = b'<w:t xml:space="preserve">%s</w:t>'
_RUN = b"<w:r>" + _TEXT + b"</w:r>"
_EMPTY_CELL = b"<w:tc><w:p/></w:tc>"
_NOTE_SERIES = {b"foot": "1", b"end": "i"}
_GRID = re.compile(
    rb'<w:(t[cr])PrChange\b.*?</w:\1PrChange>|<w:grid(Span|Before) w:val="(\d{1,2})"\s*/>|</?w:tc(?: [^<>]*)?>',
    re.DOTALL,
)
_RUBY = re.compile(rb"<w:ruby>.*?<w:rt>(.*?)</w:rt>\s*<w:rubyBase>(.*?)</w:rubyBase>\s*</w:ruby>", re.DOTALL)
_SYMBOL = re.compile(rb'<w:sym(?=[^>]* w:font="(Symbol|Wingdings)")[^>]* w:char="([0-9A-Fa-f]{1,4})"[^>]*/>')
_SYMBOL_RUN = re.compile(
    rb'<w:rFonts [^>]*?w:ascii="(Symbol|Wingdings)"[^>]*>(?:<w:[^>]*/>)*+</w:rPr><w:t\b[^>]*>[^<]*'
)
_IMPORT = re.compile(rb'<w:altChunk [^>]*?r:id="([^"]*)"[^>]*?(?:/>|>.*?</w:altChunk>)', re.DOTALL)
_MARK = re.compile(rb'<w:(foot|end)noteReference (?:[^>]* )?w:id="(-?\d+)"[^>]*/>')
_NOTE = re.compile(rb'<w:(foot|end)note (?:[^>]* )?w:id="(-?\d+)".*?</w:\1note>', re.DOTALL)


def mend(package: zipfile.ZipFile, sink: Sink) -> dict[str, bytes]:
    """Returns the parts that had to be changed. Files that the body imports become parts of the reply."""
    labels: dict[tuple[bytes, bytes], bytes] = {}
    counts = {b"foot": 0, b"end": 0}

    def numbered_mark(mark: re.Match[bytes]) -> bytes:
        kind, note_id = mark.groups()
        counts[kind] += 1
        label = b"[^%s]" % numeral(counts[kind], _NOTE_SERIES[kind]).encode()
        labels[kind, note_id] = label
        return _TEXT % label + mark[0]

    def numbered_note(note: re.Match[bytes]) -> bytes:
        kind, note_id = note.groups()
        label = labels.get((kind, note_id))
        if not label:
            return note[0]
        return re.sub(rb"<w:(foot|end)noteRef\s*/>", _TEXT % (label + b":"), note[0], count=1)

    def body(xml: bytes) -> bytes:
        if b"<w:delText" in xml or b"<w:moveFrom " in xml:
            sink.note(DELETIONS)
        xml = _IMPORT.sub(lambda found: _imported(package, found[1].decode(), sink), xml)
        xml = _MARK.sub(numbered_mark, xml)
        return _mend_text(with_labels(xml, package))

    def other_text(xml: bytes) -> bytes:
        return _mend_text(_NOTE.sub(numbered_note, xml))

    changed = mended(package, _BODY, body)
    return changed | mended(package, _OTHER_TEXTS, other_text)


def _mend_text(xml: bytes) -> bytes:
    xml = with_latex(xml, _RUN)
    xml = _RUBY.sub(_ruby, xml)
    xml = _SYMBOL_RUN.sub(_symbol_run, xml)
    xml = _SYMBOL.sub(_symbol, xml)
    if b"<w:gridSpan" in xml or b"<w:gridBefore" in xml:
        xml = _unmerged(xml)
    return xml


def _ruby(found: re.Match[bytes]) -> bytes:
    reading = re.sub(rb"<[^>]*>", b"", found[1])
    base = re.sub(rb"<[^>]*>", b"", found[2])
    return _TEXT % (base + b"(" + reading + b")")


def _symbol_run(found: re.Match[bytes]) -> bytes:
    font = found[1].decode()
    return with_text(found[0], lambda text: as_seen(text, font))


def _symbol(found: re.Match[bytes]) -> bytes:
    stored = chr(int(found[2], 16))
    seen = as_seen(stored, found[1].decode())
    if seen == stored:
        return found[0]
    return _TEXT % escape(seen).encode()


def _unmerged(xml: bytes) -> bytes:
    """With an empty cell for each further column that a cell spans, so that each value stays under its heading."""
    spans = [1]
    before = 0

    def changed(found: re.Match[bytes]) -> bytes:
        nonlocal before
        if found[2] == b"Span":
            spans[-1] = int(found[3])
        elif found[2]:
            before = int(found[3])
        elif found[0].startswith(b"</"):
            return found[0] + _EMPTY_CELL * (spans.pop() - 1)
        elif not found[1]:
            spans.append(1)
            skipped = _EMPTY_CELL * before
            before = 0
            return skipped + found[0]
        return b""

    return _GRID.sub(changed, xml)


def _imported(package: zipfile.ZipFile, link_id: str, sink: Sink) -> bytes:
    target = _target_of(package, link_id)
    if target.startswith("/"):
        name = target[1:]
    else:
        name = f"word/{target}".removeprefix("word/../")
    if name not in package.namelist():
        sink.note("The document imports a file that it does not hold.")
        return b""
    embedded.attach_entry(package, package.getinfo(name), sink)
    placeholder = escape(f"[Here stands the part {PurePosixPath(name).name}]")
    return b"<w:p>%s</w:p>" % (_RUN % placeholder.encode())


def _target_of(package: zipfile.ZipFile, link_id: str) -> str:
    for name in parts(package, r"word/_rels/document\d*\.xml\.rels"):
        for link in fromstring(package.read(name)):
            if link.get("Id") == link_id:
                return link.get("Target", "")
    return ""
