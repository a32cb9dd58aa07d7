"""A job's log, read as a stream. Offsets count the characters left once colour codes and timestamps are gone."""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from typing import Annotated

from forgehand.core.encoding import without_terminal_codes
from forgehand.core.errors import Failure, InvalidInput, NotFound, Unavailable
from forgehand.core.operations import Effect, Id, Offset, Page, Text, operation
from forgehand.core.records import Empty
from forgehand.core.replies import Continuation, marker
from forgehand.forgejo.client import Repo
from forgehand.forgejo.products import JOB_LOGS
from forgehand.forgejo.tools.ci.actions import Actions, actions_of

END_CHARACTERS = 3_000
MOST_MATCHES = 100
MATCH_CHARACTERS = 400
LONGEST_LINE = 1_000_000  # a longer one is taken in pieces

_TIMESTAMP = re.compile(r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d) ?", re.MULTILINE)
# The lines with which runners end a failed step. What follows is cleanup output.
_STEP_FAILED = re.compile(r"(?:Failure - Main |exitcode '\d+': failure|##\[error\]Process completed).*\n?")


@dataclass(frozen=True)
class Match:
    offset: int
    line: str


@dataclass(frozen=True)
class JobLog:
    log: Text | None = None
    matches: Page[Match] | None = None
    note: str | None = None


@operation(Effect.READ, words="build actions step")
async def get_job_log(
    repo: Repo,
    job_id: Id,
    query: Annotated[str | None, "Return the lines that hold this text, in any case"] = None,
    offset: Offset = 0,
    tail: Annotated[bool, "Return only the end, or where a step failed"] = False,
) -> JobLog:
    """Read or search the log (console output) of a CI job. get_workflow_run and get_ci_failures give job_id."""
    if tail and (query or offset):
        raise InvalidInput("tail cannot go with query or offset", "Pass one or the other")
    actions = await actions_of(repo)
    if query:
        matches = await repo.call.downloading(lambda: _search(actions, job_id, query, offset))
        if not matches.items:
            return JobLog(matches=matches, note="No line holds that text")
        return JobLog(matches=matches)
    if tail:
        log = await repo.call.downloading(lambda: useful_end(actions, job_id))
    else:
        log = await repo.call.downloading(lambda: _window(actions, job_id, offset))
    if not log.content:
        return JobLog(log=log, note="The log has nothing from that offset on")
    return JobLog(log=log)


async def useful_end(actions: Actions, job_id: int) -> Text:
    """The lines before the last failed step or, if none is found, the end of the log."""
    recent = ""
    total = 0
    failure: tuple[str, int] | None = None
    async for start, block in _blocks(actions, job_id):
        stop = max((found.end() for found in _STEP_FAILED.finditer(block)), default=0)
        if stop:
            lead_up = (recent + block[:stop])[-END_CHARACTERS:]
            failure = (lead_up, start + stop)
        recent = (recent + block)[-END_CHARACTERS:]
        total = start + len(block)
    text, end = failure or (recent, total)
    if end > len(text):
        text = text[text.find("\n", 0, END_CHARACTERS // 2) + 1 :]
    whole = actions.repo.continuation("get_job_log", job_id=job_id)
    shown = _part(text, end - len(text), total, whole)
    if len(text) == total:
        return shown
    return replace(shown, truncated=marker(f"characters {end - len(text)}-{end} of {total}", whole))


async def _window(actions: Actions, job_id: int, offset: int) -> Text:
    room = actions.repo.call.settings.max_reply_bytes + 1  # more than fits, so that the reply limit does the truncating
    text = ""
    total = 0
    async for start, block in _blocks(actions, job_id):
        text += block[max(offset - start, 0) :][: room - len(text)]
        total = start + len(block)
    return _part(text, offset, total, actions.repo.continuation("get_job_log", job_id=job_id))


def _part(text: str, start: int, total: int, whole: Continuation) -> Text:
    def explain_cut(kept: int) -> str:
        return marker(f"characters {start}-{start + kept} of {total}", whole.with_arguments(offset=start + kept))

    return Text(text, explain_cut)


async def _search(actions: Actions, job_id: int, query: str, offset: int) -> Page[Match]:
    to_line_end = re.compile(re.escape(query) + ".*", re.IGNORECASE)
    matches: list[Match] = []
    total = 0
    async for start, block in _blocks(actions, job_id):
        for found in to_line_end.finditer(block):
            match = _excerpt(block, found, start)
            if match.offset >= offset:
                total += 1
                if len(matches) <= MOST_MATCHES:  # one more than is shown, to know where to continue
                    matches.append(match)
    again = actions.repo.call.again
    return Page(matches, total, lambda shown: again(offset=matches[shown].offset)).cut_to(MOST_MATCHES)


def _excerpt(block: str, found: re.Match[str], block_start: int) -> Match:
    line_start = block.rfind("\n", 0, found.start()) + 1
    start = max(line_start, found.start() - MATCH_CHARACTERS // 2)
    end = min(found.end(), start + MATCH_CHARACTERS)
    line = block[start:end]
    if start > line_start:
        line = "…" + line
    if end < found.end():
        line += "…"
    return Match(block_start + start, line)


async def _blocks(actions: Actions, job_id: int) -> AsyncIterator[tuple[int, str]]:
    """The cleaned log in blocks of whole lines, each with its offset."""
    actions.product.require(JOB_LOGS)
    try:
        async with actions.repo.stream("actions", "jobs", job_id, "logs") as answer:
            if "html" in answer.headers.get("content-type", ""):
                raise Unavailable("A web page came in place of the log", "Check any proxy in front of the instance")
            offset = 0
            pending = ""
            async for chunk in answer.aiter_text():
                pending += chunk
                cut = pending.rfind("\n") + 1
                if not cut and len(pending) > LONGEST_LINE:
                    cut = len(pending)
                block = _cleaned(pending[:cut])
                pending = pending[cut:]
                yield offset, block
                offset += len(block)
            yield offset, _cleaned(pending)
    except Failure as refusal:
        if refusal.status in (404, 500):
            await actions.repo.get(Empty)
            if why := await actions.why_no_log(job_id, refusal.status):
                next_step = "get_workflow_run shows a run's jobs"
                raise NotFound(f"Job {job_id} has no log: {why}", next_step, status=404) from None
        raise


def _cleaned(lines: str) -> str:
    return without_terminal_codes(_TIMESTAMP.sub("", lines)).replace("\r\n", "\n").replace("\r", "\n")
