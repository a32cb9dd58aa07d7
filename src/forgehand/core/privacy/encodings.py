"""The text that another text holds in base64, in hexadecimal or behind escapes."""

import base64
import html
import re
import string
from urllib.parse import unquote

_ALPHABET = f"{string.ascii_letters}{string.digits}+/-_=".encode()
_NOT_BASE64 = bytes(set(range(256)) - set(_ALPHABET))
_NOT_HEX = bytes(set(range(256)) - set(string.hexdigits.encode()))
_TO_STANDARD = bytes.maketrans(b"-_=", b"+/A")  # padding becomes zero bytes, so that what follows it stays aligned
_READABLE = re.compile(r"[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ufffd]{6,}")
_HEX_PREFIX = re.compile(r"(?:\\|\b0)x")
_BACKSLASHED = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_TAGS = {0xE0000 + code: code for code in range(0x20, 0x7F)}  # invisible twins of the ASCII characters


def in_base64(text: str) -> list[str]:
    """What is readable at each of the four alignments. Since all of the text is decoded, no wrapping matters."""
    letters = text.encode(errors="replace").translate(_TO_STANDARD, _NOT_BASE64)
    aligned = (letters[start:] for start in range(4))
    return [_readable(base64.b64decode(part + b"A" * (-len(part) % 4))) for part in aligned]


def decodings(text: str, depth: int = 2) -> list[str]:
    """Every other way to read the text. Most are noise, which matches nothing."""
    if not depth:
        return []
    found = [*in_base64(text), *_in_hex(text), _unescaped(text)]
    found = [decoded for decoded in found if decoded and decoded != text]
    return found + [inner for decoded in found for inner in decodings(decoded, depth - 1)]


def _in_hex(text: str) -> list[str]:
    digits = _HEX_PREFIX.sub("", text).encode(errors="replace").translate(None, _NOT_HEX).decode()
    return [_readable(bytes.fromhex(part + "0" * (len(part) % 2))) for part in (digits, digits[1:])]


def _unescaped(text: str) -> str:
    text = _BACKSLASHED.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text)
    return html.unescape(re.sub(r"&#0*(\d{8})\d*", r"&#\1", unquote(text))).translate(_TAGS)  # int() has a limit


def _readable(data: bytes) -> str:
    """Without its zero bytes, UTF-16 is readable too."""
    return "\n".join(_READABLE.findall(data.replace(b"\0", b"").decode(errors="replace")))
