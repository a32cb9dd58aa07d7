"""The labels that a repository or an organisation defines."""

import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Literal, Self

from forgehand.core.errors import InvalidInput
from forgehand.core.names import resolve, resolve_to_delete
from forgehand.core.operations import Effect, Group, Page, Paging, ParsedBy, Resource, Risk, operation
from forgehand.core.writes import Deleted, Fields, changes
from forgehand.forgejo import uris
from forgehand.forgejo.client import Api, Forge, Repo
from forgehand.forgejo.domain.issues.labels import UsableLabels, may_create_labels, offer_to_create
from forgehand.forgejo.domain.titles import free_name
from forgehand.forgejo.records import RawLabel
from forgehand.forgejo.tools.labels.undoing import LabelRecord

LABELS = Resource(uris.REPO.template + "/labels{?page,limit}")


def _parse_color(typed: str) -> str:
    digits = typed.strip().removeprefix("#").lower()
    if not re.fullmatch("([0-9a-f]{3}){1,2}", digits):
        raise ValueError("must be hexadecimal, such as #d73a4a")
    if len(digits) == 3:
        digits = "".join(digit * 2 for digit in digits)
    return f"#{digits}"


Color = Annotated[str, ParsedBy(_parse_color), "Such as #d73a4a"]
Exclusive = Annotated[bool | None, "For a name like scope/value: an issue holds one label of that scope at most"]


@dataclass(frozen=True)
class Label:
    id: int
    name: str
    color: str
    description: str | None
    exclusive: bool | None
    archived: bool | None
    org: str | None  # in a repository's list, the organisation that it comes from

    @classmethod
    def of(cls, label: RawLabel, org: str | None = None) -> Self:
        return cls(
            id=label.id,
            name=label.name,
            color="#" + label.color.removeprefix("#"),
            description=label.description,
            exclusive=label.exclusive or None,
            archived=label.is_archived or None,
            org=org,
        )


@dataclass(frozen=True)
class LabelSet(Group):
    api: Api

    @classmethod
    def provide(
        cls,
        forge: Forge,
        owner: str | None = None,
        repo: str | None = None,
        org: Annotated[str | None, "In place of owner and repo"] = None,
    ) -> Self:
        if org and not repo and owner in (None, org):
            name = org.strip().removeprefix("@")
            forge.policy.require_all_of(name)
            return cls(Api(forge.call, forge.http, ("orgs", name)))
        if owner and repo and not org:
            return cls(forge.repo(owner, repo))
        raise InvalidInput("It is unclear whose labels are meant", "Pass owner and repo, or else org")

    async def get_all(self) -> list[RawLabel]:
        return await self.api.get_all(RawLabel, "labels")

    def pick(self, label: str, labels: list[RawLabel], *, to_delete: bool = False) -> RawLabel:
        try:
            if to_delete:
                return resolve_to_delete("label", label, labels)
            return resolve("label", label, labels)
        except InvalidInput as miss:
            if isinstance(self.api, Repo):
                miss.next_step += ". For an organization's label, pass org in place of owner and repo"
            if not to_delete and may_create_labels(self.api.call):
                offer_to_create(miss)
            raise


@operation(Effect.READ, resource=LABELS)
async def list_labels(labels: LabelSet, paging: Paging) -> Page[Label]:
    """List the labels that a repository can use, its organization's included, or the labels of an organization."""
    if not isinstance(labels.api, Repo):
        return paging.slice_whole([Label.of(label) for label in await labels.get_all()])
    usable = await UsableLabels.load(labels.api)
    own = [Label.of(label) for label in usable.own]
    inherited = [Label.of(label, labels.api.owner) for label in usable.inherited]
    page = paging.slice_whole(own + inherited)
    if usable.refusal:
        return replace(page, note=f"An organization's labels could not be looked at: {usable.refusal}")
    return page


@operation(Effect.WRITE, words="add new")
async def create_label(
    labels: LabelSet, name: str, color: Color = "#cccccc", description: str | None = None, exclusive: Exclusive = None
) -> Label:
    """Create a label in a repository or an organization."""
    name = free_name("label", name, await labels.get_all())
    asked = {"name": name, "color": color, "description": description, "exclusive": exclusive}

    async def read() -> RawLabel | None:
        return next((label for label in await labels.get_all() if label.name == name), None)

    write = labels.api.write("POST", "labels", **asked).undone_as(LabelRecord)
    stored = await write.save(
        asked, read, lambda new: f"Label {new.id} was created", "list_labels", answer=RawLabel, fields=_comparable
    )
    return Label.of(stored)


@operation(Effect.WRITE, overwrites=True, full_access_if=(Risk.ERASES,), words="edit change color")
async def update_label(
    labels: LabelSet,
    label: str,
    name: str | None = None,
    color: Color | None = None,
    description: str | None = None,
    exclusive: Exclusive = None,
    archived: bool | None = None,
    clear: list[Literal["description"]] | None = None,
) -> Label:
    """Rename, recolor, describe or archive a label of a repository or an organization."""
    fields = {"name": name, "color": color, "description": description, "exclusive": exclusive, "archived": archived}
    asked = changes(fields, clear)
    before = await labels.get_all()
    old = labels.pick(label, before)
    labels.api.call.require_text_kept("a label's description", old.description, asked.get("description"))
    if name:
        asked["name"] = free_name("label", name, [other for other in before if other != old])
    # An edit that leaves this out takes the label out of the archive.
    body = asked | {"archived": None, "is_archived": asked.get("archived", old.is_archived)}
    if color:
        body["color"] = color.removeprefix("#")  # as the forge reports it, which an undo compares

    write = labels.api.write("PATCH", "labels", old.id, **body).undone_as(LabelRecord)
    read = partial(labels.api.get, RawLabel, "labels", old.id)
    what = f"Label {old.id} was updated"
    return Label.of(await write.save(asked, read, what, "list_labels", answer=RawLabel, fields=_comparable, old=old))


@operation(Effect.DESTRUCTIVE, overwrites=True, one_way="A deleted label does not return to its issues", words="remove")
async def delete_label(labels: LabelSet, label: str) -> Deleted:
    """Delete a label of a repository or an organization, which takes it off every issue."""
    old = labels.pick(label, await labels.get_all(), to_delete=True)
    return await labels.api.delete("labels", old.id, what=f"label {old.name}", check_with="list_labels", old=old)


def _comparable(stored: RawLabel) -> Fields:
    return {"color": Label.of(stored).color, "archived": stored.is_archived}
