"""Sends the request that merges, and sends it again while the forge has not caught up with a push."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from forgehand.core.errors import Failure, OutcomeUnknown, Unavailable
from forgehand.core.http.responses import Response
from forgehand.core.operations.progress import reporting
from forgehand.core.untyped import Json
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.issues.numbering import fetch_pull
from forgehand.forgejo.records import RawPull
from forgehand.forgejo.tools.pulls.conflicts import conflicting_files

CHECKING_SECONDS = 15.0
LONGEST_PAUSE = 2.0
NOTICING_SECONDS = 3.0  # the forge polls its queue of pushes at least every two seconds
REBASE_RETRIES = 3
LATER = "try again later"


async def send_merge(
    repo: Repo, pull: RawPull, request: Json, recheck: Callable[[], Awaitable[None]] | None = None
) -> Failure | None:
    """None if the forge accepted it. `recheck` runs after each wait, and raises if the merge is no longer wanted."""
    deadline = time.monotonic() + min(CHECKING_SECONDS, repo.call.settings.timeout)
    pause = 0.2
    # A rebase fails if Forgejo has not yet noticed that the base moved. The failure makes it look again.
    retries = REBASE_RETRIES if request["Do"] == "rebase" else 0
    may_be_checking = None
    async with reporting(repo.call, "Waiting for the forge to check and merge"):
        while True:
            try:
                response = await repo.send("POST", "pulls", pull["number"], "merge", json=request)
            except OutcomeUnknown as lost:
                return lost
            if response.ok:
                return None
            failure = await repo.failure(response, "pulls", pull["number"], "merge")
            if response.status == 405 and LATER in failure.cause.lower():  # which it says of a conflict too
                if may_be_checking is None:
                    is_empty = pull.get("merge_base") == pull["head"]["sha"]
                    may_be_checking = not is_empty and not await conflicting_files(repo, pull)
                try_again = may_be_checking
            elif await _failed_without_effect(repo, pull, response):
                cause = f"Pull request #{pull['number']} was not merged, and its base is unchanged: {failure.cause}"
                failure = Unavailable(cause, "Try again, or with another style. The forge's log says why", status=500)
                try_again = retries > 0
                retries -= 1
                pause = max(pause, 0.5)
            else:
                try_again = False
            if not try_again or time.monotonic() >= deadline:
                return failure
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, LONGEST_PAUSE)
            if recheck:
                await recheck()


async def let_the_forge_notice_the_base(repo: Repo, pull: RawPull, style: str) -> None:
    """Where a plain rebase fails, `rebase-merge` merges without rebasing. No field tells when that risk is over."""
    is_behind = pull.get("merge_base") != pull["base"]["sha"]
    if style == "rebase-merge" and is_behind and (await repo.product()).may_skip_rebase:
        await asyncio.sleep(NOTICING_SECONDS)


async def _failed_without_effect(repo: Repo, pull: RawPull, response: Response) -> bool:
    """The forge's own 500, which links to its API's manual, ends its work. A gateway's may come in the middle."""
    if response.status != 500 or b"/api/swagger" not in response.body:
        return False
    with suppress(Failure):
        now = await fetch_pull(repo, pull["number"])
        return not now.get("merged") and now["base"]["sha"] == pull["base"]["sha"]
    return False
