"""Jupyter notebooks, as cells and their outputs."""

import base64
import io
import json
import re
from collections.abc import Iterator
from functools import partial
from typing import IO, Annotated, Any

from msgspec import Meta, Struct

from forgehand.core.encoding import without_terminal_codes
from forgehand.documents.formats.html_text import to_markdown
from forgehand.documents.formats.interface import Sink, Source
from forgehand.documents.formats.structured import json_file

_SVG = "image/svg+xml"
_PICTURES = {"image/png": "png", "image/jpeg": "jpg", "image/gif": "gif", "image/webp": "webp", "image/bmp": "bmp"}
_SUFFIXES = {**_PICTURES, _SVG: "svg"}
_INLINE_PICTURE = re.compile(rf"data:({'|'.join(map(re.escape, _SUFFIXES))});base64,([A-Za-z0-9+/=]+)")
_PLACEHOLDER = re.compile(r"<[^\n]*>")  # as in <Figure size 640x480 with 1 Axes>
_INTERACTIVE = "Outputs that a script draws, such as widgets, are only named. Ask for a screenshot."

Lines = str | list[str]
Bundle = dict[str, Any]  # the same thing in several media types


class Output(Struct):
    output_type: str
    name: str = "output"
    text: Lines = ""
    data: Bundle = {}
    ename: str = ""
    evalue: str = ""
    traceback: list[str] = []


class Cell(Struct):
    cell_type: str
    source: Lines = ""
    execution_count: int | None = None
    outputs: list[Output] = []
    attachments: dict[str, Bundle] | None = None


class Kernel(Struct):
    display_name: str = ""


class Metadata(Struct):
    kernelspec: Kernel | None = None


class Notebook(Struct):
    nbformat: Annotated[int, Meta(ge=4)]
    cells: list[Cell]
    metadata: Metadata | None = None


def parse(source: Source) -> Notebook:
    return json_file.load(source, Notebook, keep_nulls=True)


def write(notebook: Notebook, sink: Sink) -> None:
    if notebook.metadata and notebook.metadata.kernelspec:
        sink.write(f"Kernel: {notebook.metadata.kernelspec.display_name}\n\n")
    if not notebook.cells:
        sink.note("The notebook has no cells.")
    writers = [_CellWriter(number, sink) for number in range(1, len(notebook.cells) + 1)]
    for writer, cell in zip(writers, notebook.cells, strict=True):
        writer.write(cell)
    for writer in writers:  # last, so that a limit on entries costs no text
        writer.attach_pictures()


class _CellWriter:
    def __init__(self, number: int, sink: Sink) -> None:
        self._number = number
        self._sink = sink
        self._pictures: list[tuple[str, str, str]] = []  # the name, media type and base64 of each

    def write(self, cell: Cell) -> None:
        run = "" if cell.execution_count is None else f", In [{cell.execution_count}]"
        source = _joined(cell.source)
        if cell.cell_type == "markdown":
            source = self._with_pictures_named(source)
        blocks = [f"[cell {self._number}, {cell.cell_type}{run}]", source]
        for name, bundle in (cell.attachments or {}).items():
            blocks.append(f"attachment:{name} is {self._picture_in(bundle) or self._text_in(bundle)}")
        blocks += self._outputs(cell.outputs)
        self._sink.mark(f"cell {self._number}")
        self._sink.write("".join(block.rstrip() + "\n" for block in blocks if block.strip()) + "\n")

    def attach_pictures(self) -> None:
        for name, media_type, encoded in self._pictures:
            if media_type == _SVG:  # long markup, which would crowd out the cells
                self._sink.aside(name, partial(_write_svg, encoded), searched=False)
            else:
                self._sink.child(name, 0, partial(_decoded, encoded))

    def _outputs(self, outputs: list[Output]) -> Iterator[str]:
        stream = None
        pieces: list[str] = []  # a stream is stored in pieces, which may end within a line
        for output in outputs:
            is_stream = output.output_type == "stream"
            if not is_stream or output.name != stream:
                yield _as_displayed("".join(pieces))
                pieces = []
                yield "[error]" if output.output_type == "error" else f"[{output.name}]"
            stream = output.name if is_stream else None
            if is_stream:
                pieces.append(_joined(output.text))
            elif output.output_type == "error":
                yield _error(output)
            else:
                yield self._picture_in(output.data)
                yield self._text_in(output.data)
        yield _as_displayed("".join(pieces))

    def _picture_in(self, bundle: Bundle) -> str:
        media_type = next((each for each in _SUFFIXES if each in bundle), None)
        if not media_type:
            return ""
        return f"[image: {self._kept(media_type, _joined(bundle[media_type]))}]"

    def _text_in(self, bundle: Bundle) -> str:
        """The richest form that has text, as Jupyter chooses."""
        if text := _joined(bundle.get("text/markdown", "")):
            return self._with_pictures_named(text)
        page = _joined(bundle.get("text/html", ""))
        shown = [to_markdown(page)] if page else []
        shown += [f"[image: {self._kept(*found)}]" for found in _INLINE_PICTURE.findall(page)]
        if any(shown):
            return "\n".join(filter(None, shown))
        if text := _joined(bundle.get("text/latex", "")):
            return text
        if "application/json" in bundle:
            return json.dumps(bundle["application/json"], ensure_ascii=False)
        plain = _as_displayed(_joined(bundle.get("text/plain", "")))
        if bundle.keys() & _SUFFIXES:
            return "" if _PLACEHOLDER.fullmatch(plain) else plain
        if others := [media_type for media_type in bundle if media_type != "text/plain"]:
            self._sink.note(_INTERACTIVE)
            return f"[not shown: {', '.join(others)}]\n{plain}"
        return plain

    def _with_pictures_named(self, markdown: str) -> str:
        return _INLINE_PICTURE.sub(lambda found: self._kept(found[1], found[2]), markdown)

    def _kept(self, media_type: str, encoded: str) -> str:
        """The name of the picture's part."""
        name = f"cell-{self._number}-image-{len(self._pictures) + 1}.{_SUFFIXES[media_type]}"
        self._pictures.append((name, media_type, encoded))
        return name


def _error(output: Output) -> str:
    traceback = _as_displayed("\n".join(output.traceback))
    message = _as_displayed(output.evalue)
    if output.ename in traceback and message in traceback:
        return traceback
    return f"{traceback}\n{output.ename}: {message}".lstrip()


def _as_displayed(text: str) -> str:
    """Without colours, and with only the last state of a line that a progress bar redraws."""
    lines = without_terminal_codes(text).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def _joined(lines: object) -> str:
    return "".join(map(str, lines)) if isinstance(lines, list) else str(lines or "")


def _decoded(encoded: str) -> IO[bytes]:
    return io.BytesIO(base64.b64decode(encoded))


def _write_svg(content: str, sink: Sink) -> None:
    """An output holds the markup itself, and an attachment its base64."""
    sink.write(content if "<" in content else base64.b64decode(content).decode(errors="replace"))
