"""Releases."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Annotated, Literal, Self

from forgehand.core import writes
from forgehand.core.edits import Edit, given_or_edited
from forgehand.core.errors import InvalidInput, NotFound
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, Group, Id, Offset, Page, Paging, Text, operation
from forgehand.core.untyped import Json
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.attachments import Attachment
from forgehand.forgejo.domain.git.refs import check_ref_is_free, existing_ref, resolve_ref, tag_name
from forgehand.forgejo.domain.git.tags import check_unreleased
from forgehand.forgejo.records import login, moment

MOST_TITLE_BYTES = 255


@dataclass(frozen=True)
class ReleaseRow:
    id: int
    tag: str
    title: str | None
    draft: bool | None
    prerelease: bool | None
    published: datetime | None

    @classmethod
    def of(cls, release: Json) -> Self:
        draft, prerelease = release.get("draft") or None, release.get("prerelease") or None
        published = None if draft else moment(release.get("published_at"))
        return cls(release["id"], release["tag_name"], release.get("name"), draft, prerelease, published)


@dataclass(frozen=True)
class StoredRelease(ReleaseRow):
    sha: str | None  # the tag's commit
    will_tag: str | None  # where a draft's tag is made once it is published
    url: str | None


@dataclass(frozen=True)
class Release(StoredRelease):
    author: str | None
    body: Text
    attachments: Page[Attachment]


@dataclass(frozen=True)
class DeletedRelease(writes.Deleted):
    tag: str
    tag_kept: bool  # false for a draft whose tag was never made


@dataclass(frozen=True)
class Which(Group):
    repo: Repo
    release_id: Id | None = None
    tag: str | None = None

    async def release(self) -> Json:
        repo = self.repo
        if (self.release_id is None) == (self.tag is None):
            raise InvalidInput("A release is named by exactly one of release_id and tag", "Pass one")
        if self.release_id:
            return dict(await repo.get("releases", self.release_id))
        name = tag_name(self.tag or "")
        if found := await repo.find("releases", "tags", name):
            return dict(found)
        # Without their ids, since the tag 2 must not come to mean release 2.
        known = [{"name": each["tag_name"], "release": each} for each in await repo.get_all("releases")]
        return dict(resolve("release with the tag", name, known)["release"])


@operation(Effect.READ)
async def list_releases(repo: Repo, paging: Paging) -> Page[ReleaseRow]:
    """List a repository's releases, newest first, with drafts and prereleases."""
    return await repo.page("releases", paging=paging, view=ReleaseRow.of)


@operation(Effect.READ)
async def get_release(repo: Repo, which: Which, offset: Offset = 0) -> Release:
    """Get a release's notes and assets by release_id or tag; with neither, the latest stable version's.
    offset continues cut notes."""
    found = await (which.release() if which.release_id or which.tag else _latest(repo))
    assets, listing = Attachment.all_of(found), repo.continuation("list_attachments", release_id=found["id"])
    notes = found.get("body") or ""
    if not offset:
        repo.seen.note(f"The text of release {found['id']}", notes)
    return Release(
        **vars(await _stored(repo, found)),
        author=login(found.get("author")),
        body=Text.window(
            notes if notes.strip() else "", repo.continuation("get_release", release_id=found["id"]), offset
        ),
        attachments=Paging(listing).slice_whole(assets),
    )


@operation(Effect.WRITE)
async def create_release(
    repo: Repo,
    tag: Annotated[str | None, "one that exists"] = None,
    new_tag: str | None = None,
    ref: Annotated[str | None, "where new_tag goes; else the default branch"] = None,
    title: str | None = None,
    body: Annotated[str | None, "release notes"] = None,
    draft: bool = False,
    prerelease: bool = False,
) -> StoredRelease:
    """Create and publish a release, or a draft, from a tag or with a new_tag. upload_attachment adds its assets."""
    _check_title(title)
    name, sha = await _tag_and_commit(repo, tag, new_tag, ref)
    await check_unreleased(repo, name, "Change that with update_release")
    asked = {"title": title or name, "body": body, "draft": draft, "prerelease": prerelease}
    write = repo.write("POST", "releases", tag_name=name, target_commitish=sha, **_on_the_wire(asked))
    read = partial(repo.find, "releases", "tags", name)
    stored = await _stored(
        repo,
        await write.save(asked | {"tag_name": name}, read, f"The release {name} was created", "list_releases", _fields),
    )
    writes.confirm(f"Release {stored.id} was created", {"sha": sha}, {"sha": stored.sha or stored.will_tag})
    return stored


@operation(Effect.WRITE, overwrites=True)
async def update_release(
    repo: Repo,
    which: Which,
    title: str | None = None,
    body: str | None = None,
    edits: Annotated[list[Edit] | None, "Of passages of the notes"] = None,
    draft: bool | None = None,
    prerelease: bool | None = None,
    clear: list[Literal["body"]] | None = None,
) -> StoredRelease:
    """Edit a release's title or notes, by release_id or tag. draft=false publishes a draft."""
    _check_title(title)
    given = {"title": title, "body": body or edits or None, "draft": draft, "prerelease": prerelease}
    asked = writes.changes(given, clear)
    async with repo.lock("releases"):
        old = await which.release()
        release_id, notes, name = old["id"], old.get("body") or "", f"The text of release {old['id']}"
        if edits:
            asked["body"] = given_or_edited(body, edits, notes, "body")
        elif "body" in asked:
            repo.seen.require_unchanged(name, notes, "get_release")
        repo.call.require_text_kept("a release's notes", notes, asked.get("body"))

        write = repo.write("PATCH", "releases", release_id, **_on_the_wire(asked))
        what = f"Release {release_id} was updated"
        found = await write.save(asked, partial(repo.get, "releases", release_id), what, "get_release", _fields)
    if "body" in asked:
        repo.seen.advance(name, notes if edits else None, found.get("body") or "")
    return await _stored(repo, found)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def delete_release(repo: Repo, which: Which) -> DeletedRelease:
    """Delete a release with its notes and assets for good, by release_id or tag. Its git tag stays: see delete_tag."""
    found = ReleaseRow.of(await which.release())
    removed = await repo.delete("releases", found.id, what=f"release {found.id}", check_with="list_releases")
    tag_kept = await repo.find("tags", found.tag) is not None
    if found.draft and not tag_kept:
        # Gitea keeps a record of the tag that was never made, and would refuse that name from now on.
        await repo.send("DELETE", "tags", found.tag)
    return DeletedRelease(removed.deleted, found.tag, tag_kept)


async def _latest(repo: Repo) -> Json:
    if found := await repo.find("releases", "latest"):
        return dict(found)
    await repo.get()  # tells a missing repository from one that has none
    raise NotFound(f"{repo.full_name} has no published stable release", "list_releases shows drafts and prereleases")


async def _tag_and_commit(repo: Repo, tag: str | None, new_tag: str | None, ref: str | None) -> tuple[str, str]:
    if new_tag and not tag:
        await check_ref_is_free(repo, "tag", tag_name(new_tag))
        return tag_name(new_tag), await resolve_ref(repo, ref)
    if new_tag or not tag:
        raise InvalidInput("A release needs exactly one of tag and new_tag", "Pass one")
    try:
        found = await existing_ref(repo, "tag", tag_name(tag))
    except InvalidInput as missing:
        raise InvalidInput(missing.cause, f"To create it, pass it as new_tag. {missing.next_step}") from None
    name, sha = found["name"], found["commit"]["sha"]
    if ref and await resolve_ref(repo, ref) != sha:  # the forge would ignore it
        raise InvalidInput(f"The tag {name} is at {sha}, which is not {ref}", "Leave out ref, or pass a new_tag")
    return name, sha


async def _stored(repo: Repo, release: Json) -> StoredRelease:
    row = ReleaseRow.of(release)
    # The release's own target is only what was asked for, and may be a branch that has moved on.
    response = await repo.send("GET", "tags", row.tag)
    sha = response.json()["commit"]["sha"] if response.ok else None
    if response.status not in (200, 403, 404):  # the right to see releases does not include the code
        raise await repo.failure(response, "tags", row.tag)
    will_tag = release.get("target_commitish") if row.draft and response.status == 404 else None
    return StoredRelease(**vars(row), sha=sha, will_tag=will_tag, url=release.get("html_url"))


def _check_title(title: str | None) -> None:
    if title and len(title.encode()) > MOST_TITLE_BYTES:
        raise InvalidInput(f"The forge may cut a title of over {MOST_TITLE_BYTES} bytes", "Move the rest to body")


def _fields(release: Json) -> Json:
    flags = {flag: bool(release.get(flag)) for flag in ("draft", "prerelease")}
    return {"title": release.get("name"), "body": release.get("body"), **flags}


def _on_the_wire(asked: Json) -> Json:
    # The forge takes "" as no change, so one space stands for empty notes.
    return {"name" if field == "title" else field: " " if value == "" else value for field, value in asked.items()}
