"""Labels by name. A repository can use its own and its organisation's."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from forgehand.core.errors import Forbidden, InvalidInput, NotFound, Unauthenticated
from forgehand.core.names import resolve_each
from forgehand.forgejo.client import Repo
from forgehand.forgejo.records import RawIssue, RawLabel


def label_names(issue: RawIssue) -> list[str]:
    return [label["name"] for label in issue.get("labels") or []]


def exclusive_scope(label: RawLabel) -> str | None:
    """Of the exclusive labels `scope/…`, an issue holds one at most."""
    scope, _, rest = label["name"].rpartition("/")
    return scope if label.get("exclusive") and scope and rest else None


@dataclass(frozen=True)
class UsableLabels:
    own: list[RawLabel]
    inherited: list[RawLabel]
    refusal: str | None = None  # why the organisation's labels could not be read

    @classmethod
    async def load(cls, repo: Repo, wanted: Sequence[str] = ()) -> Self:
        """A token that may not read the organisation's labels still finds the `wanted` on issues that bear them."""

        async def of_organisation() -> tuple[list[RawLabel], str | None]:
            try:
                return await repo.forge.get_all("orgs", repo.owner, "labels"), None
            except NotFound:  # the owner is a user
                return [], None
            except (Forbidden, Unauthenticated) as failure:
                return [], failure.cause

        own, (inherited, refusal) = await asyncio.gather(repo.get_all("labels"), of_organisation())
        if refusal:
            known = {label["name"].casefold() for label in own}
            missing = {part.strip() for name in wanted for part in name.split(",")}
            seen = await asyncio.gather(*(_borne(repo, name) for name in missing if name.casefold() not in known))
            inherited = [label for labels in seen for label in labels]
        return cls(own, inherited, refusal)

    @property
    def all(self) -> list[RawLabel]:
        return self.own + self.inherited

    def resolve(self, names: Sequence[str]) -> list[RawLabel]:
        try:
            return resolve_each("label", names, self.all)
        except InvalidInput as miss:
            if self.refusal:
                miss.cause += f". An organization's labels could not be looked at: {self.refusal}"
            raise

    def resolve_together(self, names: Sequence[str]) -> list[RawLabel]:
        """Labels for one issue."""
        labels = self.resolve(names)
        for scope in filter(None, map(exclusive_scope, labels)):
            if len(rivals := [label["name"] for label in labels if exclusive_scope(label) == scope]) > 1:
                raise InvalidInput(f"The labels {' and '.join(rivals)} exclude each other", "Pass one of them")
        return labels

    def path_segment(self, label: RawLabel) -> str:
        """Forgejo takes a label's name there before an id. With a zero in front, the id is no label's name."""
        names, segment = {known["name"] for known in self.all}, f"0{label['id']}"
        while segment in names:
            segment = f"0{segment}"
        return segment


async def _borne(repo: Repo, name: str) -> list[RawLabel]:
    """Gitea drops a filter for an organisation's label, so there it must be on a recent issue."""
    issues = await repo.find("issues", labels=name, state="all", page=1, limit=await repo.page_cap()) or []
    labels = (label for issue in issues for label in issue["labels"] or [])
    return list({label["id"]: label for label in labels if label["name"].casefold() == name.casefold()}.values())
