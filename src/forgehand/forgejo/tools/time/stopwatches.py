"""The caller's stopwatch, which turns into tracked time when it is stopped."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Self

from forgehand.core.errors import Conflict, NotFound
from forgehand.core.journal.entries import Action
from forgehand.core.journal.values import Values, as_values
from forgehand.core.operations import Effect, Id, Page, operation
from forgehand.core.records import Record
from forgehand.core.undoing import Stateful
from forgehand.core.writes import Deleted
from forgehand.forgejo.client import Forge, Repo
from forgehand.forgejo.domain.subjects import InRepo, recorded
from forgehand.forgejo.records import moment
from forgehand.forgejo.tools.time.entries import TimeEntry, TrackedTime, spelled, times_of


class RawStopwatch(Record, frozen=True):
    repo_owner_name: str = ""
    repo_name: str = ""
    issue_index: int = 0
    issue_title: str | None = None
    created: datetime | None = None
    seconds: int = 0


@dataclass(frozen=True)
class Stopwatch:
    repository: str
    index: int
    title: str | None
    started: datetime | None
    elapsed: str

    @classmethod
    def of(cls, watch: RawStopwatch) -> Self:
        return cls(
            repository=f"{watch.repo_owner_name}/{watch.repo_name}",
            index=watch.issue_index,
            title=watch.issue_title,
            started=moment(watch.created),
            elapsed=spelled(max(watch.seconds, 0)),
        )


@dataclass(frozen=True)
class RunningWatch(InRepo, Stateful):
    kind: ClassVar[str] = "stopwatch"
    removal: ClassVar[str] = "cancelled"

    index: int

    @property
    def what(self) -> str:
        return f"stopwatch on #{self.index}"

    async def read(self, names: list[str]) -> Values | None:
        watch = await _watch_on(self.repo, self.index)
        return as_values({"started": watch.started}) if watch else None

    async def remove(self, now: Values) -> None:
        await cancel_stopwatch(self.repo, self.index)


@operation(Effect.READ, words="active")
async def list_stopwatches(forge: Forge) -> Page[Stopwatch]:
    """Show my running stopwatch (timer), and the issue that it is on."""
    watches = await _running(forge)
    return Page(watches, len(watches), lambda _: forge.call.again())  # a user has one at most


@operation(Effect.WRITE, words="tracking time")
async def start_stopwatch(repo: Repo, index: Id) -> Stopwatch:
    """Start my stopwatch (timer) on an issue or pull request."""
    await times_of(repo, index)  # explains a missing issue, or time tracking that is off
    # The forge would stop a running one and book its time, silently. That could also affect an issue outside --allow.
    response = await repo.forge.success("user", "stopwatches", page=1, limit=1)
    unfiltered = response.decode(list[RawStopwatch])
    if unfiltered:
        running = Stopwatch.of(unfiltered[0])
        repo.policy.require(running.repository, "Your stopwatch is already running on an issue that")
        cause = f"Your stopwatch is already running on {running.repository}#{running.index}"
        raise Conflict(cause, "Use stop_stopwatch or cancel_stopwatch there first")
    write = repo.write("POST", "issues", index, "stopwatch", "start")
    with recorded(repo, Action.MADE, f"stopwatch on #{index}") as item:
        watch = await write.ensure(lambda: _watch_on(repo, index), "list_stopwatches", otherwise="no stopwatch runs")
        item.found_as(RunningWatch(repo, index).made({"started": watch.started}))
    return watch


@operation(Effect.WRITE, words="tracking", includes=("add_tracked_time",))
async def stop_stopwatch(repo: Repo, index: Id) -> TrackedTime:
    """Stop my stopwatch (timer) on an issue or pull request, and log its time."""
    me = await repo.forge.me()
    before = {entry.id for entry in await times_of(repo, index, user=me)}
    with recorded(repo, Action.MADE, f"tracked time on #{index}") as item:
        item.one_way = "A stopped stopwatch does not run on"
        await _end(repo, index, "POST", "stop")
    for entry in await times_of(repo, index, user=me):
        if entry.id not in before:
            item.found_as(TimeEntry.item_of(repo, index, entry))
            return TrackedTime.of(entry)
    raise Conflict("The stopwatch was stopped, but no time was logged", "Log it with add_tracked_time")


@operation(Effect.DESTRUCTIVE, overwrites=True, one_way="A cancelled stopwatch does not run on")
async def cancel_stopwatch(repo: Repo, index: Id) -> Deleted:
    """Cancel my stopwatch (timer) on an issue or pull request, and discard its time."""
    with recorded(repo, Action.REMOVED, f"stopwatch on #{index}") as item:
        watch = await _end(repo, index, "DELETE", "delete")
        item.before = {"elapsed": watch.elapsed}
    return Deleted(f"stopwatch on #{index}, at {watch.elapsed}")


async def _running(forge: Forge) -> list[Stopwatch]:
    return [Stopwatch.of(watch) for watch in await forge.get_all(RawStopwatch, "user", "stopwatches")]


async def _watch_on(repo: Repo, index: int) -> Stopwatch | None:
    for watch in await _running(repo.forge):
        if watch.repository.casefold() == repo.full_name.casefold() and watch.index == index:
            return watch
    return None


async def _end(repo: Repo, index: int, method: str, action: str) -> Stopwatch:
    watch = await _watch_on(repo, index)
    if watch is None:
        raise NotFound(f"You have no stopwatch on {repo.full_name}#{index}", "list_stopwatches shows where one runs")

    async def has_ended() -> bool:
        return await _watch_on(repo, index) is None

    write = repo.write(method, "issues", index, "stopwatch", action)
    await write.ensure(has_ended, "list_stopwatches", otherwise="the stopwatch still runs")
    return watch
