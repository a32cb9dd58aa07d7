"""An issue's checklist, which the Checklists plugin keeps."""

from forgehand.core.http.responses import Response
from forgehand.core.records import Record, converted
from forgehand.redmine.audience.plugins import PluginTexts
from forgehand.redmine.audience.screening import Json
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.plugins.asking import Plugin
from forgehand.redmine.records import RawIssue

CHECKLISTS = Plugin("Checklists", "checklists", "view_checklists")
EDITING = "edit_checklists"
TICKING = ("done_checklists", EDITING)

# Whoever may tick an item can also reword it through the API.
_TEXTS = PluginTexts(CHECKLISTS.permission, TICKING, titles=("subject",))


class RawItem(Record, frozen=True):
    id: int = 0
    subject: str = ""
    is_done: bool = False
    is_section: bool = False
    position: int = 0
    created_at: str = ""

    @property
    def name(self) -> str:
        return self.subject


async def checklist_of(redmine: Redmine, issue: RawIssue) -> list[RawItem]:
    return await items_in(redmine, issue, await CHECKLISTS.answer(redmine, issue.id))


async def items_in(redmine: Redmine, issue: RawIssue, answer: Response) -> list[RawItem]:
    """In their order, noted and screened."""
    records = answer.decode(list[Json], "checklists")
    what = f"the checklist of #{issue.id}"
    await _TEXTS.note(redmine.unshown, records, what, issue.project, is_private=issue.is_private)
    return converted(list[RawItem], records)
