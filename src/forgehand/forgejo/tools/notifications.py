"""The caller's notifications."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Literal, Self

from forgehand.core.errors import InvalidInput, NotFound
from forgehand.core.operations import Effect, Group, Id, Page, Paging, json_only, operation
from forgehand.core.times import Moment
from forgehand.core.untyped import Json, home_of
from forgehand.core.writes import Write
from forgehand.forgejo.client import Api, Forge
from forgehand.forgejo.records import moment


@dataclass(frozen=True)
class Inbox(Group):
    """All notifications, or those of one repository."""

    api: Api

    @classmethod
    def provide(cls, forge: Forge, owner: str | None = None, repo: str | None = None) -> Self:
        if bool(owner) != bool(repo):
            raise InvalidInput("owner and repo go together", "Pass both, or neither for all repositories")
        return cls(forge.repo(owner, repo) if owner and repo else forge)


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
    def of(cls, thread: Json) -> Self:
        subject = thread.get("subject") or {}
        kind, number = (subject.get("type") or "").lower(), (subject.get("url") or "").rpartition("/")[2]
        return cls(
            id=thread["id"],
            state="pinned" if thread.get("pinned") else "unread" if thread.get("unread") else "read",
            repository=home_of(thread) or None,
            kind="pr" if kind == "pull" else kind,
            index=int(number) if kind in ("issue", "pull") and number.isdecimal() else None,
            title=subject.get("title"),
            subject_state=subject.get("state"),
            updated=moment(thread.get("updated_at")),
            url=subject.get("html_url"),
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
    query: Json = {"all": True} if state == "all" else {"status-types": state}
    query["subject-type"] = "pull" if kind == "pr" else kind
    query |= {"since": since and since.isoformat(), "before": before and before.isoformat()}
    api = inbox.api
    if kind != "commit":
        return await api.page("notifications", paging=paging, view=Notification.of, **query)

    def keep(thread: Json) -> bool:  # a forge that no longer has this kind drops the filter
        return Notification.of(thread).kind == kind

    return await api.page_where("notifications", paging=paging, view=Notification.of, keep=keep, **query)


@operation(Effect.READ)
async def get_notification(forge: Forge, notification_id: Id) -> Notification:
    """Get one notification, without marking it as read."""
    if thread := await forge.find("notifications", "threads", notification_id):
        return Notification.of(thread)
    raise NotFound(f"There is no notification {notification_id}", "list_notifications shows the ids", status=404)


@operation(Effect.WRITE)
async def mark_notification_read(forge: Forge, notification_id: Id) -> Notification:
    """Mark one notification as read. A pinned one stays pinned."""
    before = await get_notification(forge, notification_id)
    if before.state != "unread":
        return before

    path, read = ("notifications", "threads", notification_id), partial(get_notification, forge, notification_id)
    write = Write(lambda: forge.request("PATCH", *path, query={"to-status": "read"})).unanswered()
    return await write.save({"state": "read"}, read, f"Notification {notification_id} was changed", "get_notification")


@operation(Effect.WRITE)
async def mark_all_notifications_read(inbox: Inbox) -> Marked:
    """Mark all my unread notifications as read, in all repositories or in one."""
    only_unread: Json = {"status-types": "unread"}

    api = inbox.api

    async def unread() -> dict[int, str]:
        threads = await api.get_all("notifications", **only_unread)
        return {thread["id"]: home_of(thread) for thread in threads}

    async def write() -> None:
        names = set(waiting.values())
        homes = [api.forge.repo(*name.split("/")) for name in names] if api.policy.is_confined else [api]
        for home in homes:
            await home.request("PUT", "notifications", query={**only_unread, "to-status": "read"})

    async def are_read() -> bool:
        return waiting.keys().isdisjoint(await unread())

    if waiting := await unread():
        await Write(write).ensure(are_read, "list_notifications", otherwise="some are still unread")
    return Marked(len(waiting))
