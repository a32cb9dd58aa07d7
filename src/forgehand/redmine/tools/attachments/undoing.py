"""Takes back a file that was attached."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from forgehand.core.journal.values import Values
from forgehand.core.undoing import Stateful
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.domain.wiki import RawWikiPage, follow_page
from forgehand.redmine.records import RawAttachment, id_of
from forgehand.redmine.tools.attachments.reading import Holder


def file_values(file: RawAttachment) -> Values:
    return {"filename": file.filename, "filesize": file.filesize, "description": file.description}


@dataclass(frozen=True)
class AttachedSubject(Stateful):
    """A file is reached through what holds it, which is how --allow confines it."""

    permissions: ClassVar[tuple[str, ...]]  # any of these lets a user delete it

    redmine: Redmine
    attachment_id: int

    @property
    def what(self) -> str:
        return f"attachment {self.attachment_id}"

    @property
    def url(self) -> str:
        return self.redmine.page_of(("attachments", self.attachment_id))

    @abstractmethod
    async def files(self) -> list[RawAttachment]: ...

    async def texts_by_others(self, file: RawAttachment) -> list[str]:
        """What others have written beside the file since it was attached."""
        return []

    async def read(self, names: list[str]) -> Values | None:
        file = await self._file()
        return file_values(file) if file else None

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        file = await self._file()
        if file and any(file.filename in text for text in await self.texts_by_others(file)):
            return "someone has referred to it since"
        return await super().why_kept(made_with, now)

    async def remove(self, now: Values) -> None:
        delete = partial(self.redmine.delete, "attachments", self.attachment_id)
        await delete(what=self.what, check_with="list_my_changes", find=self._file, old=now)

    async def _file(self) -> RawAttachment | None:
        return next((file for file in await self.files() if file.id == self.attachment_id), None)


@dataclass(frozen=True)
class IssueAttachment(AttachedSubject):
    kind: ClassVar[str] = "redmine attachment"
    permissions: ClassVar[tuple[str, ...]] = ("edit_issues", "edit_own_issues")

    issue_id: int

    @property
    def what(self) -> str:
        return f"attachment {self.attachment_id} of issue #{self.issue_id}"

    async def files(self) -> list[RawAttachment]:
        return (await self.redmine.issue(self.issue_id, "attachments")).attachments

    async def texts_by_others(self, file: RawAttachment) -> list[str]:
        texts = []
        for journal in (await self.redmine.issue(self.issue_id, "journals")).journals:
            if journal.created_on >= file.created_on and id_of(journal.user) != id_of(file.author):
                texts.append(journal.notes)
                texts += [detail.new_value or "" for detail in journal.details if detail.name == "description"]
        return texts


@dataclass(frozen=True)
class WikiAttachment(AttachedSubject):
    kind: ClassVar[str] = "redmine wiki attachment"
    permissions: ClassVar[tuple[str, ...]] = ("delete_wiki_pages_attachments",)

    project_id: int
    title: str

    @property
    def what(self) -> str:
        return f"attachment {self.attachment_id} of wiki page {self.title}"

    async def files(self) -> list[RawAttachment]:
        page = await self._page()
        return page.attachments if page else []

    async def texts_by_others(self, file: RawAttachment) -> list[str]:
        page = await self._page()
        if page and page.updated_on >= file.created_on and id_of(page.author) != id_of(file.author):
            return [page.text]
        return []

    async def _page(self) -> RawWikiPage | None:
        return await follow_page(await Project.provide(self.redmine, str(self.project_id)), self.title)


@dataclass(frozen=True)
class ProjectAttachment(AttachedSubject):
    kind: ClassVar[str] = "redmine project file"
    permissions: ClassVar[tuple[str, ...]] = ("manage_files",)

    project_id: int

    async def files(self) -> list[RawAttachment]:
        return await Holder.files_tab(await Project.provide(self.redmine, str(self.project_id))).files()
