"""How well tables are read, on the EU half of the ICDAR 2013 table competition (Göbel, Hassan, Oro and Orsi)."""

import asyncio
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise, product
from pathlib import Path
from statistics import harmonic_mean, mean
from xml.etree import ElementTree

from tests.documents.samples.formats import parts_of

TABLES = "FORGEHAND_TEST_TABLES"

Cell = tuple[range, range, str]  # its rows, its columns and its text
Pairs = Counter[tuple[str, str, int]]


def documents_in(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.glob("*.pdf")) if _truth_file(file).exists()]


def _truth_file(document: Path) -> Path:
    return document.with_name(f"{document.stem}-str.xml")


def neighbours(cells: Iterable[Cell]) -> Pairs:
    """Each filled cell with the next filled one to the right, and below."""
    filled = [(rows, columns, text) for rows, columns, typed in cells if (text := "".join(typed.split()))]
    grid = {place: number for number, cell in enumerate(filled) for place in product(cell[0], cell[1])}
    pairs = set()
    for way in (0, 1):
        for one, other in pairwise(sorted(grid, key=lambda place: (place[way], place[1 - way]))):
            if one[way] == other[way] and grid[one] != grid[other]:
                pairs.add((grid[one], grid[other], way))
    return Counter((filled[one][2], filled[other][2], way) for one, other, way in pairs)


def true_pairs(document: Path) -> Pairs:
    def span(cell: ElementTree.Element, way: str) -> range:
        return range(start := int(cell.attrib[f"start-{way}"]), int(cell.get(f"end-{way}", start)) + 1)

    regions = ElementTree.parse(_truth_file(document)).iter("region")
    tables = (((span(c, "row"), span(c, "col"), c.findtext("content", "")) for c in r.iter("cell")) for r in regions)
    return sum(map(neighbours, tables), Pairs())


def found_pairs(markdown: str) -> Pairs:
    found = Pairs()
    for table in re.findall(r"(?:^\|.*\n?)+", markdown.replace("<br>", ""), re.MULTILINE):
        rows = [re.split(r"(?<!\\)\|", line)[1:-1] for line in table.splitlines() if not line.startswith("| --- |")]
        found += neighbours(
            (range(y, y + 1), range(x, x + 1), text) for y, row in enumerate(rows) for x, text in enumerate(row)
        )
    return found


def main() -> None:
    if not (folder := os.environ.get(TABLES)):
        sys.exit(f"Skipped: {TABLES} does not name the folder competition-dataset-eu.")
    precisions, recalls = [], []
    for document in documents_in(Path(folder)):
        with tempfile.TemporaryDirectory() as scratch:
            found = found_pairs(asyncio.run(parts_of(document, Path(scratch, "parts")))["file"].text)
        true = true_pairs(document)
        precisions.append((found & true).total() / max(found.total(), 1))
        recalls.append((found & true).total() / true.total())
    means = [mean(precisions), mean(recalls)]
    print("| Documents | Precision | Recall | F1 |\n|--:|--:|--:|--:|")
    print(f"| {len(recalls)} | {means[0]:.3f} | {means[1]:.3f} | {harmonic_mean(means):.3f} |")


if __name__ == "__main__":
    main()
