"""The entry point for every back end: finds a phrase in the files that it lists, newest first."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated

from forgehand.core.arguments import Id, Range
from forgehand.core.errors import Failure
from forgehand.core.operations import Call, Group
from forgehand.core.operations.progress import Stage, reporting
from forgehand.core.shares import in_thread
from forgehand.documents.many.findings import Findings, findings_of
from forgehand.documents.many.listing import Listed, Listing, cause_of
from forgehand.documents.many.outcomes import Outcome
from forgehand.documents.reader import extract
from forgehand.documents.search import Phrase
from forgehand.snapshot.downloads import stored

MOST_SECONDS = 45  # common clients give up after a minute
_SHARE_OF_DEADLINE = 0.75
OUT_OF_TIME = "It takes longer to read than a search waits. Read it alone, and later searches have its text."


@dataclass(frozen=True)
class Wanted(Group):
    query: Annotated[str, "A word or phrase, in any letter case"]
    limit: Annotated[int, Range(1, 1000), "Matching files, at most 1000"] = 50
    before_id: Annotated[Id | None, "Continues a search, with the attachments before this one"] = None


async def search_files(call: Call, wanted: Wanted, fetch_listing: Callable[[], Awaitable[Listing]]) -> Findings:
    """`fetch_listing` must ask the instance with the caller's own token, since the snapshot serves whoever asks."""
    phrase = Phrase.of(wanted.query)
    seconds = min(MOST_SECONDS, call.settings.deadline * _SHARE_OF_DEADLINE)
    began = time.monotonic()
    async with reporting(call, "Listing attachments") as stage:
        listing = await fetch_listing()
        by_id = {file.id: file for file in listing.files if not wanted.before_id or file.id < wanted.before_id}
        files = [by_id[file_id] for file_id in sorted(by_id, reverse=True)]
        # A slow listing must still leave each call the time to get further.
        left = max(seconds - (time.monotonic() - began), seconds / 4)
        outcomes = await _Search(call.quiet(), phrase, files, wanted.limit, stage).run(left)
    return await in_thread(findings_of, call, outcomes, len(files), listing.not_listed)


@dataclass
class _Search:
    call: Call
    phrase: Phrase
    files: list[Listed]
    limit: int
    stage: Stage
    started: list[float] = field(default_factory=list)  # when each file was begun, in order
    done: dict[int, Outcome] = field(default_factory=dict)  # by the file's id
    matching: int = 0

    async def run(self, seconds: float) -> list[Outcome]:
        """The outcomes of the first files, with none missing between them, and of at least one."""
        # No more are begun than can be read at once, so the caller's other calls do not queue behind the rest.
        lanes = [asyncio.create_task(self._work()) for _ in range(self.call.settings.extract_workers)]
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.gather(*lanes), seconds)
        finally:
            for lane in lanes:
                lane.cancel()
            await asyncio.wait(lanes)
        return self._first_outcomes(slow_if_before=time.monotonic() - seconds / 2)

    async def _work(self) -> None:
        while len(self.started) < len(self.files) and self.matching < self.limit:
            file = self.files[len(self.started)]
            self.started.append(time.monotonic())
            self.stage.doing = f"Searched {len(self.done)} of {len(self.files)} attachments"
            outcome = await self._search(file)
            self.done[file.id] = outcome
            self.matching += bool(outcome.hits)

    async def _search(self, file: Listed) -> Outcome:
        try:
            async with stored(self.call, file.remote()) as place:
                extraction = await extract(place, ocr=False)
                return await in_thread(Outcome.of, file, extraction, self.phrase)
        except Failure as failure:
            cause = cause_of(self.call, failure)
            if cause.startswith(f"{file.name} "):  # without the name, files with the same cause form a group
                cause = "It" + cause.removeprefix(file.name)
            return Outcome.skipped(file, f"{cause}.")

    def _first_outcomes(self, slow_if_before: float) -> list[Outcome]:
        """A file that was cut off is left for the next call, unless it is so slow that it would stall that one too."""
        outcomes: list[Outcome] = []
        matching = 0
        for file, started in zip(self.files, self.started, strict=False):
            outcome = self.done.get(file.id)
            if outcome is None and (started < slow_if_before or not outcomes):
                outcome = Outcome.skipped(file, OUT_OF_TIME)
            if outcome is None or matching == self.limit:
                break
            outcomes.append(outcome)
            matching += bool(outcome.hits)
        return outcomes
