"""An issue's checklist and story points, as a read shows them."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from forgehand.core.errors import Failure, Forbidden
from forgehand.core.http.responses import Response
from forgehand.core.operations import Effect, OffsetPaging, Page, operation
from forgehand.core.parallel import both
from forgehand.core.records import Empty
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.domain.plugins.asking import NotInstalled, Plugin
from forgehand.redmine.domain.plugins.checklists import CHECKLISTS, RawItem, items_in
from forgehand.redmine.domain.plugins.story_points import AGILE, agile_data_in, has_agile_module
from forgehand.redmine.records import RawIssue

Answer = Response | Failure | None  # None if the plugin is not installed


@dataclass(frozen=True)
class ChecklistItem:
    id: int
    done: bool | None
    heading: bool | None
    text: str

    @classmethod
    def of(cls, raw: RawItem) -> Self:
        if raw.is_section:
            return cls(raw.id, None, True, raw.subject)
        return cls(raw.id, raw.is_done, None, raw.subject)


@dataclass(frozen=True)
class Additions:
    """What plugins add to an issue."""

    checklist: Page[ChecklistItem] | None
    story_points: int | None
    note: str | None  # on what could not be read


@dataclass(frozen=True)
class PluginAnswers:
    """They are asked for beside the issue, and understood once it has been read."""

    redmine: Redmine
    checklists: Answer
    agile: Answer

    @classmethod
    async def about(cls, ref: IssueRef) -> Self:
        return cls(ref.redmine, *await both(_answer(CHECKLISTS, ref), _answer(AGILE, ref)))

    async def additions_to(self, issue: RawIssue) -> Additions:
        checklist = points = None
        notes = []
        try:
            checklist = await self._checklist(issue)
        except Failure as failure:
            notes.append(f"The checklist, if any, could not be read. {failure.cause}")
        try:
            points = await self._points(issue)
        except Failure as failure:
            notes.append(f"The story points, if any, could not be read. {failure.cause}")
        return Additions(checklist, points, ". ".join(notes) or None)

    def filled(self) -> list[str]:
        """The parts that are seen to hold something."""
        names = []
        with suppress(Failure):
            if isinstance(self.checklists, Response) and self.checklists.decode(list[Empty], "checklists"):
                names.append("checklist")
            if isinstance(self.agile, Response) and agile_data_in(self.agile).story_points is not None:
                names.append("storyPoints")
        return names

    async def _checklist(self, issue: RawIssue) -> Page[ChecklistItem] | None:
        if isinstance(self.checklists, Failure):
            raise self.checklists
        if self.checklists is None:
            return None
        items = await items_in(self.redmine, issue, self.checklists)
        if not items:
            return None
        paging = OffsetPaging(self.redmine.continuation("listChecklistItems", issueId=issue.id))
        return paging.slice_whole([ChecklistItem.of(raw) for raw in items])

    async def _points(self, issue: RawIssue) -> int | None:
        if isinstance(self.agile, Forbidden) and not await has_agile_module(self.redmine, issue.project.id):
            return None
        if isinstance(self.agile, Failure):
            raise self.agile
        if self.agile is None:
            return None
        return agile_data_in(self.agile).story_points


async def not_copied(original: IssueRef, copy_id: int) -> list[str]:
    """What plugins keep for an issue, and its copy is not seen to have."""
    had = (await PluginAnswers.about(original)).filled()
    if not had:
        return []
    has = (await PluginAnswers.about(IssueRef(original.redmine, copy_id))).filled()
    return [name for name in had if name not in has]


@operation(Effect.READ, words="ticket acceptance criteria todo")
async def list_checklist_items(ref: IssueRef, paging: OffsetPaging) -> Page[ChecklistItem]:
    """List the items of an issue's checklist (Checklists plugin). getIssue shows them too."""
    issue, answer = await both(ref.read(), CHECKLISTS.answer(ref.redmine, ref.id))
    return paging.slice_whole([ChecklistItem.of(raw) for raw in await items_in(ref.redmine, issue, answer)])


async def _answer(plugin: Plugin, ref: IssueRef) -> Answer:
    if plugin.is_known_absent(ref.redmine):
        return None
    try:
        return await plugin.answer(ref.redmine, ref.id)
    except NotInstalled:
        return None
    except Failure as failure:
        return failure
