"""Labels by name. A repository can use its own and its organisation's."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

from forgehand.core.errors import Forbidden, InvalidInput, NotFound, Unauthenticated
from forgehand.core.names import UnknownName, resolve_each
from forgehand.core.operations import Call, Effect
from forgehand.forgejo.client import Repo
from forgehand.forgejo.records import RawIssue, RawLabel


def label_names(issue: RawIssue) -> list[str]:
    return [label.name for label in issue.labels]


def exclusive_scope(label: RawLabel) -> str | None:
    """An issue can have at most one of the exclusive labels `scope/…`."""
    scope, _, rest = label.name.rpartition("/")
    return scope if label.exclusive and scope and rest else None


def may_create_labels(call: Call) -> bool:
    return "create_label" not in call.denials and call.settings.access != Effect.READ.access


def offer_to_create(miss: InvalidInput) -> None:
    if isinstance(miss, UnknownName):
        miss.next_step += ". create_label makes a new one"


@dataclass(frozen=True)
class UsableLabels:
    own: list[RawLabel]
    inherited: list[RawLabel]
    refusal: str | None = None  # why the organisation's labels could not be read
    may_create: bool = False

    @classmethod
    async def load(cls, repo: Repo, wanted: Sequence[str] = ()) -> Self:
        """If the token cannot read the organisation's labels, the `wanted` are found on issues that have them."""

        async def of_organisation() -> tuple[list[RawLabel], str | None]:
            try:
                return await repo.forge.unnoted.get_all(RawLabel, "orgs", repo.owner, "labels"), None
            except NotFound:  # the owner is a user
                return [], None
            except (Forbidden, Unauthenticated) as failure:
                return [], failure.cause

        own, (inherited, refusal) = await asyncio.gather(repo.get_all(RawLabel, "labels"), of_organisation())
        if refusal:
            inherited = await _inherited_on_issues(repo, wanted, own)
        return cls(own, inherited, refusal, may_create_labels(repo.call))

    @property
    def all(self) -> list[RawLabel]:
        return self.own + self.inherited

    def resolve(self, names: Sequence[str]) -> list[RawLabel]:
        try:
            return resolve_each("label", names, self.all)
        except InvalidInput as miss:
            if self.refusal:
                miss.cause += f". An organization's labels could not be looked at: {self.refusal}"
            if self.may_create:
                offer_to_create(miss)
            raise

    def resolve_together(self, names: Sequence[str]) -> list[RawLabel]:
        """Labels for one issue."""
        labels = self.resolve(names)
        for label in labels:
            scope = exclusive_scope(label)
            rivals = [other.name for other in labels if exclusive_scope(other) == scope]
            if scope and len(rivals) > 1:
                raise InvalidInput(f"The labels {' and '.join(rivals)} exclude each other", "Pass one of them")
        return labels

    def path_segment(self, label: RawLabel) -> str:
        """Forgejo tries this segment as a label's name before an id.

        A leading zero keeps the id from matching a name.
        """
        names = {known.name for known in self.all}
        segment = f"0{label.id}"
        while segment in names:
            segment = f"0{segment}"
        return segment


async def _inherited_on_issues(repo: Repo, wanted: Sequence[str], own: list[RawLabel]) -> list[RawLabel]:
    """The wanted labels that are not the repository's own, as far as its issues have them."""
    known = {label.name.casefold() for label in own}
    names: set[str] = set()
    for typed in wanted:
        names.update(name.strip() for name in typed.split(","))
    missing = [name for name in names if name.casefold() not in known]
    found = await asyncio.gather(*(_on_issues(repo, name) for name in missing))
    return list(chain.from_iterable(found))


async def _on_issues(repo: Repo, name: str) -> list[RawLabel]:
    """Gitea drops a filter for an organisation's label, so there it must be on a recent issue."""
    issues = await repo.find(list[RawIssue], "issues", labels=name, state="all", page=1, limit=await repo.page_cap())
    by_id = {}
    for issue in issues or []:
        for label in issue.labels:
            if label.name.casefold() == name.casefold():
                by_id[label.id] = label
    return list(by_id.values())
