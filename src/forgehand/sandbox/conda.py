"""Installs programs from conda-forge into the user's cache folder, once."""

import asyncio
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import platformdirs

from forgehand.core.errors import Unavailable
from forgehand.snapshot.locks import locked


def programs(name: str, *packages: str) -> Path:
    """The `bin` folder of the environment `name`. Installing it needs the `demo` extra."""
    prefix = platformdirs.user_cache_path("forgehand-sandbox") / name
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with locked(prefix.with_name(f"{name}.lock")):
        if not (prefix / "installed").exists():
            if not find_spec("rattler"):
                raise ModuleNotFoundError("rattler")
            if subprocess.run([sys.executable, "-m", __name__, prefix, *packages], check=False).returncode:
                raise Unavailable(f"{name} could not be installed from conda-forge", "Check the network")
            (prefix / "installed").touch()
    return prefix / "bin"


async def _install(prefix: str, *packages: str) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(_install(*sys.argv[1:]))
    os._exit(0)  # rattler's threads outlive its work, and can abort an interpreter that is shutting down
