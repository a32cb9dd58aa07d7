"""Installs what the benchmarks and the outside checks run, each in its own folder below `.bench/`."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from forgehand.sandbox.conda import programs

BENCH = Path(__file__).resolve().parents[1] / ".bench"


def installed(package: str, version: str) -> Path:
    """The `bin` folder of an environment that holds that release from PyPI. `package` may name extras."""

    def install(folder: Path) -> None:
        _uv("venv", "--clear", "--python", sys.executable, folder)
        # Without bytecode, a package's first run would be charged for compiling it.
        _uv("pip", "install", "--compile-bytecode", "--python", folder, f"{package}=={version}")

    return _once(package, version, install) / "bin"


def node_modules(package: str, version: str) -> Path:
    """The folder that holds that release from npm."""

    def install(folder: Path) -> None:
        command = ["npm", "install", "--silent", "--prefix", folder, f"{package}@{version}"]
        subprocess.run(command, env=with_node(), check=True)

    return _once(package, version, install) / "node_modules"


def with_node() -> dict[str, str]:
    """This process's environment, with Node 22 first on the path."""
    return {**os.environ, "PATH": f"{programs('nodejs-22', 'nodejs 22.*')}{os.pathsep}{os.environ['PATH']}"}


def _once(package: str, version: str, install: Callable[[Path], None]) -> Path:
    folder = BENCH / re.sub(r"[^\w.]+", "-", f"{package} {version}").strip("-")
    complete = folder / "complete"  # so that an interrupted install is made again
    if not complete.exists():
        print(f"Installing {package} {version}", file=sys.stderr)
        install(folder)
        complete.touch()
    return folder


def _uv(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)
