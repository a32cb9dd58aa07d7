"""What waits for the caller on one Redmine."""

import asyncio
from datetime import date

from forgehand.core.errors import Unauthenticated
from forgehand.core.parallel import gather_limited
from forgehand.links.work_items import WorkItem, assignment, is_unanswered
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.days import today
from forgehand.redmine.records import RawIssue

_IN_ACTIVE_PROJECTS = {"project.status": "1"}  # a closed project is read-only


async def work_on(redmine: Redmine) -> list[WorkItem]:
    if not redmine.http.token:
        raise Unauthenticated("It needs an API key", redmine.call.how_to_give_token(redmine.http.instance))
    me = await redmine.me()

    async def search(**filters: str) -> list[RawIssue]:
        return await redmine.get_all("issues", key="issues", status_id="o", **_IN_ACTIVE_PROJECTS, **filters)

    async def awaits_answer(issue_id: int) -> bool:
        """Redmine lists no mentions, and its filters find longer logins too."""
        issue = await redmine.issue(issue_id, "journals")
        notes = (journal for journal in sorted(issue["journals"], key=lambda one: one["id"]) if journal.get("notes"))
        posts = [(issue["author"], issue.get("description")), *((one.get("user", {}), one["notes"]) for one in notes)]
        return bool(is_unanswered(me["login"], ((user.get("id") == me["id"], text) for user, text in posts)))

    handle = f"~@{me['login']}"
    assigned, in_notes, in_descriptions, priorities, day = await asyncio.gather(
        search(assigned_to_id="me"),
        search(notes=handle),
        search(description=handle),
        lookups.priorities(redmine),
        today(redmine),
    )
    naming = {issue["id"]: issue for issue in (*in_notes, *in_descriptions)}
    waits = dict(zip(naming, await gather_limited(awaits_answer, naming), strict=True))
    mine = {issue["id"]: issue for issue in assigned}
    ranks = {priority["id"]: rank for rank, priority in enumerate(priorities)}
    usual = next((ranks[priority["id"]] for priority in priorities if priority.get("is_default")), 0)

    def item(issue: RawIssue) -> WorkItem:
        number, due = issue["id"], date.fromisoformat(typed) if (typed := issue.get("due_date")) else None
        priority = ranks.get(issue["priority"]["id"], usual) - usual
        why = ["mentioned"] * waits.get(number, False) + [assignment(due, day)] * (number in mine)
        return WorkItem(
            item=f"Redmine #{number}",
            why=why + [issue["priority"]["name"]] * (priority > 0),
            title=issue["subject"],
            due=due,
            instance=redmine.address["instance"],
            backend="redmine",
            place=issue["project"]["name"],
            number=number,
            kind="issue",
            url=f"{redmine.http.instance.url}/issues/{number}",
            priority=priority,
        )

    return [item(issue) for number, issue in (naming | mine).items() if number in mine or waits[number]]
