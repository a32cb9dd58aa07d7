"""Files attached to issues, pull requests, comments and releases."""

import hashlib
import re
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from email.message import Message
from email.utils import collapse_rfc2231_value
from functools import partial
from typing import ClassVar, Self

from forgehand.core.errors import Failure, InvalidInput, NotFound, Unauthenticated, Unsupported
from forgehand.core.http.connection import Segment, build_path
from forgehand.core.http.responses import Response
from forgehand.core.journal.values import Values
from forgehand.core.names import attachment_among
from forgehand.core.operations import Effect, Group, Id, Page, Paging, operation
from forgehand.core.operations.uploads import FileName, Upload
from forgehand.core.parallel import both
from forgehand.core.records import Record
from forgehand.core.undoing import RestRecord
from forgehand.core.writes import Deleted
from forgehand.documents.options import ReadOptions
from forgehand.documents.reader import read_document
from forgehand.documents.reply import AttachmentFacts, Document
from forgehand.forgejo.client import Api, Forge, Repo, WholeForge
from forgehand.forgejo.domain.attachments import Attachment, own_attachment
from forgehand.forgejo.domain.issues.comments import parent_of
from forgehand.forgejo.records import RawAsset, RawComment, moment
from forgehand.forgejo.refusals import is_over_quota
from forgehand.snapshot.downloads import RemoteFile


class RawAttachmentSettings(Record, frozen=True):
    allowed_types: str = ""


@dataclass(frozen=True)
class LinkedAttachment(Attachment):
    created: datetime | None
    url: str | None  # for people, and for a link in a body: never fetched
    external: bool | None
    sha256: str | None = None  # of what was uploaded

    @classmethod
    def of(cls, asset: RawAsset) -> Self:
        is_external = asset.type == "external"
        return cls(
            id=asset.id,
            filename=asset.name,
            filesize=None if is_external else asset.size,
            created=moment(asset.created_at),
            url=asset.browser_download_url,
            external=is_external or None,
        )


@dataclass(frozen=True)
class Parent(Group):
    """The issue, pull request, comment or release that files are attached to."""

    repo: Repo
    noun: str
    number: int
    path: tuple[Segment, ...]  # of its attachments

    @classmethod
    def provide(
        cls, repo: Repo, index: Id | None = None, comment_id: Id | None = None, release_id: Id | None = None
    ) -> Self:
        choices = [
            ("issue or pull request", index, ("issues",)),
            ("comment", comment_id, ("issues", "comments")),
            ("release", release_id, ("releases",)),
        ]
        given = [cls(repo, noun, number, (*route, number, "assets")) for noun, number, route in choices if number]
        if len(given) != 1:
            cause = "An attachment's place is exactly one of index, comment_id and release_id"
            raise InvalidInput(cause, "Pass one: for a file on a comment, comment_id alone")
        return given[0]

    async def assets(self) -> list[RawAsset]:
        """Never cached, since this request proves that the caller may see the files. The forge does not page it."""
        response = await self.repo.response(*self.path)
        if response.status == 404:
            if (await self.repo.response()).status == 404:  # a token limited to issues gets 403 here
                raise await self.repo.failure(response)
            cause = f"{self.repo.full_name} has no {self.noun} {self.number}, or hides it from this token"
            raise NotFound(cause, "Check the number", status=404)
        if not response.ok:
            raise await self.repo.failure(response, *self.path)
        return response.decode(list[RawAsset])

    async def asset(self, attachment_id: int) -> RawAsset:
        return attachment_among(await self.assets(), attachment_id, f"{self.noun.capitalize()} {self.number}")


class _RawText(Record, frozen=True):
    body: str = ""


@dataclass(frozen=True)
class AttachmentRecord(RestRecord):
    kind: ClassVar[str] = "attachment"

    api: Forge

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        if why := await super().why_kept(made_with, now):
            return why
        parent = self.path[:-2]
        if parent[-2] == "comments":
            _, index = parent_of(await self.api.get(RawComment, *parent))
            parent = [*parent[:-2], index]
        texts = [await self.api.get(_RawText, *parent)]
        if parent[-2] == "issues":
            texts += await self.api.get(list[_RawText], *parent, "comments")
        if any(now["uuid"] in text.body for text in texts):
            return "a text there links to it"
        return None


@operation(Effect.READ, listed=True, words="download screenshot asset get", includes=("read_attachment_by_uuid",))
async def read_attachment(parent: Parent, attachment_id: Id, options: ReadOptions) -> Document:
    """Read a file on an issue or pull (index), comment or release, as text or image.

    The id comes from reading that parent. A binary gives only a note; cut text gives the call for the rest.
    """
    asset = await parent.asset(attachment_id)
    remote = remote_of(parent.repo, asset)
    facts = AttachmentFacts(asset.id, asset.name, asset.size, created_on=moment(asset.created_at))
    return await read_document(parent.repo.call, remote, options, facts)


@operation(Effect.READ, words="download url", includes=("read_attachment",))
async def read_attachment_by_uuid(forge: WholeForge, uuid: str, options: ReadOptions) -> Document:
    """Read the file behind an /attachments/UUID link, whatever it is attached to, as read_attachment does."""
    return await read_document(forge.call, await remote_by_uuid(forge, uuid), options)


def remote_of(repo: Repo, asset: RawAsset) -> RemoteFile:
    found = LinkedAttachment.of(asset)
    if found.external:
        cause = f"{found.filename} is only a link to another site, which is never fetched"
        raise Unsupported(cause, f"It is {found.url}")
    stream = partial(_download, repo, asset.uuid, found.filename)
    return RemoteFile(repo.http.instance.url, f"attachment {asset.uuid}", found.filename, found.filesize, stream)


async def remote_by_uuid(forge: Api, uuid: str) -> RemoteFile:
    notes = forge.notes
    name, is_public = await both(
        _name_of(forge, uuid), notes.places.shows_visitors(lambda: _name_of(forge.anonymous, uuid))
    )
    await notes.note_loose_file(is_public=is_public)
    stream = partial(_download, forge, uuid, name, partial(_is_stored, uuid))
    return RemoteFile(forge.http.instance.url, f"attachment {uuid}", name, None, stream)


async def _name_of(forge: Api, uuid: str) -> str:
    # The API cannot look a uuid up. The download's headers give the name, and show that the caller may see it.
    async with forge.http.download(build_path("attachments", uuid), follow=partial(_is_stored, uuid)) as answer:
        if answer.is_redirect:
            cause = f"{uuid} is only a link to another site, which is never fetched"
            raise Unsupported(cause, f"It is {(await forge.http.read(answer)).target}")
        if not answer.is_success:
            raise await forge.failure(await forge.http.read(answer), "attachments", uuid)
        headers = Message()
        headers["content-disposition"] = answer.headers.get("content-disposition", "")
    names = [value for key, value in headers.get_params([], "content-disposition") if key == "filename"]
    if not names:
        cause = "The forge answered with a page, such as a login page, and not with the file"
        raise Unauthenticated(cause, "Check that any proxy lets the token through to /attachments")
    return collapse_rfc2231_value(names[-1])  # the last is the one in UTF-8, if there are two


@operation(Effect.READ, words="screenshots downloads")
async def list_attachments(parent: Parent, paging: Paging) -> Page[LinkedAttachment]:
    """List the files attached to an issue or pull request (index) or a comment, or a release's assets."""
    return paging.slice_whole([LinkedAttachment.of(asset) for asset in await parent.assets()])


@operation(Effect.WRITE, words="add screenshot image binary")
async def upload_attachment(parent: Parent, upload: Upload) -> LinkedAttachment:
    """Attach a file to an issue or pull request (index) or a comment, or upload a release asset.
    Give one of content (plain text), content_base64, copy_from and local_path."""
    name = upload.filename
    # The name goes in the query, because a form's file name comes out with its quotes escaped.
    files = {"attachment": (name, upload.data)}
    write = parent.repo.write_request("POST", *parent.path, query={"name": name}, files=files)
    write = write.explaining(partial(_refusal, parent, name)).undone_as(AttachmentRecord)
    asked = {"name": name, "size": len(upload.data)}
    stored = await write.add(
        asked, parent.assets, lambda new: f"attachment {new.id}", "list_attachments", answer=RawAsset
    )
    parent.repo.seen.note(own_attachment(stored.id), None)
    return replace(LinkedAttachment.of(stored), sha256=hashlib.sha256(upload.data).hexdigest())


@operation(Effect.WRITE, overwrites=True)
async def rename_attachment(parent: Parent, attachment_id: Id, filename: FileName) -> LinkedAttachment:
    """Rename a file attached to an issue or pull request (index) or a comment, or a release asset."""
    old = await parent.asset(attachment_id)

    write = parent.repo.write("PATCH", *parent.path, attachment_id, name=filename)
    write = write.explaining(partial(_refusal, parent, filename))
    read = partial(parent.asset, attachment_id)
    what = f"Attachment {attachment_id} was renamed"
    stored = await write.save({"name": filename}, read, what, "list_attachments", answer=RawAsset, old=old)
    return LinkedAttachment.of(stored)


@operation(Effect.DESTRUCTIVE, overwrites=True, words="remove", one_way="The journal keeps no file's bytes")
async def delete_attachment(parent: Parent, attachment_id: Id) -> Deleted:
    """Delete a file attached to an issue or pull request (index) or a comment, or a release asset, for good."""
    asset = await parent.asset(attachment_id)

    async def is_listed() -> bool:
        return any(other.id == attachment_id for other in await parent.assets())

    what = f"attachment {attachment_id} ({asset.name})"
    return await parent.repo.delete(
        *parent.path, attachment_id, what=what, check_with="list_attachments", find=is_listed, old=asset
    )


async def _refusal(parent: Parent, name: str, response: Response) -> Failure | None:
    """The error for a file whose size or type the forge does not take."""
    reason = response.reason("message")
    status = response.status
    if status == 413 and not is_over_quota(response):
        cause = f"{name} is larger than the forge or a proxy allows"
        if reason:
            cause += f": {reason}"
        return InvalidInput(cause, "Compress or split it", status=status)
    if status not in (400, 422) or not re.search(r"extension|file type", reason):
        return None
    next_step = "Pack it in an archive, or ask an administrator to allow it"
    if parent.noun != "release":  # releases have their own list of types, which the forge does not reveal
        with suppress(Failure):
            settings = await parent.repo.forge.get(RawAttachmentSettings, "settings", "attachment")
            next_step += f". Allowed: {settings.allowed_types}"
    return InvalidInput(f"The forge does not allow the file type of {name}", next_step, status=status)


async def _download(
    api: Api, uuid: str, name: str, follow: Callable[[str], bool] = bool
) -> AsyncGenerator[bytes, None]:
    async with api.http.download(build_path("attachments", uuid), follow=follow) as answer:
        if answer.status_code == 404:
            cause = f"The forge lists {name}, but has lost its file or keeps it from this token"
            raise NotFound(cause, "Check that any proxy lets the token through to /attachments", status=404)
        if not answer.is_success:
            raise await api.failure(await api.http.read(answer))
        async for chunk in answer.aiter_bytes():
            yield chunk


def _is_stored(uuid: str, location: str) -> bool:
    """Distinguishes a stored file from a link that a user typed. The forge stores an attachment under its uuid."""
    path, _, permit = location.partition("?")
    return bool(permit) and path.endswith(f"/{uuid[:1]}/{uuid[1:2]}/{uuid}")
