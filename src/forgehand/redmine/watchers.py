"""Who is told of an issue's changes. Redmine answers 204 whether or not it added someone."""

from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass

from forgehand.core import writes
from forgehand.core.arguments import Id
from forgehand.core.errors import Conflict, InvalidInput, NotFound
from forgehand.core.names import resolve
from forgehand.core.operation import Effect, operation
from forgehand.redmine.client import Json, Redmine
from forgehand.redmine.people import resolve_person

AREA = "issues"


@dataclass(frozen=True)
class Watching:
    issue_id: int
    user: str
    watching: bool | None = None
    unconfirmed: str | None = None


@operation(Effect.WRITE, confined=True)
async def add_issue_watcher(redmine: Redmine, issue_id: Id, user: str) -> Watching:
    """Make a person or group watch an issue, so that they are notified of changes. `user` may be me."""
    issue = await redmine.issue(issue_id)
    person = await resolve_person(redmine, issue["project"]["id"], user)
    write = redmine.request("POST", "issues", issue_id, "watchers", json={"user_id": person["id"]})
    return await _confirmed(redmine, write, issue_id, person, watching=True)


@operation(Effect.WRITE, overwrites=True, confined=True)
async def remove_issue_watcher(redmine: Redmine, issue_id: Id, user: str) -> Watching:
    """Stop a person or group watching an issue (unwatch). `user` may be me."""
    issue = await redmine.issue(issue_id, "watchers")
    person = await _watcher(redmine, issue, user)
    if _watches(issue, person) is False:
        raise NotFound(f"{person['name']} does not watch issue {issue_id}", "getIssue lists its watchers")
    write = redmine.request("DELETE", "issues", issue_id, "watchers", person["id"])
    return await _confirmed(redmine, write, issue_id, person, watching=False)


async def _watcher(redmine: Redmine, issue: Json, typed: str) -> Json:
    with suppress(InvalidInput):  # a watcher need not be a member
        return dict(resolve("watcher", typed, issue.get("watchers", [])))
    return await resolve_person(redmine, issue["project"]["id"], typed)


def _watches(issue: Json, person: Json) -> bool | None:
    """None for a user who may not see the watchers."""
    return any(watcher["id"] == person["id"] for watcher in issue["watchers"]) if "watchers" in issue else None


async def _confirmed(
    redmine: Redmine, write: Awaitable[object], issue_id: int, person: Json, *, watching: bool
) -> Watching:
    async def stored() -> bool | None:
        return _watches(await redmine.issue(issue_id, "watchers"), person)

    async def look() -> bool | None:
        return await stored() is watching or None

    await writes.or_look(write, look, "getIssue")
    now = await stored()
    if now is None:
        why = "Redmine accepted the request, but this user may not see watchers, so it could not be checked"
        return Watching(issue_id, person["name"], unconfirmed=why)
    if now is not watching:
        cause = f"Redmine accepted the request, but {person['name']} {'still watches' if now else 'does not watch'} it"
        raise Conflict(cause, "" if now else "A watcher must be an active account that may see the issue")
    return Watching(issue_id, person["name"], now)
