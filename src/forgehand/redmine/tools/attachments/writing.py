"""Adds files to issues, wiki pages and the Files tab, and removes them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from forgehand.core import writes
from forgehand.core.errors import InvalidInput
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, Id, operation
from forgehand.core.operations.uploads import Upload
from forgehand.core.parallel import both
from forgehand.core.writes import Fields, Write
from forgehand.redmine.audience.destinations import Request
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.uploads import Description, send_file
from forgehand.redmine.domain.wiki import PageTitle, fetch_page, page_write
from forgehand.redmine.tools.attachments.reading import Holder
from forgehand.redmine.tools.attachments.undoing import (
    AttachedSubject,
    IssueAttachment,
    ProjectAttachment,
    WikiAttachment,
    file_values,
)


@dataclass(frozen=True)
class Attached:
    id: int
    filename: str
    filesize: int
    sha256: str
    note: str | None


@operation(Effect.WRITE, listed=True, words="ticket add screenshot")
async def attach_file_to_issue(ref: IssueRef, upload: Upload, description: Description | None = None) -> Attached:
    """Attach (upload) a file to an issue. Pass one of content, contentBase64, localPath and copyFrom."""
    ref.redmine.audiences.start(fresh=True)
    issue = await ref.read()

    def link(entry: Fields) -> Write:
        return ref.redmine.write("PUT", "issues", ref.id, key="issue", uploads=[entry])

    subject = IssueAttachment(ref.redmine, 0, ref.id)
    return await _attach(subject, issue.project.id, Holder.issue(ref.redmine, ref.id), upload, description, link)


@operation(Effect.WRITE, words="add image")
async def attach_file_to_wiki_page(
    project: Project, page_title: PageTitle, upload: Upload, description: Description | None = None
) -> Attached:
    """Attach (upload) a file to a wiki page. Its text and version stay."""
    async with project.redmine.lock("wiki", project.id):
        page = await fetch_page(project, page_title)

        def link(entry: Fields) -> Write:
            return page_write(project, page, text=page.text, uploads=[entry])

        subject = WikiAttachment(project.redmine, 0, project.id, page.title)
        return await _attach(subject, project.id, Holder.wiki_page(project, page.title), upload, description, link)


@operation(Effect.WRITE)
async def upload_project_file(
    project: Project, upload: Upload, version: str | None = None, description: Description | None = None
) -> Attached:
    """Upload (add) a download to a project's Files tab, under one of its versions if you name it."""
    redmine = project.redmine
    version_id = None
    if version:
        # A version that is shared from another project takes no files here.
        own = [raw for raw in await lookups.versions(redmine, project.id) if raw.project.id == project.id]
        version_id = resolve("version of this project", version, own).id

    def link(entry: Fields) -> Write:
        return redmine.write("POST", *project.path, "files", key="file", version_id=version_id, **entry)

    subject = ProjectAttachment(redmine, 0, project.id)
    return await _attach(subject, project.id, Holder.files_tab(project), upload, description, link)


@operation(Effect.DESTRUCTIVE, overwrites=True, words="ticket", one_way="Redmine keeps no copy of a deleted file")
async def delete_attachment(
    redmine: Redmine,
    attachment_id: Id,
    issue_id: Id | None = None,
    project_id: str | None = None,
    page_title: PageTitle | None = None,
) -> writes.Deleted:
    """Delete (remove) an attached file. Say where it is: issueId, projectId with pageTitle for a wiki page, or
    projectId alone for the Files tab."""
    if issue_id and not (project_id or page_title):
        holder = Holder.issue(redmine, issue_id)
    elif project_id and not issue_id:
        project = await Project.provide(redmine, project_id)
        holder = Holder.wiki_page(project, page_title) if page_title else Holder.files_tab(project)
    else:
        next_step = "Pass issueId alone, projectId with pageTitle, or projectId alone for the Files tab"
        raise InvalidInput("An attachment is deleted through the one place that holds it", next_step)
    file = await holder.attachment(attachment_id)
    # If fetched by its own id, an attachment whose file is missing on the server would also look deleted.
    listed = partial(holder.find, attachment_id)
    what = f"attachment {attachment_id} ({file.filename})"
    return await redmine.delete(
        "attachments", attachment_id, what=what, check_with=holder.listed_by, find=listed, old=file_values(file)
    )


async def _attach(
    subject: AttachedSubject,
    project_id: int,
    holder: Holder,
    upload: Upload,
    description: str | None,
    link: Callable[[Fields], Write],
) -> Attached:
    """Sends the bytes, has `link` tie them to `holder`, and checks that it lists them. They give `subject` its id."""
    shape = link({"filename": upload.filename, "token": "to follow"}).shape
    await subject.redmine.require_release(Request(shape.method, shape.path, {str(shape.key): shape.sent}))
    removable = rights.why_not_removable(subject.redmine, project_id, *subject.permissions)
    sent, why_stays = await both(send_file(subject.redmine, upload, description), removable)
    dropped = (
        f"{holder.name} does not list {upload.filename}: it dropped the file. The user may lack the right to add one"
    )
    asked = {"filesize": len(upload.data), "description": description}
    with replace(subject, attachment_id=sent.id).making({"filename": upload.filename, **asked}) as item:
        item.one_way = why_stays
        file = await link(sent.entry).ensure(partial(holder.find, sent.id), holder.listed_by, otherwise=dropped)
        item.stored(dict(file_values(file)))
    stored = {"filesize": file.filesize, "description": file.description}
    writes.confirm(f"Attachment {sent.id} was added", asked, stored)
    note = None if file.filename == upload.filename else "Redmine replaced characters in the name"
    return Attached(file.id, file.filename, file.filesize, sent.sha256, note)
