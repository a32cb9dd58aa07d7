"""Turns a file's bytes into those that `git add` would store under its attributes. LFS is left to the caller."""

import re

from forgehand.core.encoding import is_binary, is_utf8
from forgehand.core.errors import InvalidInput, Unsupported
from forgehand.gitstore.attributes import Values

_UNPRINTABLE = bytes(set(range(32)) - set(b"\b\t\n\f\r\x1b")) + b"\x7f"
_ENCRYPTING_FILTERS = re.compile("crypt|sops|secret|age(nix|box)?$", re.IGNORECASE)


def converted(path: str, data: bytes, attributes: Values, before: bytes | None) -> bytes:
    """`before` is the file's current content in git."""
    program = attributes.get("filter")
    if isinstance(program, str) and _ENCRYPTING_FILTERS.search(program) and not (data == before and is_binary(data)):
        cause = f"{path} is meant to be encrypted by the filter {program}, which only a clone can run"
        raise Unsupported(cause, "Nothing was stored. Change it in a clone")
    encoding = attributes.get("working-tree-encoding")
    if isinstance(encoding, str):
        data = _as_utf8(path, data, encoding)
    if _normalises_line_ends(data, attributes, before):
        data = data.replace(b"\r\n", b"\n")
    if attributes.get("ident") is True:
        data = re.sub(rb"\$Id:[^$\n]*\$", b"$Id$", data)
    return data


def depends_on_before(data: bytes, attributes: Values) -> bool:
    """Whether `converted` needs the old bytes, which may cost a download."""
    return attributes.get("text", attributes.get("crlf")) == "auto" and b"\r\n" in data


def _normalises_line_ends(data: bytes, attributes: Values, before: bytes | None) -> bool:
    text = attributes.get("text", attributes.get("crlf"))
    if text is False or b"\r\n" not in data:
        return False
    if text == "auto":  # auto leaves a file alone if it is already stored with CRLF
        was_crlf = before is not None and b"\r\n" in before and _is_text(before)
        return _is_text(data) and not was_crlf
    return text in (True, "input") or attributes.get("eol") in ("lf", "crlf")


def _is_text(data: bytes) -> bool:
    """The same heuristic that git uses."""
    if b"\0" in data or data.count(b"\r") > data.count(b"\r\n"):
        return False
    data = data.removesuffix(b"\x1a").translate(None, b"\r\n")
    printable = len(data.translate(None, _UNPRINTABLE))
    return printable // 128 >= len(data) - printable


def _as_utf8(path: str, data: bytes, encoding: str) -> bytes:
    """git holds such a file as UTF-8, which is also how it is read and typed here."""
    if is_utf8(data) and b"\0" not in data:
        return data
    try:
        return data.decode(encoding.upper().removesuffix("-BOM")).removeprefix("\ufeff").encode()
    except (LookupError, UnicodeError):
        cause = f"{path} is neither UTF-8 nor {encoding}, which .gitattributes names for it"
        raise InvalidInput(cause, "Send it as text") from None
