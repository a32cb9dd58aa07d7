"""Time spent on issues and pull requests."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Annotated, ClassVar, Self

from forgehand.core.errors import Forbidden, InvalidInput, NotFound
from forgehand.core.http.connection import Segment
from forgehand.core.journal.entries import Action, Item
from forgehand.core.journal.values import Values
from forgehand.core.operations import Effect, Group, Id, Page, Paging, json_only, operation
from forgehand.core.records import Record, origin
from forgehand.core.times import Moment, Span
from forgehand.core.undoing import Stateful
from forgehand.core.writes import Deleted
from forgehand.forgejo.client import Forge, Repo
from forgehand.forgejo.domain.issues.fields import may_triage
from forgehand.forgejo.domain.issues.numbering import below, of_tracker
from forgehand.forgejo.domain.logins import resolve_person
from forgehand.forgejo.domain.subjects import InRepo, recorded
from forgehand.forgejo.records import RawHome, RawRepository, moment


class RawTimedIssue(Record, frozen=True):
    number: int | None = None
    title: str | None = None
    repository: RawHome = RawHome()


class RawTrackedTime(Record, frozen=True):
    id: int = 0
    time: int = 0  # in seconds
    user_name: str | None = None
    created: datetime | None = None
    issue: RawTimedIssue = RawTimedIssue()

    @property
    def origin(self) -> str:
        return origin(self.user_name, self.created)


def spelled(seconds: int) -> str:
    amounts = {"h": seconds // 3600, "m": seconds // 60 % 60, "s": seconds % 60}
    return "".join(f"{amount}{unit}" for unit, amount in amounts.items() if amount) or "0s"


@dataclass(frozen=True)
class TrackedTime:
    id: int
    repository: str | None
    index: int | None
    title: str | None
    user: str | None
    duration: str
    created: datetime | None
    seconds: int = json_only()

    @classmethod
    def of(cls, entry: RawTrackedTime, *, with_repository: bool = False) -> Self:
        issue = entry.issue
        return cls(
            id=entry.id,
            repository=issue.repository.full_name if with_repository else None,
            index=issue.number,
            title=issue.title,
            user=entry.user_name,
            duration=spelled(entry.time),
            created=moment(entry.created),
            seconds=entry.time,
        )


@dataclass(frozen=True)
class Period(Group):
    since: Moment | None = None
    before: Moment | None = None

    @property
    def query(self) -> dict[str, str]:
        bounds = {"since": self.since, "before": self.before}
        return {name: time.isoformat() for name, time in bounds.items() if time}


async def times_of(repo: Repo, index: int | None, **query: str | None) -> list[RawTrackedTime]:
    async def read(*path: Segment) -> list[RawTrackedTime]:
        reading = repo.get_all(RawTrackedTime, *path, **query)
        return await of_tracker(repo, "enable_time_tracker", "time tracking", reading)

    if index:
        return await below(repo, "issue", index, read("issues", index, "times"))
    return await read("times")


@dataclass(frozen=True)
class TimeEntry(InRepo, Stateful):
    kind: ClassVar[str] = "tracked time"

    index: int
    time_id: int

    @classmethod
    def item_of(cls, repo: Repo, index: int, entry: RawTrackedTime) -> Item:
        return cls(repo, index, entry.id).made(_values([entry]))

    @property
    def what(self) -> str:
        return f"tracked time {self.time_id} on #{self.index}"

    @property
    def url(self) -> str:
        return self.repo.page_of(["issues", self.index])

    async def read(self, names: list[str]) -> Values | None:
        entries = await _with_id(self.repo, self.index, self.time_id)
        return _values(entries) if entries else None

    async def remove(self, now: Values) -> None:
        await delete_tracked_time(self.repo, self.index, self.time_id)


@operation(Effect.READ, words="entries", includes=("list_my_tracked_times",))
async def list_tracked_times(
    repo: Repo, period: Period, paging: Paging, index: Id | None = None, user: str | None = None
) -> Page[TrackedTime]:
    """List the time spent in a repository, or on one issue or pull request, with the total hours."""
    if user:
        user = await resolve_person(repo, user)
    entries = await times_of(repo, index, user=user, **period.query)
    note = _total(entries)
    if not user and not await may_triage(repo):
        note += ". Without write access, only your own entries are shown"
    return replace(paging.slice([TrackedTime.of(entry) for entry in entries]), note=note)


@operation(Effect.READ, words="entries", includes=("list_tracked_times",))
async def list_my_tracked_times(forge: Forge, period: Period, paging: Paging) -> Page[TrackedTime]:
    """List the time that I logged in all repositories, with the total hours: my timesheet."""
    entries = await forge.get_all(RawTrackedTime, "user", "times", **period.query)
    rows = [TrackedTime.of(entry, with_repository=True) for entry in entries]
    return replace(paging.slice(rows), note=_total(entries))


@operation(Effect.WRITE, words="hours record")
async def add_tracked_time(
    repo: Repo, index: Id, duration: Span, user: Annotated[str | None, "Whose time, if not mine"] = None
) -> TrackedTime:
    """Log time spent on an issue or pull request."""
    seconds = int(duration.total_seconds())
    if seconds < 1:
        raise InvalidInput("The duration is zero", "Pass one such as 1h30")
    if user:
        user = await resolve_person(repo, user)
    if user and user != await repo.forge.me_if_known() and not await _is_admin(repo):
        cause = f"Only an administrator of {repo.full_name} can log time for {user}: the forge would book it to you"
        raise Forbidden(cause, "Leave user out, or ask them to log it")
    asked = {"time": seconds, "user_name": user or await repo.forge.me_if_known()}
    write = repo.write("POST", "issues", index, "times", time=seconds, user_name=user)
    write = write.making(partial(TimeEntry.item_of, repo, index))
    entries = partial(times_of, repo, index)
    stored = await write.add(
        asked, entries, lambda new: f"tracked time {new.id}", "list_tracked_times", answer=RawTrackedTime
    )
    return TrackedTime.of(stored)


@operation(Effect.DESTRUCTIVE, overwrites=True, words="remove", one_way="Deleted time can only be logged anew")
async def delete_tracked_time(repo: Repo, index: Id, time_id: Id) -> Deleted:
    """Delete one entry of time logged on an issue or pull request."""
    entries = await _with_id(repo, index, time_id)
    if not entries:  # the forge would check only the id
        raise NotFound(f"#{index} has no tracked time {time_id}", "list_tracked_times shows the ids")
    return await _delete(repo, index, entries, time_id)


@operation(
    Effect.DESTRUCTIVE,
    overwrites=True,
    words="clear",
    one_way="Deleted time can only be logged anew",
    includes=("delete_tracked_time",),
)
async def reset_tracked_time(repo: Repo, index: Id) -> Deleted:
    """Delete all the time that I logged on an issue or pull request. Other people's stays."""
    entries = await times_of(repo, index, user=await repo.forge.me())
    if not entries:
        raise NotFound(f"You have no time tracked on #{index}", "list_tracked_times shows whose there is")
    return await _delete(repo, index, entries)


async def _delete(repo: Repo, index: int, entries: list[RawTrackedTime], *time_id: int) -> Deleted:
    async def left() -> set[int]:
        stored = {entry.id for entry in await times_of(repo, index)}
        return {entry.id for entry in entries if entry.id in stored}

    what = f"{_sum(entries)} of {entries[0].user_name} on #{index}"
    path: tuple[Segment, ...] = ("issues", index, "times", *time_id)
    with recorded(repo, Action.REMOVED, what, before=_values(entries)):
        return await repo.delete(*path, what=what, check_with="list_tracked_times", find=left)


async def _with_id(repo: Repo, index: int, time_id: int) -> list[RawTrackedTime]:
    return [entry for entry in await times_of(repo, index) if entry.id == time_id]


def _values(entries: list[RawTrackedTime]) -> Values:
    return {"duration": _sum(entries), "user": entries[0].user_name}


async def _is_admin(repo: Repo) -> bool:
    return (await repo.get(RawRepository)).permissions.admin


def _sum(entries: list[RawTrackedTime]) -> str:
    return spelled(sum(entry.time for entry in entries))


def _total(entries: list[RawTrackedTime]) -> str:
    return f"Total: {_sum(entries)}"
