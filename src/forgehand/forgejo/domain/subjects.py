"""The base of the things in a repository whose changes can be undone."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Self

from forgehand.core.journal.entries import Action, Item
from forgehand.core.journal.values import Values, as_values
from forgehand.core.undoing import Subject
from forgehand.forgejo.client import Api, Forge, Repo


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


def recorded(
    api: Api, action: Action, what: str, *, before: Values | None = None, after: Values | None = None
) -> AbstractContextManager[Item]:
    """Describes the writes in its block, where no subject can: they are one-way, or what they make has no id yet."""
    item = Item(action, what, before=as_values(before or {}), after=as_values(after or {}), url=api.page_of([]))
    item.place = api.place_of([])
    return api.call.recorder.writing(item)
