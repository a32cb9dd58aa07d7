"""The labels of a DOCX's list items and clauses. People cite `3.2.1` or `b)`, but Word stores only the rules."""

import re
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from forgehand.documents.formats.interface import Sink
from forgehand.documents.formats.office import blocks
from forgehand.documents.formats.office.numerals import numeral
from forgehand.documents.formats.office.open_xml.parts import get, integer, is_on
from forgehand.documents.formats.office.symbols import as_seen
from forgehand.documents.formats.office.word.styles import Settings

_FIRST = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I", "decimalZero": "01"}
_LEVELS = range(9)


@dataclass
class _List:
    levels: dict[int, Element]
    counts: dict[int, int]  # shared by all lists of one definition
    restarts: dict[int, int]  # each applies once

    def start(self, level: int) -> int:
        if level not in self.levels:
            return 1
        return integer(get(self.levels[level].find("{w}start")))

    def count(self, level: int) -> None:
        for outer in range(level):
            if outer not in self.counts:
                self.counts[outer] = self.restarts.pop(outer, self.start(outer))
        number = self.counts[level] + 1 if level in self.counts else self.start(level)
        self.counts[level] = self.restarts.pop(level, number)
        for inner in list(self.counts):
            if level < self._restarted_above(inner):
                del self.counts[inner]

    def _restarted_above(self, level: int) -> int:
        rule = self.levels[level].find("{w}lvlRestart") if level in self.levels else None
        return min(integer(get(rule), level), level)


class Numbering:
    def __init__(self, root: Element, sink: Sink) -> None:
        self._sink = sink
        definitions = {get(each, "{w}abstractNumId"): each for each in root.findall("{w}abstractNum")}
        of_styles = {get(each.find("{w}styleLink")): key for key, each in definitions.items()}
        counts: dict[str, dict[int, int]] = {}
        self._lists: dict[str, _List] = {}
        for instance in root.findall("{w}num"):
            key = get(instance.find("{w}abstractNumId"))
            if style := get(definitions.get(key, instance).find("{w}numStyleLink")):
                key = of_styles.get(style, key)
            levels = [*definitions.get(key, instance).findall("{w}lvl"), *instance.iterfind("*/{w}lvl")]
            by_level = {_level(level): level for level in levels if _level(level) in _LEVELS}
            self._lists[get(instance, "{w}numId")] = _List(by_level, counts.setdefault(key, {}), _restarts(instance))

    def next_label(self, style: str, settings: Settings) -> tuple[str, int]:
        """Counts a paragraph, and returns its label and its level."""
        members = self._lists.get(get(settings.get("{w}numId")))
        if not members:
            return "", 0
        if "{w}ilvl" in settings:
            level = integer(get(settings["{w}ilvl"]))
        else:
            level = next((at for at, rules in members.levels.items() if get(rules.find("{w}pStyle")) == style != ""), 0)
        if level not in members.levels:
            return "", 0
        members.count(level)
        return self._label(members, members.levels[level]), level

    def _label(self, members: _List, rules: Element) -> str:
        def shown(reference: re.Match[str]) -> str:
            at = int(reference[1]) - 1
            # Legal numbering shows every level in digits.
            series = "decimal" if is_on(rules.find("{w}isLgl")) else _series(members.levels.get(at, rules))
            if series in ("none", "bullet"):
                return ""
            if series not in _FIRST and not series.startswith("decimal"):
                self._sink.note("Some list numbers are given in digits, where Word uses words or another script.")
            return numeral(members.counts.get(at, members.start(at)), _FIRST.get(series, "1"))

        pattern = get(rules.find("{w}lvlText"))
        if _series(rules) == "bullet":
            return blocks.bullet(as_seen(pattern, get(rules.find("{w}rPr/{w}rFonts"), "{w}ascii")))
        if is_on(rules.find("{w}rPr/{w}vanish")):
            return ""
        return re.sub(r"%([1-9])", shown, pattern).strip()


def _series(rules: Element) -> str:
    return get(next(rules.iter("{w}numFmt"), None)) or "decimal"


def _restarts(instance: Element) -> dict[int, int]:
    starts = {_level(each): get(each.find("{w}startOverride")) for each in instance.findall("{w}lvlOverride")}
    return {level: integer(start) for level, start in starts.items() if start}


def _level(element: Element) -> int:
    return integer(get(element, "{w}ilvl"))
