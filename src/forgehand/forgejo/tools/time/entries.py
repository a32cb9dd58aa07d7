"""Time spent on issues and pull requests."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Annotated, Self

from forgehand.core.errors import Forbidden, InvalidInput, NotFound
from forgehand.core.operations import Effect, Group, Id, Page, Paging, json_only, operation
from forgehand.core.times import Moment, Span
from forgehand.core.untyped import Json
from forgehand.core.writes import Deleted
from forgehand.forgejo.client import Forge, Repo
from forgehand.forgejo.domain.issues.fields import may_triage
from forgehand.forgejo.domain.issues.numbering import below, of_tracker
from forgehand.forgejo.domain.logins import resolve_person
from forgehand.forgejo.records import moment


def spelled(seconds: int) -> str:
    parts = zip((seconds // 3600, seconds // 60 % 60, seconds % 60), "hms", strict=True)
    return "".join(f"{amount}{unit}" for amount, unit in parts if amount) or "0s"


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
    def of(cls, entry: Json, *, placed: bool = False) -> Self:
        issue = entry.get("issue") or {}
        return cls(
            id=entry["id"],
            repository=(issue.get("repository") or {}).get("full_name") if placed else None,
            index=issue.get("number"),
            title=issue.get("title"),
            user=entry.get("user_name"),
            duration=spelled(entry["time"]),
            created=moment(entry.get("created")),
            seconds=entry["time"],
        )


@dataclass(frozen=True)
class Period(Group):
    since: Moment | None = None
    before: Moment | None = None

    @property
    def query(self) -> Json:
        return {name: time.isoformat() for name, time in vars(self).items() if time}


async def times_of(repo: Repo, index: int | None, **query: str | None) -> list[Json]:
    path = ("issues", index, "times") if index else ("times",)
    entries = of_tracker(repo, "enable_time_tracker", "time tracking", repo.get_all(*path, **query))
    return await (below(repo, "issue", index, entries) if index else entries)


@operation(Effect.READ)
async def list_tracked_times(
    repo: Repo, period: Period, paging: Paging, index: Id | None = None, user: str | None = None
) -> Page[TrackedTime]:
    """List the time spent in a repository, or on one issue or pull request, with the total hours."""
    entries = await times_of(repo, index, user=user and await resolve_person(repo, user), **period.query)
    caveat = "" if user or await may_triage(repo) else ". Without write access, only your own entries are shown"
    return replace(paging.slice([TrackedTime.of(entry) for entry in entries]), note=_total(entries) + caveat)


@operation(Effect.READ)
async def list_my_tracked_times(forge: Forge, period: Period, paging: Paging) -> Page[TrackedTime]:
    """List the time that I logged in all repositories, with the total hours: my timesheet."""
    entries = await forge.get_all("user", "times", **period.query)
    return replace(paging.slice([TrackedTime.of(entry, placed=True) for entry in entries]), note=_total(entries))


@operation(Effect.WRITE)
async def add_tracked_time(
    repo: Repo, index: Id, duration: Span, user: Annotated[str | None, "Whose time, if not mine"] = None
) -> TrackedTime:
    """Log time spent on an issue or pull request."""
    seconds = int(duration.total_seconds())
    if seconds < 1:
        raise InvalidInput("The duration is zero", "Pass one such as 1h30")
    user = user and await resolve_person(repo, user)
    if user and user != await repo.forge.me_if_known() and not await _is_admin(repo):
        cause = f"Only an administrator of {repo.full_name} can log time for {user}: the forge would book it to you"
        raise Forbidden(cause, "Leave user out, or ask them to log it")
    asked = {"time": seconds, "user_name": user or await repo.forge.me_if_known()}
    write = repo.write("POST", "issues", index, "times", time=seconds, user_name=user)
    entries = partial(times_of, repo, index)
    stored = await write.add(asked, entries, lambda new: f"tracked time {new['id']}", "list_tracked_times")
    return TrackedTime.of(stored)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def delete_tracked_time(repo: Repo, index: Id, time_id: Id) -> Deleted:
    """Delete one entry of time logged on an issue or pull request."""
    entries = [entry for entry in await times_of(repo, index) if entry["id"] == time_id]
    if not entries:  # the forge would look at the id alone
        raise NotFound(f"#{index} has no tracked time {time_id}", "list_tracked_times shows the ids")
    return await _delete(repo, index, entries, time_id)


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def reset_tracked_time(repo: Repo, index: Id) -> Deleted:
    """Delete all the time that I logged on an issue or pull request. Other people's stays."""
    entries = await times_of(repo, index, user=await repo.forge.me())
    if not entries:
        raise NotFound(f"You have no time tracked on #{index}", "list_tracked_times shows whose there is")
    return await _delete(repo, index, entries)


async def _delete(repo: Repo, index: int, entries: list[Json], *time_id: int) -> Deleted:
    async def left() -> set[int]:
        return {entry["id"] for entry in await times_of(repo, index)} & {entry["id"] for entry in entries}

    what = f"{_sum(entries)} of {entries[0].get('user_name')} on #{index}"
    return await repo.delete("issues", index, "times", *time_id, what=what, check_with="list_tracked_times", find=left)


async def _is_admin(repo: Repo) -> bool:
    return bool(((await repo.get()).get("permissions") or {}).get("admin"))


def _sum(entries: list[Json]) -> str:
    return spelled(sum(entry["time"] for entry in entries))


def _total(entries: list[Json]) -> str:
    return f"Total: {_sum(entries)}"
