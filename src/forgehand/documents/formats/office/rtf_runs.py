"""The formats of RTF text that the library overlooks: raised, lowered, hidden, deleted, and fonts of symbols."""

import re

from forgehand.documents.formats.office.symbols import as_seen
from forgehand.documents.formats.scripts import shifted

_IS_NEEDED = re.compile(rb"\\(?:super|sub|v|deleted)(?![a-z])|[^{\s]\\\*")
_TOKEN = re.compile(
    rb"(?P<text>(?:[^\\{}\r\n]|\\'..|\\u-?\d+ ?|\\[\\{}~_-])++)|\\(?P<word>[a-z]+)(?P<value>-?\d+)? ?|\\.|.", re.DOTALL
)
_SYMBOL_FONT = re.compile(rb"\{\\f(\d+)(?:\\[a-z]+\d* ?|\{[^{}]*\})*+ ?(Symbol|Wingdings)[;{]")
_SYMBOL_FIELD = re.compile(
    rb'\{\\field\{\\\*\\fldinst ?SYMBOL (\d+) \\\\f "(Symbol|Wingdings)"[^{}]*\}\{\\fldrslt[\\a-z0-9 ]*\}\}'
)
_CHARACTER = re.compile(rb"\\u(-?\d+) ?(?:\\'..|\?)?|\\'([0-9a-fA-F]{2})|\\?(.)")
_NOT_TEXT = {
    b"listtext",
    b"pntext",
    b"fonttbl",
    b"colortbl",
    b"stylesheet",
    b"info",
    b"pict",
    b"objdata",
    b"fldinst",
    b"listtable",
}
_SWITCHES = {b"super": "sup", b"sub": "sub", b"v": "hidden", b"deleted": "deleted"}
# Private characters carry the format through the library.
_AROUND = {"sup": b"{\\uc0\\u-8190 }%b{\\uc0\\u-8188 }", "sub": b"{\\uc0\\u-8189 }%b{\\uc0\\u-8188 }"}
_CARRIED = re.compile("([\ue002\ue003])((?:[^\ue004]|\ue004\\1)*+)\ue004")


def prepared(data: bytes) -> tuple[bytes, bool]:
    """The RTF for the library, and whether deleted text was taken out of it."""
    data = _SYMBOL_FIELD.sub(lambda field: _seen(b"\\'%02x" % (int(field[1]) % 256), field[2].decode()), data)
    fonts = {number: name.decode() for number, name in _SYMBOL_FONT.findall(data)}
    if not fonts and not _IS_NEEDED.search(data):
        return data, False
    groups: list[set[str]] = [set()]
    kept, at, has_deletions, previous = [], 0, False, b""
    while token := _TOKEN.match(data, at):
        piece, word, state, at = token[0], token["word"], groups[-1], token.end()
        if word == b"bin":
            at += max(int(token["value"] or 0), 0)
            piece = data[token.start() : at]
        elif piece == b"{":
            groups.append(state.copy())
        elif piece == b"}" and len(groups) > 1:
            groups.pop()
        elif piece == b"\\*" and previous != b"{":
            piece = b""  # it would make the library skip the rest of the group
        elif word in _NOT_TEXT:
            state.add("data")
        elif word in (b"plain", b"nosupersub"):
            state -= state - {"data"} if word == b"plain" else {"sup", "sub"}
        elif word == b"f" and fonts:
            state -= set(fonts.values())
            state |= {fonts[token["value"]]} if token["value"] in fonts else set()
        elif word in _SWITCHES:
            state -= {"sup", "sub"} if _SWITCHES[word] in _AROUND else {_SWITCHES[word]}
            state |= set() if token["value"] == b"0" else {_SWITCHES[word]}
        elif token["text"] and state and "data" not in state:
            has_deletions |= "deleted" in state
            piece = b"" if state & {"hidden", "deleted"} else _formatted(piece, state)
        kept.append(piece)
        previous = token[0].strip() or previous
    return b"".join(kept), has_deletions


def _formatted(text: bytes, state: set[str]) -> bytes:
    for font in state - _AROUND.keys():
        text = _seen(text, font)
    for way in state & _AROUND.keys():
        text = _AROUND[way] % text
    return text


def _seen(text: bytes, font: str) -> bytes:
    found = _CHARACTER.findall(text)
    stored = (int(number) % 65536 if number else int(code, 16) if code else plain[0] for number, code, plain in found)
    return b"{\\uc0%b}" % b"".join(b"\\u%d " % ord(sign) for sign in as_seen("".join(map(chr, stored)), font))


def finished(markdown: str) -> str:
    def written(run: re.Match[str]) -> str:
        return shifted(run[2].replace(f"\ue004{run[1]}", ""), "sup" if run[1] == "\ue002" else "sub")

    return _CARRIED.sub(written, markdown)
