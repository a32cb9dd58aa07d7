"""Gives each package that a benchmark compares with its own virtual environment, below `.bench/`."""

import re
import subprocess
import sys
from pathlib import Path

BENCH = Path(__file__).resolve().parents[1] / ".bench"


def installed(package: str, version: str) -> Path:
    """The `bin` folder of an environment that holds that release from PyPI. `package` may name extras."""
    folder = BENCH / re.sub(r"[^\w.]+", "-", f"{package} {version}")
    complete = folder / "complete"  # so that an interrupted install is made again
    if not complete.exists():
        print(f"Installing {package} {version}", file=sys.stderr)
        _uv("venv", "--clear", "--python", sys.executable, folder)
        # Without bytecode, a package's first run would be charged for compiling it.
        _uv("pip", "install", "--compile-bytecode", "--python", folder, f"{package}=={version}")
        complete.touch()
    return folder / "bin"


def _uv(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)
