"""Finds credentials in a text: the server's own, and those of a well-known shape."""

import re
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any

from forgehand.core.privacy.encodings import decodings, in_base64
from forgehand.core.privacy.passages import letters_of

OWN = "one of this server's own"

_LEAST_OWN_CHARACTERS = 8  # a shorter one, such as a header's value, would match ordinary text
_LEAST_TOKEN_CHARACTERS = 20
# These rules of detect-secrets find no credential, or guess from a variable's name.
_GUESSES = ("IPPublic", "Cloudant", "IbmCloudIam", "IbmCosHmac", "Softlayer")
_NEWER_SHAPES = {
    "Anthropic API Key": r"sk-ant-[a-z]+[0-9]{2}-[\w-]{80,}",
    "GitHub Fine-Grained Token": r"github_pat_\w{82}",
    "Google API Key": r"AIza[\w-]{35}",
    "Hugging Face Token": r"hf_[A-Za-z]{34}\b",
    "npm Token": r"npm_[A-Za-z0-9]{36}",
}
# A key's heading alone is no secret.
_KEY_BODY = r"(?s:.){0,200}?[A-Za-z0-9+/]{40}[A-Za-z0-9+/=\s\\]*"
_EXAMPLE = re.compile(r"example|x{6}|0{12}|1234567|abcdefg|your[_-]|placeholder|redacted|[{<]\w+[}>]", re.IGNORECASE)
_REAL_PASSWORD = re.compile(r":(?!pass|secret|test)(?=[^:]*[0-9])(?=[^:]*[a-z])[^:]{6,}@", re.IGNORECASE)
_INSIDE_WORD = re.compile(rb"[A-Za-z0-9]{4}")  # fewer may be an escape, such as \n


def credentials_in(text: str, own: Collection[str]) -> dict[str, str]:
    """Each credential, plain or encoded, with what it is."""
    secrets = {part for secret in own for part in (secret, *secret.split()[1:]) if len(part) >= _LEAST_OWN_CHARACTERS}
    found: dict[str, str] = {}
    for plain in (text, *decodings(text)):
        found |= _of_known_shape(plain, may_touch_noise=plain is not text)
        letters = letters_of(plain)
        for secret in secrets:
            wanted = letters_of(secret)
            if secret in plain or (len(wanted) >= 2 * _LEAST_OWN_CHARACTERS and wanted in letters):
                found[secret] = OWN
    return found


def _of_known_shape(text: str, *, may_touch_noise: bool) -> Iterator[tuple[str, str]]:
    data = text.encode(errors="replace")
    for kind, pattern in _rules():
        for match in pattern.finditer(data):
            start = match.start()
            is_inside_word = start >= 3 and _INSIDE_WORD.match(data, start - 3) and not may_touch_noise
            candidate = match[0].decode(errors="replace").strip('"=: \t\r\n')
            if _is_real(kind, match[0].decode(errors="replace")) and not is_inside_word:
                yield candidate, kind


def _is_real(kind: str, candidate: str) -> bool:
    if kind == "Private Key":
        return True
    if _EXAMPLE.search(candidate):
        return False
    if kind == "Basic Auth Credentials":
        return bool(_REAL_PASSWORD.match(candidate, candidate.rindex(":")))
    if kind == "JSON Web Token":
        header, claims, *signature = candidate.split(".")
        return any(signature) and '"alg"' in in_base64(header)[0] and "John Doe" not in in_base64(claims)[0]
    return len(candidate) >= _LEAST_TOKEN_CHARACTERS


@cache
def _rules() -> list[tuple[str, Any]]:
    """Only the patterns are taken, so nothing is verified over the network. RE2 runs them in linear time."""
    import re2
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.plugins.base import RegexBasedDetector

    patterns = list(_NEWER_SHAPES.items())
    plugins: dict[str, Any] = get_mapping_from_secret_type_to_class()
    for kind, plugin in plugins.items():
        if issubclass(plugin, RegexBasedDetector) and not plugin.__name__.startswith(_GUESSES):
            patterns += [(kind, _for_re2(kind, pattern)) for pattern in plugin().denylist]
    return [(kind, re2.compile(pattern.encode())) for kind, pattern in patterns]


def _for_re2(kind: str, pattern: re.Pattern[str]) -> str:
    """It has no look-ahead, and repeats at most 1,000 times. The match takes in the rest of the credential."""
    source = pattern.pattern.replace(r"(?!\w)", "").replace(",1024}", ",}")
    if pattern.flags & re.VERBOSE:
        source = "".join(source.split())
    if kind == "Private Key":
        source += _KEY_BODY
    elif kind == "JSON Web Token":
        source += r"[\w-]*"
    return f"(?m{'i' if pattern.flags & re.IGNORECASE else ''}){source}"
