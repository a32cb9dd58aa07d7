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
            if value := _shown_value(page.formenv, annotation):
                name = _string(raw.FPDFAnnot_GetFormFieldName, page.formenv, annotation)
                lines.append(f"Field {name}: {value}")
        elif subtype == raw.FPDF_ANNOT_LINK:
            address = _address(page.pdf, annotation)
            if address not in text:
                lines.append(f"Link: {address}")
        elif subtype != raw.FPDF_ANNOT_POPUP:  # which only repeats its parent
            if comment := _comment(annotation):
                lines.append(comment)
            if subtype == raw.FPDF_ANNOT_STRIKEOUT and (struck := _text_under(page, annotation)):
                lines.append(f"Struck out: {struck}")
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


def _comment(annotation: Any) -> str:
    text = _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if not text:
        return ""
    if author := _string(raw.FPDFAnnot_GetStringValue, annotation, b"T"):
        return f"Comment ({author}): {text}"
    return f"Comment: {text}"


def _shown_value(form: Any, annotation: Any) -> str:
    """A list stores the codes of what is chosen, and a check box a word that its author chose."""
    kind = raw.FPDFAnnot_GetFormFieldType(form, annotation)
    value = _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)
    if kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
        options = range(raw.FPDFAnnot_GetOptionCount(form, annotation))
        chosen = [at for at in options if raw.FPDFAnnot_IsOptionSelected(form, annotation, at)]
        labels = [_string(raw.FPDFAnnot_GetOptionLabel, form, annotation, at) for at in chosen]
        return ", ".join(labels) or value
    if kind == raw.FPDF_FORMFIELD_CHECKBOX:
        return "[x]" if raw.FPDFAnnot_IsChecked(form, annotation) else "[ ]"
    if kind == raw.FPDF_FORMFIELD_RADIOBUTTON:
        if not raw.FPDFAnnot_IsChecked(form, annotation):
            return ""
        return _string(raw.FPDFAnnot_GetFormFieldExportValue, form, annotation) or value
    return value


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
    text = buffer.raw[:-2].decode("utf-16-le", "replace")
    return "\n".join(text.strip().splitlines())


def _text_under(page: Any, annotation: Any) -> str:
    rect = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, rect)
    text = page.get_textpage().get_text_bounded(rect.left, rect.bottom, rect.right, rect.top)
    return " ".join(text.split())


def _address(document: Any, annotation: Any) -> str:
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
    buffer = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(document, action, None, 0))
    raw.FPDFAction_GetURIPath(document, action, buffer, len(buffer))
    return buffer.value.decode(errors="replace")
