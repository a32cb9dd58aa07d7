"""Scripts that run from the right, or downwards."""

import re
import unicodedata
from itertools import groupby, pairwise

from forgehand.documents.formats.pdf.geometry import Phrase, Word, around, contains, middle, turned

RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
EAST_ASIAN = re.compile("[\u2e80-\ud7ff\uf900-\ufaff\ufe10-\ufe4f\uff00-\uffef]")
DOWNWARDS = 270
_SHAPED = re.compile("[\ufb1d-\ufdff\ufe70-\ufefc]+")
_VERTICAL_FORMS = re.compile("[\ufe10-\ufe19\ufe30-\ufe48]")
_SWAPPED = str.maketrans("()[]{}", ")(][}{")
# A bracket may be stored as what it means or as what it looks like, so its neighbours tell which it is.
_WRONG_WAY_ROUND = re.compile(r"(?<!\S)[)\]}](?=\w)|(?<=\w)[(\[{](?!\w)")
_ALEF_THEN_LAM = re.compile("([\u0622\u0623\u0625\u0627])(\u0644)")


def text_of(words: list[Word]) -> str:
    """The words stand from the left. This is the order in which they are read."""
    text = "".join([f" {word.text}" if word.has_space else word.text for word in words]).lstrip()
    if text.isascii():
        return text
    if not RIGHT_TO_LEFT.search(text):
        return _VERTICAL_FORMS.sub(_plain_form, text)
    units = []
    for word in words:
        units += [" "] * word.has_space
        if RIGHT_TO_LEFT.search(word.text):  # one glyph, which may be a ligature
            units.append(_ALEF_THEN_LAM.sub(r"\2\1", word.text))
        else:
            units += word.text
    return _SHAPED.sub(_plain_form, _in_reading_order(units).strip())


def runs_from_right(text: str) -> bool:
    if text.isascii():
        return False
    return len(RIGHT_TO_LEFT.findall(text)) > sum(map(str.isalpha, text)) / 2


def _in_reading_order(units: list[str]) -> str:
    """Undoes Unicode's bidirectional algorithm, for one level of embedding."""
    is_from_right = runs_from_right("".join(units))
    kinds = "".join(map(_kind, units))
    number = r"n(?:[n,]*n)?"
    if is_from_right:
        units, kinds = units[::-1], kinds[::-1]
        # A number stays with a Latin word on its left, which it follows.
        embedded = rf"[ln](?:[ln, ]*l)?(?<=l)|{number}"
    else:
        embedded = r"r(?:[rn, ]*r)?"
    for found in re.finditer(embedded, kinds):
        start, end = found.span()
        units[start:end] = units[start:end][::-1]
        if not is_from_right:
            for digits in re.finditer(number, found[0][::-1]):
                first, last = start + digits.start(), start + digits.end()
                units[first:last] = units[first:last][::-1]
    text = "".join(units)
    if is_from_right:
        return _WRONG_WAY_ROUND.sub(lambda bracket: bracket[0].translate(_SWAPPED), text)
    return text


def _kind(unit: str) -> str:
    """Left, right, number, a sign that can stand inside a number, or a space for anything neutral."""
    kind = unicodedata.bidirectional(unit[0])
    if kind in ("EN", "AN"):
        return "n"
    if RIGHT_TO_LEFT.match(unit):
        return "r"
    if kind == "L":
        return "l"
    return "," if kind in ("CS", "ES") else " "


def _plain_form(found: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", found[0])


def stacked(runs: list[Phrase]) -> tuple[list[Phrase], list[Phrase]]:
    """Parts the upright characters that are set one below the other from the rest, and turns them to run downwards."""
    singles = [run for run in runs if len(run.words) == 1 and EAST_ASIAN.fullmatch(run.words[0].text)]
    columns = []
    singles.sort(key=lambda run: (_column_of(run), run.base))
    for _, group in groupby(singles, key=_column_of):
        column = list(group)
        if sum(below.base - above.base < 1.15 * above.size for above, below in pairwise(column)) > len(column) / 2:
            columns.append(column)
    if not columns:
        return runs, []
    moved = {run for column in columns for run in column}
    # A digit within a column belongs to it, and so does a last column that is too short to tell.
    left, top, right, bottom = around(moved)
    region = left - 2 * columns[0][0].size * (len(columns) > 1), top, right, bottom
    places = {_column_of(column[0]) for column in columns}
    for run in runs:
        is_short = len(run.words) == 1 and run.right - run.left < 1.3 * run.size
        if is_short and contains(region, middle(run)) and (_column_of(run) in places or run.right < left + 1):
            moved.add(run)
    return [run for run in runs if run not in moved], [_turned_down(run) for run in runs if run in moved]


def _column_of(run: Phrase) -> int:
    return round((run.left + run.right) / 2 / run.size)


def _turned_down(run: Phrase) -> Phrase:
    own = turned(0, run.left, run.base - 0.88 * run.size, run.right, run.base + 0.12 * run.size)
    phrase = Phrase.of(run.words[0].text, turned(DOWNWARDS, *own), run.size)
    phrase.words[0].has_space = False
    return phrase
