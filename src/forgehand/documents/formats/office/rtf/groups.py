"""RTF as a tree of groups, which hold control words, text and other groups."""

import re
from collections.abc import Iterator
from typing import TypeAlias

Word = tuple[str, int]  # with its parameter, which is 1 if it has none
# Bytes are in the encoding of the current font.
Item: TypeAlias = "Word | bytes | str | Group"

_TOKEN = re.compile(
    rb"\\(?P<word>[a-zA-Z]+)(?P<number>-?\d{1,10})? ?|(?P<open>\{)|(?P<close>\})"
    rb"|(?P<text>(?:[^\\{}]++|\\'[0-9a-fA-F]{2}|\\[\\{}])++)|\\(?P<symbol>.)",
    re.DOTALL,
)
_ESCAPE = re.compile(rb"\\'(..)|\\(.)")
_CHARACTERS = {
    "tab": "\t",
    "line": "\n",
    "emdash": "—",
    "endash": "–",
    "emspace": " ",
    "enspace": " ",
    "qmspace": " ",
    "bullet": "•",
    "lquote": "‘",
    "rquote": "’",
    "ldblquote": "“",
    "rdblquote": "”",
    "zwj": "\u200d",
    "zwnj": "\u200c",
}
_SYMBOLS: dict[bytes, Item] = {b"~": "\xa0", b"_": "-", b"\n": ("par", 1), b"\r": ("par", 1), b"\t": "\t"}


class Group(list[Item]):
    is_optional = False  # whether `\*` says to skip it, if its name is unknown
    binary = b""

    @property
    def name(self) -> str:
        return self[0][0] if self and isinstance(self[0], tuple) else ""

    def words(self) -> dict[str, int]:
        return dict(item for item in self if isinstance(item, tuple))

    def groups(self) -> Iterator["Group"]:
        return (item for item in self if isinstance(item, Group))

    def named(self, name: str) -> Iterator["Group"]:
        """The outermost groups with that name, at any depth."""
        for group in self.groups():
            if group.name == name:
                yield group
            else:
                yield from group.named(name)

    def first(self, name: str) -> "Group":
        return next(self.named(name), Group())

    def stored(self) -> bytes:
        return b"".join(item for item in self if isinstance(item, bytes))

    def data(self) -> bytes:
        """The bytes of a picture or an object."""
        digits = re.sub(rb"[^0-9a-fA-F]+", b"", self.stored())
        return self.binary or bytes.fromhex(digits[: len(digits) // 2 * 2].decode())


def parse(data: bytes) -> Group:
    """The outermost group. A brace too many does not end it, and groups that are left open end with the data."""
    group = root = Group()
    outer: list[tuple[Group, int]] = []
    fallback, to_skip = 1, 0  # after a Unicode character come this many others, for old programs
    length = None
    for token, binary in _tokens(data):
        kind = token.lastgroup
        if kind == "text":
            text = _unescaped(token[0])
            if len(text) > to_skip:
                group.append(text[to_skip:])
            to_skip = max(to_skip - len(text), 0)
            continue
        is_fallback, to_skip = to_skip > 0, 0
        if kind == "open":
            outer.append((group, fallback))
            inner = Group()
            group.append(inner)
            group = inner
        elif kind == "close":
            if outer:
                group, fallback = outer.pop()
            else:
                length = len(root)
        elif kind == "symbol":
            if token["symbol"] == b"*" and not group:
                group.is_optional = True
            elif token["symbol"] in _SYMBOLS and not is_fallback:
                group.append(_SYMBOLS[token["symbol"]])
        else:
            word, number = token["word"].decode(), int(token["number"] or 1)
            if word == "u":
                group.append(chr(number % 65536))
                to_skip = fallback
            elif word == "uc":
                fallback = max(number, 0)
            elif word == "bin":
                group.binary = binary
            elif word not in _CHARACTERS:
                group.append((word, number))
            elif not is_fallback:
                group.append(_CHARACTERS[word])
    return Group(root[:length])


def _tokens(data: bytes) -> Iterator[tuple[re.Match[bytes], bytes]]:
    """Each with the raw bytes that it announces, if any."""
    at = data.find(b"{") + 1
    while True:
        for token in _TOKEN.finditer(data, at):
            if token["word"] == b"bin":
                at = token.end() + max(int(token["number"] or 0), 0)
                yield token, data[token.end() : at]
                break
            yield token, b""
        else:
            return


def _unescaped(text: bytes) -> bytes:
    text = text.translate(None, b"\r\n\0")
    if b"\\" not in text:
        return text
    return _ESCAPE.sub(lambda found: found[2] or bytes.fromhex(found[1].decode()), text)
