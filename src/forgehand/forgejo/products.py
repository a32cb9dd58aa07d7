"""Which product an instance is. Most of the API is the same in both, so only the rest asks."""

import re
from dataclasses import dataclass
from typing import Literal

from forgehand.core.errors import Unsupported
from forgehand.core.http import build_path
from forgehand.forgejo.client import Api

Name = Literal["Forgejo", "Gitea"]


@dataclass(frozen=True)
class Product:
    name: Name
    version: str

    def at_least(self, *version: int) -> bool:
        """A build that has no number is taken to be new."""
        numbers = re.match(r"v?(\d+)\.(\d+)", self.version)
        return numbers is None or (int(numbers[1]), int(numbers[2])) >= version

    def require(self, what: str, *, forgejo: tuple[int, ...] | None, gitea: tuple[int, ...] | None) -> None:
        """Refuses unless this is at least the version that first had `what`. None means that no version has."""
        first = {"Forgejo": forgejo, "Gitea": gitea}
        if (needed := first[self.name]) is None or not self.at_least(*needed):
            have = " and ".join(f"{name} {'.'.join(map(str, since))}" for name, since in first.items() if since)
            cause = f"{self.name} {self.version} has no API for {what}"
            raise Unsupported(cause, f"It is there from {have} on. Until then, use the web page")


async def product_of(api: Api) -> Product:
    async def load() -> Product:
        version, _, suffix = str((await api.forge.get("version"))["version"]).partition("+")
        # Forgejo's suffix names the Gitea that it came from. A build may lack it, but not Forgejo's own API.
        is_forgejo = "gitea" in suffix or (await api.http.send("GET", build_path("api", "forgejo", "v1", "version"))).ok
        return Product("Forgejo" if is_forgejo else "Gitea", version)

    return await api.forge.remember("product", load)
