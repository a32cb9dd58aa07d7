"""The headers and footers of a document, which come last and each once."""

from collections.abc import Iterable

from forgehand.documents.formats.interface import Sink


def write(texts: Iterable[str], sink: Sink, title: str = "headers and footers") -> None:
    """Writes the texts that are outside the body as a last section, without duplicates."""
    distinct = dict.fromkeys(text for text in texts if text)
    if distinct:
        sink.mark(title)
        sink.write(f"\n\n[{title}]\n" + "\n".join(distinct))
