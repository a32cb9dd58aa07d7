"""Redmine's records that several areas read. One that only a single area reads is declared there."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime

from forgehand.core.records import Record, origin

# Redmine stores a relation in one direction only.
_FROM_OTHER_END = {"blocks": "blocked", "duplicates": "duplicated", "precedes": "follows", "copied_to": "copied_from"}
RELATION_KINDS = ("relates", *_FROM_OTHER_END, *_FROM_OTHER_END.values())

NEVER = datetime.fromtimestamp(0, UTC)  # the default for a time that Redmine always sends


class RawNamed(Record, frozen=True):
    id: int = 0
    name: str = ""


class RawStatus(RawNamed, frozen=True):
    is_closed: bool | None = None  # an issue does not include this before Redmine 5


class RawTracker(RawNamed, frozen=True):
    default_status: RawNamed | None = None
    description: str | None = None
    enabled_standard_fields: list[str] | None = None  # None where Redmine does not tell


class RawEnumeration(RawNamed, frozen=True):
    """A priority, or an activity of spent time."""

    is_default: bool = False
    active: bool = True


class RawQuery(RawNamed, frozen=True):
    is_public: bool = False
    project_id: int | None = None


class RawCustomValue(RawNamed, frozen=True):
    value: str | list[str | None] | None = None
    multiple: bool = False


class RawRole(RawNamed, frozen=True):
    inherited: bool = False


class RawRoleDefinition(RawNamed, frozen=True):
    """The list of roles has only their ids and names."""

    assignable: bool | None = None
    issues_visibility: str | None = None
    permissions: list[str] = []


class RawMembership(Record, frozen=True):
    id: int = 0
    project: RawNamed = RawNamed()
    user: RawNamed | None = None
    group: RawNamed | None = None
    roles: list[RawRole] = []

    @property
    def member(self) -> RawNamed:
        return self.user or self.group or RawNamed()


class RawUser(Record, frozen=True):
    id: int = 0
    login: str = ""
    firstname: str = ""
    lastname: str = ""
    mail: str | None = None
    admin: bool = False
    status: int | None = None
    groups: list[RawNamed] = []
    custom_fields: list[RawCustomValue] = []
    memberships: list[RawMembership] = []

    @property
    def name(self) -> str:
        return f"{self.firstname} {self.lastname}"


class RawProject(RawNamed, frozen=True):
    identifier: str = ""
    description: str = ""
    homepage: str | None = None
    status: int = 0
    is_public: bool = False
    inherit_members: bool = False
    default_version: RawNamed | None = None
    default_assignee: RawNamed | None = None
    parent: RawNamed | None = None
    custom_fields: list[RawCustomValue] = []
    trackers: list[RawNamed] = []
    issue_categories: list[RawNamed] = []
    issue_custom_fields: list[RawNamed] = []
    enabled_modules: list[RawNamed] = []
    time_entry_activities: list[RawNamed] = []


class RawAttachment(Record, frozen=True):
    id: int = 0
    filename: str = ""
    filesize: int = 0
    content_type: str | None = None
    description: str | None = None
    author: RawNamed | None = None
    version: RawNamed | None = None
    created_on: datetime = NEVER

    @property
    def name(self) -> str:
        return self.filename


class RawRelation(Record, frozen=True):
    id: int = 0
    issue_id: int = 0
    issue_to_id: int = 0
    relation_type: str = ""
    delay: int | None = None


class RawDetail(Record, frozen=True):
    """One change that a journal records."""

    property: str = ""
    name: str = ""
    old_value: str | None = None
    new_value: str | None = None
    by_outsider: bool = False  # the client adds this, if either value may be an outsider's text


class RawJournal(Record, frozen=True):
    id: int = 0
    user: RawNamed | None = None
    updated_by: RawNamed | None = None
    notes: str = ""
    private_notes: bool = False
    created_on: datetime = NEVER
    details: list[RawDetail] = []


class RawChangeset(Record, frozen=True):
    revision: str = ""
    user: RawNamed | None = None
    comments: str = ""
    committed_on: datetime | None = None


class RawIssue(Record, frozen=True):
    id: int = 0
    subject: str = ""
    description: str = ""
    project: RawNamed = RawNamed()
    tracker: RawNamed = RawNamed()
    status: RawStatus = RawStatus()
    priority: RawNamed = RawNamed()
    author: RawNamed | None = None
    assigned_to: RawNamed | None = None
    category: RawNamed | None = None
    fixed_version: RawNamed | None = None
    parent: RawNamed | None = None
    is_private: bool = False
    start_date: str | None = None
    due_date: str | None = None
    done_ratio: int = 0
    estimated_hours: float | None = None
    spent_hours: float | None = None
    total_spent_hours: float | None = None
    created_on: datetime = NEVER
    updated_on: datetime = NEVER
    closed_on: datetime | None = None
    custom_fields: list[RawCustomValue] = []
    allowed_statuses: list[RawStatus] | None = None  # None where Redmine does not tell
    attachments: list[RawAttachment] = []
    changesets: list[RawChangeset] = []
    children: list["RawIssue"] = []
    journals: list[RawJournal] = []
    relations: list[RawRelation] = []
    watchers: list[RawNamed] | None = None  # None for a user who may not see them

    @property
    def origin(self) -> str:
        return origin(name_of(self.author), self.created_on)


class RawVersion(RawNamed, frozen=True):
    project: RawNamed = RawNamed()
    status: str = ""
    sharing: str = ""
    due_date: str | None = None
    description: str = ""
    wiki_page_title: str | None = None
    custom_fields: list[RawCustomValue] = []


class RawTimeEntry(Record, frozen=True):
    id: int = 0
    project: RawNamed = RawNamed()
    issue: RawNamed | None = None
    user: RawNamed = RawNamed()
    activity: RawNamed | None = None
    hours: float | str = 0  # Redmine 6.0.0 and 6.0.1 write "3/2"
    comments: str | None = None
    spent_on: str = ""
    created_on: datetime = NEVER
    custom_fields: list[RawCustomValue] = []

    @property
    def origin(self) -> str:
        return origin(self.user.name, self.created_on)


class RawChoice(Record, frozen=True):
    value: str = ""
    label: str | None = None


class RawFieldDefinition(RawNamed, frozen=True):
    """A custom field, as only an administrator is shown it."""

    customized_type: str | None = None
    field_format: str | None = None
    multiple: bool | None = None
    is_required: bool | None = None
    is_filter: bool | None = None
    default_value: str | None = None
    regexp: str | None = None
    possible_values: list[RawChoice] = []
    trackers: list[RawNamed] = []


def name_of(reference: RawNamed | None) -> str | None:
    return reference.name if reference else None


def id_of(reference: RawNamed | None) -> int | None:
    return reference.id if reference else None


def names_of(references: Iterable[RawNamed]) -> list[str]:
    return [reference.name for reference in references]


def relation_from(issue_id: int, relation: RawRelation) -> tuple[str, int]:
    """Its kind and its other end, as that issue sees them."""
    if relation.issue_id == issue_id:
        return relation.relation_type, relation.issue_to_id
    return _FROM_OTHER_END.get(relation.relation_type, relation.relation_type), relation.issue_id


def related_ids(issue: RawIssue, kinds: Collection[str] = RELATION_KINDS) -> set[int]:
    ends = (relation_from(issue.id, relation) for relation in issue.relations)
    return {other for kind, other in ends if kind in kinds}


def count_children(issue: RawIssue) -> int:
    """Counts the subtasks at every depth, including hidden ones."""
    return sum(1 + count_children(child) for child in issue.children)
