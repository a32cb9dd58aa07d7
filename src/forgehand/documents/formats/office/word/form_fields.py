"""The check boxes and dropdowns of a DOC or RTF. Their state is stored where the libraries do not look."""

import io
import re
import struct
from collections.abc import Sequence

from forgehand.documents.formats.interface import CONTROLS, Sink
from forgehand.documents.formats.office.word.runs import runs_of

_BOX, _LIST = 1, 2
_UNTOUCHED = 25  # means the default

_RTF_FIELD = re.compile(rb"(?<!\\)(?=\{\\field(?![a-z]))")
_RTF_STATE = re.compile(r"\{\\\*\\formfield\s*\{((?:[^{}]|\{[^{}]*\})*+)")
_RTF_RESULT = re.compile(r"\{\\fldrslt((?:[^{}]|\{[^{}]*\})*+)")
_RTF_NO_TEXT = re.compile(r"\{\\\*[^{}]*\}|\\[a-z]+-?\d*|[{}\s]")
_RTF_UNSEEN = re.compile(r"\\(?:deleted|v)(?![a-z0])")
_RTF_BOXES = (r"\uc0\u9744 ", r"\uc0\u9746 ")

# Among a DOC's formats
_HAS_DATA = b"\x06\x08\x01"
_PLACE_OF_DATA = re.compile(rb"\x03\x6a(....)", re.DOTALL)
_BEFORE_DATA = 68  # the header of a picture, unused
_DOC_FIELD = re.compile("\x13[^\x13-\x15]*\x14?\x15")  # with no result of its own
_REACH = 60  # characters of a field on either side of the one that has its data
_FILLER = "\x1f"  # an optional hyphen, which is not shown
_STAND_IN = re.compile(r"xFIELD\d+x")


def in_rtf(data: bytes) -> bytes:
    if b"\\formfield" not in data:
        return data
    pieces = []
    for field in _RTF_FIELD.split(data):
        shown = _shown_in_rtf(field.decode("latin-1"))
        pieces += [shown.encode("latin-1"), field]
    return b"".join(pieces)


def in_doc(data: bytes, sink: Sink) -> tuple[bytes, dict[str, str]]:
    """The file for the library, and the text for each placeholder. A longer text would shift all offsets."""
    from olefile import OleFileIO

    texts: dict[str, str] = {}
    copy = io.BytesIO(data)
    with OleFileIO(copy, write_mode=True) as container:
        main = bytearray(container.openstream("WordDocument").read())
        states = b""
        if container.exists("Data"):
            states = container.openstream("Data").read()
        for at, formats in runs_of(container):
            text = _shown_in_doc(formats, states)
            if not text:
                continue
            stand_in = f"xFIELD{len(texts)}x"
            if _overwrite(main, at, stand_in):
                texts[stand_in] = text
            else:
                sink.note(CONTROLS)
        try:
            if texts:
                container.write_stream("WordDocument", bytes(main))
        except (ValueError, OSError):  # the file is damaged, but the library may still read it
            sink.note(CONTROLS)
            return data, {}
        return copy.getvalue(), texts


def filled_in(markdown: str, texts: dict[str, str]) -> str:
    if not texts:
        return markdown
    return _STAND_IN.sub(lambda found: texts.get(found[0], found[0]), markdown)


def _shown_in_rtf(field: str) -> str:
    """What to put before the field."""
    state = _RTF_STATE.search(field)
    if not state or _RTF_UNSEEN.search(field, 0, state.start()):
        return ""
    values = {name: int(value) for name, value in re.findall(r"\\ff(type|res|defres)(\d{1,3})", state[1])}
    result = _RTF_RESULT.search(field, state.end())
    has_result = result and _RTF_NO_TEXT.sub("", result[1])
    if values.get("type") == _BOX:
        entries: Sequence[str] = _RTF_BOXES
    elif values.get("type") == _LIST and not has_result:
        entries = re.findall(r"\{\\\*\\ffl(?![a-z]) ?([^{}]*)", state[1])
    else:
        return ""
    return "{" + _entry(entries, values.get("res", _UNTOUCHED), values.get("defres", 0)) + "}"


def _entry(entries: Sequence[str], chosen: int, default: int) -> str:
    if chosen == _UNTOUCHED:
        chosen = default
    if 0 <= chosen < len(entries):
        return entries[chosen]
    return ""


def _shown_in_doc(formats: bytes, states: bytes) -> str | None:
    if _HAS_DATA not in formats:
        return None
    place = _PLACE_OF_DATA.search(formats)
    if not place:
        return None
    return _stored(states, int.from_bytes(place[1], "little") + _BEFORE_DATA)


def _stored(states: bytes, at: int) -> str | None:
    """What a check box or dropdown shows; None for any other field."""

    def number() -> int:
        nonlocal at
        at += 2
        return int.from_bytes(states[at - 2 : at], "little")

    def string(*, ends_in_zero: bool = True) -> str:
        nonlocal at
        size = 2 * number()
        text = states[at : at + size].decode("utf-16-le", "replace")
        at += size
        if ends_in_zero:
            at += 2
        return text

    if len(states) < at + 10:
        return None
    version, flags = struct.unpack_from("<iH", states, at)
    kind = flags & 3
    chosen = (flags >> 2) & 31
    at += 10
    if version != -1 or kind not in (_BOX, _LIST):
        return None
    string()  # its name
    default = number()
    if kind == _BOX:
        return _entry("☐☒", chosen, default)
    for _ in range(5):  # its format, two help texts and two macros
        string()
    number()
    count = number()
    number()
    entries = [string(ends_in_zero=False) for _ in range(min(count, _UNTOUCHED))]
    return _entry(entries, chosen, default)


def _overwrite(main: bytearray, at: int, stand_in: str) -> bool:
    """Replaces the field around that position with the placeholder, keeping the same length."""
    if main[at + 1 : at + 2] == b"\0":
        encoding, width = "utf-16-le", 2
    else:
        encoding, width = "latin-1", 1
    before = min(_REACH, at // width)
    near = ""
    for place in range(at - before * width, at + _REACH * width, width):
        near += chr(int.from_bytes(main[place : place + width], "little"))
    for field in _DOC_FIELD.finditer(near):
        if field.start() < before < field.end() and len(field[0]) >= len(stand_in):
            start = at + (field.start() - before) * width
            main[start : start + len(field[0]) * width] = stand_in.ljust(len(field[0]), _FILLER).encode(encoding)
            return True
    return False
