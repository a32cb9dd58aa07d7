"""Reactions, pins and subscriptions: the marks that people put on an issue without changing it."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Self

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.http.connection import Segment
from forgehand.core.names import resolve
from forgehand.core.operations import Effect, Group, Id, Page, Paging, operation
from forgehand.core.untyped import Json
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.numbering import fetch_issue, kind_of
from forgehand.forgejo.records import login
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

    async def reactions(self) -> list[Json]:
        if "comments" in self.path:  # a comment's reactions have no pages
            return list(await self.repo.get(*self.path) or [])
        return await self.repo.get_all(*self.path)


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
        people[raw["content"]].append(login(raw.get("user")) or "someone")
    return paging.slice_whole([Reaction(name, len(by), by) for name, by in people.items()])


@operation(Effect.WRITE, overwrites=True)
async def set_reaction(
    post: Post, reaction: Annotated[str, "Such as +1, heart or eyes"], remove: bool = False
) -> Reacted:
    """React with an emoji to an issue or pull request (index) or a comment, or remove my reaction."""
    repo, typed = post.repo, reaction.strip().strip(":\ufe0f").lower()
    allowed = [{"name": name} for name in (await repo.forge.get("settings", "ui"))["allowed_reactions"]]
    name = resolve("reaction", _SPELLINGS.get(typed, typed), allowed)["name"]
    me = await repo.forge.me()

    async def is_as_asked() -> bool:
        return any((raw["content"], login(raw.get("user"))) == (name, me) for raw in await post.reactions()) != remove

    if not await is_as_asked():
        write = repo.write("DELETE" if remove else "POST", *post.path, content=name)
        await write.ensure(is_as_asked, "list_reactions", otherwise="the reactions are as before")
    return Reacted(name, not remove)


@operation(Effect.WRITE, overwrites=True)
async def pin_issue(repo: Repo, index: Id, pinned: Annotated[bool, "false unpins it"] = True) -> Pinned:
    """Pin an issue or pull request to the top of its list, or unpin it."""

    async def is_as_asked() -> bool:
        return bool((await fetch_issue(repo, index)).get("pin_order")) == pinned

    issue = await fetch_issue(repo, index)
    if bool(issue.get("pin_order")) != pinned:
        # The forge answers a blank 500 when there is no room.
        if pinned and not (await repo.get("new_pin_allowed"))["pull_requests" if kind_of(issue) == "pr" else "issues"]:
            raise Conflict(f"{repo.full_name} has as many pins as the forge allows", "Unpin another first")
        write = repo.write("POST" if pinned else "DELETE", "issues", index, "pin")
        await write.ensure(is_as_asked, "get_issue_by_index", otherwise="the pin is as before")
    return Pinned(index, pinned)


@operation(Effect.WRITE, overwrites=True)
async def subscribe_to_issue(
    repo: Repo, index: Id, subscribed: Annotated[bool, "false unsubscribes"] = True
) -> Subscribed:
    """Subscribe to (watch, follow) an issue or pull request, or unsubscribe and mute its notifications."""
    await fetch_issue(repo, index)
    path = ("issues", index, "subscriptions")
    check = partial(repo.get, *path, "check")

    async def is_as_asked() -> bool:
        return bool((await check())["subscribed"]) == subscribed

    write = repo.write("PUT" if subscribed else "DELETE", *path, await repo.forge.me())
    await write.ensure(is_as_asked, "subscribe_to_issue", otherwise="the subscription is as before")
    return Subscribed(index, subscribed)
