"""Every kind of subject that a journal item can name."""

from forgehand.core.undoing import RestRecord, Subject
from forgehand.forgejo.domain.git.branches import BranchRef
from forgehand.forgejo.domain.git.merges import PullMerge
from forgehand.forgejo.domain.git.reverting import Commits
from forgehand.forgejo.domain.issues.undoing import IssueRecord, PullRecord
from forgehand.forgejo.tools.attachments.files import AttachmentRecord
from forgehand.forgejo.tools.ci.variables import CiVariable
from forgehand.forgejo.tools.git.tags import TagRef
from forgehand.forgejo.tools.issues.attention import OwnReaction, Pin, Subscription
from forgehand.forgejo.tools.issues.comment_writes import CommentRecord
from forgehand.forgejo.tools.issues.dependencies import DependencyRecord
from forgehand.forgejo.tools.labels.undoing import LabelRecord, MilestoneRecord
from forgehand.forgejo.tools.notifications import MarkedThreads, Thread
from forgehand.forgejo.tools.people.collaborators import NewCollaborator
from forgehand.forgejo.tools.people.teams import NewTeam, TeamAccess
from forgehand.forgejo.tools.protection.branches import BranchRule
from forgehand.forgejo.tools.pulls.reviews.requests import ReviewRequests
from forgehand.forgejo.tools.pulls.reviews.threads import ThreadResolution
from forgehand.forgejo.tools.pulls.reviews.undoing import ReplyRecord, ReviewRecord
from forgehand.forgejo.tools.pulls.reviews.writing import Dismissal
from forgehand.forgejo.tools.releases import ReleaseSubject
from forgehand.forgejo.tools.repos.writing import RepoSettings
from forgehand.forgejo.tools.time.entries import TimeEntry
from forgehand.forgejo.tools.time.stopwatches import RunningWatch
from forgehand.forgejo.tools.webhooks.hooks import Hook
from forgehand.forgejo.tools.wiki.undoing import WikiEdit
from forgehand.redmine.tools.attachments.undoing import IssueAttachment, ProjectAttachment, WikiAttachment
from forgehand.redmine.tools.groups import GroupSubject
from forgehand.redmine.tools.issues.plugins.saving import ChecklistEntry, StoryPoints
from forgehand.redmine.tools.issues.watchers import Watcher
from forgehand.redmine.tools.issues.writes.notes import TicketNote
from forgehand.redmine.tools.issues.writes.relations import RelationSubject
from forgehand.redmine.tools.issues.writes.undoing import Ticket
from forgehand.redmine.tools.news import NewsRecord
from forgehand.redmine.tools.projects.categories import CategoryRecord
from forgehand.redmine.tools.projects.members import Membership
from forgehand.redmine.tools.projects.status import ProjectStatus
from forgehand.redmine.tools.projects.undoing import ProjectRecord, VersionRecord
from forgehand.redmine.tools.time.writing import TimeRecord
from forgehand.redmine.tools.wiki.undoing import WikiSubject

_SUBJECTS: list[type[Subject]] = [
    RestRecord,
    LabelRecord,
    MilestoneRecord,
    BranchRef,
    Commits,
    PullMerge,
    TagRef,
    WikiEdit,
    AttachmentRecord,
    ReleaseSubject,
    Thread,
    MarkedThreads,
    CiVariable,
    TimeEntry,
    RunningWatch,
    NewCollaborator,
    NewTeam,
    TeamAccess,
    BranchRule,
    RepoSettings,
    Hook,
    CategoryRecord,
    ChecklistEntry,
    StoryPoints,
    GroupSubject,
    IssueAttachment,
    Membership,
    NewsRecord,
    ProjectAttachment,
    ProjectRecord,
    ProjectStatus,
    RelationSubject,
    TimeRecord,
    VersionRecord,
    Watcher,
    WikiAttachment,
    WikiSubject,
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
    Ticket,
    TicketNote,
]
KINDS = {subject.kind: subject for subject in _SUBJECTS}
