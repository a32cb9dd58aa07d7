"""Every kind of subject that a journal item can name."""

from forgehand.core.undoing import RestRecord, Subject
from forgehand.forgejo.tools.labels.undoing import LabelRecord, MilestoneRecord
from forgehand.redmine.tools.attachments.undoing import IssueAttachment, ProjectAttachment, WikiAttachment
from forgehand.redmine.tools.groups import GroupSubject
from forgehand.redmine.tools.issues.watchers import Watcher
from forgehand.redmine.tools.issues.writes.relations import RelationSubject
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
    CategoryRecord,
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
]
KINDS = {subject.kind: subject for subject in _SUBJECTS}
