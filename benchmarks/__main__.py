"""`make bench`: runs the benchmarks, or those named, and puts their output in the manual."""

import re
import subprocess
import sys
from pathlib import Path

from benchmarks.chart import chart_of

DOCS = Path(__file__).resolve().parents[1] / "docs"
PAGE, CHART = DOCS / "benchmarks.md", DOCS / "tokens.svg"
OUTPUT = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def main(chosen: list[str]) -> None:
    names = [section[2] for section in OUTPUT.finditer(PAGE.read_text())]
    if unknown := set(chosen) - set(names):
        sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from: {', '.join(names)}")
    for name in chosen or names:
        print(f"\n## {name}\n", flush=True)
        command = [sys.executable, "-m", f"benchmarks.{name}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)  # the servers log every call
        print(done.stdout, end="")
        if done.stderr.startswith("Skipped:"):  # its figures stay as they are
            print(done.stderr, end="")
            continue
        if done.returncode:
            sys.exit(done.stderr)
        record(name, done.stdout)


def record(name: str, output: str) -> None:
    page = OUTPUT.sub(lambda old: old[1] + output + old[3] if old[2] == name else old[0], PAGE.read_text())
    PAGE.write_text(page)
    if name == "peers":
        CHART.write_text(chart_of(output))


if __name__ == "__main__":
    main(sys.argv[1:])
