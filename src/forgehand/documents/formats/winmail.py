"""winmail.dat (TNEF), in which Outlook wraps a mail's formatted body and its attachments."""

from forgehand.core.encoding import decode
from forgehand.documents.formats.interface import Sink, Source
from forgehand.documents.formats.mail import write_message
from forgehand.documents.formats.office.rtf import reading as rtf


def kind_of(source: Source) -> str | None:
    return "msg" if source.head.startswith(b"\x78\x9f\x3e\x22") else None


def read(source: Source, kind: str, sink: Sink) -> None:
    from tnefparse import TNEF

    from forgehand.documents.formats.html_text import to_markdown

    message = TNEF(source.path.read_bytes())
    page = _text(message.htmlbody)
    if page:
        body = to_markdown(page)
    elif message.rtfbody:
        body = rtf.to_markdown(message.rtfbody, sink)
    else:
        body = _text(message.body)
    files = [(file.long_filename() or "attachment", file.data) for file in message.attachments]
    write_message([], body, files, sink)


def _text(body: str | bytes | None) -> str:
    if isinstance(body, bytes):
        return decode(body)[0]
    return body or ""
