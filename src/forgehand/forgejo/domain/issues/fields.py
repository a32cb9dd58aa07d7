"""The fields that issues and pull requests share, by name. The forge silently drops those that cannot be set."""

import asyncio
from dataclasses import dataclass
from typing import Any

from forgehand.core.errors import Forbidden, looking_up
from forgehand.core.journal.values import named
from forgehand.core.operations import Group
from forgehand.core.parallel import both
from forgehand.core.times import Day
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.deadlines import deadline, due_day
from forgehand.forgejo.domain.issues.labels import UsableLabels, label_names
from forgehand.forgejo.domain.issues.milestones import every_milestone, milestone_title, resolve_milestone
from forgehand.forgejo.domain.logins import assignable, logins, resolve_assignees
from forgehand.forgejo.records import RawIssue


@dataclass(frozen=True)
class ResolvedFields:
    request: dict[str, Any]  # for the body of a request: label ids, logins, a milestone's id, an instant
    asked: dict[str, Any]  # the same, as `stored_fields` will show it
    values: dict[str, Any]  # the same, as the journal keeps it


@dataclass(frozen=True)
class IssueFields(Group):
    labels: list[str] | None = None
    assignees: list[str] | None = None
    milestone: str | None = None
    due_date: Day | None = None

    @property
    def by_name(self) -> dict[str, object]:
        return {
            "labels": self.labels,
            "assignees": self.assignees,
            "milestone": self.milestone,
            "due_date": self.due_date,
        }

    async def resolve(self, repo: Repo) -> ResolvedFields:
        """Refuses whatever the forge would drop. A field that was not given appears in no part of the result."""
        given = [name for name, value in self.by_name.items() if value]
        resolved = ResolvedFields({}, {}, {})

        async def add(name: str) -> None:
            with looking_up(name):
                resolved.request[name], resolved.asked[name], resolved.values[name] = await self._resolved(repo, name)

        adding = asyncio.gather(*(add(name) for name, value in self.by_name.items() if value is not None))
        await both(require_triage(repo, given), adding)
        return resolved

    async def _resolved(self, repo: Repo, name: str) -> tuple[object, object, object]:
        """The field's value for the request, the value that should then be stored, and that for the journal."""
        if name == "labels" and self.labels:
            usable = await UsableLabels.load(repo, self.labels)
            labels = usable.resolve_together(self.labels)
            references = [named(label.id, label.name) for label in labels]
            return [label.id for label in labels], [label.name for label in labels], references
        if name == "assignees" and self.assignees:
            people = await resolve_assignees(repo, self.assignees)
            return logins(people), logins(people), [named(user.id, user.login) for user in people]
        if name == "milestone" and self.milestone:
            milestone = resolve_milestone(self.milestone, await every_milestone(repo))
            return milestone.id, milestone.title, named(milestone.id, milestone.title)
        if name == "due_date" and self.due_date:
            return await deadline(repo, self.due_date), self.due_date, self.due_date.isoformat()
        return [], [], []


def stored_fields(issue: RawIssue) -> dict[str, Any]:
    return {
        "labels": label_names(issue),
        "assignees": logins(issue.assignees),
        "milestone": milestone_title(issue),
        "due_date": due_day(issue.due_date),
    }


async def may_triage(repo: Repo) -> bool:
    """False if the caller clearly has only read access. If the token cannot check, the stored result decides."""
    try:
        about = await repo.about()
        if about.permissions.push:
            return True
        # A team may write issues without writing code. Its members can be assigned.
        me = await repo.forge.me_if_known()
        people = logins(await assignable(repo))
        return me is None or me in people
    except Forbidden:
        return True


async def require_triage(repo: Repo, fields: list[str]) -> None:
    if fields and not await may_triage(repo):
        cause = f"Setting {', '.join(fields)} needs write access to {repo.full_name}. Nothing was stored"
        raise Forbidden(cause, "Leave that out, or ask for the right")
