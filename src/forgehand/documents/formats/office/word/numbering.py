"""Writes the labels of numbered paragraphs into a DOCX as text.

People cite `3.2.1` or `b)`, but Word stores only the rules, and the library counts every list as 1, 2, 3.
"""

import re
import zipfile
from dataclasses import dataclass
from html import escape
from xml.etree.ElementTree import Element, fromstring

from forgehand.documents.formats.office.numerals import numeral

_NUMBERING, _STYLES = "word/numbering.xml", "word/styles.xml"
_FIRST = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I", "decimalZero": "01"}
# A fallback repeats a text box, and a tracked change holds a paragraph's former properties.
_PROPERTIES = re.compile(
    rb"<mc:Fallback>.*?</mc:Fallback>|<w:pPr>(.*?)(?:<w:pPrChange\b.*?</w:pPrChange>\s*)?</w:pPr>", re.DOTALL
)
_SETTING = re.compile(rb'<w:(pStyle|numId|ilvl) w:val="([^"]*)"')
_MEMBERSHIP = re.compile(rb"<w:numPr>.*?</w:numPr>", re.DOTALL)
_LABELLED = b'<w:pPr>%s<w:numPr><w:numId w:val="0"/></w:numPr></w:pPr><w:r><w:t xml:space="preserve">%s </w:t></w:r>'


@dataclass
class _List:
    levels: dict[int, Element]
    counts: dict[int, int]  # shared by all lists of one definition
    restarts: dict[int, int]  # each applies once


def with_labels(document: bytes, package: zipfile.ZipFile) -> bytes:
    if _NUMBERING not in package.namelist():
        return document
    styles = package.read(_STYLES) if _STYLES in package.namelist() else b"<none/>"
    return _PROPERTIES.sub(_Counter(fromstring(package.read(_NUMBERING)), fromstring(styles)).labelled, document)


class _Counter:
    def __init__(self, numbering: Element, styles: Element) -> None:
        self._styles = {_get(style, ".", "styleId"): style for style in styles.iterfind("{*}style")}
        definitions = {_get(each, ".", "abstractNumId"): each for each in numbering.iterfind("{*}abstractNum")}
        counts: dict[str, dict[int, int]] = {}
        self._lists: dict[str, _List] = {}
        for instance in numbering.iterfind("{*}num"):
            key = _get(instance, "{*}abstractNumId")
            levels = [*definitions.get(key, instance).iterfind("{*}lvl"), *instance.iterfind("*/{*}lvl")]
            starts = {_level(each): _get(each, "{*}startOverride") for each in instance.iterfind("{*}lvlOverride")}
            firsts = {level: int(start) for level, start in starts.items() if start}
            by_level = {_level(level): level for level in levels}
            self._lists[_get(instance, ".", "numId")] = _List(by_level, counts.setdefault(key, {}), firsts)

    def labelled(self, paragraph: re.Match[bytes]) -> bytes:
        if not paragraph[1] or b"<w:del " in paragraph[1] or b"<w:moveFrom " in paragraph[1]:
            return paragraph[0]
        own = {name.decode(): value.decode() for name, value in _SETTING.findall(paragraph[1])}
        members = self._lists.get(own.get("numId") or self._inherited(own.get("pStyle", ""), "numId"))
        label = members and _next(members, int(own.get("ilvl") or self._inherited(own.get("pStyle", ""), "ilvl") or 0))
        return _LABELLED % (_MEMBERSHIP.sub(b"", paragraph[1]), escape(label).encode()) if label else paragraph[0]

    def _inherited(self, name: str, setting: str) -> str:
        seen = set()
        while name not in seen and (style := self._styles.get(name)) is not None:
            if value := _get(style, "{*}pPr/{*}numPr/{*}" + setting):
                return value
            seen.add(name)
            name = _get(style, "{*}basedOn")
        return ""


def _next(members: _List, level: int) -> str:
    """Counts one item and gives its label, or nothing for a bullet."""
    if level not in members.levels:
        return ""
    rules, counts = members.levels[level], members.counts
    for outer in range(level):
        counts.setdefault(outer, _start(members, outer))
    counts[level] = members.restarts.pop(level, counts[level] + 1 if level in counts else _start(members, level))
    for inner in [inner for inner in counts if inner > level]:
        del counts[inner]

    def shown(reference: re.Match[str]) -> str:
        at = int(reference[1]) - 1
        series = _get(members.levels.get(at, rules), ".//{*}numFmt") if rules.find("{*}isLgl") is None else ""
        return numeral(counts.get(at, 1), _FIRST.get(series, "1"))

    return "" if _get(rules, "{*}numFmt") in ("bullet", "none") else re.sub(r"%(\d)", shown, _get(rules, "{*}lvlText"))


def _start(members: _List, level: int) -> int:
    return int(_get(members.levels[level], "{*}start") or 0) if level in members.levels else 1


def _level(element: Element) -> int:
    return int(_get(element, ".", "ilvl") or 0)


def _get(parent: Element, path: str, attribute: str = "val") -> str:
    found = parent.find(path)
    given = () if found is None else found.items()
    return next((value for key, value in given if key.endswith("}" + attribute)), "")
