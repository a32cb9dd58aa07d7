"""What a PDF page holds beside its text: comments, form values, links and attached files."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

from forgehand.documents.formats.embedded import attach
from forgehand.documents.formats.interface import Sink
from forgehand.documents.formats.pdf.content.marks import TICKED, UNTICKED
from forgehand.documents.formats.pdf.geometry import Box

_COVERING = {raw.FPDF_ANNOT_SQUARE, raw.FPDF_ANNOT_CIRCLE, raw.FPDF_ANNOT_POLYGON, raw.FPDF_ANNOT_INK}
_COVERING |= {raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_REDACT, raw.FPDF_ANNOT_HIGHLIGHT}
_BUTTONS = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)


def covers(page: Any) -> list[Box]:
    """Where annotations may be drawn over the text."""
    return [_box_of(one) for one in _annotations(page) if raw.FPDFAnnot_GetSubtype(one) in _COVERING]


def form_values(page: Any) -> Iterator[tuple[str, Box]]:
    """What each field shows, and where."""
    for annotation in _annotations(page):
        is_hidden = raw.FPDFAnnot_GetFlags(annotation) & (raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW)
        if raw.FPDFAnnot_GetSubtype(annotation) != raw.FPDF_ANNOT_WIDGET or is_hidden:
            continue
        if raw.FPDFAnnot_GetFormFieldType(page.formenv, annotation) in _BUTTONS:
            yield TICKED if raw.FPDFAnnot_IsChecked(page.formenv, annotation) else UNTICKED, _box_of(annotation)
        elif value := _shown_value(page.formenv, annotation):
            yield value, _box_of(annotation)


def lines_of(page: Any, text: str, sink: Sink, *, with_fields: bool) -> list[str]:
    """One line for each annotation that adds to the page's `text`. Attached files go to the sink."""
    lines = []
    for annotation in _annotations(page):
        subtype = raw.FPDFAnnot_GetSubtype(annotation)
        if subtype == raw.FPDF_ANNOT_WIDGET:
            if with_fields and (value := _shown_value(page.formenv, annotation)):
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
        sink.note(f"The attached file {name} is damaged, or is not stored in the PDF.", gap=True)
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


def _box_of(annotation: Any) -> Box:
    rect = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, rect)
    (left, right), (bottom, top) = sorted((rect.left, rect.right)), sorted((rect.bottom, rect.top))
    return left, bottom, right, top


def _text_under(page: Any, annotation: Any) -> str:
    text = page.get_textpage().get_text_bounded(*_box_of(annotation))
    return " ".join(text.split())


def _address(document: Any, annotation: Any) -> str:
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
    buffer = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(document, action, None, 0))
    raw.FPDFAction_GetURIPath(document, action, buffer, len(buffer))
    return buffer.value.decode(errors="replace")
