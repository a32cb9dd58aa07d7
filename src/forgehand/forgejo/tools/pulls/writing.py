"""Opening and changing pull requests."""

import asyncio
import re
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

from forgehand.core.edits import Edit
from forgehand.core.errors import Conflict, Failure, InvalidInput, NotFound, OutcomeUnknown
from forgehand.core.http.responses import Response
from forgehand.core.http.seen_texts import body_of
from forgehand.core.journal.entries import Outcome
from forgehand.core.operations import Effect, Id, operation
from forgehand.core.privacy.restoring import given_or_edited
from forgehand.core.records import Empty
from forgehand.core.writes import Fields, Write, changes, confirm, differences, found_after_loss
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.recording import STAYS_MERGED, committing
from forgehand.forgejo.domain.git.refs import branch_name
from forgehand.forgejo.domain.issues.fields import IssueFields, stored_fields
from forgehand.forgejo.domain.issues.numbering import fetch_pull, state_of
from forgehand.forgejo.domain.issues.undoing import PullRecord, values_of
from forgehand.forgejo.domain.titles import fitting_title
from forgehand.forgejo.records import RawPull, RawRepository
from forgehand.forgejo.tools.pulls.branches import BranchTip, head_repo, is_behind, require_head_allowed, require_open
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


@operation(Effect.WRITE, listed=True, words="pr new mr", includes_if={"reviewers": "add_pull_reviewers"})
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
    head = branch_name(branch)
    if not is_own:
        head = f"{owner}:{head}"
    if base:
        base = branch_name(base)
    else:
        about = await repo.get(RawRepository)
        base = about.default_branch
    if head == base:
        raise InvalidInput(f"head and base are both {head}", "Pass the branch that holds the changes as head")
    if not is_own and repo.policy.is_confined:
        repo.policy.require(await _relative(repo, owner), f"The repository of {head[:200]}")
    me = await repo.forge.me_if_known() if reviewers else None
    own_branches = [head, base] if is_own else [base]
    branches = asyncio.gather(*(_require_branch(repo, name) for name in own_branches))
    fields, _ = await asyncio.gather(IssueFields(labels=labels or None).resolve(repo), branches)
    asked_to_review = []
    if reviewers:
        asked_to_review = await resolve_reviewers(repo, reviewers, me)

    async def explain(response: Response) -> Failure | None:
        if response.status == 409 and (twin := await _open_pull(repo, head, base)):
            cause = f"Pull request #{twin.number} from {head} into {base} is already open"
            return Conflict(cause, "Push to its branch, or change it with update_pull_request")
        if response.status == 404 and not is_own and not await _open_pull(repo, head, base):
            cause = f"{owner} has no fork of {repo.full_name} with a branch {branch!r} that this token can see"
            return NotFound(cause, "Check head")
        return None

    write = repo.write("POST", "pulls", title=title, body=body, head=head, base=base, **fields.request)
    pull = await _opened_by(write.explaining(explain), repo, title, head, base)
    opened = f"Pull request #{pull.number} was opened"
    if asked_to_review:
        try:
            await set_requested(repo, pull.number, asked_to_review, [], requested=True)
        except Failure as failure:
            failure.cause = f"{opened}, but asking for reviews failed: {failure.cause}"
            failure.next_step = "Do not open it again. add_pull_reviewers asks for them"
            raise
    asked = {"title": title, "body": body, "draft": draft or None, **fields.asked}
    confirm(opened, asked, {**_editable(pull), **stored_fields(pull)})
    note = None
    if pull.merge_base == pull.head.sha:
        note = f"{head} has no commit that {base} lacks"
    return OpenedPull(pull.number, pull.html_url or None, pull.draft or None, note)


async def _opened_by(write: Write, repo: Repo, title: str, head: str, base: str) -> RawPull:
    """The new pull request. Its fields are compared only after reviews are requested, so that those are not skipped."""

    async def find_own() -> RawPull | None:
        found = await _open_pull(repo, head, base)
        if not found or not await repo.forge.may_be_me(found.user):
            return None
        if differences({"title": title}, _editable(found)):
            return None
        return found

    async def if_lost(lost: Failure) -> RawPull:
        return await found_after_loss(lost, find_own, "list_repo_pull_requests")

    async def created(response: Response) -> RawPull:
        return response.decode(RawPull)

    with write.tracked(write.shape.making({"title": title, "head": head, "base": base})) as item:
        pull = await write.checked_by(created, if_lost)
        item.found_as(PullRecord(repo, pull.number).opened(pull))
    return pull


@operation(Effect.WRITE, overwrites=True, words="pr change description wip")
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
    body_change = body or edits or None
    asked = changes({"title": title, "body": body_change, "base": base, "state": state, "draft": draft}, clear)
    async with repo.lock("issue", index):
        pull = await fetch_pull(repo, index)
        old = pull.body
        if "body" in asked and (body_sha or not edits):
            repo.seen.require_unchanged(body_of(index), old, "get_pull_request_by_index", body_sha)
        if body_change:
            asked["body"] = given_or_edited(body, edits, old, "body")
        pull = await _update(repo, pull, asked)
    if "body" in asked:
        edited_from = old if edits else None
        repo.seen.advance(body_of(index), edited_from, pull.body)
    return UpdatedPull(index, pull.title, state_of(pull), pull.base.ref, pull.draft)


async def _update(repo: Repo, pull: RawPull, asked: dict[str, Any]) -> RawPull:
    index = pull.number
    title = asked.get("title")
    draft = asked.get("draft")
    if title or draft is not None:
        if draft is None and pull.draft and _DRAFT_PREFIX.match(pull.title):
            draft = True  # a new title alone must not make a draft ready
        asked["title"] = await _titled(repo, title or pull.title, draft)
    needed = differences(asked, _editable(pull))
    if "state" in needed and pull.merged:
        require_open(pull, "reopen it")
    if asked.get("base") and "base" in needed:
        if asked.get("state") != "open":
            require_open(pull, "change its base")
        await _require_branch(repo, asked["base"])

    what = f"Pull request #{index} was updated"
    request = {name: asked[name] for name in needed if name != "draft"}
    if not request:
        confirm(what, asked, _editable(pull))
        return pull

    has_stored = False

    async def explain(response: Response) -> Failure:
        nonlocal has_stored
        refusal = await repo.failure(response, "pulls", index)
        # The forge stores field by field, and keeps those before the failure.
        if isinstance(refusal, Conflict | InvalidInput):
            missed = differences(request, _editable(await fetch_pull(repo, index)))
            stored = [name for name in request if name not in missed]
            has_stored = bool(stored)
            refusal.cause += f". Stored: {', '.join(stored) or 'nothing'}"
        return refusal

    write = repo.write("PATCH", "pulls", index, **request).explaining(explain)
    read = partial(fetch_pull, repo, index)
    with PullRecord(repo, index).changing(values_of(pull, request), request) as item:
        try:
            return await write.save(asked, read, what, "get_pull_request_by_index", answer=RawPull, fields=_editable)
        except Failure:
            if has_stored:
                item.outcome = Outcome.PARTLY
            raise


@operation(Effect.WRITE, overwrites=True, one_way=STAYS_MERGED, words="pr sync")
async def update_pull_request_branch(
    repo: Repo, index: Id, style: Literal["merge", "rebase"] = "merge"
) -> UpdatedBranch:
    """Bring a pull request that is behind up to date: merge its base branch into it, or rebase it on that."""
    pull = await fetch_pull(repo, index)
    require_open(pull, "update its branch")
    require_head_allowed(repo, pull)
    before = pull.head.sha
    # The pull's own merge_base lags behind a push, and the forge answers 500 when there is nothing to do.
    if not await is_behind(repo, before, pull.base.sha):
        return UpdatedBranch(index, before, note="It was already up to date")

    async def explain(response: Response) -> Failure | None:
        if response.status != 409:
            return None
        cause = f"Pull request #{index} conflicts with {pull.base.ref}"
        if files := await conflicting_files(repo, pull):
            cause += f" in {named_files(files)}"
        next_step = "Read get_pull_request_conflicts, then call resolve_pull_request_conflicts"
        return Conflict(f"{cause}, so its branch is unchanged", next_step)

    async def caught_up() -> str | None:
        now = (await fetch_pull(repo, index)).head.sha
        if now == before or await is_behind(repo, now, pull.base.sha):
            return None
        return now

    async def if_lost(lost: Failure) -> str:
        return await found_after_loss(lost, caught_up, "get_pull_request_by_index")

    async def moved(response: Response) -> str:
        now = (await fetch_pull(repo, index)).head.sha
        if now == before:
            return await if_lost(OutcomeUnknown("The forge accepted the update, but the branch has not moved"))
        return now

    write = repo.write_request("POST", "pulls", index, "update", query={"style": style}).explaining(explain)
    has_branch = not pull.head.ref.startswith("refs/pull/")
    home = head_repo(repo, pull) if has_branch else repo
    if home is not repo:  # the request names only the base, but stores its commits in the fork
        await repo.destinations.require_release_into(pull.head.repo, repo.full_name, pull.base.sha)
    with committing(home, pull.head.ref, {"parent": before}) as item:
        head = await write.checked_by(moved, if_lost)
        item.stored({"parent": before, "head": head})
    return UpdatedBranch(index, head, before)


async def _titled(repo: Repo, title: str, draft: bool | None) -> str:
    """The title that makes a pull a draft or ready. With None, the title is left to decide that."""
    title = await fitting_title(repo, title)
    bare = _DRAFT_PREFIX.sub("", title)
    if draft is False:
        return await fitting_title(repo, bare)
    if draft and title == bare:
        return await fitting_title(repo, f"WIP: {bare}", "title with its draft prefix")
    return title


def _editable(pull: RawPull) -> Fields:
    return {"title": pull.title, "body": pull.body, "base": pull.base.ref, "state": pull.state, "draft": pull.draft}


async def _require_branch(repo: Repo, name: str) -> None:
    if await repo.find(Empty, "branches", name) is None:
        await repo.get(Empty)  # raises if it is the repository that is missing
        raise NotFound(f"{repo.full_name} has no branch {name!r}", "list_branches shows them")


async def _relative(repo: Repo, owner: str) -> str:
    """The fork, or the parent, that the forge takes `owner:branch` from. It may have any name."""
    about, forks = await asyncio.gather(repo.get(RawRepository), repo.get_all(RawRepository, "forks"))
    for relative in [*forks, about.parent]:
        if relative and relative.full_name.casefold().startswith(f"{owner.casefold()}/"):
            return relative.full_name
    return owner


async def _open_pull(repo: Repo, head: str, base: str) -> RawPull | None:
    """The forge's own look-up by base and head may return a closed one."""
    owner, _, branch = head.rpartition(":")
    for pull in await repo.get_all(RawPull, "pulls", state="open"):
        label = BranchTip.of(repo, pull.head).label or ""
        its_owner, _, its_branch = label.rpartition(":")
        if its_owner.casefold() == owner.casefold() and its_branch == branch and pull.base.ref == base:
            return pull
    return None
