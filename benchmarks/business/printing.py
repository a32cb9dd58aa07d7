"""Prints the samples. A file is named after its source's digest, so that it is printed only once."""

import asyncio
import hashlib
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.business.layout import Document
from benchmarks.business.measures import Truth
from benchmarks.business.samples import samples
from benchmarks.environments import BENCH
from tests.signin.browsers import chromium

CACHE = BENCH / "business-pdfs"


def by_libreoffice(seed: int) -> dict[Path, Truth]:
    def run(sources: list[Path]) -> None:
        with tempfile.TemporaryDirectory() as profile:
            command = [
                "soffice",
                "--headless",
                f"-env:UserInstallation={Path(profile).as_uri()}",
                "--convert-to",
                "pdf",
            ]
            subprocess.run([*command, *sources], cwd=sources[0].parent, check=True, capture_output=True)

    return _printed(CACHE / f"libreoffice-{seed}", 2 * seed, Document.odt, ".fodt", run)


def by_chromium(seed: int) -> dict[Path, Truth]:
    async def run(sources: list[Path]) -> None:
        async with chromium() as page:
            for source in sources:
                await page.set_content(source.read_text())
                await page.pdf(path=source.with_suffix(".pdf"), prefer_css_page_size=True, print_background=True)

    folder = CACHE / f"chromium-{seed}"
    return _printed(folder, 2 * seed + 1, Document.html, ".html", lambda sources: asyncio.run(run(sources)))


def _printed(
    folder: Path, seed: int, write: Callable[[Document], str], suffix: str, run: Callable[[list[Path]], None]
) -> dict[Path, Truth]:
    folder.mkdir(parents=True, exist_ok=True)
    truths = {}
    for name, document, truth in samples(seed):
        content = write(document).encode()
        source = folder / f"{name}-{hashlib.sha256(content).hexdigest()[:6]}{suffix}"
        source.write_bytes(content)
        truths[source.with_suffix(".pdf")] = truth
    if new := [file.with_suffix(suffix) for file in truths if not file.exists()]:
        run(new)
    return truths
