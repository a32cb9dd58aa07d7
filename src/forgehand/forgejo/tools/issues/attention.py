"""Reactions, pins and subscriptions: the marks that people put on an issue without changing it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.http.connection import Segment
from forgehand.core.journal.values import Values
from forgehand.core.names import resolve_name
from forgehand.core.operations import Effect, Group, Id, Page, Paging, operation
from forgehand.core.records import Record
from forgehand.core.writes import Write
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.comments import parent_of
from forgehand.forgejo.domain.issues.numbering import below, fetch_issue, kind_of
from forgehand.forgejo.domain.issues.switches import Switch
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
    index: int
    comment_id: int | None

    @classmethod
    async def provide(cls, repo: Repo, index: Id | None = None, comment_id: Id | None = None) -> Self:
        if comment_id:
            _, parent = parent_of(await fetch_comment(repo, comment_id, index))
            return cls(repo, parent, comment_id)
        if not index:
            raise InvalidInput("Neither index nor comment_id is given", "Pass one")
        await fetch_issue(repo, index)
        return cls(repo, index, None)

    @property
    def path(self) -> tuple[Segment, ...]:
        if self.comment_id:
            return ("issues", "comments", self.comment_id, "reactions")
        return ("issues", self.index, "reactions")

    async def reactions(self) -> list[RawReaction]:
        if self.comment_id:  # a comment's reactions are not paged
            return await self.repo.get(list[RawReaction], *self.path)
        return await self.repo.get_all(RawReaction, *self.path)


@dataclass(frozen=True)
class OwnReaction(Switch):
    kind: ClassVar[str] = "reaction"
    field: ClassVar[str] = "present"
    check_with: ClassVar[str] = "list_reactions"

    comment_id: int | None
    name: str

    @property
    def what(self) -> str:
        comment = f"comment {self.comment_id} of " if self.comment_id else ""
        return f"reaction {self.name} on {comment}#{self.index}"

    @property
    def post(self) -> Post:
        return Post(self.repo, self.index, self.comment_id)

    async def is_on(self) -> bool:
        me = await self.repo.forge.me()
        return any(raw.content == self.name and login(raw.user) == me for raw in await self.post.reactions())

    async def request(self, *, on: bool) -> Write:
        return self.repo.write("POST" if on else "DELETE", *self.post.path, content=self.name)


@dataclass(frozen=True)
class Pin(Switch):
    kind: ClassVar[str] = "pin"
    field: ClassVar[str] = "pinned"
    check_with: ClassVar[str] = "get_issue_by_index"

    @property
    def what(self) -> str:
        return f"pin of #{self.index}"

    async def is_on(self) -> bool:
        return _is_pinned(await fetch_issue(self.repo, self.index))

    async def request(self, *, on: bool) -> Write:
        return self.repo.write("POST" if on else "DELETE", "issues", self.index, "pin")

    async def obstacles(self, wanted: Values, now: Values) -> dict[str, str]:
        if wanted[self.field]:
            await _require_room_for_pin(self.repo, await fetch_issue(self.repo, self.index))
        return {}


@dataclass(frozen=True)
class Subscription(Switch):
    kind: ClassVar[str] = "issue subscription"
    field: ClassVar[str] = "subscribed"
    check_with: ClassVar[str] = "subscribe_to_issue"

    @property
    def what(self) -> str:
        return f"subscription to #{self.index}"

    async def is_on(self) -> bool:
        return (await self.repo.get(RawSubscription, "issues", self.index, "subscriptions", "check")).subscribed

    async def request(self, *, on: bool) -> Write:
        me = await self.repo.forge.me()
        return self.repo.write("PUT" if on else "DELETE", "issues", self.index, "subscriptions", me)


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
    own = OwnReaction(repo, post.index, post.comment_id, name)
    if await own.is_on() == remove:
        await own.turn(on=not remove, was_on=remove)
    return Reacted(name, not remove)


@operation(Effect.WRITE, overwrites=True)
async def pin_issue(repo: Repo, index: Id, pinned: Annotated[bool, "false unpins it"] = True) -> Pinned:
    """Pin an issue or pull request to the top of its list, or unpin it."""
    issue = await fetch_issue(repo, index)
    if _is_pinned(issue) != pinned:
        if pinned:
            await _require_room_for_pin(repo, issue)
        await Pin(repo, index).turn(on=pinned, was_on=not pinned)
    return Pinned(index, pinned)


@operation(Effect.WRITE, overwrites=True, words="unwatch")
async def subscribe_to_issue(
    repo: Repo, index: Id, subscribed: Annotated[bool, "false unsubscribes"] = True
) -> Subscribed:
    """Subscribe to (watch, follow) an issue or pull request, or unsubscribe and mute its notifications."""
    subscription = Subscription(repo, index)
    was_on = await below(repo, "issue", index, subscription.is_on())
    await subscription.turn(on=subscribed, was_on=was_on)
    return Subscribed(index, subscribed)


def _is_pinned(issue: RawIssue) -> bool:
    return issue.pin_order != 0


async def _require_room_for_pin(repo: Repo, issue: RawIssue) -> None:
    """The forge answers a blank 500 when there is no room."""
    room = await repo.get(RawPinRoom, "new_pin_allowed")
    has_room = room.pull_requests if kind_of(issue) == "pr" else room.issues
    if not has_room:
        raise Conflict(f"{repo.full_name} has as many pins as the forge allows", "Unpin another first")
