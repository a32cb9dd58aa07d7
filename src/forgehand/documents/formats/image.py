"""Pictures."""

from forgehand.documents.formats.binary import media_type
from forgehand.documents.formats.interface import Sink, Source


def kind_of(source: Source) -> str | None:
    return "image" if (media_type(source) or "").startswith("image/") else None


def read(source: Source, kind: str, sink: Sink) -> None:
    sink.note(f"No text is extracted from an image ({media_type(source)}). View it at its local path.")
