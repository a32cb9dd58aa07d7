"""winmail.dat (TNEF), in which Outlook wraps a mail's formatted body and its attachments."""

from forgehand.documents.formats.interface import Sink, Source
from forgehand.documents.formats.mail import write_message
from forgehand.documents.formats.office import rtf


def kind_of(source: Source) -> str | None:
    return "msg" if source.head.startswith(b"\x78\x9f\x3e\x22") else None


def read(source: Source, kind: str, sink: Sink) -> None:
    from tnefparse import TNEF

    from forgehand.core.encoding import decode
    from forgehand.documents.formats.html_text import to_markdown

    message = TNEF(source.path.read_bytes())
    page, plain = (decode(body)[0] if isinstance(body, bytes) else body for body in (message.htmlbody, message.body))
    body = to_markdown(page) if page else rtf.to_markdown(message.rtfbody, sink) if message.rtfbody else plain
    write_message(
        [], body or "", [(file.long_filename() or "attachment", file.data) for file in message.attachments], sink
    )
