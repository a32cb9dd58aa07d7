"""What needs the caller's attention on one Redmine."""

import asyncio
from datetime import date

from forgehand.core.errors import Unauthenticated
from forgehand.links.work_items import Candidate, WorkItem, assignment, is_unanswered
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.days import today
from forgehand.redmine.records import RawIssue, id_of

_IN_ACTIVE_PROJECTS = {"project.status": "1"}  # a closed project is read-only


async def work_on(redmine: Redmine) -> list[Candidate]:
    if not redmine.http.token:
        raise Unauthenticated("It needs an API key", redmine.call.how_to_give_token(redmine.http.instance))
    me = await redmine.me()

    async def search(**filters: str) -> list[RawIssue]:
        return await redmine.get_all(RawIssue, "issues", key="issues", status_id="o", **_IN_ACTIVE_PROJECTS, **filters)

    async def awaits_answer(issue_id: int) -> bool:
        """Redmine lists no mentions, and its filters find longer logins too."""
        issue = await redmine.unshown.issue(issue_id, "journals")
        posts = [(id_of(issue.author) == me.id, issue.description)]
        for journal in sorted(issue.journals, key=lambda journal: journal.id):
            if journal.notes:
                posts.append((id_of(journal.user) == me.id, journal.notes))
        return bool(is_unanswered(me.login, posts))

    handle = f"~@{me.login}"
    assigned, in_notes, in_descriptions, priorities, day = await asyncio.gather(
        search(assigned_to_id="me"),
        search(notes=handle),
        search(description=handle),
        lookups.priorities(redmine),
        today(redmine),
    )
    mentioning = {issue.id: issue for issue in (*in_notes, *in_descriptions)}
    mine = {issue.id: issue for issue in assigned}
    ranks = {priority.id: rank for rank, priority in enumerate(priorities)}
    usual = next((ranks[priority.id] for priority in priorities if priority.is_default), 0)

    def item(issue: RawIssue) -> WorkItem:
        number = issue.id
        due = date.fromisoformat(issue.due_date) if issue.due_date else None
        priority = ranks.get(issue.priority.id, usual) - usual
        why = []
        if number in mine:
            why.append(assignment(due, day))
        if priority > 0:
            why.append(issue.priority.name)
        return WorkItem(
            item=f"Redmine #{number}",
            why=why,
            title=issue.subject,
            due=due,
            instance=redmine.address["instance"],
            backend="redmine",
            place=issue.project.name,
            number=number,
            kind="issue",
            url=f"{redmine.http.instance.url}/issues/{number}",
            priority=priority,
        )

    def candidate(issue: RawIssue) -> Candidate:
        found = item(issue)

        async def check() -> list[str]:
            if await awaits_answer(issue.id):
                return ["mentioned", *found.why]
            return found.why

        if issue.id in mentioning:
            return Candidate(found, ("mentioned",), check)
        return Candidate(found)

    return [candidate(issue) for issue in (mentioning | mine).values()]
