"""The open issues that already have a new issue's subject."""

import re

from forgehand.core.names import is_same_name
from forgehand.core.parallel import if_available
from forgehand.core.writes import Fields
from forgehand.redmine.api import PAGE_CAP
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawIssue


async def open_with_subject(project: Project, subject: str) -> list[int]:
    """Those of that project alone. Empty if they cannot be looked up."""
    redmine = project.redmine.unshown
    if "listIssues" in redmine.call.denials:
        return []
    # Redmine has no filter for an equal subject. Whole words cannot be taken for its syntax, and the URL stays short.
    words = re.findall(r"\w{2,20}", subject)[:5]
    query: Fields = {"status_id": "o", "subproject_id": "!*", "sort": "id:desc", "limit": PAGE_CAP}
    if words:
        query = {**query, "subject": f"~{' '.join(words)}"}
    found = await if_available(redmine.get(list[RawIssue], *project.path, "issues", key="issues", **query))
    return sorted(issue.id for issue in found or [] if is_same_name(issue.subject, subject))
