"""The caller's notifications."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, Literal, Self

from forgehand.core.errors import InvalidInput, NotFound
from forgehand.core.operations import Effect, Group, Id, Page, Paging, json_only, operation
from forgehand.core.records import Record
from forgehand.core.times import Moment
from forgehand.core.writes import Fields, Step, save_in_steps
from forgehand.forgejo.client import Api, Forge
from forgehand.forgejo.records import moment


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


@operation(Effect.READ)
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


@operation(Effect.READ, words="thread")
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

    write = forge.write_request("PATCH", "notifications", "threads", notification_id, query={"to-status": "read"})
    read = partial(get_notification, forge, notification_id)
    return await write.save({"state": "read"}, read, f"Notification {notification_id} was changed", "get_notification")


@operation(Effect.WRITE, words="clear inbox")
async def mark_all_notifications_read(inbox: Inbox) -> Marked:
    """Mark all my unread notifications as read, in all repositories or in one."""
    api = inbox.api
    only_unread: Fields = {"status-types": "unread"}
    waiting = await api.get_all(RawThread, "notifications", **only_unread)
    if not waiting:
        return Marked(0)
    ids = {thread.id for thread in waiting}
    none_left = _count_unread(set())

    async def still_unread() -> set[int]:
        return ids & {thread.id for thread in await api.get_all(RawThread, "notifications", **only_unread)}

    async def steps() -> AsyncIterator[Step]:
        for scope in _allowed_scopes(api, waiting):
            write = scope.write_request("PUT", "notifications", query={**only_unread, "to-status": "read"})
            yield Step(write, none_left)

    what = "Notifications were marked as read"
    await save_in_steps(steps(), none_left, still_unread, what, "list_notifications", fields=_count_unread)
    return Marked(len(ids))


def _allowed_scopes(api: Api, threads: list[RawThread]) -> list[Api]:
    """Under --allow each repository is marked on its own, since one request for all would reach beyond it."""
    if not api.policy.is_confined:
        return [api]
    names = sorted({thread.repository.full_name for thread in threads})
    return [api.forge.repo(*name.split("/")) for name in names]


def _count_unread(ids: set[int]) -> Fields:
    return {"the number still unread": len(ids)}
