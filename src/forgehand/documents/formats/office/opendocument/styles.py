"""The styles of an OpenDocument file that change what its text says."""

from collections import Counter
from xml.etree.ElementTree import Element

from forgehand.documents.formats.office.numerals import numeral
from forgehand.documents.formats.scripts import shifted, struck


def name_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def get(element: Element, attribute: str, default: str = "") -> str:
    return next((value for key, value in element.items() if key.endswith("}" + attribute)), default)


class Styles:
    def __init__(self) -> None:
        self.lists: dict[str, Element] = {}
        self._looks: dict[str, dict[str, str]] = {}
        self._outline = Element("none")
        self._chapters: Counter[int] = Counter()

    def learn(self, element: Element) -> None:
        kind = name_of(element)
        if kind == "list-style":
            self.lists[get(element, "name")] = element
        elif kind == "outline-style":
            self._outline = element
        elif kind == "style":
            given = {key.rpartition("}")[2]: value for part in element for key, value in part.items()}
            own = {key: given[key] for key in ("text-position", "text-line-through-style", "display") if key in given}
            if look := self._looks.get(get(element, "parent-style-name"), {}) | own:
                self._looks[get(element, "name")] = look

    def is_hidden(self, element: Element) -> bool:
        return self._looks.get(get(element, "style-name"), {}).get("display") in ("none", "false")

    def applied(self, element: Element, text: str) -> str:
        if not self._looks or not (look := self._looks.get(get(element, "style-name"))):
            return text
        if not (position := look.get("text-position", "0")).startswith("0"):
            text = shifted(text, "sub" if position.startswith(("sub", "-")) else "sup")
        text = text if look.get("text-line-through-style", "none") == "none" else struck(text)
        return "" if look.get("display") == "none" else text

    def next_chapter(self, level: int) -> str:
        """The number before a heading, if headings have numbers."""
        looks = {int(get(look, "level", "0")): look for look in self._outline}
        self._chapters = Counter({at: count for at, count in self._chapters.items() if at <= level}) + Counter([level])
        if level not in looks or not get(look := looks[level], "num-format"):
            return ""
        shown = (at for at in range(level - int(get(look, "display-levels", "1")) + 1, level + 1) if at in looks)
        numbers = (
            numeral(
                max(self._chapters[at], 1) + int(get(looks[at], "start-value", "1")) - 1, get(looks[at], "num-format")
            )
            for at in shown
            if get(looks[at], "num-format")
        )
        return f"{get(look, 'num-prefix')}{'.'.join(numbers)}{get(look, 'num-suffix')} "
