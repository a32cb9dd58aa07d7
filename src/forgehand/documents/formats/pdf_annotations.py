"""What a PDF page holds beside its text: comments, form values, links and attached files."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

from forgehand.documents.formats.embedded import attach
from forgehand.documents.formats.interface import Sink


def lines_of(page: Any, text: str, sink: Sink) -> list[str]:
    """One line for each annotation that adds to the page's `text`. Attached files go to the sink."""
    lines = []
    for annotation in _annotations(page):
        subtype = raw.FPDFAnnot_GetSubtype(annotation)
        if subtype == raw.FPDF_ANNOT_WIDGET:
            if value := _string(raw.FPDFAnnot_GetFormFieldValue, page.formenv, annotation):
                lines.append(f"Field {_string(raw.FPDFAnnot_GetFormFieldName, page.formenv, annotation)}: {value}")
        elif subtype == raw.FPDF_ANNOT_LINK:
            if (address := _address(page.pdf, annotation)) not in text:
                lines.append(f"Link: {address}")
        elif subtype != raw.FPDF_ANNOT_POPUP:  # which only repeats its parent
            if comment := _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"):
                author = _string(raw.FPDFAnnot_GetStringValue, annotation, b"T")
                lines.append(f"Comment ({author}): {comment}" if author else f"Comment: {comment}")
            if subtype == raw.FPDF_ANNOT_FILEATTACHMENT and (file := raw.FPDFAnnot_GetFileAttachment(annotation)):
                attach_file(pypdfium2.PdfAttachment(file, page.pdf), sink)
    return list(dict.fromkeys(lines))  # each button of a radio group has the group's value


def attach_file(attachment: Any, sink: Sink) -> None:
    name = attachment.get_name() or "attachment"
    try:
        data = bytes(attachment.get_data())
    except pypdfium2.PdfiumError:
        sink.note(f"The attached file {name} is damaged, or is not stored in the PDF.")
    else:
        attach(name, data, sink)


def _annotations(page: Any) -> Iterator[Any]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        if annotation := raw.FPDFPage_GetAnnot(page, index):
            try:
                yield annotation
            finally:
                raw.FPDFPage_CloseAnnot(annotation)


def _string(getter: Callable[..., int], *subject: Any) -> str:
    size = getter(*subject, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*subject, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return "\n".join(buffer.raw[:-2].decode("utf-16-le", "replace").strip().splitlines())


def _address(document: Any, annotation: Any) -> str:
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
    buffer = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(document, action, None, 0))
    raw.FPDFAction_GetURIPath(document, action, buffer, len(buffer))
    return buffer.value.decode(errors="replace")
