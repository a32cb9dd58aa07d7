"""Fingerprints by which a passage is recognised without keeping its text.

Only letters and digits count, so case, spacing and punctuation do not matter. A fingerprint is the hash of 32 of them
from the start of a word. What looks like a key or a password gets a shorter one.
"""

import re
import unicodedata
from array import array
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import accumulate, chain

from forgehand.core.privacy.encodings import decodings, in_base64

PASSAGE_LETTERS = 32
KEY_LETTERS = 12
LEAST_PASSWORD_LETTERS = 6
_MOST_PROBED_CLOSELY = 100_000  # no model types more, so a longer text is probed only where its words start

_WORD = re.compile(r"[^\W_]{1,16}")  # a longer one is split, so that a part of it is recognised too
_DENSE = re.compile(r"[\u2e80-\ud7ff]")  # East Asian scripts have no spaces, and say more with each character
_DIGITS = re.compile(r"[0-9]+")
_LONG_WORD = re.compile(rf"[A-Za-z0-9]{{{KEY_LETTERS},}}")
_KEY_SHAPE = re.compile(r"[0-9][A-Za-z]+[0-9]|^[A-Z0-9]{16}|^[0-9a-f]+$")
_BASE64 = re.compile(r"(?<![\w+/])[A-Za-z0-9+/]{16,}(?:\r?\n[A-Za-z0-9+/]{16,})*=*")
_PASSWORD = re.compile(
    r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|(?:api|access|secret|private)[_ -]?key)"
    r"""["'\]]{0,2} {0,40}(?::=|=>|[:=]| is) {0,40}(?:"([^"\n]{1,80})"|'([^'\n]{1,80})'|([^\s"']{1,80}))"""
    r"|://[^\s:/@]{0,80}:([^\s/@]{1,80})@"
)
_CODE = re.compile(r"^[$<{%]|\w[(\[]")
# Lines that unrelated files have in common.
_COMMON_LINE = re.compile(
    r"^[ \t]*(?:from [\w.]+ import [\w, ()*]+|import [\w.*]+(?: as \w+)?;?"
    r"|import .{1,200} from ['\"][\w@/.-]+['\"];?|(?:use|using) [\w:.*]+(?:\{[\w:, ]+\})?;"
    r"|#include [<\"][\w./]+[>\"]|#!/[\w/]+(?: [\w.-]+)?)\r?$",
    re.MULTILINE,
)


def fingerprints(texts: Iterable[str], sites: Sequence[str] = ()) -> set[int]:
    """Of texts that were read. Imports and links to the `sites` may be repeated anywhere."""
    pieces: list[str] = []
    for text in texts:
        if len(text) < KEY_LETTERS:
            continue
        for site in sites:
            text = re.sub(rf"{re.escape(site)}/\S*", "\0", text) if site in text else text
        encoded = [run for run in _BASE64.findall(text) if not (run.islower() or run.isdigit())]
        for plain in (text, *(in_base64("".join(encoded)) if encoded else ())):
            pieces += _short_secrets(plain)
            for part in _COMMON_LINE.sub("\0", plain).split("\0"):
                pieces += _passages(part)
    return set(_hashed(pieces))


def probes(texts: Iterable[str]) -> Sequence[int]:
    """Every fingerprint that these texts could have taken from another, plain or encoded."""
    found = array("Q")
    for text in texts:
        for plain in (text, *decodings(text)):
            if len(plain) > _MOST_PROBED_CLOSELY:
                found += _hashed(chain(_passages(plain), _long_words(plain), _short_secrets(plain)))
            else:
                found += _hashed(_slices(letters_of(plain)))
    return found


def letters_of(text: str) -> str:
    return "".join(_words(text))


def _words(text: str) -> list[str]:
    if not text.isascii():
        text = _DENSE.sub(r" \g<0>\g<0> ", unicodedata.normalize("NFKC", text))
    return _WORD.findall(text.casefold())


def _passages(text: str) -> Iterator[str]:
    words = _words(text)
    letters = "".join(words)
    last = len(letters) - PASSAGE_LETTERS
    starts = accumulate(map(len, words), initial=0)
    return (letters[start : start + PASSAGE_LETTERS] for start in starts if start <= last)


def _slices(letters: str) -> Iterator[str]:
    for size in (PASSAGE_LETTERS, KEY_LETTERS):
        yield from (letters[start : start + size] for start in range(len(letters) - size + 1))
    for digits in _DIGITS.finditer(letters):  # a shorter password has a digit
        for size in range(LEAST_PASSWORD_LETTERS, KEY_LETTERS):
            starts = range(max(0, digits.start() - size + 1), digits.end())
            yield from (letters[start : start + size] for start in starts)


def _long_words(text: str) -> list[str]:
    return [word[:KEY_LETTERS].lower() for word in _LONG_WORD.findall(text)]


def _short_secrets(text: str) -> Iterator[str]:
    for word in _LONG_WORD.findall(text):
        if _KEY_SHAPE.search(word):
            yield word[:KEY_LETTERS].lower()
    for found in _PASSWORD.finditer(text.lower()):
        value = next(filter(None, found.groups()))
        letters = letters_of(value)
        is_mixed = len(letters) >= LEAST_PASSWORD_LETTERS and _DIGITS.search(letters) and not letters.isdigit()
        is_long_literal = len(letters) >= KEY_LETTERS and (not found[3] or (" " not in found[0] and "." not in value))
        if (is_mixed or is_long_literal) and not _CODE.search(value):
            yield letters[:KEY_LETTERS]


def _hashed(pieces: Iterable[str]) -> "array[int]":
    digests = bytearray()
    for piece in pieces:
        digests += blake2b(piece.encode(), digest_size=8).digest()
    return array("Q", digests)
