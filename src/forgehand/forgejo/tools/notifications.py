"""The caller's notifications."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, ClassVar, Literal, Self

from forgehand.core.errors import InvalidInput, NotFound
from forgehand.core.journal.entries import Action, Item
from forgehand.core.journal.values import Values
from forgehand.core.operations import Effect, Group, Id, Page, Paging, json_only, operation
from forgehand.core.records import Record
from forgehand.core.times import Moment
from forgehand.core.undoing import Stateful, Subject, Undone
from forgehand.core.writes import Fields
from forgehand.forgejo.client import Api, Forge
from forgehand.forgejo.records import moment

_ONLY_UNREAD: Fields = {"status-types": "unread"}


class RawRepositoryName(Record, frozen=True):
    full_name: str = ""


class RawSubject(Record, frozen=True):
    type: str = ""
    url: str = ""
    title: str | None = None
    state: str | None = None
    html_url: str | None = None


class RawThread(Record, frozen=True):
    id: int = 0
    pinned: bool = False
    unread: bool = False
    repository: RawRepositoryName = RawRepositoryName()
    subject: RawSubject = RawSubject()
    updated_at: datetime | None = None

    @property
    def state(self) -> str:
        if self.pinned:
            return "pinned"
        return "unread" if self.unread else "read"


@dataclass(frozen=True)
class Inbox(Group):
    """All notifications, or those of one repository."""

    api: Api

    @classmethod
    def provide(cls, forge: Forge, owner: str | None = None, repo: str | None = None) -> Self:
        if bool(owner) != bool(repo):
            raise InvalidInput("owner and repo go together", "Pass both, or neither for all repositories")
        if owner and repo:
            return cls(forge.repo(owner, repo))
        return cls(forge)


@dataclass(frozen=True)
class Notification:
    id: int
    state: str
    repository: str | None
    kind: str
    index: int | None
    title: str | None
    subject_state: str | None
    updated: datetime | None
    url: str | None = json_only()

    @classmethod
    def of(cls, thread: RawThread) -> Self:
        subject = thread.subject
        kind = subject.type.lower()
        if kind == "pull":
            kind = "pr"
        number = subject.url.rpartition("/")[2]
        has_index = kind in ("issue", "pr") and number.isdecimal()
        return cls(
            id=thread.id,
            state=thread.state,
            repository=thread.repository.full_name or None,
            kind=kind,
            index=int(number) if has_index else None,
            title=subject.title,
            subject_state=subject.state,
            updated=moment(thread.updated_at),
            url=subject.html_url,
        )


@dataclass(frozen=True)
class Marked:
    marked_read: int


@dataclass(frozen=True)
class Thread(Stateful):
    kind: ClassVar[str] = "notification"

    forge: Forge
    notification_id: int

    @property
    def what(self) -> str:
        return f"notification {self.notification_id}"

    @property
    def url(self) -> str:
        return f"{self.forge.page_of([])}/notifications"

    async def read(self, names: list[str]) -> Values | None:
        thread = await self.forge.find(RawThread, "notifications", "threads", self.notification_id)
        return vars(Notification.of(thread)) if thread else None

    async def restore(self, wanted: Values, now: Values) -> None:
        await self.mark(wanted["state"], now)

    async def mark(self, state: str, old: Values) -> Notification:
        path = ("notifications", "threads", self.notification_id)
        write = self.forge.write_request("PATCH", *path, query={"to-status": state})
        read = partial(get_notification, self.forge, self.notification_id)
        what = f"Notification {self.notification_id} was changed"
        with self.changing({"state": old["state"]}, {"state": state}) as item:
            item.place = old["repository"]
            return await write.save({"state": state}, read, what, "get_notification")


@dataclass(frozen=True)
class MarkedThreads(Subject):
    """The notifications that one request marked as read."""

    kind: ClassVar[str] = "notifications"

    forge: Forge
    ids: list[int]

    @property
    def what(self) -> str:
        return "notifications"

    @property
    def url(self) -> str:
        return f"{self.forge.page_of([])}/notifications"

    async def undo(self, item: Item, *, dry_run: bool) -> Undone:
        marking = Item(Action.CHANGED, self.what, before={"state": "unread"}, after={"state": "read"})
        undone = Undone()
        count = 0
        for id_ in self.ids:
            thread = Thread(self.forge, id_)
            one = await thread.undo(marking, dry_run=dry_run)
            undone.left += [f"{thread.what}: {why}" for why in one.left]
            count += bool(one.restored)
        if count:
            undone.did = f"{count} marked as unread"
        return undone


@operation(Effect.READ, includes=("get_notification",))
async def list_notifications(
    inbox: Inbox,
    paging: Paging,
    state: Literal["unread", "read", "pinned", "all"] = "unread",
    kind: Literal["issue", "pr", "commit", "repository"] | None = None,
    since: Moment | None = None,
    before: Moment | None = None,
) -> Page[Notification]:
    """List my notifications (inbox), unread by default, from all repositories or from one."""
    query: dict[str, Any] = {"all": True} if state == "all" else {"status-types": state}
    query["subject-type"] = "pull" if kind == "pr" else kind
    if since:
        query["since"] = since.isoformat()
    if before:
        query["before"] = before.isoformat()
    api = inbox.api
    if kind != "commit":
        return await api.page(RawThread, "notifications", paging=paging, view=Notification.of, **query)

    def keep(thread: RawThread) -> bool:  # a forge that no longer has this kind ignores the filter
        return Notification.of(thread).kind == kind

    return await api.page_where(RawThread, "notifications", paging=paging, view=Notification.of, keep=keep, **query)


@operation(Effect.READ, words="thread", includes=("list_notifications",))
async def get_notification(forge: Forge, notification_id: Id) -> Notification:
    """Get one notification, without marking it as read."""
    if thread := await forge.find(RawThread, "notifications", "threads", notification_id):
        return Notification.of(thread)
    raise NotFound(f"There is no notification {notification_id}", "list_notifications shows the ids", status=404)


@operation(Effect.WRITE, words="dismiss")
async def mark_notification_read(forge: Forge, notification_id: Id) -> Notification:
    """Mark one notification as read. A pinned one stays pinned."""
    before = await get_notification(forge, notification_id)
    if before.state != "unread":
        return before
    return await Thread(forge, notification_id).mark("read", vars(before))


@operation(Effect.WRITE, words="clear inbox", includes=("mark_notification_read",))
async def mark_all_notifications_read(inbox: Inbox) -> Marked:
    """Mark all my unread notifications as read, in all repositories or in one."""
    api = inbox.api.unnoted
    waiting = await api.get_all(RawThread, "notifications", **_ONLY_UNREAD)
    if waiting and not api.policy.is_confined:
        await _mark_all(api, [thread.id for thread in waiting])
    else:  # under --allow each repository is marked on its own, since one request for all would reach beyond it
        for name in sorted({thread.repository.full_name for thread in waiting}):
            ids = [thread.id for thread in waiting if thread.repository.full_name == name]
            await _mark_all(api.forge.repo(*name.split("/")), ids)
    return Marked(len(waiting))


async def _mark_all(scope: Api, ids: list[int]) -> None:
    async def still_unread() -> set[int]:
        return set(ids) & {thread.id for thread in await scope.get_all(RawThread, "notifications", **_ONLY_UNREAD)}

    write = scope.write_request("PUT", "notifications", query={**_ONLY_UNREAD, "to-status": "read"})
    what = "Notifications were marked as read"
    with MarkedThreads(scope.forge, ids).changing({"unread": len(ids)}, {"unread": 0}):
        await write.save(_count_unread(set()), still_unread, what, "list_notifications", fields=_count_unread)


def _count_unread(ids: set[int]) -> Fields:
    return {"the number still unread": len(ids)}
