"""Reads an issue for a write, together with its project and the caller's roles there.

Only the issue names its project, so those two would cost a round trip of their own. But most writes go to the same
project as the last one, so its requests are sent again beside the issue's. Only which requests to send is remembered,
never an answer. After a wrong guess, the answers are dropped unread.
"""

from dataclasses import dataclass, field

from forgehand.core.parallel import both
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.domain.lookups import rights
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawIssue

_KEPT_SECONDS = 24 * 3600


@dataclass
class _LastWrite:
    project_id: int | None = None
    role_ids: list[int] = field(default_factory=list)


async def issue_and_project(ref: IssueRef, *include: str) -> tuple[RawIssue, Project]:
    """The call then also holds the roles, so that no check of a right waits for a request."""
    redmine, http = ref.redmine, ref.redmine.http
    last = http.shared.kept((http.instance, http.token, "last issue write"), _KEPT_SECONDS, _LastWrite)
    await redmine.cached_in_call("asked ahead", lambda: _ask_ahead(redmine, last))
    issue = await ref.read(*include)
    project, roles = await both(Project.of(redmine, issue), rights.roles_in(redmine, issue.project.id))
    last.project_id = project.id
    last.role_ids = [role.id for role in roles]
    return issue, project


async def _ask_ahead(redmine: Redmine, last: _LastWrite) -> None:
    if last.project_id:
        redmine.ask_ahead("projects", last.project_id, include=lookups.OF_A_PROJECT)
    for role_id in last.role_ids:
        redmine.ask_ahead("roles", role_id)
