"""Every kind of subject that a journal item can name."""

from forgehand.core.undoing import RestRecord, Subject
from forgehand.forgejo.domain.git.branches import BranchRef
from forgehand.forgejo.domain.git.merges import PullMerge
from forgehand.forgejo.domain.git.reverting import Commits
from forgehand.forgejo.tools.git.tags import TagRef
from forgehand.forgejo.tools.labels.undoing import LabelRecord, MilestoneRecord
from forgehand.forgejo.tools.wiki.undoing import WikiEdit

_SUBJECTS: list[type[Subject]] = [
    RestRecord,
    LabelRecord,
    MilestoneRecord,
    BranchRef,
    Commits,
    PullMerge,
    TagRef,
    WikiEdit,
]
KINDS = {subject.kind: subject for subject in _SUBJECTS}
