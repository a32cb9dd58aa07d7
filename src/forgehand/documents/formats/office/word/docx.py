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
    """The parts that had to change. Files that the body imports become parts of the reply."""
    labels: dict[tuple[bytes, bytes], bytes] = {}
    counts = {b"foot": 0, b"end": 0}

    def numbered_mark(mark: re.Match[bytes]) -> bytes:
        counts[mark[1]] += 1
        labels[mark[1], mark[2]] = b"[^%s]" % numeral(counts[mark[1]], "1" if mark[1] == b"foot" else "i").encode()
        return _TEXT % labels[mark[1], mark[2]] + mark[0]

    def numbered_note(note: re.Match[bytes]) -> bytes:
        label = labels.get((note[1], note[2]))
        return re.sub(rb"<w:(foot|end)noteRef\s*/>", _TEXT % (label + b":"), note[0], count=1) if label else note[0]

    def body(xml: bytes) -> bytes:
        if b"<w:delText" in xml or b"<w:moveFrom " in xml:
            sink.note(DELETIONS)
        xml = _IMPORT.sub(lambda found: _imported(package, found[1].decode(), sink), xml)
        return _mend_text(with_labels(_MARK.sub(numbered_mark, xml), package))

    changed = mended(package, _BODY, body)
    return changed | mended(package, _OTHER_TEXTS, lambda xml: _mend_text(_NOTE.sub(numbered_note, xml)))


def _mend_text(xml: bytes) -> bytes:
    def plain(runs: bytes) -> bytes:
        return re.sub(rb"<[^>]*>", b"", runs)

    xml = _RUBY.sub(lambda ruby: _TEXT % b"%s(%s)" % (plain(ruby[2]), plain(ruby[1])), with_latex(xml, _RUN))
    xml = _SYMBOL_RUN.sub(lambda run: with_text(run[0], lambda text: as_seen(text, run[1].decode())), xml)
    xml = _SYMBOL.sub(_symbol, xml)
    return _unmerged(xml) if b"<w:gridSpan" in xml or b"<w:gridBefore" in xml else xml


def _symbol(found: re.Match[bytes]) -> bytes:
    stored = chr(int(found[2], 16))
    seen = as_seen(stored, found[1].decode())
    return found[0] if seen == stored else _TEXT % escape(seen).encode()


def _unmerged(xml: bytes) -> bytes:
    """With an empty cell for each further column that a cell spans, so that each value stays under its heading."""
    spans, before, empty = [1], 0, b"<w:tc><w:p/></w:tc>"

    def changed(found: re.Match[bytes]) -> bytes:
        nonlocal before
        if found[2] == b"Span":
            spans[-1] = int(found[3])
        elif found[2]:
            before = int(found[3])
        elif found[0].startswith(b"</"):
            return found[0] + empty * (spans.pop() - 1)
        elif not found[1]:
            spans.append(1)
            skipped, before = before, 0
            return empty * skipped + found[0]
        return b""

    return _GRID.sub(changed, xml)


def _imported(package: zipfile.ZipFile, link_id: str, sink: Sink) -> bytes:
    links = (
        link for name in parts(package, r"word/_rels/document\d*\.xml\.rels") for link in fromstring(package.read(name))
    )
    target = next((link.get("Target", "") for link in links if link.get("Id") == link_id), "")
    name = target[1:] if target.startswith("/") else f"word/{target}".removeprefix("word/../")
    if name not in package.namelist():
        sink.note("The document imports a file that it does not hold.")
        return b""
    embedded.attach_entry(package, package.getinfo(name), sink)
    return b"<w:p>%s</w:p>" % (_RUN % escape(f"[Here stands the part {PurePosixPath(name).name}]").encode())
