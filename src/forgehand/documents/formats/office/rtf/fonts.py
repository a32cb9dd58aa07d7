"""The fonts of an RTF, which say what characters its bytes stand for."""

import codecs

from forgehand.documents.formats.office.rtf.groups import Group
from forgehand.documents.formats.office.symbols import is_symbolic

_PAGES = {0: 1252, 77: 10000, 128: 932, 129: 949, 130: 1361, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258}
_PAGES |= {177: 1255, 178: 1256, 186: 1257, 204: 1251, 222: 874, 238: 1250, 254: 437, 255: 850}
_PAGES |= {78: 932, 79: 949, 80: 936, 81: 950, 85: 10006, 88: 10029, 89: 10007}  # of the Mac
_MAC = {10000: "mac-roman", 10006: "mac-greek", 10007: "mac-cyrillic", 10029: "mac-latin2"}
_OLD_PAGES = {"mac": 10000, "pc": 437, "pca": 850}


class Fonts:
    def __init__(self, root: Group) -> None:
        header = root.words()
        implied = next((page for word, page in _OLD_PAGES.items() if word in header), 1252)
        self._encoding = _codec(header.get("ansicpg", implied), "cp1252")
        self._default = header.get("deff")
        self._encodings: dict[int | None, str] = {}
        self._names: dict[int | None, str] = {}
        table = root.first("fonttbl")
        for definitions in (table, *table.groups()):  # each font may have a group of its own or not
            self._define(definitions)

    def _define(self, definitions: Group) -> None:
        number = -1
        for item in definitions:
            match item:
                case ("f", int(value)):
                    number = value
                case ("fcharset", int(value)) if value in _PAGES:
                    self._encodings[number] = _codec(_PAGES[value], self._encoding)
                case ("cpg", int(value)):
                    self._encodings[number] = _codec(value, self._encoding)
                case bytes() if is_symbolic(name := item.decode("latin-1").strip("; ")):
                    self._names[number] = name
                    self._encodings[number] = "latin-1"

    def symbol_font(self, font: int | None) -> str:
        return self._names.get(font, "")

    def decoded(self, text: bytes | str, font: int | None) -> str:
        if isinstance(text, str):
            return text
        return text.decode(self._encodings.get(self._default if font is None else font, self._encoding), "replace")

    def text_of(self, group: Group, font: int | None = None) -> str:
        """The bare text of a group, such as a name or a field's code, without what is deleted or hidden."""
        pieces = []
        is_seen = True
        for item in group:
            match item:
                case ("f", int(value)):
                    font = None if self.symbol_font(value) else value
                case ("deleted" | "v", int(value)):
                    is_seen = not value
                case Group() if is_seen and not item.is_optional:
                    pieces.append(self.text_of(item, font))
                case bytes() | str() if is_seen:
                    pieces.append(self.decoded(item, font))
        return "".join(pieces)


def with_pairs_joined(text: str) -> str:
    """RTF writes a character beyond 16 bits, such as an emoji, as two halves."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _codec(page: int, fallback: str) -> str:
    try:
        return codecs.lookup(_MAC.get(page, f"cp{page}")).name
    except LookupError:
        return fallback
