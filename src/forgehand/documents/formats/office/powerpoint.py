"""What the library would lose or alter in a PPTX."""

import re
import zipfile

from forgehand.documents.formats.interface import Sink
from forgehand.documents.formats.office.package import mended, parts, with_latex, with_text
from forgehand.documents.formats.office.symbols import as_seen

_SYMBOL_RUN = re.compile(rb'<a:(latin|sym) typeface="(Symbol|Wingdings)"[^>]*>(?:<a:[^>]*/>)*+</a:rPr><a:t>[^<]*')


def mend(package: zipfile.ZipFile, sink: Sink) -> dict[str, bytes]:
    """The parts that had to change."""
    slides = map(package.read, parts(package, r"ppt/slides/[^/]+\.xml"))
    if hidden := sum(bool(re.search(rb'<p:sld [^>]*\bshow="(0|false)"', slide)) for slide in slides):
        sink.note(f"Slides that are hidden in the show, but given here: {hidden}.")
    return mended(package, r"ppt/(slides|notesSlides)/[^/]+\.xml", _mend_slide)


def _mend_slide(xml: bytes) -> bytes:
    def seen(run: re.Match[bytes]) -> bytes:
        # A font named for symbols alone draws only the private characters.
        scope = ".+" if run[1] == b"latin" else "[\uf020-\uf0ff]+"
        return with_text(run[0], lambda text: re.sub(scope, lambda part: as_seen(part[0], run[2].decode()), text))

    return _SYMBOL_RUN.sub(seen, with_latex(xml, b"<a:r><a:t>%s</a:t></a:r>"))
