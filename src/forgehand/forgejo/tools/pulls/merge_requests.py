"""Sends the merge request, and retries while the forge has not caught up with a push."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from forgehand.core.errors import Conflict, Failure, OutcomeUnknown, Unavailable
from forgehand.core.http.responses import CHECK_BEFORE_RESENDING, Response
from forgehand.core.operations.progress import reporting
from forgehand.core.writes import Fields, Write
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.numbering import fetch_pull
from forgehand.forgejo.records import RawPull
from forgehand.forgejo.tools.pulls.conflicts import conflicting_files

CHECKING_SECONDS = 15.0
LONGEST_PAUSE = 2.0
NOTICING_SECONDS = 3.0  # the forge polls its queue of pushes at least every two seconds
REBASE_RETRIES = 3
LATER = "try again later"


@dataclass(frozen=True)
class Attempt:
    """How a request to merge ended."""

    failure: Failure | None = None  # None if the forge accepted it
    pull: RawPull | None = None  # as read back after an accepted merge


class _FailedWithoutEffect(Unavailable):
    """The forge gave up, and changed nothing."""


async def send_merge(
    repo: Repo, pull: RawPull, request: Fields, recheck: Callable[[], Awaitable[None]] | None = None
) -> Attempt:
    """`recheck` runs after each wait, and raises if the merge is no longer wanted."""
    deadline = time.monotonic() + min(CHECKING_SECONDS, repo.call.settings.timeout)
    pause = 0.2
    # A rebase fails if Forgejo has not yet noticed that the base moved. The failure makes it check again.
    retries = REBASE_RETRIES if request["Do"] == "rebase" else 0
    may_be_checking = None
    async with reporting(repo.call, "Waiting for the forge to check and merge"):
        while True:
            attempt = await _send_once(repo, pull, request)
            if says_try_later(attempt.failure):  # it also says this for a conflict
                if may_be_checking is None:
                    is_empty = pull.merge_base == pull.head.sha
                    may_be_checking = not is_empty and not await conflicting_files(repo, pull)
                try_again = may_be_checking
            elif isinstance(attempt.failure, _FailedWithoutEffect):
                try_again = retries > 0
                retries -= 1
                pause = max(pause, 0.5)
            else:
                try_again = False
            if not try_again or time.monotonic() >= deadline:
                return attempt
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, LONGEST_PAUSE)
            if recheck:
                await recheck()


def says_try_later(failure: Failure | None) -> bool:
    return failure is not None and failure.status == 405 and LATER in failure.cause.lower()


async def read_back(repo: Repo, index: int, failure: Failure | None) -> RawPull:
    """The pull request after a merge that ended with `failure`."""
    try:
        return await fetch_pull(repo, index)
    except Failure as unread:
        if failure and failure.status in (405, 409):
            raise Conflict(f"The merge was refused: {failure.cause}", "get_pull_request_by_index says why") from None
        cause = f"The merge was sent, but its result could not be read: {unread.cause}"
        raise OutcomeUnknown(cause, "Look with get_pull_request_by_index") from None


async def let_the_forge_notice_the_base(repo: Repo, pull: RawPull, style: str) -> None:
    """Waits until the forge has noticed that the base moved.

    Before that, a plain rebase fails and `rebase-merge` merges without rebasing. No field shows when that risk is over.
    """
    is_behind = pull.merge_base != pull.base.sha
    if style == "rebase-merge" and is_behind and (await repo.product()).may_skip_rebase:
        await asyncio.sleep(NOTICING_SECONDS)


async def _send_once(repo: Repo, pull: RawPull, request: Fields) -> Attempt:
    """Returns a refusal or a lost response instead of raising it, since the merge may have happened anyway."""
    path = ("pulls", pull.number, "merge")
    refusal: Failure | None = None

    async def explain(response: Response) -> Failure:
        nonlocal refusal
        refusal = await repo.failure(response, *path)
        if await _failed_without_effect(repo, pull, response):
            cause = f"Pull request #{pull.number} was not merged, and its base is unchanged: {refusal.cause}"
            next_step = "Try again, or with another style. The forge's log says why"
            refusal = _FailedWithoutEffect(cause, next_step, status=500)
        return refusal

    async def check(response: Response) -> Attempt:
        return Attempt(pull=await read_back(repo, pull.number, None))

    async def if_lost(lost: Failure) -> Attempt:
        return Attempt(lost)

    write = repo.write("POST", *path, **request).explaining(explain)
    try:
        if request.get("merge_when_checks_succeed"):
            return await _schedule(write)
        return await write.checked_by(check, if_lost)
    except Failure as failure:
        if failure is not refusal:
            raise
        return Attempt(failure)


async def _schedule(write: Write) -> Attempt:
    try:
        await write.unverifiable("No endpoint shows a schedule", if_lost=CHECK_BEFORE_RESENDING)
    except OutcomeUnknown as lost:
        return Attempt(lost)
    return Attempt()


async def _failed_without_effect(repo: Repo, pull: RawPull, response: Response) -> bool:
    """The forge's own 500, which links to its API docs, means that it has stopped. After a gateway's, it may go on."""
    if response.status != 500 or b"/api/swagger" not in response.body:
        return False
    with suppress(Failure):
        now = await fetch_pull(repo, pull.number)
        return not now.merged and now.base.sha == pull.base.sha
    return False
