"""The benchmark's judge tells a good reading from a bad one."""

from datetime import date
from decimal import Decimal

import pytest

from benchmarks.business.measures import Item, Judge, Label, Truth

DUE, TOTAL = Label(("Due",), date(2025, 3, 4)), Label(("Total",), Decimal("1239.9"))
OAK, STEEL = Item("Oak panels, long", Decimal("1234.5"), frozenset({Decimal("5.4")})), Item("Steel", Decimal("5.4"))
TILES = Item("Tiles for walls", Decimal(7))
SENTENCE = "Pay within ten days."


@pytest.mark.parametrize(
    ("text", "kept", "merged", "wrong"),
    [
        ("Due: 04.03.2025   Total....1.239,90", {DUE, TOTAL}, 0, 0),
        ("| Due<br>Total | 4 Mar 2025<br>1,239.90 |", set(), 0, 0),
        ("| Oak<br>panels, long | 5.40 | 1 234,50 |\nSteel 5.40", {OAK, STEEL}, 0, 0),
        ("Tiles 7.00\nfor walls", {TILES}, 0, 0),
        ("Steel 15.40", set(), 0, 0),
        ("| Steel<br>Tiles | 5.40<br>7.00 |", {STEEL, TILES}, 1, 0),
        ("Steel 7.00\nTiles\n5.40", set(), 0, 1),
        ("Pay within\nten days.", {SENTENCE}, 0, 0),
        ("Pay within   Thanks\nten days.", set(), 0, 0),
    ],
)
def test_a_text_gets_its_verdict(text, kept, merged, wrong):
    verdict = Judge(Truth([DUE, TOTAL], [OAK, STEEL, TILES], [SENTENCE])).verdict(text)
    assert (verdict.kept, len(verdict.merged), len(verdict.wrong)) == (kept, merged, wrong)
