"""JSON as programs really write it: with nulls for what is absent, NaN, and halves of surrogate pairs."""

import json
from typing import Any, TypeVar

import msgspec

from forgehand.documents.formats.interface import Incomplete, Source
from forgehand.snapshot.limits import MEGABYTE

_MEMORY_PER_BYTE = 10  # a string of up to four times the bytes, and what is made of it

Shape = TypeVar("Shape")


def text_of(source: Source) -> tuple[str, bool]:
    """As much of the file as memory allows, and whether that is all."""
    most = source.limits.memory_mb * MEGABYTE // _MEMORY_PER_BYTE
    size = source.path.stat().st_size
    with source.path.open("rb") as file:
        return file.read(min(size, most)).decode(json.detect_encoding(source.head), "replace"), size <= most


def load(source: Source, shape: type[Shape], *, keep_nulls: bool = False) -> Shape:
    """Raises `ValueError` if the file has another shape."""
    text, is_whole = text_of(source)
    if not is_whole:
        raise Incomplete(source.limits.reached("memory_mb"))
    hook = None if keep_nulls else _without_nulls
    return msgspec.convert(json.loads(text, object_hook=hook, strict=False), shape, strict=False)


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
