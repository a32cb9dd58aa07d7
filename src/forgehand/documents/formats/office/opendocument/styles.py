"""The styles of an OpenDocument file that change what its text says."""

from collections import Counter
from xml.etree.ElementTree import Element

from forgehand.documents.formats.office.numerals import numeral
from forgehand.documents.formats.scripts import shifted, struck

_KEPT_PROPERTIES = (
    "text-position",
    "text-line-through-style",
    "display",
    "visibility",
    "color",
    "background-color",
    "margin-left",
)


def name_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def get(element: Element, attribute: str, default: str = "") -> str:
    for key, value in element.items():
        if key.endswith("}" + attribute):
            return value
    return default


class Styles:
    def __init__(self) -> None:
        self._lists: dict[str, Element] = {}
        self._looks: dict[str, dict[str, str]] = {}
        self._outline = Element("none")
        self._chapters: Counter[int] = Counter()

    def learn(self, element: Element) -> None:
        kind = name_of(element)
        if kind == "list-style":
            self._lists[get(element, "name")] = element
        elif kind == "outline-style":
            self._outline = element
        elif kind == "style":
            self._learn_look(element)

    def _learn_look(self, style: Element) -> None:
        look = self._looks.get(get(style, "parent-style-name"), {}).copy()
        for properties in style:
            for key, value in properties.items():
                name = key.rpartition("}")[2]
                if name in _KEPT_PROPERTIES:
                    look[name] = value
        if look:
            self._looks[get(style, "name")] = look

    def list_level(self, style: str, level: int) -> Element:
        for look in self._lists.get(style, ()):
            if get(look, "level") == str(level):
                return look
        return Element("bullet")

    def list_start(self, style: str, level: int) -> int:
        return int(get(self.list_level(style, level), "start-value", "1"))

    def list_label(self, style: str, level: int, numbers: dict[int, int]) -> str:
        """`numbers` holds the current number of each level."""
        look = self.list_level(style, level)
        if not get(look, "num-format"):
            return "-"
        first_shown = max(level - int(get(look, "display-levels", "1")) + 1, 1)
        shown = []
        for at in range(first_shown, level + 1):
            if series := get(self.list_level(style, at), "num-format"):
                shown.append(numeral(numbers.get(at, self.list_start(style, at)), series))
        suffix = get(look, "num-suffix", "." if len(shown) == 1 else "")
        return get(look, "num-prefix") + ".".join(shown) + suffix

    def look(self, name: str) -> dict[str, str]:
        return self._looks.get(name, {})

    def is_hidden(self, element: Element) -> bool:
        look = self.look(get(element, "style-name"))
        return look.get("display") in ("none", "false") or look.get("visibility") == "hidden"

    def applied(self, element: Element, text: str) -> str:
        if not self._looks:
            return text
        look = self._looks.get(get(element, "style-name"))
        if not look:
            return text
        if look.get("display") == "none":
            return ""
        position = look.get("text-position", "0")
        if position.startswith(("sub", "-")):
            text = shifted(text, "sub")
        elif not position.startswith("0"):
            text = shifted(text, "sup")
        if look.get("text-line-through-style", "none") != "none":
            text = struck(text)
        return text

    def next_chapter(self, level: int) -> str:
        """The number before a heading, if headings have numbers."""
        looks = {int(get(look, "level", "0")): look for look in self._outline}
        self._chapters = Counter({at: count for at, count in self._chapters.items() if at <= level})
        self._chapters[level] += 1
        numbered = {at: look for at, look in looks.items() if get(look, "num-format")}
        if level not in numbered:
            return ""
        look = numbered[level]
        first_shown = level - int(get(look, "display-levels", "1")) + 1
        numbers = []
        for at in range(first_shown, level + 1):
            if at in numbered:
                start = int(get(numbered[at], "start-value", "1"))
                count = max(self._chapters[at], 1)
                numbers.append(numeral(start + count - 1, get(numbered[at], "num-format")))
        return f"{get(look, 'num-prefix')}{'.'.join(numbers)}{get(look, 'num-suffix')} "
