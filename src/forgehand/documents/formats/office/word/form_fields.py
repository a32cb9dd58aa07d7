"""Word's check boxes and dropdowns. Their state is stored beside the text, where the libraries do not look."""

import io
import re
import struct
from collections.abc import Sequence

from forgehand.documents.formats.office.word.runs import runs_of

_BOX, _LIST = 1, 2
_UNTOUCHED = 25  # stands for the default
_BOXES = ("[ ] ", "[x] ")

_DOCX_FIELD = re.compile(
    rb"<w:fldChar [^<>]*>\s*<w:ffData>((?:(?!</w:ffData>).)*?<w:(?:checkBox|ddList)\b.*?)</w:ffData>\s*</w:fldChar>"
    rb'(.*?)<w:fldChar [^<>]*?w:fldCharType="end"[^<>]*/>',
    re.DOTALL,
)
_DOCX_CODE_AND_RESULT = re.compile(rb"<w:(instrText|t)\b[^<>]*>[^<]*</w:\1>|<w:fldChar [^<>]*/>")
_RTF_FIELD = re.compile(
    rb"(?<!\\)\{\\field(?![a-z])(?:(?!\{\\field(?![a-z])).){0,2000}?"
    rb"\{\\\*\\formfield\s*\{((?:[^{}]|\{[^{}]*\})*+)",
    re.DOTALL,
)
_HAS_DATA, _PLACE_OF_DATA = b"\x06\x08\x01", re.compile(rb"\x03\x6a(....)", re.DOTALL)  # among a DOC's formats
_BEFORE_DATA = 68  # the header of a picture, unused
_LONGEST_CODE = 200
_STAND_IN = re.compile(r"xFIELD\d+x+F")


def in_docx(xml: bytes) -> bytes:
    def shown(field: re.Match[bytes]) -> bytes:
        state = field[1].decode()
        values = dict(re.findall(r'<w:(checked|result|default)(?: w:val="([^"]*)")?\s*/>', state))
        value = values.get("checked", values.get("result", values.get("default", "0")))
        if "<w:checkBox" in state:
            text = _BOXES[value not in ("0", "false", "off")]
        else:
            text = _entry(re.findall(r'<w:listEntry w:val="([^"]*)"', state), int(value or 0))
        return b'<w:t xml:space="preserve">%s</w:t>' % text.encode() + _DOCX_CODE_AND_RESULT.sub(b"", field[2])

    return _DOCX_FIELD.sub(shown, xml) if b"<w:ffData>" in xml else xml


def in_rtf(data: bytes) -> bytes:
    def shown(field: re.Match[bytes]) -> bytes:
        state = field[1].decode("latin-1")
        values = {name: int(value) for name, value in re.findall(r"\\ff(type|res|defres)(\d{1,3})", state)}
        if values.get("type") not in (_BOX, _LIST):
            return field[0]
        entries = re.findall(r"\{\\\*\\ffl(?![a-z]) ?([^{}]*)", state) if values["type"] == _LIST else _BOXES
        chosen = values.get("res", _UNTOUCHED)
        text = _entry(entries, values.get("defres", 0) if chosen == _UNTOUCHED else chosen)
        return b"{%s}" % text.encode("latin-1") + field[0]

    return _RTF_FIELD.sub(shown, data) if b"\\formfield" in data else data


def in_doc(data: bytes) -> tuple[bytes, dict[str, str]]:
    """The file for the library, and the text for each stand-in. A text cannot grow without moving all offsets."""
    from olefile import OleFileIO

    texts: dict[str, str] = {}
    with OleFileIO(copy := io.BytesIO(data), write_mode=True) as container:
        main = bytearray(container.openstream("WordDocument").read())
        states = container.openstream("Data").read() if container.exists("Data") else b""
        for at, formats in runs_of(container):
            place = _PLACE_OF_DATA.search(formats) if _HAS_DATA in formats else None
            text = _stored(states, int.from_bytes(place[1], "little") + _BEFORE_DATA) if place else None
            if text is not None and (stand_in := _overwrite(main, at, len(texts))):
                texts[stand_in] = text
        if texts:
            container.write_stream("WordDocument", bytes(main))
        return copy.getvalue(), texts


def filled_in(markdown: str, texts: dict[str, str]) -> str:
    return _STAND_IN.sub(lambda found: texts.get(found[0], found[0]), markdown) if texts else markdown


def _entry(entries: Sequence[str], chosen: int) -> str:
    return entries[chosen] if 0 <= chosen < len(entries) else ""


def _stored(states: bytes, at: int) -> str | None:
    """What a check box or dropdown shows; None for any other field."""

    def number() -> int:
        nonlocal at
        at += 2
        return int.from_bytes(states[at - 2 : at], "little")

    def string(*, ends_in_zero: bool = True) -> str:
        nonlocal at
        size = 2 * number()
        text, at = states[at : at + size].decode("utf-16-le", "replace"), at + size + 2 * ends_in_zero
        return text

    if len(states) < at + 10:
        return None
    version, flags = struct.unpack_from("<iH", states, at)
    kind, chosen, at = flags & 3, flags >> 2 & 31, at + 10
    if version != -1 or kind not in (_BOX, _LIST):
        return None
    string()  # its name
    default = number()
    for _ in range(5):  # its format, two texts of help and two macros
        string()
    number()
    count, _ = number(), number()
    entries = [string(ends_in_zero=False) for _ in range(min(count, _UNTOUCHED))] if kind == _LIST else _BOXES
    return _entry(entries, default if chosen == _UNTOUCHED else chosen)


def _overwrite(main: bytearray, at: int, number: int) -> str | None:
    """Replaces the field around that place with a stand-in of the same length."""
    encoding = "utf-16-le" if main[at + 1 : at + 2] == b"\0" else "ascii"
    start, end = main.rfind(b"\x13", max(at - _LONGEST_CODE, 0), at), main.find(b"\x15", at, at + _LONGEST_CODE)
    width = len(" ".encode(encoding))
    stand_in = f"xFIELD{number}x".ljust((end - start) // width, "x") + "F"
    if min(start, end) < 0 or len(new := stand_in.encode(encoding)) != end + width - start:
        return None
    main[start : end + width] = new
    return stand_in
