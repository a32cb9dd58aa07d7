"""The formats of RTF text that the library overlooks: superscript, subscript, hidden, deleted, and symbol fonts."""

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
# Private-use characters carry the format through the library.
_AROUND = {"sup": b"{\\uc0\\u-8190 }%b{\\uc0\\u-8188 }", "sub": b"{\\uc0\\u-8189 }%b{\\uc0\\u-8188 }"}
_CARRIED = re.compile("([\ue002\ue003])((?:[^\ue004]|\ue004\\1)*+)\ue004")


def prepared(data: bytes) -> tuple[bytes, bool]:
    """The RTF for the library, and whether deleted text was taken out of it."""
    data = _SYMBOL_FIELD.sub(_symbol, data)
    fonts = {number: name.decode() for number, name in _SYMBOL_FONT.findall(data)}
    if not fonts and not _IS_NEEDED.search(data):
        return data, False
    groups: list[set[str]] = [set()]
    kept = []
    at = 0
    has_deletions = False
    previous = b""
    while token := _TOKEN.match(data, at):
        piece = token[0]
        word = token["word"]
        state = groups[-1]
        at = token.end()
        if word == b"bin":
            at += max(int(token["value"] or 0), 0)
            piece = data[token.start() : at]
        elif piece == b"{":
            groups.append(state.copy())
        elif piece == b"}" and len(groups) > 1:
            groups.pop()
        elif piece == b"\\*" and previous != b"{":
            piece = b""  # it would make the library skip the rest of the group
        elif word:
            _apply_control_word(word, token["value"], state, fonts)
        elif token["text"] and state and "data" not in state:
            if "deleted" in state:
                has_deletions = True
                piece = b""
            elif "hidden" in state:
                piece = b""
            else:
                piece = _formatted(piece, state)
        kept.append(piece)
        previous = token[0].strip() or previous
    return b"".join(kept), has_deletions


def _apply_control_word(word: bytes, value: bytes | None, state: set[str], fonts: dict[bytes, str]) -> None:
    if word in _NOT_TEXT:
        state.add("data")
    elif word == b"plain":
        state.intersection_update({"data"})
    elif word == b"nosupersub":
        state.difference_update({"sup", "sub"})
    elif word == b"f" and fonts:
        state.difference_update(fonts.values())
        if value in fonts:
            state.add(fonts[value])
    elif word in _SWITCHES:
        switch = _SWITCHES[word]
        if switch in _AROUND:
            state.difference_update({"sup", "sub"})
        if value == b"0":
            state.discard(switch)
        else:
            state.add(switch)


def _symbol(field: re.Match[bytes]) -> bytes:
    code = int(field[1]) % 256
    return _seen(b"\\'%02x" % code, field[2].decode())


def _formatted(text: bytes, state: set[str]) -> bytes:
    for font in state - _AROUND.keys():
        text = _seen(text, font)
    for way in state & _AROUND.keys():
        text = _AROUND[way] % text
    return text


def _seen(text: bytes, font: str) -> bytes:
    stored = []
    for number, code, plain in _CHARACTER.findall(text):
        if number:
            stored.append(chr(int(number) % 65536))
        elif code:
            stored.append(chr(int(code, 16)))
        else:
            stored.append(chr(plain[0]))
    seen = as_seen("".join(stored), font)
    escaped = b"".join(b"\\u%d " % ord(sign) for sign in seen)
    return b"{\\uc0%b}" % escaped


def finished(markdown: str) -> str:
    def written(run: re.Match[str]) -> str:
        opener, text = run.groups()
        way = "sup" if opener == "\ue002" else "sub"
        return shifted(text.replace(f"\ue004{opener}", ""), way)

    return _CARRIED.sub(written, markdown)
