"""Installs programs from conda-forge into the user's cache folder, once."""

import asyncio
from pathlib import Path

import platformdirs


def programs(name: str, *packages: str) -> Path:
    """The `bin` folder of the environment `name`. Installing it needs the `demo` extra."""
    prefix = platformdirs.user_cache_path("forgehand-sandbox") / name
    if not (prefix / "installed").exists():
        asyncio.run(_install(prefix, packages))
        (prefix / "installed").touch()
    return prefix / "bin"


async def _install(prefix: Path, packages: tuple[str, ...]) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)
