"""Lists a project's attachments for a search. Only the list of issues names each one's files."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from forgehand.core.errors import Forbidden, NotFound, Unsupported
from forgehand.core.operations import Effect, operation
from forgehand.core.parallel import both, gather_limited
from forgehand.core.records import Record
from forgehand.core.replies import Altered, Handle
from forgehand.documents.many.findings import Findings
from forgehand.documents.many.listing import WITHHELD, Listed, Listing, cause_of
from forgehand.documents.many.searching import Wanted, search_files
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.issues.files import files_in_fields_of
from forgehand.redmine.domain.issues.scanning import scan, scan_up_to, whole
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.wiki import RawWikiPage, all_pages, follow_page
from forgehand.redmine.records import RawAttachment
from forgehand.redmine.tools.attachments.reading import is_withheld, project_files, remote_of
from forgehand.snapshot.downloads import RemoteFile

MOST_ISSUES = 2_000  # that are read in full. No filter finds the issues that have a file in a custom field.
_WITHOUT_AN_API = {"documents": "documents", "boards": "forums"}


class _RawNews(Record, frozen=True):
    id: int = 0
    attachments: list[RawAttachment] = []


@operation(
    Effect.READ,
    words="find text word contents pdf logs documents",
    includes=("getAttachment", "getAttachmentText", "getAttachmentById", "listIssueAttachments"),
)
async def search_attachments(project: Project, wanted: Wanted) -> Findings:
    """Find a phrase inside all the files of a project and its subprojects: on issues, wiki pages, news and Files.

    Names each file that it could not search. To read on, pass a hit's `on` and attachmentId to getAttachment,
    getWikiAttachment or getProjectFile. For news, use getAttachmentById.
    """
    return await search_files(project.redmine.call, wanted, partial(_Lister(project.redmine).of, project))


@dataclass(frozen=True)
class _Lister:
    redmine: Redmine
    listing: Listing = field(default_factory=Listing)

    async def of(self, root: Project) -> Listing:
        await both(self._try("issues", "listIssues", self._add_issues, root), self._add_projects(root))
        return self.listing

    async def _add_projects(self, root: Project) -> None:
        below = [raw for raw in await self.redmine.subprojects(root.id) if self.redmine.policy.allows(raw.identifier)]
        subprojects = await gather_limited(lambda raw: Project.provide(self.redmine, str(raw.id)), below)
        holders = {
            "wiki": partial(self._try, "the wiki", "getWikiAttachment", self._add_wiki),
            "files": partial(self._try, "the Files tab", "getProjectFile", self._add_files_tab),
            "news": partial(self._try, "the news", "getNews", self._add_news),
        }
        unlisted = set()
        reads = []
        for project in [root, *subprojects]:
            modules = {module.name for module in project.raw.enabled_modules}
            unlisted |= {name for module, name in _WITHOUT_AN_API.items() if module in modules}
            reads += [partial(add, project) for module, add in holders.items() if module in modules]
        await gather_limited(lambda read: read(), reads)
        if unlisted:
            self.listing.not_listed.append(f"any {' and '.join(sorted(unlisted))} (Redmine has no API for them)")

    async def _try(self, what: str, reader: str, add: Callable[[Project], Awaitable[None]], project: Project) -> None:
        """A place that is denied or refused does not keep the others from being searched."""
        call = self.redmine.call
        cause = call.denials.why(reader)
        if not cause:
            try:
                await add(project)
            except (Forbidden, NotFound) as refusal:
                cause = cause_of(call, refusal)
        if cause:
            self.listing.not_listed.append(f"{what} of {project.identifier} ({cause})")

    async def _add_issues(self, root: Project) -> None:
        filters: dict[str, Any] = {"project_id": root.id, "status_id": "*", "include": "attachments"}
        try:
            issues = await scan_up_to(MOST_ISSUES, self.redmine, whole, **filters)
        except Unsupported:
            issues = await scan(self.redmine, whole, attachment="*", **filters)
            cause = f"there are over {MOST_ISSUES:,} issues"
            self.listing.not_listed.append(f"any file fields of issues that have no attachment ({cause})")
        for issue, in_fields in zip(issues, await files_in_fields_of(self.redmine, issues), strict=True):
            self._add(issue.attachments + in_fields, issueId=issue.id)

    async def _add_wiki(self, project: Project) -> None:
        async def add(entry: RawWikiPage) -> None:
            title = entry.title.original if isinstance(entry.title, Altered) else entry.title
            if page := await follow_page(project, title):
                self._add(page.attachments, projectId=project.identifier, pageTitle=Handle.of(entry.title))

        await gather_limited(add, await all_pages(self.redmine, project.id))

    async def _add_files_tab(self, project: Project) -> None:
        self._add(await project_files(self.redmine, project.id), projectId=project.identifier)

    async def _add_news(self, project: Project) -> None:
        async def add(entry: _RawNews) -> None:
            if news := await self.redmine.find(_RawNews, "news", entry.id, key="news", include="attachments"):
                self._add(news.attachments, newsId=news.id)

        await gather_limited(add, await self.redmine.get_all(_RawNews, *project.path, "news", key="news"))

    def _add(self, files: Iterable[RawAttachment], **on: object) -> None:
        self.listing.files.extend(Listed(on, file.id, file.filename, partial(self._remote, file)) for file in files)

    def _remote(self, file: RawAttachment) -> RemoteFile:
        if is_withheld(self.redmine, file):
            raise Forbidden(WITHHELD)
        return remote_of(self.redmine, file)
