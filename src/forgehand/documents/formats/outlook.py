"""Outlook's messages (MSG), with their attachments."""

import locale
from contextlib import suppress
from dataclasses import dataclass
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
_CODE_PAGE, _BODY_CODE_PAGE, _LOCALE = 0x3FFD, 0x3FDE, 0x3FF1
# The bytes that come before a storage's properties.
_TOP_HEADER, _FORWARDED_HEADER, _ITEM_HEADER = 32, 24, 8
# The code page that Windows uses with each language, where that is not 1252
_LANGUAGES = {
    874: ("th_",),
    932: ("ja_",),
    936: ("zh_CN", "zh_SG"),
    949: ("ko_",),
    950: ("zh_",),
    1250: ("bs_", "cs_", "hr_", "hu_", "pl_", "ro_", "sk_", "sl_", "sq_"),
    1251: ("be_", "bg_", "kk_", "mk_", "ru_", "uk_"),
    1253: ("el_",),
    1254: ("tr_",),
    1255: ("he_",),
    1256: ("ar_", "fa_", "ur_"),
    1257: ("et_", "lt_", "lv_"),
    1258: ("vi_",),
}


@dataclass(frozen=True)
class _Texts:
    """The texts of a storage. The library would not give a message's code page to its recipients and files."""

    storage: Any
    charset: str  # of a message that is not in Unicode
    body_charset: str | None = None  # Outlook names that of one body, and stores the other in the system's

    def first(self, *ids: int) -> str:
        streams = {stream.name.upper(): stream.bytes_ for stream in self.storage.streams}
        for id_ in ids:
            text = streams.get(f"__SUBSTG1.0_{id_:04X}001F", b"").decode("utf-16-le", "replace")
            if narrow := streams.get(f"__SUBSTG1.0_{id_:04X}001E"):
                text, _ = decode(narrow.rstrip(b"\0"), self.body_charset, self.charset)
            if text := text.strip("\0 \r\n"):
                return str(text)
        return ""

    def person(self, name_id: int, *address_ids: int) -> str:
        name = self.first(name_id)
        address = self.first(*address_ids)
        if "@" in address and address != name:
            return f"{name} <{address}>".strip()
        return name or address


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

    message = Properties(storage, header)
    charset = _system_charset(message)
    files = []
    forwarded = []
    for item in filter(_has_properties, storage.iter_attachment_storages()):
        attachment = Properties(item, _ITEM_HEADER)
        name = _Texts(item, charset).first(_FILE_NAME, _SHORT_FILE_NAME, _NAME) or "attachment"
        messages = [inner for inner in item.storages if inner.streams and _has_properties(inner)]
        if messages:
            forwarded += messages
            continue
        data = attachment.binary_prop_value(_DATA)
        if data is not None:
            files.append((name, data))
        else:
            sink.note(f"The attachment {name} is a link or an embedded object, and is left out.", gap=True)
    write_message(_headers(storage, message, charset), _body(storage, message, sink), files, sink)
    for inner in forwarded:  # not stored as a file of its own, so it cannot be a part
        sink.write("\n[attached message]\n")
        _write(inner, _FORWARDED_HEADER, sink)


def _system_charset(message: Any) -> str:
    """That of the computer that saved the message. Few messages name it."""
    code_page = message.int_prop_value(_CODE_PAGE)
    if not code_page and (language := locale.windows_locale.get(message.int_prop_value(_LOCALE))):
        code_page = next((page for page, languages in _LANGUAGES.items() if language.startswith(languages)), 1252)
    return _charset(code_page or message.int_prop_value(_BODY_CODE_PAGE)) or "windows-1252"


def _charset(code_page: int | None) -> str | None:
    from oxmsg.domain.encodings import encoding_from_codepage
    from oxmsg.domain.model import UnrecognizedCodePageError, UnsupportedEncodingError

    if code_page in _LANGUAGES:
        return f"cp{code_page}"
    with suppress(UnrecognizedCodePageError, UnsupportedEncodingError):
        return encoding_from_codepage(code_page or 0)
    return None


def _headers(storage: Any, message: Any, charset: str) -> list[tuple[str, object]]:
    from oxmsg.properties import Properties

    texts = _Texts(storage, charset)
    recipients = list(filter(_has_properties, storage.iter_recipient_storages()))
    headers: list[tuple[str, object]] = [("From", texts.person(_SENDER_NAME, _SENDER_SMTP, _SENDER_ADDRESS))]
    for role, label in enumerate(("To", "Cc", "Bcc"), 1):
        people = [_Texts(item, charset) for item in recipients if _role_of(Properties(item, _ITEM_HEADER)) == role]
        headers.append((label, ", ".join(texts.person(_NAME, _SMTP, _ADDRESS) for texts in people)))
    headers.append(("Date", message.date_prop_value(_SENT)))
    headers.append(("Subject", texts.first(_SUBJECT)))
    return headers


def _role_of(recipient: Any) -> int:
    """1 for To, 2 for Cc, 3 for Bcc. The higher bits are flags."""
    stored: int = recipient.int_prop_value(_ROLE) or 1
    return stored & 3


def _has_properties(storage: Any) -> bool:
    return any(stream.name == "__properties_version1.0" for stream in storage.streams)


def _body(storage: Any, message: Any, sink: Sink) -> str:
    from forgehand.documents.formats.html_text import to_markdown

    texts = _Texts(storage, _system_charset(message), _charset(message.int_prop_value(_BODY_CODE_PAGE)))
    # The plain-text body comes last: it lacks tables, links and strikethrough.
    if page := message.binary_prop_value(_HTML):
        return to_markdown(decode(page, texts.body_charset, texts.charset)[0])
    if page := texts.first(_HTML):
        return to_markdown(page)
    if packed := message.binary_prop_value(_RTF):
        from compressed_rtf import decompress

        text = rtf.to_markdown(decompress(packed), sink)
        if text.strip():
            return text
    return texts.first(_BODY)
