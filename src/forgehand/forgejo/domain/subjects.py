"""The base of the things in a repository whose changes can be undone."""

from dataclasses import dataclass
from typing import Any, Self

from forgehand.core.journal.values import Values
from forgehand.core.undoing import Subject
from forgehand.forgejo.client import Forge, Repo


@dataclass(frozen=True)
class InRepo(Subject):
    repo: Repo

    @classmethod
    def at(cls, client: Forge, address: Values) -> Self:
        others = {name: value for name, value in address.items() if name != "repo"}
        return cls(client.repo(*address["repo"].split("/", 1)), **others)

    @property
    def address(self) -> dict[str, Any]:
        return {"repo": self.repo.full_name, **super().address}

    @property
    def url(self) -> str:
        return self.repo.page_of([])
