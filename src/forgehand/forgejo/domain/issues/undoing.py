"""Puts back the fields of an issue or a pull request, and closes a new one."""

from collections.abc import AsyncIterator, Iterable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from datetime import date
from typing import Any, ClassVar

from msgspec import structs

from forgehand.core.errors import NotFound, Unsupported
from forgehand.core.http.seen_texts import body_of
from forgehand.core.journal.entries import Item
from forgehand.core.journal.values import Values, as_value, differing, named, same, without
from forgehand.core.undoing import Undone
from forgehand.core.writes import Fields, Step, save_in_steps
from forgehand.forgejo.domain.deadlines import deadline, due_day
from forgehand.forgejo.domain.issues.blockers import open_blockers
from forgehand.forgejo.domain.issues.events import all_events
from forgehand.forgejo.domain.issues.labels import UsableLabels, exclusive_scope
from forgehand.forgejo.domain.issues.milestones import every_milestone
from forgehand.forgejo.domain.issues.numbering import fetch_issue, fetch_pull, state_of
from forgehand.forgejo.domain.issues.switches import OfIssue
from forgehand.forgejo.domain.logins import assignable
from forgehand.forgejo.effects.tools import PULL_FIELDS
from forgehand.forgejo.records import RawIssue, RawPull

_GONE = {"labels": "was deleted", "assignees": "can no longer be assigned"}


def values_of(issue: RawIssue, names: Iterable[str]) -> dict[str, Any]:
    """Those fields as the journal keeps them."""
    values = {
        "title": issue.title,
        "body": issue.body,
        "state": state_of(issue),
        "labels": [named(label.id, label.name) for label in issue.labels],
        "assignees": [named(user.id, user.login) for user in issue.assignees],
        "milestone": named(issue.milestone.id, issue.milestone.title) if issue.milestone else None,
        "due_date": as_value(due_day(issue.due_date)),
    }
    if isinstance(issue, RawPull):
        values["base"] = issue.base.ref
    return {name: values[name] for name in names}


@dataclass(frozen=True)
class IssueRecord(OfIssue):
    """An issue, or a pull request that was changed as one."""

    kind: ClassVar[str] = "issue"
    removal: ClassVar[str] = "closed"
    area: ClassVar[str] = "issues"

    is_pull: bool = False

    @property
    def what(self) -> str:
        return f"{'pull request' if self.is_pull else 'issue'} #{self.index}"

    def opened(self, issue: RawIssue) -> Item:
        return self.made(values_of(issue, ("title", "body", "state")))

    def locked(self) -> AbstractAsyncContextManager[object]:
        return self.repo.lock("issue", self.index)

    async def fetch(self) -> RawIssue:
        return await fetch_issue(self.repo, self.index)

    async def read(self, names: list[str]) -> Values | None:
        try:
            return values_of(await self.fetch(), [*names, "state"])
        except NotFound:
            return None

    async def _unmake(self, item: Item, now: Values | None, *, dry_run: bool) -> Undone:
        if now and now["state"] == "closed":
            return Undone()
        return await super()._unmake(item, now, dry_run=dry_run)

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        if now["state"] == "merged":
            return "it is merged"
        author = (await self.fetch()).user
        people = [event.user for event in await all_events(self.repo, self.index) if event.user]
        others = {user.login for user in people if author is None or user.id != author.id}
        if others:
            return f"it stays open, since {', '.join(sorted(others))} worked on it"
        if not same(made_with["body"], now["body"]):
            return "it stays open, since its body was edited, and the forge does not tell by whom"
        return await self._why_not_closed()

    async def remove(self, now: Values) -> None:
        await self.restore({"state": "closed"}, now)

    async def _unchange(self, item: Item, now: Values, *, dry_run: bool) -> Undone:
        """What no longer exists is left out on both sides, since its loss is nobody's work on this issue."""
        before, after = dict(item.before), dict(item.after)
        left = []
        for name in differing(item.before, item.after):
            if name in item.restored:
                continue
            if name == "milestone" and await self._gone(name, [after[name]]):
                after[name] = None
            if name in _GONE and isinstance(before[name], list) and isinstance(after[name], list):
                gone = await self._gone(name, without(before[name] + after[name], now[name]))
                lost = without(before[name], after[name])
                left += [f"{name}: {member['name']} {_GONE[name]}" for member in lost if member in gone]
                before[name], after[name] = without(before[name], gone), without(after[name], gone)
        undone = await super()._unchange(structs.replace(item, before=before, after=after), now, dry_run=dry_run)
        undone.left += left
        return undone

    async def obstacles(self, wanted: Values, now: Values) -> dict[str, str]:
        found = {}
        if await self._gone("milestone", [wanted.get("milestone")]):
            found["milestone"] = f"{wanted['milestone']['name']} was deleted"
        if wanted.get("labels") and (rivals := await self._rivals(wanted["labels"])):
            found["labels"] = f"{' and '.join(rivals)} exclude each other"
        if wanted.get("state") == "closed" and (why := await self._why_not_closed()):
            found["state"] = why
        return found

    async def restore(self, wanted: Values, now: Values) -> None:
        names = list(wanted)
        asked = await self._as_named_now(wanted)

        def held(issue: RawIssue) -> Fields:
            return {name: _names(value) for name, value in values_of(issue, names).items()}

        with self.changing({name: now[name] for name in names}, wanted):
            steps = self._steps(wanted, asked)
            what = f"#{self.index} was updated"
            stored: RawIssue = await save_in_steps(steps, asked, self.fetch, what, "get_issue_by_index", fields=held)
        if "body" in wanted:
            self.repo.seen.advance(body_of(self.index), now["body"], stored.body)

    async def _steps(self, wanted: Values, asked: Fields) -> AsyncIterator[Step]:
        """A pull request's base changes only while it is open. Otherwise the state, which may be refused, is last."""
        if self.is_pull and PULL_FIELDS & wanted.keys():  # before the first of several requests
            self.repo.call.denials.require("update_pull_request")
        if "base" in wanted:
            self.repo.call.settings.branch_patterns.require(wanted["base"])
        path = (self.area, self.index)
        state = Step(self.repo.write("PATCH", *path, state=wanted.get("state")), {"state": wanted.get("state")})
        is_state_first = "base" in wanted and wanted.get("state") == "open"
        if is_state_first:
            yield state
        edited = {name: value for name, value in asked.items() if name not in ("state", "labels")}
        if edited:
            yield Step(self.repo.write("PATCH", *path, **await self._request(wanted, edited)), edited)
        if "labels" in wanted:
            ids = [label["id"] for label in wanted["labels"]]
            yield Step(self.repo.write("PUT", *path, "labels", labels=ids), {"labels": asked["labels"]})
        if "state" in wanted and not is_state_first:
            yield state

    async def _request(self, wanted: Values, edited: Fields) -> Fields:
        request = dict(edited)
        if "milestone" in edited:
            request["milestone"] = wanted["milestone"]["id"] if wanted["milestone"] else 0
        if day := request.pop("due_date", None):
            request["due_date"] = await deadline(self.repo, date.fromisoformat(day))
        elif "due_date" in edited:
            request["unset_due_date"] = True
        return request

    async def _as_named_now(self, wanted: Values) -> Fields:
        """Each value by the name that it has now, and "" for none."""

        async def renamed(name: str, value: Any) -> Any:
            if isinstance(value, list):
                return [await renamed(name, member) for member in value]
            if isinstance(value, dict):
                return (await self._existing(name)).get(value["id"], value["name"])
            return value or ""

        return {name: await renamed(name, value) for name, value in wanted.items()}

    async def _gone(self, name: str, references: list[Any]) -> list[Any]:
        references = [reference for reference in references if reference]
        if not references or (name == "labels" and (await self._labels()).refusal):
            return []  # a label that this token cannot list may well exist
        existing = await self._existing(name)
        return [reference for reference in references if reference["id"] not in existing]

    async def _existing(self, name: str) -> dict[int, str]:
        """What the field can hold, by id. Asked once, however many issues are undone."""

        async def load() -> dict[int, str]:
            if name == "labels":
                return {label.id: label.name for label in (await self._labels()).all}
            if name == "assignees":
                return {user.id: user.login for user in await assignable(self.repo)}
            return {milestone.id: milestone.title for milestone in await every_milestone(self.repo)}

        return await self.repo.cached_in_call(("choices", name, self.repo.full_name), load)

    async def _labels(self) -> UsableLabels:
        return await self.repo.cached_in_call(("labels", self.repo.full_name), lambda: UsableLabels.load(self.repo))

    async def _rivals(self, references: list[Any]) -> list[str]:
        """The labels among them that share an exclusive scope."""
        ids = {reference["id"] for reference in references}
        labels = [label for label in (await self._labels()).all if label.id in ids and exclusive_scope(label)]
        scopes = [exclusive_scope(label) for label in labels]
        return [label.name for label in labels if scopes.count(exclusive_scope(label)) > 1]

    async def _why_not_closed(self) -> str | None:
        with suppress(NotFound, Unsupported):  # dependencies are switched off
            if blockers := await open_blockers(self.repo, self.index):
                return f"it cannot be closed before {', '.join(name for name, _ in blockers)}"
        return None


@dataclass(frozen=True)
class PullRecord(IssueRecord):
    kind: ClassVar[str] = "pull request"
    area: ClassVar[str] = "pulls"

    is_pull: bool = True

    async def fetch(self) -> RawIssue:
        return await fetch_pull(self.repo, self.index)

    async def obstacles(self, wanted: Values, now: Values) -> dict[str, str]:
        found = await super().obstacles(wanted, now)
        if "base" in wanted:
            if "open" not in (now["state"], wanted.get("state")):
                found["base"] = f"the pull request is {now['state']}"
            elif not await self.repo.exists("branches", wanted["base"]):
                found["base"] = f"the branch {wanted['base']} was deleted"
        return found


def _names(value: Any) -> Any:
    if isinstance(value, list):
        return [member["name"] for member in value]
    return value["name"] if isinstance(value, dict) else value
