"""Releases."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Annotated, ClassVar, Literal, Self

from forgehand.core.edits import Edit
from forgehand.core.errors import Failure, InvalidInput, NotFound
from forgehand.core.http.responses import Response
from forgehand.core.journal.entries import Action, Item
from forgehand.core.journal.values import Values, as_values, digest
from forgehand.core.names import resolve_name
from forgehand.core.operations import Effect, Group, Id, Offset, Page, Paging, Risk, Text, operation
from forgehand.core.privacy.restoring import given_or_edited
from forgehand.core.records import Empty
from forgehand.core.undoing import Stateful, Undone
from forgehand.core.writes import Deleted, Fields, changes, confirm
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.attachments import Attachment, own_attachment
from forgehand.forgejo.domain.git.refs import check_ref_is_free, existing_ref, remove_ref, resolve_ref, tag_name
from forgehand.forgejo.domain.git.tags import check_unreleased
from forgehand.forgejo.domain.subjects import InRepo, recorded
from forgehand.forgejo.records import RawRelease, RawTag, login, moment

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
    def of(cls, release: RawRelease) -> Self:
        return cls(
            id=release.id,
            tag=release.tag_name,
            title=release.name,
            draft=release.draft or None,
            prerelease=release.prerelease or None,
            published=None if release.draft else moment(release.published_at),
        )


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
class DeletedRelease(Deleted):
    tag: str
    tag_kept: bool  # false for a draft whose tag was never made


@dataclass(frozen=True)
class Which(Group):
    repo: Repo
    release_id: Id | None = None
    tag: str | None = None

    async def release(self) -> RawRelease:
        repo = self.repo
        if (self.release_id is None) == (self.tag is None):
            raise InvalidInput("A release is named by exactly one of release_id and tag", "Pass one")
        if self.release_id:
            return await repo.get(RawRelease, "releases", self.release_id)
        name = tag_name(self.tag or "")
        if found := await repo.find(RawRelease, "releases", "tags", name):
            return found
        # By name alone, since the tag "2" must not be mistaken for release id 2.
        by_tag = {release.tag_name: release for release in await repo.get_all(RawRelease, "releases")}
        return by_tag[resolve_name("release with the tag", name, by_tag)]


@dataclass(frozen=True)
class ReleaseSubject(InRepo, Stateful):
    kind: ClassVar[str] = "release"

    release_id: int
    tag: str
    tagged: str | None = None  # the commit, if making the release made the tag too

    @property
    def what(self) -> str:
        return f"release {self.tag}"

    @property
    def url(self) -> str:
        return f"{super().url}/releases"

    def locked(self) -> asyncio.Lock:
        return self.repo.lock("releases")

    async def read(self, names: list[str]) -> Values | None:
        release = await self.repo.find(RawRelease, "releases", self.release_id)
        return _values(release) if release else None

    async def restore(self, wanted: Values, now: Values) -> None:
        await self.save(wanted, now)

    async def save(self, asked: Fields, old: Values) -> RawRelease:
        write = self.repo.write("PATCH", "releases", self.release_id, **_on_the_wire(asked))
        read = partial(self.repo.get, RawRelease, "releases", self.release_id)
        what = f"Release {self.release_id} was updated"
        is_checked = self.repo.seen.has(_own_draft(self.release_id, old))
        if old["draft"] and asked.get("draft") is False and not (is_checked and self._has_own_assets(old)):
            self.repo.destinations.note_copy(f"a draft release of {self.repo.full_name}", old)
        with self.changing({name: old[name] for name in asked}, asked) as item:
            if old["draft"] and asked.get("draft") is False:
                item.one_way = "The tag of a published release stays"
            stored = await write.save(asked, read, what, "get_release", answer=RawRelease, fields=_title_field)
        if is_checked:
            self.repo.seen.note(_own_draft(stored.id, _values(stored)), None)
        return stored

    def _has_own_assets(self, values: Values) -> bool:
        return all(self.repo.seen.has(own_attachment(asset["id"])) for asset in values["assets"])

    async def remove(self, now: Values) -> None:
        await self.repo.delete("releases", self.release_id, what=self.what, check_with="list_releases", old=now)
        if now["draft"] and not await self.repo.find(Empty, "tags", self.tag):
            await _free_tag_name(self.repo, self.tag)

    async def undo(self, item: Item, *, dry_run: bool) -> Undone:
        if self.tagged:  # before the release is deleted
            self.repo.call.denials.require("delete_tag")
        undone = await super().undo(item, dry_run=dry_run)
        if not self.tagged or undone.left:
            return undone
        tag = await self.repo.find(RawTag, "tags", self.tag)
        if tag is None:
            return undone
        if not undone.did:
            return Undone(left=["someone has deleted it and kept its tag"])
        release = await self.repo.find(RawRelease, "releases", "tags", self.tag)
        if tag.commit.sha != self.tagged or (release and release.id != self.release_id):
            undone.left.append("its tag was moved or used since")
            return undone
        if not dry_run:
            await remove_ref(self.repo, "tag", self.tag)
        return Undone("removed, with its tag")


@operation(Effect.READ, words="versions")
async def list_releases(repo: Repo, paging: Paging) -> Page[ReleaseRow]:
    """List a repository's releases, newest first, with drafts and prereleases."""
    return await repo.page(RawRelease, "releases", paging=paging, view=ReleaseRow.of)


@operation(Effect.READ, words="details")
async def get_release(repo: Repo, which: Which, offset: Offset = 0) -> Release:
    """Get a release's notes and assets by release_id or tag; with neither, the latest stable version's.
    offset continues cut notes."""
    if which.release_id or which.tag:
        found = await which.release()
    else:
        found = await _latest(repo)
    if not offset:
        repo.seen.note(f"The text of release {found.id}", found.body)
    notes = found.body if found.body.strip() else ""
    listing = repo.continuation("list_attachments", release_id=found.id)
    return Release(
        **vars(await _stored(repo, found)),
        author=login(found.author),
        body=Text.window(notes, repo.continuation("get_release", release_id=found.id), offset),
        attachments=Paging(listing).slice_whole(Attachment.all_of(found)),
    )


@operation(Effect.WRITE, words="version")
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
    tagged = sha if new_tag and not draft else None
    write = repo.write("POST", "releases", tag_name=name, target_commitish=sha, **_on_the_wire(asked))
    # Gitea's answer can list, as the new release's assets, the attachments of every issue on the instance.
    write = write.making(lambda new: ReleaseSubject(repo, new.id, name, tagged).made({**_values(new), "assets": []}))
    read = partial(repo.find, RawRelease, "releases", "tags", name)
    what = f"The release {name} was created"
    created = await write.save(
        asked | {"tag_name": name}, read, what, "list_releases", answer=RawRelease, fields=_title_field
    )
    if draft:
        repo.seen.note(_own_draft(created.id, _values(created)), None)
    stored = await _stored(repo, created)
    confirm(f"Release {stored.id} was created", {"sha": sha}, {"sha": stored.sha or stored.will_tag})
    return stored


@operation(Effect.WRITE, overwrites=True, full_access_if=(Risk.ERASES,), words="change")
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
    given: dict[str, object] = {"title": title, "body": None, "draft": draft, "prerelease": prerelease}
    if body or edits:
        given["body"] = body or edits
    asked = changes(given, clear)
    async with repo.lock("releases"):
        old = await which.release()
        text_name = f"The text of release {old.id}"
        if body or edits:
            asked["body"] = given_or_edited(body, edits, old.body, "body")
        if "body" in asked and not edits:
            repo.seen.require_unchanged(text_name, old.body, "get_release")
        repo.call.require_text_kept("a release's notes", old.body, asked.get("body"))
        found = await ReleaseSubject(repo, old.id, old.tag_name).save(asked, _values(old))
    if "body" in asked:
        edited_from = old.body if edits else None
        repo.seen.advance(text_name, edited_from, found.body)
    return await _stored(repo, found)


@operation(
    Effect.DESTRUCTIVE, overwrites=True, words="remove", one_way="A deleted release does not return, nor do its assets"
)
async def delete_release(repo: Repo, which: Which) -> DeletedRelease:
    """Delete a release with its notes and assets for good, by release_id or tag. Its git tag stays: see delete_tag."""
    old = await which.release()
    found = ReleaseRow.of(old)
    with recorded(repo, Action.REMOVED, f"release {found.tag}", before=_values(old)):
        removed = await repo.delete("releases", found.id, what=f"release {found.id}", check_with="list_releases")
    tag_kept = await repo.find(Empty, "tags", found.tag) is not None
    if found.draft and not tag_kept:
        await _free_tag_name(repo, found.tag)
    return DeletedRelease(removed.deleted, found.tag, tag_kept)


async def _free_tag_name(repo: Repo, tag: str) -> None:
    """Gitea keeps a record of a draft's tag that was never made, and would refuse that name from now on."""

    async def by_status_alone(response: Response) -> Failure:
        return response.failure()  # the usual error for a 404 costs another request

    write = repo.write("DELETE", "tags", tag).explaining(by_status_alone)
    try:
        with recorded(repo, Action.PREPARED, f"the name of tag {tag}"):
            await write.unverifiable("no read shows that record", "The release itself is deleted")
    except Failure as failure:
        if failure.status is None:  # a refusal is expected wherever there is no such record
            raise


async def _latest(repo: Repo) -> RawRelease:
    if found := await repo.find(RawRelease, "releases", "latest"):
        return found
    await repo.get(Empty)  # distinguishes a missing repository from an empty list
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
    sha = found.commit.sha
    if ref and await resolve_ref(repo, ref) != sha:  # otherwise the forge would ignore it
        raise InvalidInput(f"The tag {found.name} is at {sha}, which is not {ref}", "Leave out ref, or pass a new_tag")
    return found.name, sha


async def _stored(repo: Repo, release: RawRelease) -> StoredRelease:
    # The release's own target is only what was asked for, and may be a branch that has moved on.
    response = await repo.response("tags", release.tag_name)
    if response.status not in (200, 403, 404):  # the right to see releases does not include the code
        raise await repo.failure(response, "tags", release.tag_name)
    sha = None
    will_tag = None
    if response.ok:
        sha = response.decode(RawTag).commit.sha
    elif release.draft and response.status == 404:
        will_tag = release.target_commitish
    return StoredRelease(**vars(ReleaseRow.of(release)), sha=sha, will_tag=will_tag, url=release.html_url)


def _check_title(title: str | None) -> None:
    if title and len(title.encode()) > MOST_TITLE_BYTES:
        raise InvalidInput(f"The forge may cut a title of over {MOST_TITLE_BYTES} bytes", "Move the rest to body")


def _values(release: RawRelease) -> Values:
    fields = {"title": release.name, "body": release.body, "draft": release.draft, "prerelease": release.prerelease}
    return as_values(fields | {"tag": release.tag_name, "assets": release.assets})


def _own_draft(release_id: int, values: Values) -> str:
    """What the caller writes in a draft is checked as if it were public, so publishing it copies nothing private."""
    return f"Own draft {release_id} {digest(values['title'], values['body'])}"


def _title_field(release: RawRelease) -> Fields:
    return {"title": release.name}


def _on_the_wire(asked: Fields) -> Fields:
    fields = {}
    for field, value in asked.items():
        name = "name" if field == "title" else field
        fields[name] = " " if value == "" else value  # the forge treats "" as no change
    return fields
