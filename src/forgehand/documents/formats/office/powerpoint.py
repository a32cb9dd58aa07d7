"""What the library would lose or alter in a PPTX."""

import re
import zipfile

from forgehand.documents.formats.interface import Sink
from forgehand.documents.formats.office.package import mended, parts, with_latex, with_text
from forgehand.documents.formats.office.symbols import as_seen

_SYMBOL_RUN = re.compile(rb'<a:(latin|sym) typeface="(Symbol|Wingdings)"[^>]*>(?:<a:[^>]*/>)*+</a:rPr><a:t>[^<]*')


def mend(package: zipfile.ZipFile, sink: Sink) -> dict[str, bytes]:
    """Returns the parts that had to be changed."""
    hidden = 0
    for name in parts(package, r"ppt/slides/[^/]+\.xml"):
        if re.search(rb'<p:sld [^>]*\bshow="(0|false)"', package.read(name)):
            hidden += 1
    if hidden:
        sink.note(f"Slides that are hidden in the show, but given here: {hidden}.")
    return mended(package, r"ppt/(slides|notesSlides)/[^/]+\.xml", _mend_slide)


def _mend_slide(xml: bytes) -> bytes:
    xml = with_latex(xml, b"<a:r><a:t>%s</a:t></a:r>")
    return _SYMBOL_RUN.sub(_symbol_run, xml)


def _symbol_run(run: re.Match[bytes]) -> bytes:
    font = run[2].decode()
    # A font that is set only for symbols draws only the private-use characters.
    scope = ".+" if run[1] == b"latin" else "[\uf020-\uf0ff]+"

    def seen(text: str) -> str:
        return re.sub(scope, lambda part: as_seen(part[0], font), text)

    return with_text(run[0], seen)
