"""Mail in the Internet's format (EML), with its attachments."""

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import Any

from forgehand.core.encoding import decode, widened
from forgehand.documents.formats.embedded import attach
from forgehand.documents.formats.interface import Incomplete, Sink, Source, damaged

_HEADER_BLOCK = re.compile(rb"(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+)++")
_OF_TRANSPORT = {b"received", b"message-id", b"mime-version", b"return-path", b"delivered-to", b"dkim-signature"}
# The charset of an encoded word (RFC 2047), or of a parameter such as a file's name (RFC 2231)
_LABEL = re.compile(r"""(=\?|\*="?)([\w.:-]+)(?=(?:\*[\w-]+)?\?[bq]\?|'[\w-]*')""", re.IGNORECASE)
_SHOWN = ("From", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject")


def kind_of(source: Source) -> str | None:
    block = _HEADER_BLOCK.match(re.sub(rb"\r\n?", b"\n", source.head.removeprefix(codecs.BOM_UTF8)))
    if not block:
        return None
    names = set(re.findall(rb"^([!-9;-~]+):", block[0].lower(), re.MULTILINE))
    # After many relays, the sender's header comes later than the first bytes that are checked.
    is_mail = len(names & {b"from", *_OF_TRANSPORT}) > 1 or {b"from", b"to", b"subject"} <= names
    is_saved_page = {b"mime-version", b"content-type"} <= names
    return "eml" if is_mail or is_saved_page else None


def read(source: Source, kind: str, sink: Sink) -> None:
    from email import message_from_bytes

    message = message_from_bytes(source.path.read_bytes().removeprefix(codecs.BOM_UTF8), policy=_policy())
    texts = []
    files = []
    for part in _leaves(message):
        if _is_body(part):
            texts.append(_text_of(part))
        else:
            files.append(_file_of(part))
    headers = []
    for name in _SHOWN:
        values = message.get_all(name, [])
        headers.append((name, ", ".join(map(str, values))))
    write_message(headers, "\n\n".join(texts), files, sink)
    if message.get_content_type() in ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"):
        sink.note("The message is encrypted or sealed (PGP or S/MIME). Ask for a plain copy.", gap=True)
    if any(type(defect).__name__ == "CloseBoundaryNotFoundDefect" for defect in message.defects):
        raise Incomplete(damaged("its last part has no end"))


def write_message(headers: Iterable[tuple[str, object]], body: str, files: list[tuple[str, bytes]], sink: Sink) -> None:
    listed = [*headers, ("Attachments", ", ".join(name for name, _ in files))]
    sink.write("".join(f"{name}: {value}\n" for name, value in listed if value))
    sink.write("\n" + body.replace("\r\n", "\n").strip() + "\n")
    for name, data in files:
        attach(name, data, sink)


def _policy() -> Any:
    """The library's, but for the charset labels in headers, which it would take at their word."""
    from email import headerregistry, policy

    class Headers(headerregistry.HeaderRegistry):
        def __call__(self, name: str, value: Any) -> headerregistry.BaseHeader:
            return super().__call__(name, _LABEL.sub(lambda found: found[1] + widened(found[2]), value))

    return policy.default.clone(header_factory=Headers())


def _leaves(part: Any) -> Iterator[Any]:
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    leaves: list[Any] = []
    for inner in part.iter_parts():
        leaves += _leaves(inner)
    if part.get_content_subtype() == "alternative" and any(_is_body(leaf, ("text/html",)) for leaf in leaves):
        # The plain-text alternative lacks tables and links, and is often just a stub.
        leaves = [leaf for leaf in leaves if not _is_body(leaf, ("text/plain",))]
    yield from leaves


def _is_body(part: Any, types: tuple[str, ...] = ("text/plain", "text/html")) -> bool:
    return part.get_content_type() in types and not part.is_attachment() and not part.get_filename()


def _text_of(part: Any) -> str:
    from forgehand.documents.formats.html_text import to_markdown

    data = part.get_payload(decode=True)
    if not data:
        return ""
    text, _ = decode(data, part.get_content_charset())
    if part.get_content_subtype() == "html":
        return to_markdown(text)
    return text


def _file_of(part: Any) -> tuple[str, bytes]:
    import mimetypes

    name = part.get_filename()
    if not name:
        suffix = mimetypes.guess_extension(part.get_content_type()) or ""
        name = f"attachment{suffix}"
    if part.is_multipart():  # a forwarded message, or a report of delivery
        return name, b"".join(inner.as_bytes() for inner in part.get_payload())
    return name, part.get_payload(decode=True) or b""
