"""Fingerprints by which a passage is recognised without keeping its text.

A fingerprint is the hash of 32 bytes of letters and digits from the start of a word, so case, spacing and punctuation
do not matter. A shorter word that looks like a key gets one of its own.
"""

import hashlib
import re
from collections.abc import Iterable
from itertools import accumulate

PASSAGE_BYTES = 32
_WORD = re.compile(r"[\u2e80-\ud7ff]|[^\W_\u2e80-\ud7ff]+")  # East Asian scripts have no spaces
_KEY = re.compile(r"(?<![a-z0-9])(?=[a-z]*[0-9])(?=[0-9]*[a-z])[a-z0-9]{12,}")


def fingerprints(texts: Iterable[str]) -> set[int]:
    found: set[int] = set()
    for text in texts:
        folded = text.casefold()
        words = [word.encode(errors="replace") for word in _WORD.findall(folded)]
        letters = b"".join(words)
        for start in accumulate(map(len, words), initial=0):
            if start + PASSAGE_BYTES <= len(letters):
                found.add(_hashed(letters[start : start + PASSAGE_BYTES]))
        found.update(_hashed(key.encode()) for key in _KEY.findall(folded))
    return found


def probes(texts: Iterable[str]) -> set[int]:
    """Every fingerprint that these texts could have taken from another."""
    return fingerprints(texts)


def _hashed(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())
