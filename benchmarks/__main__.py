"""`make bench`: runs the benchmarks, or those named, and puts their output in the manual."""

import subprocess
import sys

from benchmarks.chart import chart_of
from benchmarks.pages import DOCS, record, recorded


def main(chosen: list[str]) -> None:
    names = [name for name in recorded() if name.isidentifier()]  # the others are further parts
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
        (DOCS / "tokens.svg").write_text(chart_of(recorded()["peers"]))


if __name__ == "__main__":
    main(sys.argv[1:])
