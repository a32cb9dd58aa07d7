"""The issues that a commit or a merge has closed by a keyword, which no revert reopens."""

from collections.abc import Iterable

from forgehand.core.errors import Failure
from forgehand.core.parallel import gather_limited
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.tickets import TicketReader
from forgehand.forgejo.records import RawIssue

_CLOCK_SKEW_SECONDS = 300  # a commit's time may come from another machine than the forge


async def still_closed(repo: Repo, texts: Iterable[str], since: float) -> list[str]:
    """A remark on each issue that the texts say they close, and that is closed, but was not before `since`."""

    async def remark(ticket: str) -> str | None:
        home, _, number = ticket.partition("#")
        try:
            place = repo.forge.repo(*home.split("/")) if home else repo
            issue = await place.find(RawIssue, "issues", int(number))
        except Failure:
            return f"{ticket}, which it says it closes, cannot be read, and may stay closed"
        if issue is None or issue.state != "closed" or issue.pull_request:
            return None
        if issue.closed_at and issue.closed_at.timestamp() < since - _CLOCK_SKEW_SECONDS:
            return None
        return f"{ticket}, which it says it closes, stays closed. update_issue reopens it"

    tickets = TicketReader(repo.forge.http.instance.url, repo.full_name).closed_in(texts)
    return [line for line in await gather_limited(remark, tickets) if line]
