"""Merging a pull request, now or once its checks pass."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from forgehand.core.errors import Conflict, Failure, Forbidden, InvalidInput, NotFound, OutcomeUnknown, Unsupported
from forgehand.core.operations import Effect, Id, operation
from forgehand.core.records import Empty
from forgehand.core.writes import Fields
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.checks import checks_on
from forgehand.forgejo.domain.git.merges import SCHEDULE_IS_LOST, PullMerge
from forgehand.forgejo.domain.git.recording import without_git
from forgehand.forgejo.domain.git.refs import BARE_COMMIT
from forgehand.forgejo.domain.issues.numbering import fetch_pull
from forgehand.forgejo.domain.merge_settings import Style, allowed_styles
from forgehand.forgejo.records import RawCommit, RawPull, RawRepository
from forgehand.forgejo.tools.pulls.branches import (
    BranchTip,
    HeadSha,
    head_repo,
    is_behind,
    require_head,
    require_head_allowed,
    require_open,
)
from forgehand.forgejo.tools.pulls.merge_requests import (
    LATER,
    let_the_forge_notice_the_base,
    read_back,
    says_try_later,
    send_merge,
)
from forgehand.forgejo.tools.pulls.mergeability import MergeRules
from forgehand.forgejo.tools.pulls.merged import commits_of, prose_of_commit, ticket_reader
from forgehand.forgejo.tools.pulls.objections import require_consent
from forgehand.forgejo.tools.pulls.reviews.reading import review_entries

_SCHEDULED = "Not merged yet. From now on only the branch's rules, or cancel_scheduled_merge, stop it"


@dataclass(frozen=True)
class Merge:
    index: int
    outcome: Literal["merged", "scheduled", "unscheduled"]
    merge_commit_sha: str | None = None
    deleted_branch: str | None = None
    note: str | None = None


@operation(
    Effect.WRITE,
    listed=True,
    overwrites=True,
    words="pr squash auto-merge",
    includes_if={"delete_branch": "delete_branch"},
)
async def merge_pull_request(
    repo: Repo,
    index: Id,
    style: Annotated[Style | None, "Default: the repository's"] = None,
    head_sha: HeadSha | None = None,
    delete_branch: bool = False,
    title: Annotated[str | None, "Of the merge commit"] = None,
    body: Annotated[str | None, "Its further lines; for a squash, the commits' ticket references"] = None,
    when_checks_pass: bool = False,
    ignore_checks: Annotated[bool, "Merge despite failed checks or requested changes"] = False,
) -> Merge:
    """Merge a pull request, or schedule that for when its required checks pass."""
    pull = await fetch_pull(repo, index)
    require_open(pull, "merge")
    require_head(pull, head_sha)
    if delete_branch:
        require_head_allowed(repo, pull)
    chosen = _allowed_style(pull.base.repo or RawRepository(), style)
    if (title or body) and chosen in ("rebase", "fast-forward-only"):
        raise InvalidInput(f"The style {chosen} makes no commit that could have a message", "Leave out title and body")
    if chosen == "squash" and not body:
        body = await _references(repo, pull)
    request = {
        "Do": chosen,
        "MergeTitleField": title or "",
        "MergeMessageField": body or "",
        "head_commit_id": pull.head.sha,  # the full sha, so that a push during the wait is not merged
        "delete_branch_after_merge": delete_branch,
    }
    rules = await MergeRules.load(repo, pull) if when_checks_pass else None
    consent = partial(require_consent, repo, pull, rules, ignore_checks=ignore_checks)
    await let_the_forge_notice_the_base(repo, pull, chosen)
    await consent()
    with PullMerge(repo, index).making(_intended(repo, pull, chosen, delete_branch=delete_branch)) as item:
        item.one_way = None if when_checks_pass else without_git(repo)
        # Forgejo checks a scheduled merge only on an event, so what can be merged now is never scheduled.
        attempt = await send_merge(repo, pull, request, consent)
        failure = attempt.failure
        scheduled = False
        if rules and failure and failure.status == 405 and not says_try_later(failure):
            _check_schedule(repo, rules, head_sha)
            item.after["scheduled"] = True
            attempt = await send_merge(repo, pull, request | {"merge_when_checks_succeed": True}, consent)
            failure = attempt.failure
            scheduled = failure is None
            if scheduled:  # the last check may have passed between the two requests
                attempt = await send_merge(repo, pull, request)
        # The status is not conclusive: the forge also fails after a merge, when it cannot delete the branch.
        now = attempt.pull or await read_back(repo, index, failure)
        if now.merged:
            if failure and failure.status in (405, 409):
                require_open(now, "merge")  # someone else was quicker
            item.stored(item.after | {"commit": now.merge_commit_sha})
            deleted = note = None
            if delete_branch:
                deleted = await _deleted_branch(repo, pull, now, failure)
            if chosen == "rebase-merge":
                note = await _skipped_rebase(repo, pull, now)
            return Merge(index, "merged", now.merge_commit_sha, deleted, note)
        if failure:
            require_head(now, pull.head.sha)
            raise await _explained(repo, now, failure)
        if not scheduled:
            cause = f"The forge accepted the merge, but #{index} is not merged"
            raise OutcomeUnknown(cause, "Look with get_pull_request_by_index")
        return Merge(index, "scheduled", note=_SCHEDULED)


@operation(Effect.WRITE, overwrites=True, words="pr disable automerge", one_way=SCHEDULE_IS_LOST)
async def cancel_scheduled_merge(repo: Repo, index: Id) -> Merge:
    """Cancel the auto-merge of a pull request that is scheduled to merge when its checks pass."""
    require_open(await fetch_pull(repo, index), "cancel its merge")
    try:
        await PullMerge(repo, index).cancel()
    except NotFound:
        raise NotFound(f"Pull request #{index} has no scheduled merge", "There is nothing to cancel") from None
    require_open(await fetch_pull(repo, index), "cancel its merge")
    return Merge(index, "unscheduled")


def _intended(repo: Repo, pull: RawPull, style: str, *, delete_branch: bool) -> Fields:
    values = {"title": pull.title, "style": style, "branch": pull.base.ref, "head": pull.head.sha}
    if delete_branch and not pull.head.ref.startswith("refs/pull/"):
        values |= {"deleted_branch": pull.head.ref, "head_repo": head_repo(repo, pull).full_name}
    return values


async def _references(repo: Repo, pull: RawPull) -> str:
    """A squash keeps no commit's message, so the tickets would lose their link to the change."""
    proses = map(prose_of_commit, reversed(await commits_of(repo, pull.number)))
    return "\n".join(ticket_reader(repo, pull).references_in(proses).values())


def _allowed_style(settings: RawRepository, style: str | None) -> str:
    allowed = allowed_styles(settings)
    if style is None and allowed:
        default = settings.default_merge_style
        return default if default in allowed else allowed[0]
    if style is None or style not in allowed:
        cause = f"This repository does not allow the style {style or 'merge'}"
        raise InvalidInput(cause, f"Allowed: {', '.join(allowed) or 'none'}")
    return style


def _check_schedule(repo: Repo, rules: MergeRules, head_sha: str | None) -> None:
    pull = rules.pull
    waits = f"Pull request #{pull.number} cannot be merged yet"
    if head_sha:
        cause = f"{waits}, and a scheduled merge takes later pushes too, so head_sha cannot guard it"
        raise Conflict(cause, "Nothing was changed. Call again once its checks pass, or leave out head_sha")
    # At merge time, the forge requires write access to the fork, and reports a refusal only in its own log.
    fork = BranchTip.of(repo, pull.head).repository
    may_push = pull.head.repo and pull.head.repo.permissions.push
    if fork and not may_push and not rules.lists_who_may_merge:
        cause = f"{waits}, and the forge would never carry out the schedule of someone who may not write to {fork}"
        raise Unsupported(cause, "Nothing was changed. Call again once its checks pass")


async def _skipped_rebase(repo: Repo, pull: RawPull, merged: RawPull) -> str | None:
    """A note, if the forge had still not noticed that the base moved."""
    if pull.merge_base == pull.base.sha or not (await repo.product()).may_skip_rebase:
        return None
    with suppress(Failure):  # the merge succeeded, even if it cannot be read back
        commit = await repo.get(RawCommit, "git", "commits", merged.merge_commit_sha or "", **BARE_COMMIT)
        base, *others = (parent.sha for parent in commit.parents)
        head = pull.head.sha
        if others == [head] and await is_behind(repo, head, base):
            return "The forge had not noticed that the base had moved, so it merged without rebasing"
    return None


async def _explained(repo: Repo, pull: RawPull, failure: Failure) -> Failure:
    """The error for a pull request that is still not merged."""
    index = pull.number
    if failure.status not in (404, 405, 409, 500):
        if isinstance(failure, OutcomeUnknown):
            failure.next_step = "It is not merged so far. Look with get_pull_request_by_index before trying again"
        return failure
    refused = f"Pull request #{index} was not merged"
    if "already scheduled" in failure.cause:
        return Conflict(f"{refused}: its merge is already scheduled", "Wait, or use cancel_scheduled_merge")
    try:
        rules, entries, checks = await asyncio.gather(
            MergeRules.load(repo, pull), review_entries(repo, index), checks_on(repo, pull.head.sha)
        )
        blockers = rules.blockers(entries, checks, [])
        dependencies = rules.dependencies
        if rules.doubt and not blockers:
            blockers = [rules.doubt]
    except Failure:  # fall back on the forge's own reason
        blockers = []
        dependencies = []
    if failure.status == 500 and not dependencies:  # this is its response to an open dependency
        return failure
    kind = Forbidden if "user not allowed" in failure.cause.lower() else Conflict
    cause = refused
    if blockers:
        cause += f": {'; '.join(blockers)}"
    if not (blockers and LATER in failure.cause.lower()):  # waiting does not fix a conflict
        cause += f". {failure.cause}"
    return kind(cause, "Settle that, then merge again", status=failure.status)


async def _deleted_branch(repo: Repo, pull: RawPull, merged: RawPull, failure: Failure | None) -> str | None:
    """The forge may silently keep a branch, such as a protected one or the head of another pull request."""
    head = BranchTip.of(repo, pull.head)
    if pull.head.ref.startswith("refs/pull/"):  # it never had a branch, or the branch is gone
        return None
    done = f"Pull request #{pull.number} was merged as {merged.merge_commit_sha}"
    try:
        kept = await head_repo(repo, pull).find(Empty, "branches", pull.head.ref)
    except Failure as unread:
        cause = f"{done}, but whether its branch was deleted could not be read: {unread.cause}"
        raise OutcomeUnknown(cause, "Do not merge again. Look with list_branches") from None
    if kept:
        reason = failure.cause if failure else "it may be protected, the default, or used by another pull request"
        raise Conflict(f"{done}, but its branch {head.label} was not deleted: {reason}", "Do not merge again")
    return head.label
