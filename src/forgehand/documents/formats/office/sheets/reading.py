"""Excel's workbooks: XLSX, XLSB and XLS."""

import gc
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

from forgehand.documents.formats import embedded
from forgehand.documents.formats.interface import Sink, Source
from forgehand.documents.formats.office import office97

KINDS = ("xlsx", "xlsb", "xls")


def read(source: Source, kind: str, sink: Sink) -> None:
    from forgehand.documents.formats.office.sheets import layout, parts, xls, xlsb, xlsx

    if kind == "xls":
        with _without_collecting():
            has_text = layout.write(xls.Workbook(source, sink).sheets(), sink)
        office97.add_rest(source, kind, "text" if has_text else "", sink)
        return
    with zipfile.ZipFile(source.path) as package:
        workbook = xlsb.Workbook if kind == "xlsb" else xlsx.Workbook
        with _without_collecting():
            has_text = layout.write(workbook(parts.Parts(package), sink).sheets(), sink)
        embedded.attach_pictures(package, sink, ocr=source.ocr, has_text=has_text)
        for entry in package.infolist():
            if "/embeddings/" in entry.filename and not entry.is_dir():
                embedded.attach_entry(package, entry, sink)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Cells form no cycles, and looking for some among them would take a quarter of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
