"""Paths as git writes them. A path is text in which bytes that are not UTF-8 survive."""

import re

QUOTED = rb'"(?:[^"\\]|\\.)*"'

_ESCAPES = {b"a": b"\a", b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}


def as_path(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def as_bytes(path: str) -> bytes:
    return path.encode(errors="surrogateescape")


def unquoted(name: bytes) -> bytes:
    """git and GNU diff write an unusual name as a C string."""
    if not re.fullmatch(QUOTED, name):
        return name
    return re.sub(rb"\\([0-3][0-7]{2}|.)", _unescaped, name[1:-1])


def _unescaped(escape: re.Match[bytes]) -> bytes:
    if len(escape[1]) == 3:
        return bytes([int(escape[1], 8)])
    return _ESCAPES.get(escape[1], escape[1])
