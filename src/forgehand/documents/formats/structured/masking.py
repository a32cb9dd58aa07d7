"""Masks the credentials in recorded HTTP traffic. Equal values get the same number, so that a change still shows."""

import json
import re
from contextlib import suppress

NOTE = "Cookies, Authorization headers, passwords and tokens are masked. Equal ones share a number."

_SECRET_NAME = re.compile(
    r"(?:authorization|authentication|auth|cookie2?|passw(?:or)?d|passphrase|pwd|secret|token|jwt|signature|credentials?"
    r"|(?:api|access|secret|private|subscription)[-_]?key|sess(?:ion)?(?:[-_]?(?:id|key))?|[cx]srf|samlresponse"
    r"|(?<![a-z])(?:sid|sig|pass))(?:\]|%5D)?\Z",
    re.IGNORECASE,
)
_MOST_NAME_CHARS = 100
_SCHEME = re.compile(r"(?:Basic|Bearer|Digest|Negotiate|NTLM|OAuth|Token) +", re.IGNORECASE)
_NAME = rf"(?P<name>[\w.%\[\]-]{{1,{_MOST_NAME_CHARS}}}+)"
_IN_STRING = r'(?:[^"\\]++|\\.)*+'
# Each has a name and a value. Quotes and line ends may be escaped, as they are within a string of JSON.
_FIELDS = [
    re.compile(rf"[?&#;]{_NAME}=(?P<value>[^?&#;\s\"'<>\\]++)"),
    re.compile(rf"\A{_NAME}=(?P<value>[^&\s]++)"),
    re.compile(rf'"text"\s*:\s*"{_NAME}=(?P<value>[^&\s"\\]++)'),
    re.compile(rf'"{_NAME}"\s*:\s*"(?P<value>{_IN_STRING})'),
    re.compile(rf'\\"{_NAME}\\"\s*:\s*\\"(?P<value>(?:[^"\\]++|\\\\\\.|\\[^"])*+)'),
    re.compile(rf'name=\\?"{_NAME}\\?"(?:\r\n\r\n|\\r\\n\\r\\n)(?P<value>(?:[^\r"\\]++|\\[^r])++)'),
]
_IN_ADDRESS = re.compile(r"(://[^\s/:@\"]{0,100}+:)([^\s/@\"]{1,200}+)(?=@)")
_KEY = re.compile(r"[A-Za-z0-9_-]{16,}")  # long enough to be known again wherever it is repeated
_OBJECT = re.compile(rf'\{{\s*"(?:name|value|path|domain|expires)"(?:[^{{}}"]++|"{_IN_STRING}"?)*+')
_COOKIES = re.compile(rf'"cookies"\s*:\s*\[(?:[^\]"]++|"{_IN_STRING}"?)*+')
_ITS_NAME = re.compile(rf'"name"\s*:\s*"({_IN_STRING})')
_ITS_VALUE = re.compile(rf'("value"\s*:\s*")({_IN_STRING})')
_MASK = "[masked "


class Masker:
    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._keys: dict[str, str] = {}  # the mask of each long piece of a secret

    @property
    def has_masked(self) -> bool:
        return bool(self._numbers)

    def header(self, name: str, value: str) -> str:
        """Keeps what is no secret: a cookie's name and attributes, and the scheme of an authorization."""
        if name.lower() == "cookie":
            return ";".join(map(self._cookie, value.split(";")))
        if name.lower() == "set-cookie":  # several may be joined by line ends or commas
            return re.sub(r"(^|\n|,(?= ?[^\s;,=]{1,100}=))([^;\n]+)", lambda m: m[1] + self._cookie(m[2]), value)
        if not _is_secret(name) or name.lower().startswith("access-control-"):
            return value
        scheme = _SCHEME.match(value)
        start = scheme.end() if scheme else 0
        return value[:start] + self._mask(value[start:])

    def text(self, text: str) -> str:
        """Masks the fields of addresses, forms and JSON, and repetitions of what was masked before."""
        for field in _FIELDS:
            text = field.sub(self._field, text)
        text = _IN_ADDRESS.sub(lambda found: found[1] + self._mask(found[2]), text)
        if not self._keys:
            return text
        return _KEY.sub(lambda found: self._keys.get(found[0], found[0]), text)

    def source(self, har: str) -> str:
        """Masks the JSON of a HAR, which may be damaged or cut anywhere."""
        har = _OBJECT.sub(self._pair, har)
        har = _COOKIES.sub(lambda cookies: _ITS_VALUE.sub(lambda it: it[1] + self._mask(it[2]), cookies[0]), har)
        return self.text(har)

    def _pair(self, pair: re.Match[str]) -> str:
        name = _ITS_NAME.search(pair[0])
        if not name or not _is_secret(name[1]):
            return pair[0]

        def masked(found: re.Match[str]) -> str:
            value = found[2]
            with suppress(ValueError):
                value = json.loads(f'"{value}"')
            return found[1] + json.dumps(self.header(name[1], value))[1:-1]

        return _ITS_VALUE.sub(masked, pair[0])

    def _field(self, found: re.Match[str]) -> str:
        name, value = found["name"], found["value"]
        is_key = name in ("key", "code") and _keys_in(value) == [value]  # such names often hold no secret
        if not (is_key or _is_secret(name)) or value == _MASK.strip():
            return found[0]
        return found[0].removesuffix(value) + self._mask(value)

    def _cookie(self, cookie: str) -> str:
        name, equals, value = cookie.partition("=")
        if not equals:
            return self._mask(cookie.strip())
        return f"{name}={self._mask(value)}"

    def _mask(self, secret: str) -> str:
        if not secret or secret.startswith(_MASK):
            return secret
        mask = f"{_MASK}{self._numbers.setdefault(secret, len(self._numbers) + 1)}]"
        for key in _keys_in(secret):
            self._keys.setdefault(key, mask)
        return mask


def _keys_in(secret: str) -> list[str]:
    return [key for key in _KEY.findall(secret) if any(map(str.isdigit, key))]  # words are not keys


def _is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name[-24:]))
