"""An issue's watchers. Redmine answers 204 whether or not it added someone."""

from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from forgehand.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from forgehand.core.http.responses import Response
from forgehand.core.journal.values import Values, withheld
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, operation
from forgehand.core.undoing import Stateful
from forgehand.core.writes import Write, found_after_loss
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.domain.lookups.people import resolve_person
from forgehand.redmine.records import RawIssue, RawNamed


@dataclass(frozen=True)
class Watching:
    issue_id: int
    user: str
    watching: bool | None = None
    unconfirmed: str | None = None


@dataclass(frozen=True)
class Watcher(Stateful):
    kind: ClassVar[str] = "redmine watcher"

    redmine: Redmine
    issue_id: int
    user_id: int
    name: str

    @property
    def what(self) -> str:
        return f"watcher {self.name} of issue #{self.issue_id}"

    @property
    def url(self) -> str:
        return self.redmine.page_of(("issues", self.issue_id))

    async def read(self, names: list[str]) -> Values:
        watching = _watches(await self.redmine.issue(self.issue_id, "watchers"), RawNamed(self.user_id))
        if watching is None:
            raise Forbidden("This user may no longer see its watchers")
        return {"watching": watching}

    async def restore(self, wanted: Values, now: Values) -> None:
        await self.set(was=now["watching"], watching=wanted["watching"])

    async def set(self, *, was: bool | None, watching: bool) -> Watching:
        path = ("issues", self.issue_id, "watchers")
        if watching:
            write = self.redmine.write_request("POST", *path, json={"user_id": self.user_id})
        else:
            write = self.redmine.write_request("DELETE", *path, self.user_id)
        person = RawNamed(self.user_id, self.name)
        with self.changing({"watching": withheld("unseen") if was is None else was}, {"watching": watching}) as item:
            if was is None:
                item.kind, item.one_way = None, "This user may not see who watched the issue before"
            return await _confirmed(self.redmine, write, self.issue_id, person, watching=watching)


@operation(Effect.WRITE, words="ticket subscribe follow")
async def add_issue_watcher(ref: IssueRef, user: str) -> Watching:
    """Make a person or group watch an issue, so that they are notified of changes. `user` may be me."""
    issue = await ref.read("watchers")
    person = await resolve_person(ref.redmine, issue.project.id, user)
    return await Watcher(ref.redmine, ref.id, person.id, person.name).set(was=_watches(issue, person), watching=True)


@operation(Effect.WRITE, overwrites=True, words="ticket unsubscribe")
async def remove_issue_watcher(ref: IssueRef, user: str) -> Watching:
    """Stop a person or group watching an issue (unwatch). `user` may be me."""
    issue = await ref.read("watchers")
    person = await _watcher(ref.redmine, issue, user)
    if _watches(issue, person) is False:
        raise NotFound(f"{person.name} does not watch issue {ref.id}", "getIssue lists its watchers")
    return await Watcher(ref.redmine, ref.id, person.id, person.name).set(was=_watches(issue, person), watching=False)


async def _watcher(redmine: Redmine, issue: RawIssue, typed: str) -> RawNamed:
    with suppress(InvalidInput):  # a watcher need not be a member
        return resolve("watcher", typed, issue.watchers or [])
    return await resolve_person(redmine, issue.project.id, typed)


def _watches(issue: RawIssue, person: RawNamed) -> bool | None:
    """None for a user who may not see the watchers."""
    if issue.watchers is None:
        return None
    return any(watcher.id == person.id for watcher in issue.watchers)


async def _confirmed(redmine: Redmine, write: Write, issue_id: int, person: RawNamed, *, watching: bool) -> Watching:
    as_asked = Watching(issue_id, person.name, watching)

    async def stored() -> bool | None:
        return _watches(await redmine.issue(issue_id, "watchers"), person)

    async def check(response: Response) -> Watching:
        now = await stored()
        if now is None:
            why = "Redmine accepted the request, but this user may not see watchers, so it could not be checked"
            return Watching(issue_id, person.name, unconfirmed=why)
        if now is watching:
            return as_asked
        if now:
            raise Conflict(f"Redmine accepted the request, but {person.name} still watches it", "")
        cause = f"Redmine accepted the request, but {person.name} does not watch it"
        raise Conflict(cause, "A watcher must be an active account that may see the issue")

    async def if_as_asked() -> Watching | None:
        return as_asked if await stored() is watching else None

    return await write.checked_by(check, lambda lost: found_after_loss(lost, if_as_asked, "getIssue"))
