"""Whether labels stay beside their values and items beside their amounts, in business documents."""

import argparse
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.business import printing, readers
from benchmarks.business.invoices import invoices_in
from benchmarks.business.measures import Item, Judge, Label, Truth, Verdict

INVOICES = "FORGEHAND_TEST_INVOICES"
OURS = "forgehand"
READERS = {OURS: readers.forgehand, "`pdftotext -layout`": readers.pdftotext, "pdfplumber": readers.pdfplumber}
SETS = ("ZUGFeRD", "LibreOffice", "Chromium")

Verdicts = dict[Path, dict[str, Verdict]]


def lack_for(name: str) -> str | None:
    if not shutil.which("pdftotext"):
        return "pdftotext is not installed"
    if name == "ZUGFeRD":
        folder = os.environ.get(INVOICES)
        return None if folder and Path(folder, "ZUGFeRDv2").is_dir() else f"{INVOICES} does not name ZUGFeRD/corpus"
    programs = ["soffice"] if name == "LibreOffice" else ["chromium", "google-chrome"]
    return None if any(map(shutil.which, programs)) else f"{name} is not installed"


def documents_of(name: str, seed: int) -> dict[Path, Truth]:
    if name == "ZUGFeRD":
        return invoices_in(Path(os.environ[INVOICES]))
    return printing.by_libreoffice(seed) if name == "LibreOffice" else printing.by_chromium(seed)


def judged(documents: dict[Path, Truth]) -> Verdicts:
    texts = {reader: read(list(documents)) for reader, read in READERS.items()}
    return {
        file: {reader: judge.verdict(texts[reader][number]) for reader in READERS}
        for number, (file, judge) in enumerate(zip(documents, map(Judge, documents.values()), strict=True))
    }


def figures(verdicts: Verdicts, reader: str) -> Iterator[str]:
    own = [each[reader] for each in verdicts.values()]
    shown = [fact for each in verdicts.values() for fact in set().union(*(one.shown for one in each.values()))]
    for kind in (Label, Item, str):
        kept = sum(isinstance(fact, kind) for verdict in own for fact in verdict.kept)
        yield f"{kept:,} of {sum(isinstance(fact, kind) for fact in shown):,}"
    yield str(sum(len(verdict.merged) for verdict in own))
    yield str(sum(len(verdict.wrong) for verdict in own))


def described(fact: Label | Item | str) -> str:
    if isinstance(fact, Label):
        return f"label: {'/'.join(fact.names)} = {fact.value}"
    return f"item: {fact.name!r} = {fact.amount}" if isinstance(fact, Item) else f"sentence: {fact}"


def misses(verdicts: Verdicts) -> Iterator[str]:
    for file, each in verdicts.items():
        ours = each[OURS]
        lines = sorted(map(described, set().union(*(verdict.kept for verdict in each.values())) - ours.kept))
        lines += [f"merged: {line}" for line in ours.merged] + [f"wrong: {line}" for line in ours.wrong]
        if lines:
            yield "\n  ".join([str(file), *lines])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="for the printed documents")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--misses", action="store_true", help="list what only a peer keeps, and our bad rows")
    arguments = parser.parse_args()
    if lacks := sorted(set(filter(None, map(lack_for, arguments.sets)))):
        sys.exit(f"Skipped: {'; '.join(lacks)}.")
    results = {name: judged(documents_of(name, arguments.seed)) for name in arguments.sets}
    print(
        "| Documents | Reader | Labels | Items | Sentences | Merged rows | Wrong rows |\n|---|---|--:|--:|--:|--:|--:|"
    )
    for name, verdicts in results.items():
        for reader in READERS:
            print(f"| {name} ({len(verdicts)}) | {reader} | {' | '.join(figures(verdicts, reader))} |")
    if arguments.misses:
        for verdicts in results.values():
            print("", *misses(verdicts), sep="\n")


if __name__ == "__main__":
    main()
