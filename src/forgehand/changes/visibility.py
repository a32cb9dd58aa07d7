"""Which of their own items a caller may see: those inside --allow whose target the instance still lets them read."""

import re
from collections.abc import Awaitable, Sequence
from typing import Any
from urllib.parse import unquote

from forgehand.core.client import Client
from forgehand.core.errors import Forbidden, NotFound
from forgehand.core.journal.entries import Action, Item
from forgehand.core.parallel import gather_limited
from forgehand.core.records import Empty
from forgehand.forgejo.client import Forge, Repo
from forgehand.forgejo.tools.wiki.storing import WIKI_KIND
from forgehand.redmine.audience.noting import Noting
from forgehand.redmine.client import Redmine
from forgehand.redmine.tools.issues.writes.notes import TicketNote
from forgehand.redmine.tools.projects.status import ProjectStatus

# A team may lose one part of a repository and keep the rest. Each route here is refused without that part.
_PROBES = {"issues": "milestones", "labels": "milestones", "milestones": "milestones", "pulls": "pulls"}
_PROBES |= {"releases": "releases", "contents": "tags", "branches": "tags", "tags": "tags"}
_PROBES |= {route: route for route in ("hooks", "branch_protections", "actions/secrets", "actions/variables")}
_MOST_RENAMES = 3  # the forge redirects once for the owner and once for the repository


async def readable(client: Client, items: Sequence[Item]) -> list[bool]:
    verdicts = iter(await _readable(client, [item for item in items if item.requests]))
    return [next(verdicts) if item.requests else _is_hold_visible(client, item) for item in items]


def _is_hold_visible(client: Client, item: Item) -> bool:
    """A held write has sent nothing, and its item names only a public place."""
    allowlist = client.call.settings.allowlist
    backend = client.http.instance.backend
    place = item.what.removesuffix(client.label("")).split()[-1]
    return not allowlist.confines(backend) or allowlist.admits(backend, place)


async def _readable(client: Client, items: Sequence[Item]) -> list[bool]:
    if isinstance(client, Forge):
        return await gather_limited(lambda item: _on_forge(client, item), items)
    assert isinstance(client, Redmine)
    numbers = [_ticket_of(item) for item in items]
    visible = {issue.id for issue in await client.issues_by_id(filter(None, numbers))}

    async def check(position: int) -> bool:
        if numbers[position]:
            return numbers[position] in visible and await _is_note_visible(client, items[position])
        return await _on_redmine(client, items[position])

    return await gather_limited(check, range(len(items)))


async def _on_forge(forge: Forge, item: Item) -> bool:
    """An item in a repository that was renamed is given the new name, so that its undo finds it."""
    if item.place is None:
        return not forge.policy.is_confined and await _outside_repositories(forge, item)
    for _ in range(_MOST_RENAMES):
        if not forge.policy.allows(item.place):
            return False
        repo = forge.repo(*item.place.split("/", 1))
        if await _in_repository(repo, item):
            return True
        new_name = await repo.new_name()
        if new_name is None:
            return False
        item.address = _moved(item.address, item.place, new_name)
        item.place = new_name
    return False


async def _in_repository(repo: Repo, item: Item) -> bool:
    route = re.search(r"/api/v1/repos/[^/]+/[^/]+/((?:actions/)?\w+)", item.requests[0])
    probe = _PROBES.get(route[1]) if route else None
    if item.kind == WIKI_KIND:
        probe = "wiki/pages"
    elif item.requests[0].startswith("push"):
        probe = _PROBES["contents"]

    async def ask() -> bool:
        if probe is None:
            return await _succeeds(repo.about())
        paging = {} if probe == "branch_protections" else {"page": 1, "limit": 1}
        return await _succeeds(repo.success(*probe.split("/"), **paging))

    return await repo.cached_in_call(("readable", repo.full_name, probe), ask)


async def _outside_repositories(forge: Forge, item: Item) -> bool:
    """Where there is no organisation or team to ask for, the token must at least still be good."""
    found = re.search(r"/api/v1/(orgs|teams)/([^/]+)(/?)", item.requests[0])
    path = ["user"]
    if found and (found[3] or item.action is not Action.REMOVED):
        path = [found[1], unquote(found[2])]

    async def ask() -> bool:
        return await _succeeds(forge.success(*path)) or path == ["user"]  # a bad token raises

    return await forge.cached_in_call(("readable", *path), ask)


def _moved(address: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    moved = dict(address)
    if address.get("repo") == old:
        moved["repo"] = new
    path = address.get("path")
    if isinstance(path, list) and path[:3] == ["repos", *old.split("/")]:
        moved["path"] = ["repos", *new.split("/"), *path[3:]]
    return moved


async def _on_redmine(redmine: Redmine, item: Item) -> bool:
    place = item.place
    if item.action is Action.PREPARED:  # an upload has no place, and the item that attaches it tells of it
        return False
    if place is None:
        await redmine.me()  # which refuses a revoked key
        item.is_private = True
        return not redmine.policy.is_confined
    is_gone = item.counts and re.fullmatch(r"DELETE /projects/[^/]+", item.requests[0])
    # Even an administrator cannot read an archived project.
    if is_gone or (item.kind == ProjectStatus.kind and (await redmine.me()).admin):
        item.is_private = True
        return redmine.policy.allows(place)

    async def ask() -> bool:
        if not await _succeeds(redmine.get(Empty, "projects", place)):
            return False
        await Noting(redmine.unshown).projects({place: None})
        return True

    return await redmine.cached_in_call(("readable", place), ask)


async def _is_note_visible(redmine: Redmine, item: Item) -> bool:
    """An edited note may be another person's private one, which needs a right of its own."""
    if item.kind != TicketNote.kind or item.action is not Action.CHANGED:
        return True
    issue = await redmine.issue(item.address["issue_id"], "journals")
    return any(journal.id == item.address["journal_id"] for journal in issue.journals)


def _ticket_of(item: Item) -> int | None:
    """The Redmine issue that the item is or belongs to. It may be hidden in a project that is not."""
    if "issue_id" in item.address:
        return int(item.address["issue_id"])
    found = re.search(r" /issues/(\d+)(\.json|/)", item.requests[0])
    if found is None:
        return item.issue_id
    if item.action is Action.REMOVED and found[2] == ".json":
        return None
    return int(found[1])


async def _succeeds(reading: Awaitable[object]) -> bool:
    try:
        await reading
    except (Forbidden, NotFound):
        return False
    return True
