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
    styles = b"<none/>"
    if _STYLES in package.namelist():
        styles = package.read(_STYLES)
    counter = _Counter(fromstring(package.read(_NUMBERING)), fromstring(styles))
    return _PROPERTIES.sub(counter.labelled, document)


class _Counter:
    def __init__(self, numbering: Element, styles: Element) -> None:
        self._styles = {_get(style, ".", "styleId"): style for style in styles.iterfind("{*}style")}
        definitions = {_get(each, ".", "abstractNumId"): each for each in numbering.iterfind("{*}abstractNum")}
        counts: dict[str, dict[int, int]] = {}
        self._lists: dict[str, _List] = {}
        for instance in numbering.iterfind("{*}num"):
            key = _get(instance, "{*}abstractNumId")
            levels = [*definitions.get(key, instance).iterfind("{*}lvl"), *instance.iterfind("*/{*}lvl")]
            restarts = _restarts(instance)
            by_level = {_level(level): level for level in levels}
            self._lists[_get(instance, ".", "numId")] = _List(by_level, counts.setdefault(key, {}), restarts)

    def labelled(self, paragraph: re.Match[bytes]) -> bytes:
        properties = paragraph[1]
        if not properties or b"<w:del " in properties or b"<w:moveFrom " in properties:
            return paragraph[0]
        own = {name.decode(): value.decode() for name, value in _SETTING.findall(properties)}
        style = own.get("pStyle", "")
        members = self._lists.get(own.get("numId") or self._inherited(style, "numId"))
        if not members:
            return paragraph[0]
        level = own.get("ilvl") or self._inherited(style, "ilvl") or "0"
        label = _next(members, int(level))
        if not label:
            return paragraph[0]
        return _LABELLED % (_MEMBERSHIP.sub(b"", properties), escape(label).encode())

    def _inherited(self, name: str, setting: str) -> str:
        seen = set()
        while name in self._styles and name not in seen:
            style = self._styles[name]
            if value := _get(style, "{*}pPr/{*}numPr/{*}" + setting):
                return value
            seen.add(name)
            name = _get(style, "{*}basedOn")
        return ""


def _restarts(instance: Element) -> dict[int, int]:
    starts = {_level(each): _get(each, "{*}startOverride") for each in instance.iterfind("{*}lvlOverride")}
    return {level: int(start) for level, start in starts.items() if start}


def _next(members: _List, level: int) -> str:
    """Counts one item and returns its label, which is empty for a bullet."""
    if level not in members.levels:
        return ""
    rules = members.levels[level]
    counts = members.counts
    for outer in range(level):
        counts.setdefault(outer, _start(members, outer))
    if level in counts:
        number = counts[level] + 1
    else:
        number = _start(members, level)
    counts[level] = members.restarts.pop(level, number)
    for inner in list(counts):
        if inner > level:
            del counts[inner]

    def shown(reference: re.Match[str]) -> str:
        at = int(reference[1]) - 1
        series = ""
        if rules.find("{*}isLgl") is None:  # legal numbering shows every level in digits
            series = _get(members.levels.get(at, rules), ".//{*}numFmt")
        return numeral(counts.get(at, 1), _FIRST.get(series, "1"))

    if _get(rules, "{*}numFmt") in ("bullet", "none"):
        return ""
    return re.sub(r"%(\d)", shown, _get(rules, "{*}lvlText"))


def _start(members: _List, level: int) -> int:
    if level not in members.levels:
        return 1
    return int(_get(members.levels[level], "{*}start") or 0)


def _level(element: Element) -> int:
    return int(_get(element, ".", "ilvl") or 0)


def _get(parent: Element, path: str, attribute: str = "val") -> str:
    found = parent.find(path)
    if found is None:
        return ""
    for key, value in found.items():
        if key.endswith("}" + attribute):
            return value
    return ""
