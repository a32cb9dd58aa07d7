"""Every kind of subject that a journal item can name."""

from forgehand.core.undoing import RestRecord, Subject
from forgehand.forgejo.tools.labels.undoing import LabelRecord, MilestoneRecord

_SUBJECTS: list[type[Subject]] = [
    RestRecord,
    LabelRecord,
    MilestoneRecord,
]
KINDS = {subject.kind: subject for subject in _SUBJECTS}
