"""Every kind of subject that a journal item can name."""

from forgehand.core.undoing import RestRecord, Subject
from forgehand.forgejo.domain.issues.undoing import IssueRecord, PullRecord
from forgehand.forgejo.tools.issues.attention import OwnReaction, Pin, Subscription
from forgehand.forgejo.tools.issues.comment_writes import CommentRecord
from forgehand.forgejo.tools.issues.dependencies import DependencyRecord
from forgehand.forgejo.tools.labels.undoing import LabelRecord, MilestoneRecord
from forgehand.forgejo.tools.pulls.reviews.requests import ReviewRequests
from forgehand.forgejo.tools.pulls.reviews.threads import ThreadResolution
from forgehand.forgejo.tools.pulls.reviews.undoing import ReplyRecord, ReviewRecord
from forgehand.forgejo.tools.pulls.reviews.writing import Dismissal

_SUBJECTS: list[type[Subject]] = [
    RestRecord,
    LabelRecord,
    MilestoneRecord,
    IssueRecord,
    PullRecord,
    CommentRecord,
    OwnReaction,
    Pin,
    Subscription,
    DependencyRecord,
    ReviewRecord,
    ReplyRecord,
    ReviewRequests,
    Dismissal,
    ThreadResolution,
]
KINDS = {subject.kind: subject for subject in _SUBJECTS}
