"""The places in the manual that hold the benchmarks' output, each between `<!-- name -->` and `<!-- end -->`."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
PAGES = ("benchmarks.md", "measurements.md")
PLACE = re.compile(r"<!-- ([\w ]+) -->\n(.*?)<!-- end -->", re.DOTALL)


def begin_part(name: str) -> None:
    """Sends what is printed next to another place. Its name has a space, unlike a benchmark's."""
    print(f"<!-- {name} -->")


def recorded(docs: Path = DOCS) -> dict[str, str]:
    return {name: text for page in PAGES for name, text in PLACE.findall((docs / page).read_text())}


def record(benchmark: str, output: str, docs: Path = DOCS) -> None:
    pieces = [benchmark, *re.split(r"(?m)^<!-- ([\w ]+) -->\n", output)]
    parts = dict(zip(pieces[::2], pieces[1::2], strict=True))
    if missing := parts.keys() - recorded(docs).keys():
        raise LookupError(f"The manual has no place for: {', '.join(sorted(missing))}")

    def filled(place: re.Match) -> str:
        name, old = place.groups()
        return f"<!-- {name} -->\n{parts.get(name, old)}<!-- end -->"

    for page in PAGES:
        (docs / page).write_text(PLACE.sub(filled, (docs / page).read_text()))
