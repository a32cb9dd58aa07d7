"""Tags."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Annotated, Self

from forgehand.core.errors import InvalidInput
from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.core.writes import Fields
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.refs import check_ref_is_free, existing_ref, remove_ref, resolve_ref, tag_name
from forgehand.forgejo.domain.git.tags import check_unreleased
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
    sha = await resolve_ref(repo, ref)
    write = repo.write("POST", "tags", tag_name=name, target=sha, message=message)
    read = partial(repo.find, RawTag, "tags", name)
    asked = {"name": name, "sha": sha, "message": message}
    what = f"The tag {name} was created"
    return Tag.of(await write.save(asked, read, what, "list_tags", answer=RawTag, fields=_fields))


@operation(Effect.DESTRUCTIVE, overwrites=True, words="remove")
async def delete_tag(repo: Repo, tag: str) -> DeletedTag:
    """Delete a git tag that has no release. create_tag makes it again from the sha."""
    found = Tag.of(await existing_ref(repo, "tag", tag_name(tag)))
    await check_unreleased(repo, found.name, "First remove that with delete_release")
    await remove_ref(repo, "tag", found.name)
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
