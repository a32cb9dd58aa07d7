"""Reactions, pins and subscriptions: the marks that people put on an issue without changing it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Annotated, Self

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.http.connection import Segment
from forgehand.core.names import resolve_name
from forgehand.core.operations import Effect, Group, Id, Page, Paging, operation
from forgehand.core.records import Record
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.numbering import fetch_issue, kind_of
from forgehand.forgejo.records import RawIssue, RawUser, login
from forgehand.forgejo.tools.issues.comments import fetch_comment

_SPELLINGS = {
    **dict.fromkeys(("👍", "thumbsup", "thumbs_up", "thumbs up", "like", "1"), "+1"),
    **dict.fromkeys(("👎", "thumbsdown", "thumbs_down", "thumbs down"), "-1"),
    "😄": "laugh",
    "🎉": "hooray",
    "tada": "hooray",
    "😕": "confused",
    "❤": "heart",
    "🚀": "rocket",
    "👀": "eyes",
}


class RawReaction(Record, frozen=True):
    content: str = ""
    user: RawUser | None = None


class RawUiSettings(Record, frozen=True):
    allowed_reactions: list[str] = []


class RawPinRoom(Record, frozen=True):
    """Whether one more of each kind can be pinned."""

    issues: bool = False
    pull_requests: bool = False


class RawSubscription(Record, frozen=True):
    subscribed: bool = False


@dataclass(frozen=True)
class Post(Group):
    """An issue, a pull request or a comment."""

    repo: Repo
    path: tuple[Segment, ...]

    @classmethod
    async def provide(cls, repo: Repo, index: Id | None = None, comment_id: Id | None = None) -> Self:
        if comment_id:
            await fetch_comment(repo, comment_id, index)
            return cls(repo, ("issues", "comments", comment_id, "reactions"))
        if not index:
            raise InvalidInput("Neither index nor comment_id is given", "Pass one")
        await fetch_issue(repo, index)
        return cls(repo, ("issues", index, "reactions"))

    async def reactions(self) -> list[RawReaction]:
        if "comments" in self.path:  # a comment's reactions are not paged
            return await self.repo.get(list[RawReaction], *self.path)
        return await self.repo.get_all(RawReaction, *self.path)


@dataclass(frozen=True)
class Reaction:
    reaction: str
    count: int
    by: list[str]


@dataclass(frozen=True)
class Reacted:
    reaction: str
    present: bool


@dataclass(frozen=True)
class Pinned:
    index: int
    pinned: bool


@dataclass(frozen=True)
class Subscribed:
    index: int
    subscribed: bool


@operation(Effect.READ)
async def list_reactions(post: Post, paging: Paging) -> Page[Reaction]:
    """List the emoji reactions (thumbs up, votes) on an issue or pull request (index) or a comment."""
    people = defaultdict(list)
    for raw in await post.reactions():
        people[raw.content].append(login(raw.user) or "someone")
    return paging.slice_whole([Reaction(name, len(by), by) for name, by in people.items()])


@operation(Effect.WRITE, overwrites=True, words="add thumbs upvote")
async def set_reaction(
    post: Post, reaction: Annotated[str, "Such as +1, heart or eyes"], remove: bool = False
) -> Reacted:
    """React with an emoji to an issue or pull request (index) or a comment, or remove my reaction."""
    repo = post.repo
    typed = reaction.strip().strip(":\ufe0f").lower()
    settings = await repo.forge.get(RawUiSettings, "settings", "ui")
    name = resolve_name("reaction", _SPELLINGS.get(typed, typed), settings.allowed_reactions)
    me = await repo.forge.me()

    async def is_as_asked() -> bool:
        is_present = any(raw.content == name and login(raw.user) == me for raw in await post.reactions())
        return is_present != remove

    if not await is_as_asked():
        method = "DELETE" if remove else "POST"
        write = repo.write(method, *post.path, content=name)
        await write.ensure(is_as_asked, "list_reactions", otherwise="the reactions are as before")
    return Reacted(name, not remove)


@operation(Effect.WRITE, overwrites=True)
async def pin_issue(repo: Repo, index: Id, pinned: Annotated[bool, "false unpins it"] = True) -> Pinned:
    """Pin an issue or pull request to the top of its list, or unpin it."""

    async def is_as_asked() -> bool:
        return _is_pinned(await fetch_issue(repo, index)) == pinned

    issue = await fetch_issue(repo, index)
    if _is_pinned(issue) != pinned:
        if pinned:
            await _require_room_for_pin(repo, issue)
        method = "POST" if pinned else "DELETE"
        write = repo.write(method, "issues", index, "pin")
        await write.ensure(is_as_asked, "get_issue_by_index", otherwise="the pin is as before")
    return Pinned(index, pinned)


@operation(Effect.WRITE, overwrites=True, words="unwatch")
async def subscribe_to_issue(
    repo: Repo, index: Id, subscribed: Annotated[bool, "false unsubscribes"] = True
) -> Subscribed:
    """Subscribe to (watch, follow) an issue or pull request, or unsubscribe and mute its notifications."""
    await fetch_issue(repo, index)
    path = ("issues", index, "subscriptions")

    async def is_as_asked() -> bool:
        subscription = await repo.get(RawSubscription, *path, "check")
        return subscription.subscribed == subscribed

    method = "PUT" if subscribed else "DELETE"
    write = repo.write(method, *path, await repo.forge.me())
    await write.ensure(is_as_asked, "subscribe_to_issue", otherwise="the subscription is as before")
    return Subscribed(index, subscribed)


def _is_pinned(issue: RawIssue) -> bool:
    return issue.pin_order != 0


async def _require_room_for_pin(repo: Repo, issue: RawIssue) -> None:
    """The forge answers a blank 500 when there is no room."""
    room = await repo.get(RawPinRoom, "new_pin_allowed")
    has_room = room.pull_requests if kind_of(issue) == "pr" else room.issues
    if not has_room:
        raise Conflict(f"{repo.full_name} has as many pins as the forge allows", "Unpin another first")
