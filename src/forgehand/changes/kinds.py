"""Every kind of subject that a journal item can name."""

from forgehand.core.undoing import RestRecord, Subject
from forgehand.forgejo.tools.labels.undoing import LabelRecord, MilestoneRecord
from forgehand.redmine.tools.issues.writes.notes import TicketNote
from forgehand.redmine.tools.issues.writes.undoing import Ticket

_SUBJECTS: list[type[Subject]] = [
    RestRecord,
    LabelRecord,
    MilestoneRecord,
    Ticket,
    TicketNote,
]
KINDS = {subject.kind: subject for subject in _SUBJECTS}
