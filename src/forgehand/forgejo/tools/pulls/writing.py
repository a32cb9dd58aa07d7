"""Opening and changing pull requests."""

import asyncio
import re
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

from forgehand.core.edits import Edit, given_or_edited
from forgehand.core.errors import Conflict, Failure, InvalidInput, NotFound, OutcomeUnknown
from forgehand.core.http.seen_texts import body_of
from forgehand.core.operations import Effect, Id, operation
from forgehand.core.untyped import Json
from forgehand.core.writes import Write, changes, confirm, differences
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.refs import BARE_COMMIT, branch_name
from forgehand.forgejo.domain.issues.fields import IssueFields, stored_fields
from forgehand.forgejo.domain.issues.numbering import fetch_pull, state_of
from forgehand.forgejo.domain.titles import fitting_title
from forgehand.forgejo.records import RawPull
from forgehand.forgejo.tools.pulls.branches import BranchTip, require_head_allowed, require_open
from forgehand.forgejo.tools.pulls.conflicts import conflicting_files, named_files
from forgehand.forgejo.tools.pulls.reviews.requests import resolve_reviewers, set_requested

# The API has no field for it: a draft is a pull whose title starts with one of the instance's prefixes.
_DRAFT_PREFIX = re.compile(r"^((WIP:|\[WIP\])\s*)+", re.IGNORECASE)


@dataclass(frozen=True)
class OpenedPull:
    index: int
    url: str | None
    draft: bool | None
    note: str | None


@dataclass(frozen=True)
class UpdatedPull:
    index: int
    title: str
    state: str
    base: str
    draft: bool


@dataclass(frozen=True)
class UpdatedBranch:
    index: int
    head_sha: str
    previous_sha: str | None = None
    note: str | None = None


@operation(Effect.WRITE, listed=True)
async def create_pull_request(
    repo: Repo,
    title: str,
    head: Annotated[str, "A branch, or owner:branch of a fork"],
    base: str | None = None,
    body: str | None = None,
    draft: bool = False,
    labels: list[str] | None = None,
    reviewers: list[str] | None = None,
) -> OpenedPull:
    """Open a pull request, into the default branch unless base is given."""
    title = await _titled(repo, title, draft or None)
    owner, _, branch = head.strip().rpartition(":")
    is_own = owner.casefold() in ("", repo.owner.casefold())
    head = branch_name(branch) if is_own else f"{owner}:{branch_name(branch)}"
    base = branch_name(base) if base else (await repo.get())["default_branch"]
    if head == base:
        raise InvalidInput(f"head and base are both {head}", "Pass the branch that holds the changes as head")
    if not is_own and repo.policy.is_confined:
        repo.policy.require(await _relative(repo, owner), f"The repository of {head[:200]}")
    me = await repo.forge.me_if_known() if reviewers else None
    branches = asyncio.gather(*(_require_branch(repo, name) for name in ([head, base] if is_own else [base])))
    fields, _ = await asyncio.gather(IssueFields(labels=labels or None).resolve(repo), branches)
    asked_to_review = await resolve_reviewers(repo, reviewers, me) if reviewers else []

    async def send() -> Json:
        request = {"title": title, "body": body, "head": head, "base": base, **fields.request}
        response = await repo.send("POST", "pulls", json={k: v for k, v in request.items() if v is not None})
        if response.status == 409 and (twin := await _open_pull(repo, head, base)):
            cause = f"Pull request #{twin['number']} from {head} into {base} is already open"
            raise Conflict(cause, "Push to its branch, or change it with update_pull_request")
        if response.status == 404 and not is_own and not await _open_pull(repo, head, base):
            cause = f"{owner} has no fork of {repo.full_name} with a branch {branch!r} that this token can see"
            raise NotFound(cause, "Check head")
        if not response.ok:
            raise await repo.failure(response, "pulls")
        created: Json = response.json()
        return created

    async def own() -> RawPull | None:
        found = await _open_pull(repo, head, base)
        return found if found and await repo.forge.may_be_me(found.get("user")) else None

    pull = await Write(send).step("list_repo_pull_requests", own, {"title": title})
    opened = f"Pull request #{pull['number']} was opened"
    if asked_to_review:
        try:
            await set_requested(repo, pull["number"], asked_to_review, requested=True)
        except Failure as failure:
            failure.cause = f"{opened}, but asking for reviews failed: {failure.cause}"
            failure.next_step = "Do not open it again. add_pull_reviewers asks for them"
            raise
    confirm(opened, {"title": title, "body": body, "draft": draft or None} | fields.asked, pull | stored_fields(pull))
    note = f"{head} has no commit that {base} lacks" if pull.get("merge_base") == pull["head"]["sha"] else None
    return OpenedPull(pull["number"], pull.get("html_url"), pull.get("draft") or None, note)


@operation(Effect.WRITE, overwrites=True)
async def update_pull_request(
    repo: Repo,
    index: Id,
    title: str | None = None,
    body: str | None = None,
    edits: Annotated[list[Edit] | None, "Of passages of the body"] = None,
    base: str | None = None,
    state: Literal["open", "closed"] | None = None,
    draft: bool | None = None,
    clear: list[Literal["body"]] | None = None,
    body_sha: Annotated[str | None, "As read: refuse if the body has changed since"] = None,
) -> UpdatedPull:
    """Edit, close, reopen or retarget a pull request, or mark it as a draft or ready for review.

    update_issue sets its labels, assignees and milestone.
    """
    base = base and branch_name(base)
    asked = changes(
        {"title": title, "body": body or edits or None, "base": base, "state": state, "draft": draft}, clear
    )
    async with repo.lock("issue", index):
        pull = await fetch_pull(repo, index)
        old = pull.get("body") or ""
        if "body" in asked and (body_sha or not edits):
            repo.seen.require_unchanged(body_of(index), old, "get_pull_request_by_index", body_sha)
        asked |= {"body": given_or_edited(body, edits, old, "body")} if edits else {}
        pull = await _update(repo, pull, asked)
    if "body" in asked:
        repo.seen.advance(body_of(index), old if edits else None, pull.get("body") or "")
    return UpdatedPull(index, pull["title"], state_of(pull), pull["base"]["ref"], bool(pull.get("draft")))


async def _update(repo: Repo, pull: RawPull, asked: Json) -> RawPull:
    index = pull["number"]
    title, draft, base, state = (asked.get(name) for name in ("title", "draft", "base", "state"))
    if title or draft is not None:  # a new title alone must not make a draft ready
        stays_draft = bool(pull.get("draft") and _DRAFT_PREFIX.match(pull["title"])) or None
        asked["title"] = await _titled(repo, title or pull["title"], stays_draft if draft is None else draft)
    needed = differences(asked, _editable(pull))
    if "state" in needed and pull.get("merged"):
        require_open(pull, "reopen it")
    if base and "base" in needed:
        if state != "open":
            require_open(pull, "change its base")
        await _require_branch(repo, base)

    async def send() -> Any:
        request = {name: asked[name] for name in needed if name != "draft"}
        try:
            return await repo.write("PATCH", "pulls", index, **request).send() if request else pull
        except (Conflict, InvalidInput) as refusal:  # the forge stores field by field, and keeps what came first
            missed = differences(request, _editable(await fetch_pull(repo, index)))
            refusal.cause += f". Stored: {', '.join(name for name in request if name not in missed) or 'nothing'}"
            raise

    now, what = partial(fetch_pull, repo, index), f"Pull request #{index} was updated"
    return await Write(send).save(asked, now, what, "get_pull_request_by_index", _editable)


@operation(Effect.WRITE, overwrites=True)
async def update_pull_request_branch(
    repo: Repo, index: Id, style: Literal["merge", "rebase"] = "merge"
) -> UpdatedBranch:
    """Bring a pull request that is behind up to date: merge its base branch into it, or rebase it on that."""
    pull = await fetch_pull(repo, index)
    require_open(pull, "update its branch")
    require_head_allowed(repo, pull)
    before = pull["head"]["sha"]
    # The pull's own merge_base lags behind a push, and the forge answers 500 when there is nothing to do.
    lacking = {"sha": pull["base"]["sha"], "not": before, "page": 1, "limit": 1}
    if not await repo.get("commits", **lacking, **BARE_COMMIT):
        return UpdatedBranch(index, before, note="It was already up to date")

    async def caught_up() -> str | None:
        now: str = (await fetch_pull(repo, index))["head"]["sha"]
        return None if now == before or await repo.get("commits", **lacking | {"not": now}, **BARE_COMMIT) else now

    async def send() -> str:
        response = await repo.send("POST", "pulls", index, "update", query={"style": style})
        if response.status == 409:
            where = f" in {named_files(files)}" if (files := await conflicting_files(repo, pull)) else ""
            cause = f"Pull request #{index} conflicts with {pull['base']['ref']}{where}, so its branch is unchanged"
            raise Conflict(cause, "Read get_pull_request_conflicts, then call resolve_pull_request_conflicts")
        if not response.ok:
            raise await repo.failure(response, "pulls", index, "update")
        if (now := (await fetch_pull(repo, index))["head"]["sha"]) == before:
            raise OutcomeUnknown("The forge accepted the update, but the branch has not moved")
        return str(now)

    return UpdatedBranch(index, await Write(send).step("get_pull_request_by_index", caught_up), before)


async def _titled(repo: Repo, title: str, draft: bool | None) -> str:
    """The title that makes a pull a draft or ready. None leaves that to the title."""
    title = await fitting_title(repo, title)
    bare = _DRAFT_PREFIX.sub("", title)
    if draft is False:
        return await fitting_title(repo, bare)
    is_added = draft and title == bare
    return await fitting_title(repo, f"WIP: {bare}", "title with its draft prefix") if is_added else title


def _editable(pull: RawPull) -> Json:
    return pull | {"base": pull["base"]["ref"], "draft": bool(pull.get("draft"))}


async def _require_branch(repo: Repo, name: str) -> None:
    if await repo.find("branches", name) is None:
        await repo.get()
        raise NotFound(f"{repo.full_name} has no branch {name!r}", "list_branches shows them")


async def _relative(repo: Repo, owner: str) -> str:
    """The fork, or the parent, that the forge takes `owner:branch` from. It may have any name."""
    about, forks = await asyncio.gather(repo.get(), repo.get_all("forks"))
    names = (found["full_name"] for found in [*forks, about.get("parent")] if found)
    return next((name for name in names if name.casefold().startswith(f"{owner.casefold()}/")), owner)


async def _open_pull(repo: Repo, head: str, base: str) -> RawPull | None:
    """The forge's own look-up by base and head may give a closed one."""
    owner, _, branch = head.rpartition(":")
    pulls: list[RawPull] = await repo.get_all("pulls", state="open")
    for pull in pulls:
        its_owner, _, its_branch = (BranchTip.of(repo, pull["head"]).label or "").rpartition(":")
        if (its_owner.casefold(), its_branch, pull["base"]["ref"]) == (owner.casefold(), branch, base):
            return pull
    return None
