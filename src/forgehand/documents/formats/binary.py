"""Files that no other format recognises."""

from forgehand.documents.formats.interface import Sink, Source


def media_type(source: Source) -> str | None:
    """The type that the first bytes announce."""
    import filetype

    guess: str | None = filetype.guess_mime(source.head)
    return guess


def kind_of(source: Source) -> str | None:
    return "binary"


def read(source: Source, kind: str, sink: Sink) -> None:
    media = media_type(source) or "unknown"
    sink.note(f"No text is extracted from this format ({media}). It takes a program made for it.")
