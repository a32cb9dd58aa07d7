"""Outlook's messages (MSG), with their attachments."""

from typing import Any

from forgehand.core.encoding import decode
from forgehand.documents.formats.embedded import stream_names
from forgehand.documents.formats.interface import Sink, Source
from forgehand.documents.formats.mail import write_message
from forgehand.documents.formats.office.rtf import reading as rtf

# The ids of MAPI properties.
_SUBJECT = 0x0037
_SENT = 0x0039
_SENDER_NAME, _SENDER_SMTP, _SENDER_ADDRESS = 0x0C1A, 0x5D01, 0x0C1F
_BODY, _RTF, _HTML = 0x1000, 0x1009, 0x1013
_ROLE, _NAME, _SMTP, _ADDRESS = 0x0C15, 0x3001, 0x39FE, 0x3003
_DATA, _SHORT_FILE_NAME, _FILE_NAME = 0x3701, 0x3704, 0x3707
# The bytes that come before a storage's properties.
_TOP_HEADER, _FORWARDED_HEADER, _ITEM_HEADER = 32, 24, 8


def kind_of(source: Source) -> str | None:
    return "msg" if "__properties_version1.0" in stream_names(source) else None


def read(source: Source, kind: str, sink: Sink) -> None:
    from olefile import OleFileIO
    from oxmsg.storage import Storage

    with OleFileIO(str(source.path)) as container:
        storage = Storage.from_ole(container)
    _write(storage, _TOP_HEADER, sink)


def _write(storage: Any, header: int, sink: Sink) -> None:
    from oxmsg.properties import Properties

    files = []
    forwarded = []
    for item in filter(_has_properties, storage.iter_attachment_storages()):
        attachment = Properties(item, _ITEM_HEADER)
        name = _first(attachment, _FILE_NAME, _SHORT_FILE_NAME, _NAME) or "attachment"
        messages = [inner for inner in item.storages if inner.streams and _has_properties(inner)]
        if messages:
            forwarded += messages
            continue
        data = attachment.binary_prop_value(_DATA)
        if data is not None:
            files.append((name, data))
        else:
            sink.note(f"The attachment {name} is a link or an embedded object, and is left out.")
    message = Properties(storage, header)
    write_message(_headers(storage, message), _body(message, sink), files, sink)
    for inner in forwarded:  # not stored as a file of its own, so it cannot be a part
        sink.write("\n[attached message]\n")
        _write(inner, _FORWARDED_HEADER, sink)


def _headers(storage: Any, message: Any) -> list[tuple[str, object]]:
    from oxmsg.properties import Properties

    recipients = [Properties(item, _ITEM_HEADER) for item in storage.iter_recipient_storages() if _has_properties(item)]
    headers: list[tuple[str, object]] = [("From", _person(message, _SENDER_NAME, _SENDER_SMTP, _SENDER_ADDRESS))]
    for role, label in enumerate(("To", "Cc", "Bcc"), 1):
        people = [person for person in recipients if _role_of(person) == role]
        headers.append((label, ", ".join(_person(person, _NAME, _SMTP, _ADDRESS) for person in people)))
    headers.append(("Date", message.date_prop_value(_SENT)))
    headers.append(("Subject", _first(message, _SUBJECT)))
    return headers


def _role_of(recipient: Any) -> int:
    """1 for To, 2 for Cc, 3 for Bcc. The higher bits are flags."""
    stored: int = recipient.int_prop_value(_ROLE) or 1
    return stored & 3


def _has_properties(storage: Any) -> bool:
    return any(stream.name == "__properties_version1.0" for stream in storage.streams)


def _body(message: Any, sink: Sink) -> str:
    from forgehand.documents.formats.html_text import to_markdown

    # The plain-text body comes last: it lacks tables, links and strikethrough.
    if page := message.binary_prop_value(_HTML):
        return to_markdown(page.decode(message.body_encoding, "replace"))
    if page := _first(message, _HTML):
        return to_markdown(page)
    if packed := message.binary_prop_value(_RTF):
        from compressed_rtf import decompress

        text = rtf.to_markdown(decompress(packed), sink)
        if text.strip():
            return text
    return _first(message, _BODY)


def _first(properties: Any, *ids: int) -> str:
    for id_ in ids:
        if text := _text(properties, id_).strip("\0 \r\n"):
            return text
    return ""


def _text(properties: Any, id_: int) -> str:
    try:
        return properties.str_prop_value(id_) or ""
    except UnicodeDecodeError as error:  # Outlook names the encoding of one body, and stores the other in the system's
        return decode(error.object)[0]


def _person(properties: Any, name_id: int, *address_ids: int) -> str:
    name = _first(properties, name_id)
    address = _first(properties, *address_ids)
    if "@" in address and address != name:
        return f"{name} <{address}>".strip()
    return name or address
