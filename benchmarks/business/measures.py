"""Judges a text against what its document is known to say. Every reader's text is judged alike."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from itertools import pairwise, product

Value = str | Decimal | date
Pattern = re.Pattern[str]


@dataclass(frozen=True)
class Label:
    names: tuple[str, ...]  # the page uses one of them
    value: Value


@dataclass(frozen=True)
class Item:
    name: str
    amount: Decimal
    numbers: frozenset[Decimal] = frozenset()  # the others of its row, such as a price or a balance

    def owns(self, number: Decimal) -> bool:
        return number == self.amount or number in self.numbers


@dataclass
class Truth:
    labels: list[Label] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)
    totals: set[Decimal] = field(default_factory=set)  # may equal an item's amount


@dataclass
class Verdict:
    shown: set[Label | Item | str] = field(default_factory=set)  # all of it is somewhere in the text
    kept: set[Label | Item | str] = field(default_factory=set)
    merged: list[str] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)


def plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().replace("<br>", " ").replace("\u2019", "'")
    return " ".join(re.sub(r"\\(?=\W)", "", text).split())


def _spellings(value: Value) -> str:
    if isinstance(value, Decimal):  # the sign is left out: credit notes print it in many ways
        whole, cents = f"{abs(value):,.2f}".split(".")
        grouped = whole.replace(",", "[.,' ]?")
        return rf"(?<!\d)(?<!\d[.,']){grouped}[.,]{cents}0*(?![.,]?\d| ?%)"
    if isinstance(value, date):
        day, month, year = f"0?{value.day}", f"0?{value.month}", f"(?:{value.year}|{value:%y})"
        orders = [(day, month, year), (month, day, year), (year, month, day), (day, r"[^\W\d]{3,9}\.?", year)]
        return rf"(?<!\d)(?:{'|'.join('[-./ ]{1,2}'.join(order) for order in orders)}|{value:%Y%m%d})(?!\d)"
    text = plain(value)
    letters = " ?".join(map(re.escape, text.replace(" ", "")))
    return (r"(?<!\w)" if text[0].isalnum() else "") + letters + (r"(?!\w)" if text[-1].isalnum() else "")


def _any_of(values: Iterable[Value]) -> Pattern:
    return re.compile("|".join(map(_spellings, values)))


def _name_patterns(items: list[Item]) -> dict[str, Pattern]:
    """A name may wrap, so its first word or two adjacent ones stand for it, if no other name has them."""
    words = {item.name: plain(item.name).split() for item in items}
    pairs = {name: set(map(" ".join, pairwise(own))) for name, own in words.items()}
    uses = Counter(piece for name in words for piece in {*words[name], *pairs[name]})

    def is_telling(piece: str) -> bool:
        return uses[piece] == 1 and sum(map(str.isalpha, piece)) > 4

    return {name: _any_of([name, *filter(is_telling, [words[name][0], *pairs[name]])]) for name in words}


def _gaps(left: Pattern, right: Pattern, lines: list[str]) -> Iterator[str]:
    for line in lines:
        for one, other in product(left.finditer(line), right.finditer(line)):
            if one.end() <= other.start():
                yield line[one.end() : other.start()]


class Judge:
    def __init__(self, truth: Truth) -> None:
        self.truth = truth
        self.labels = {
            label: (_any_of(sorted(label.names, key=len, reverse=True)), _any_of([label.value]))
            for label in truth.labels
        }
        self.names = _name_patterns(truth.items)
        self.amounts = {item.amount: _any_of([item.amount]) for item in truth.items}

    def verdict(self, text: str) -> Verdict:
        verdict, lines = Verdict(), [line for line in map(plain, text.splitlines()) if line]
        self._judge_labels(lines, verdict)
        self._judge_items(lines, verdict)
        self._judge_sentences(" ".join(lines), verdict)
        return verdict

    def _judge_labels(self, lines: list[str], verdict: Verdict) -> None:
        whole = " ".join(lines)
        for label, (name, value) in self.labels.items():
            if not (name.search(whole) and value.search(whole)):
                continue
            verdict.shown.add(label)
            others = [side for other, sides in self.labels.items() if other != label for side in sides]
            if any(not any(other.search(gap) for other in others) for gap in _gaps(name, value, lines)):
                verdict.kept.add(label)

    def _judge_items(self, lines: list[str], verdict: Verdict) -> None:
        items, whole = self.truth.items, " ".join(lines)
        verdict.shown |= {i for i in items if self.names[i.name].search(whole) and self.amounts[i.amount].search(whole)}
        for line in lines:
            if not (amounts := {amount for amount, pattern in self.amounts.items() if pattern.search(line)}):
                continue
            named = [item for item in items if self.names[item.name].search(line)]
            kept = {item for item in named if item.amount in amounts}
            verdict.kept |= kept
            amounts.discard(Decimal(0))  # it also fills empty columns
            if any(all(map(item.owns, amounts)) for item in named):
                continue
            is_summary = not named and amounts <= self.truth.totals
            if not is_summary and not any(all(map(item.owns, amounts)) for item in items):
                verdict.merged.append(line)
            elif named and not kept:
                verdict.wrong.append(line)

    def _judge_sentences(self, whole: str, verdict: Verdict) -> None:
        letters = whole.replace(" ", "")
        for sentence in self.truth.sentences:
            words = plain(sentence).split()
            if all(word in letters for word in words):
                verdict.shown.add(sentence)
            if "".join(words) in letters:
                verdict.kept.add(sentence)
