"""Recognises a notebook, a HAR or a diagram. A file that cannot be read as what it resembles is given as text."""

import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial

from forgehand.documents.formats import image, text
from forgehand.documents.formats.interface import Incomplete, Sink, Source
from forgehand.documents.formats.structured import drawio_file

_PROLOGUE = rb"(?:\s|<\?[^>]*>|<!--.*?-->|<!DOCTYPE[^>]*>)*+"
_BEGINNINGS = {
    "ipynb": rb'\s*\{(?=\s*"(?:cells|metadata|nbformat\w*)").*?"(?:cell_type|nbformat|kernelspec)"\s*:',
    "har": rb'\s*\{.*?"log"\s*:\s*\{\s*"(?:version|creator|browser|pages|entries|comment|_\w+)"',
    "drawio": _PROLOGUE + rb"<(?:mxfile\b|mxGraphModel\b|svg\b[^>]*\scontent=.(?:&lt;|%3C)mx)",
}
_NAMES = {"ipynb": "a Jupyter notebook", "har": "a HAR", "drawio": "a draw.io diagram"}

Writer = Callable[[Sink], None]


def kind_of(source: Source) -> str | None:
    kind = _resembled(source)
    if kind in _NAMES and isinstance(_parsed(source, kind), str):
        return "text"
    return kind


def read(source: Source, kind: str, sink: Sink) -> None:
    resembled = _resembled(source) or kind
    parsed = _parsed(source, resembled)
    _parsed.cache_clear()
    if kind == "image":
        _read_picture(source, parsed, sink)
    elif isinstance(parsed, str):
        sink.note(f"This resembles {_NAMES[resembled]}, but is given as plain text. {parsed}")
        _write_source(source, resembled, sink)
    else:
        parsed(sink)
        del parsed  # makes room for the source
        with suppress(Incomplete):  # a limit that leaves no room for this copy has cut nothing
            name = sink.aside("source", partial(_write_source, source, kind), searched=False)
            sink.note(f"The part `{name}` has the raw file.")


def _resembled(source: Source) -> str | None:
    if drawio_file.is_in_png(source):
        return "image"
    # Without its byte order mark and its zeros, UTF-16 reads as ASCII.
    head = source.head.lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16).replace(b"\0", b"")
    return next((kind for kind, beginning in _BEGINNINGS.items() if re.match(beginning, head, re.DOTALL)), None)


@lru_cache(maxsize=1)  # only parsing tells the kind, and `read` needs the same result
def _parsed(source: Source, kind: str) -> Writer | str:
    """What writes the file's text, or else why the file cannot be parsed."""
    from forgehand.documents.formats.structured import drawio, har, notebook

    try:
        if kind == "ipynb":
            return partial(notebook.write, notebook.parse(source))
        if kind == "har":
            return partial(har.write, har.parse(source))
        return partial(drawio.write, drawio.parse(source))
    except Incomplete as limit:
        return str(limit)
    except MemoryError:
        return source.limits.reached("memory_mb")
    except (ValueError, SyntaxError, LookupError, RecursionError) as error:
        return f"It is damaged, cut short or of another format ({str(error)[:200]})."


def _read_picture(source: Source, diagram: Writer | str, sink: Sink) -> None:
    if isinstance(diagram, str):
        sink.note(f"The draw.io diagram in this image is left out. {diagram}", gap=True)
    else:
        sink.note("The text is that of the draw.io diagram which the image holds.")
        diagram(sink)
    if source.ocr:
        image.read(source, "image", sink)


def _write_source(source: Source, kind: str, sink: Sink) -> None:
    from forgehand.documents.formats.structured import har

    if kind == "har":
        har.write_source(source, sink)
    else:
        text.read(source, "text", sink)
