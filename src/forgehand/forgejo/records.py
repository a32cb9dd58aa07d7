"""The forge's records that several areas read. One that only a single area reads is declared there."""

from datetime import UTC, date, datetime

from forgehand.core.records import Empty, Record, origin


class RawUser(Record, frozen=True):
    id: int = 0
    login: str = ""
    full_name: str = ""
    email: str = ""
    visibility: str = ""
    is_admin: bool = False

    @property
    def name(self) -> str:
        return self.login


class RawLabel(Record, frozen=True):
    id: int = 0
    name: str = ""
    color: str = ""
    description: str = ""
    exclusive: bool = False
    is_archived: bool = False


class RawMilestone(Record, frozen=True):
    id: int = 0
    title: str = ""
    description: str = ""
    state: str = ""
    due_on: datetime | None = None
    open_issues: int = 0
    closed_issues: int = 0

    @property
    def name(self) -> str:
        return self.title


class RawAsset(Record, frozen=True):
    """An attachment of an issue, a comment or a release."""

    id: int = 0
    uuid: str = ""
    name: str = ""
    size: int = 0
    type: str = ""
    browser_download_url: str = ""
    created_at: datetime | None = None

    @property
    def origin(self) -> str:
        return origin(None, self.created_at)


class RawRelease(Record, frozen=True):
    id: int = 0
    tag_name: str = ""
    target_commitish: str = ""
    name: str = ""
    body: str = ""
    draft: bool = False
    prerelease: bool = False
    author: RawUser | None = None
    html_url: str = ""
    assets: list[RawAsset] = []
    published_at: datetime | None = None


class RawPermissions(Record, frozen=True):
    admin: bool = False
    push: bool = False
    pull: bool = False


class RawRepository(Record, frozen=True):
    id: int = 0
    name: str = ""
    full_name: str = ""
    owner: RawUser = RawUser()
    description: str = ""
    website: str = ""
    language: str = ""
    topics: list[str] = []
    open_issues_count: int = 0
    open_pr_counter: int = 0
    release_counter: int = 0
    stars_count: int = 0
    forks_count: int = 0
    watchers_count: int = 0
    internal: bool = False
    template: bool = False
    has_pull_requests: bool = False
    default_delete_branch_after_merge: bool = False
    html_url: str = ""
    default_branch: str = ""
    external_wiki: Empty | None = None
    wiki_branch: str = ""
    object_format_name: str = ""
    has_wiki: bool = False
    size: int = 0  # in KiB
    empty: bool = False
    private: bool = False
    archived: bool = False
    mirror: bool = False
    fork: bool = False
    parent: "RawRepository | None" = None
    permissions: RawPermissions = RawPermissions()
    allow_merge_commits: bool = True
    allow_squash_merge: bool = True
    allow_rebase: bool = True
    allow_rebase_explicit: bool = True
    allow_fast_forward_only_merge: bool = True
    default_merge_style: str = ""
    created_at: datetime | None = None
    updated_at: datetime | None = None


class RawHome(Record, frozen=True):
    """How an issue names its repository."""

    id: int = 0
    owner: str = ""
    name: str = ""
    full_name: str = ""


class RawPost(Record, frozen=True):
    """What issues, pull requests and comments share."""

    id: int = 0
    user: RawUser | None = None
    original_author: str = ""
    body: str = ""
    html_url: str = ""
    assets: list[RawAsset] = []
    created_at: datetime | None = None
    updated_at: datetime | None = None

    @property
    def origin(self) -> str:
        return origin(login(self.user), self.created_at)


class RawComment(RawPost, frozen=True):
    issue_url: str = ""
    pull_request_url: str = ""


class RawPullMark(Record, frozen=True):
    """What an issue has if it is a pull request."""

    merged: bool = False
    merged_at: datetime | None = None
    draft: bool = False


class RawIssue(RawPost, frozen=True):
    number: int = 0
    title: str = ""
    state: str = ""
    labels: list[RawLabel] = []
    assignees: list[RawUser] = []
    milestone: RawMilestone | None = None
    comments: int = 0
    due_date: datetime | None = None
    closed_at: datetime | None = None
    is_locked: bool = False
    pin_order: int = 0
    pull_request: RawPullMark | None = None
    repository: RawHome = RawHome()


class RawBranchTip(Record, frozen=True):
    label: str = ""
    ref: str = ""
    sha: str = ""
    repo: RawRepository | None = None


class RawPull(RawIssue, frozen=True):
    head: RawBranchTip = RawBranchTip()
    base: RawBranchTip = RawBranchTip()
    merge_base: str = ""
    draft: bool = False
    mergeable: bool = False
    merged: bool = False
    merged_at: datetime | None = None
    merged_by: RawUser | None = None
    merge_commit_sha: str | None = None
    additions: int | None = None  # a list leaves these three out
    deletions: int | None = None
    changed_files: int | None = None


class RawSignature(Record, frozen=True):
    name: str = ""
    email: str = ""
    date: str = ""  # as text, since a commit may claim any year


class RawCommitDetails(Record, frozen=True):
    message: str = ""
    author: RawSignature = RawSignature()
    committer: RawSignature = RawSignature()


class RawSha(Record, frozen=True):
    sha: str = ""


class RawCommitFile(Record, frozen=True):
    filename: str = ""
    status: str | None = None


class RawCommitStats(Record, frozen=True):
    total: int = 0
    additions: int | None = None
    deletions: int | None = None


class RawCommit(Record, frozen=True):
    sha: str = ""
    html_url: str = ""
    commit: RawCommitDetails = RawCommitDetails()
    author: RawUser | None = None
    committer: RawUser | None = None
    parents: list[RawSha] = []
    files: list[RawCommitFile] = []
    stats: RawCommitStats = RawCommitStats()


class RawBranchCommit(Record, frozen=True):
    id: str = ""
    message: str = ""
    timestamp: str = ""


class RawBranch(Record, frozen=True):
    name: str = ""
    commit: RawBranchCommit = RawBranchCommit()
    protected: bool = False


class RawTagCommit(Record, frozen=True):
    sha: str = ""
    created: str = ""


class RawTag(Record, frozen=True):
    name: str = ""
    id: str = ""  # the sha of the tag's own object, or of the commit if it has none
    message: str = ""
    commit: RawTagCommit = RawTagCommit()


class RawGitRef(Record, frozen=True):
    ref: str = ""
    object: RawSha = RawSha()


def moment(time: datetime | str | None) -> datetime | None:
    """A time from the forge, which writes "never" as year 1 or as the epoch."""
    if isinstance(time, str):
        time = datetime.fromisoformat(time) if time else None
    return time if time and time.year > 1970 else None


def day(time: datetime | None) -> date | None:
    real = moment(time)
    return real.astimezone(UTC).date() if real else None


def login(user: RawUser | None) -> str | None:
    return user.login if user else None
