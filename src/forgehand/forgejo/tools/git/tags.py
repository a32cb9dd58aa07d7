"""Tags."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Annotated, ClassVar, Self

from forgehand.core.errors import InvalidInput, Unsupported
from forgehand.core.journal.values import Values, is_withheld
from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.core.undoing import Stateful
from forgehand.core.writes import Fields
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.branches import surviving_commit
from forgehand.forgejo.domain.git.refs import check_ref_is_free, existing_ref, remove_ref, resolve_ref, tag_name
from forgehand.forgejo.domain.git.tags import check_unreleased
from forgehand.forgejo.domain.subjects import InRepo
from forgehand.forgejo.records import RawTag, moment
from forgehand.forgejo.tools.git.branches import DeletedRef


@dataclass(frozen=True)
class Tag:
    name: str
    sha: str  # the commit's
    created: datetime | None
    message: str | None

    @classmethod
    def of(cls, tag: RawTag) -> Self:
        # A lightweight tag has no message, and the forge fills in its commit's.
        is_lightweight = tag.id == tag.commit.sha
        message = None if is_lightweight else tag.message.strip()
        return cls(tag.name, tag.commit.sha, moment(tag.commit.created), message)


@dataclass(frozen=True)
class DeletedTag(DeletedRef):
    message: str | None


@dataclass(frozen=True)
class TagRef(InRepo, Stateful):
    kind: ClassVar[str] = "tag"

    name: str

    @property
    def what(self) -> str:
        return f"tag {self.name}"

    async def read(self, names: list[str]) -> Values | None:
        found = await self.repo.find(RawTag, "tags", self.name)
        return _fields(found) if found else None

    async def create(self, sha: str, message: str | None) -> Tag:
        write = self.repo.write("POST", "tags", tag_name=self.name, target=sha, message=message)
        write = write.making(lambda stored: self.made(_fields(stored)))
        read = partial(self.repo.find, RawTag, "tags", self.name)
        intended = {"sha": sha, "message": message}
        asked = {"name": self.name, **intended}
        what = f"The tag {self.name} was created"
        with self.making(intended):
            return Tag.of(await write.save(asked, read, what, "list_tags", answer=RawTag, fields=_fields))

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        if await self.repo.exists("releases", "tags", self.name):
            return "a release uses it"
        return await super().why_kept(made_with, now)

    async def remove(self, now: Values) -> None:
        with self.removing(now) as item:
            if now["message"]:
                item.one_way = "An annotated tag comes back with a new tagger and date, and unsigned"
            await remove_ref(self.repo, "tag", self.name)

    async def bring_back(self, before: Values) -> None:
        if is_withheld(before.get("message")):
            raise Unsupported("The journal does not keep its message", f"Use create_tag with ref {before['sha']}")
        await check_ref_is_free(self.repo, "tag", self.name)
        await self.create(await surviving_commit(self.repo, before["sha"]), before.get("message"))


@operation(Effect.READ)
async def list_tags(repo: Repo, paging: Paging) -> Page[Tag]:
    """List a repository's git tags, newest first, each with its commit."""
    return await repo.page(RawTag, "tags", paging=paging, view=Tag.of)


@operation(Effect.WRITE, words="new add annotated")
async def create_tag(
    repo: Repo, new_tag: str, ref: str | None = None, message: Annotated[str | None, "makes it annotated"] = None
) -> Tag:
    """Create a git tag at ref: a branch, tag or commit sha, or else the default branch."""
    name = tag_name(new_tag)
    message = _as_git_keeps(message or "") or None
    await check_ref_is_free(repo, "tag", name)
    await check_unreleased(repo, name, "Choose another name, or publish the draft with update_release")
    return await TagRef(repo, name).create(await resolve_ref(repo, ref), message)


@operation(Effect.DESTRUCTIVE, overwrites=True, words="remove")
async def delete_tag(repo: Repo, tag: str) -> DeletedTag:
    """Delete a git tag that has no release. create_tag makes it again from the sha."""
    found = Tag.of(await existing_ref(repo, "tag", tag_name(tag)))
    await check_unreleased(repo, found.name, "First remove that with delete_release")
    await TagRef(repo, found.name).remove({"sha": found.sha, "message": found.message})
    return DeletedTag(f"tag {found.name}", found.sha, found.message)


def _fields(stored: RawTag) -> Fields:
    tag = Tag.of(stored)
    return {"sha": tag.sha, "message": tag.message}


def _as_git_keeps(message: str) -> str:
    """Git tidies a tag message's white space, and drops lines that look like comments."""
    tidied = re.sub(r"\n{3,}", "\n\n", re.sub(r"[ \t\r]+\n", "\n", message)).strip()
    if re.search("^#", tidied, re.MULTILINE):
        raise InvalidInput("Git drops the lines of a tag's message that start with #", "Start them another way")
    return tidied
