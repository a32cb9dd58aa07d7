"""Joins runs into phrases and phrases into lines, by where they stand."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from forgehand.documents.formats.pdf.directions import EAST_ASIAN, text_of
from forgehand.documents.formats.pdf.geometry import Line, Phrase, Rule, Word, is_number
from forgehand.documents.formats.scripts import shifted

# Distances are fractions of the font's size.
_SPACE = 0.15
_WIDE_GAP = 0.9
_GAP_BESIDE_NUMBERS = 0.55
_LEVEL = 0.3
_NEARLY_LEVEL = 0.7
_SMALLER = 0.87  # the greatest size of a superscript or subscript, relative to its neighbour
_BAND = 6  # points


class _Growing:
    """A phrase, with where its latest word of full size stands, since a scan's lines drift."""

    def __init__(self, run: Phrase) -> None:
        self.phrase, self.base = run, run.base
        self.shifts: list[tuple[int, str]] = []  # the words that are raised or lowered

    def distance_to(self, run: Phrase) -> float | None:
        """None unless the run goes on from here."""
        phrase = self.phrase
        size = max(phrase.size, run.size)
        gap, rise = (run.left - phrase.right) / size, (self.base - run.base) / size
        if self.way_of(run) or self.is_raised_before(run):
            return abs(gap) if -0.6 < gap < 0.4 else None
        if abs(self.base - run.base) > _LEVEL * min(phrase.size, run.size) or _is_drop_cap(phrase, run):
            return None
        widest = _WIDE_GAP
        if not phrase.is_fixed_width and (is_number(phrase.words[-1].text) or is_number(run.words[0].text)):
            widest = _GAP_BESIDE_NUMBERS
        overlaps = run.left < phrase.words[-1].left - 0.1 * size or gap < -0.7
        return None if overlaps or gap >= widest else abs(gap) + abs(rise)

    def way_of(self, run: Phrase) -> str | None:
        if run.size >= _SMALLER * self.phrase.size or _is_drop_cap(self.phrase, run):
            return None
        rise = (self.base - run.base) / self.phrase.size
        if 0.2 < rise < 0.8:
            return "sup"
        return "sub" if -0.5 < rise < -0.07 else None

    def is_raised_before(self, run: Phrase) -> bool:
        """As a footnote's number is."""
        phrase = self.phrase
        is_short = len(phrase.words) == 1 and len(phrase.words[0].text) <= 3
        return is_short and phrase.size < _SMALLER * run.size and 0.2 < (run.base - self.base) / run.size < 0.8

    def add(self, run: Phrase) -> None:
        phrase, first = self.phrase, run.words[0]
        gap = (run.left - phrase.right) / max(phrase.size, run.size)
        is_dense = EAST_ASIAN.match(first.text) and not first.text >= "\uac00" and gap < 0.5
        first.has_space = (first.has_space and gap > 0) or (gap > _SPACE and not is_dense)
        if way := self.way_of(run):
            self.shifts += [(len(phrase.words) + number, way) for number in range(len(run.words))]
        else:
            if self.is_raised_before(run):
                self.shifts.append((0, "sup"))
                phrase.base = run.base
            self.base, phrase.size = run.base, max(phrase.size, run.size)
        phrase.is_fixed_width &= run.is_fixed_width
        phrase.words += run.words

    def finished(self) -> Phrase:
        if self.shifts:
            ways = dict(self.shifts)
            words = []
            for way, group in groupby(enumerate(self.phrase.words), key=lambda pair: ways.get(pair[0])):
                same = [word for _, word in group]
                if way:
                    same = [Word(shifted(text_of(same), way), same[0].left, same[-1].right, same[0].has_space)]
                words += same
            self.phrase.words = words
        return self.phrase


def phrases_of(runs: Iterable[Phrase], horizontal: Sequence[Rule], vertical: Sequence[Rule]) -> list[Phrase]:
    """The rules are sorted. A vertical one parts words, and a horizontal one may strike them out."""
    bands: dict[int, list[_Growing]] = defaultdict(list)
    grown: list[_Growing] = []
    for run in _without_doubles(sorted(runs, key=_place)):
        reach = min(run.size + 4, 100)
        nearest, least = None, 0.0
        for band in range(int((run.base - reach) // _BAND), int((run.base + reach) // _BAND) + 1):
            for growing in bands.get(band, ())[-8:]:
                distance = growing.distance_to(run) if run.left - growing.phrase.right < 3 * reach else None
                if distance is not None and (nearest is None or distance < least):
                    nearest, least = growing, distance
        if nearest:
            nearest.add(run)
        else:
            grown.append(_Growing(run))
            bands[int(run.base // _BAND)].append(grown[-1])
    phrases = [part for growing in grown for part in _parted(growing.finished(), vertical)]
    phrases = _with_drop_caps(phrases)
    for phrase in phrases:
        _mark_struck(phrase, horizontal)
        phrase.text = text_of(phrase.words)
    return phrases


def _place(run: Phrase) -> tuple[float, float, str]:
    return run.left, run.base, run.words[0].text


def _without_doubles(runs: Iterable[Phrase]) -> Iterator[Phrase]:
    """Bold and shadows are faked by drawing a text again, slightly shifted."""
    seen: dict[tuple[str, ...], list[Phrase]] = defaultdict(list)
    for run in runs:
        twins = seen[tuple([word.text for word in run.words])]
        near = min(0.2 * run.size, 0.4 * (run.right - run.left))
        while twins and run.left - twins[0].left > near:
            del twins[0]
        if not any(abs(twin.base - run.base) < near for twin in twins):
            twins.append(run)
            yield run


def _is_drop_cap(letter: Phrase, after: Phrase) -> bool:
    return letter.size > 2 * after.size and len(letter.words) == 1 and len(letter.words[0].text) == 1


def _with_drop_caps(phrases: list[Phrase]) -> list[Phrase]:
    letters = [one for one in phrases if one.size > 16 and len(one.words) == 1 and one.words[0].text.isupper()]
    for letter in letters[:20]:
        beside = [one for one in phrases if _is_drop_cap(letter, one) and abs(one.left - letter.right) < one.size]
        beside = [one for one in beside if letter.top - one.size < one.top and one.base < letter.base + 0.5 * one.size]
        if len(beside) > 1:
            first = min(beside, key=lambda one: one.base)
            first.words[0].has_space = False
            first.words.insert(0, letter.words[0])
            phrases.remove(letter)
    return phrases


def _parted(phrase: Phrase, vertical: Sequence[Rule]) -> Iterator[Phrase]:
    words = phrase.words
    y = phrase.base - 0.3 * phrase.size
    for rule in _between(vertical, phrase.left, phrase.right):
        if rule.start < y < rule.end:
            count = bisect_left(words, rule.at, key=lambda word: word.left + 1)
            if 0 < count < len(words) and words[count - 1].right < rule.at + 1:
                yield Phrase(words[:count], phrase.base, phrase.size, phrase.is_fixed_width)
                words = words[count:]
    phrase.words = words
    yield phrase


def _mark_struck(phrase: Phrase, horizontal: Sequence[Rule]) -> None:
    """If a line runs through their middle, from the start of one word to the end of another."""
    for rule in _between(horizontal, phrase.base - 0.48 * phrase.size, phrase.base - 0.15 * phrase.size):
        hit = [word for word in phrase.words if rule.start < (word.left + word.right) / 2 < rule.end]
        if not hit or hit[0].text.startswith("~~"):  # as after the first of a double line
            continue
        if max(abs(hit[0].left - rule.start), abs(hit[-1].right - rule.end)) < 0.45 * phrase.size:
            hit[0].text = f"~~{hit[0].text}"
            hit[-1].text += "~~"


def _between(rules: Sequence[Rule], low: float, high: float) -> Sequence[Rule]:
    return rules[bisect_right(rules, low, key=_at) : bisect_left(rules, high, key=_at)]


def _at(rule: Rule) -> float:
    return rule.at


def level_lines(phrases: Iterable[Phrase]) -> list[Line]:
    """From the top, each from the left."""
    lines: list[Line] = []
    for phrase in sorted(phrases, key=lambda phrase: (phrase.base, phrase.left)):
        if lines and phrase.base - lines[-1][0].base < _LEVEL * min(phrase.size, lines[-1][0].size):
            lines[-1].append(phrase)
        else:
            lines.append([phrase])
    return [sorted(line, key=_place) for line in lines]


def lines_of(phrases: Iterable[Phrase]) -> list[Line]:
    """Also joins what is nearly level, as an amount in the middle of two lines is with the first of them."""
    lines: list[Line] = []
    base = 0.0
    for line in level_lines(phrases):
        if lines and line[0].base - base < _NEARLY_LEVEL * min(line[0].size, lines[-1][0].size):
            together = sorted(lines[-1] + line, key=_place)
            if all(one.right < other.left for one, other in pairwise(together)):
                lines[-1] = together
                continue
        lines.append(line)
        base = line[0].base
    return lines
