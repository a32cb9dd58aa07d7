"""Makes the calls, and judges each reply as it comes."""

import asyncio
import json
import random
import re
from collections import Counter
from dataclasses import dataclass

from mcp import Client
from mcp.shared.exceptions import MCPError

from tests.support.crowd import mixes
from tests.support.crowd.judging import faults_of_writes
from tests.support.crowd.members import SECRET, TEXT, Member, new_text
from tests.support.serving import http_client

_TURNS_A_CONNECTION = 100
_MOST_BREAKS = 10


class Crowd:
    def __init__(self, members, calls, after_call, *, has_faults=False, mix=mixes.SIMPLE, headers=Member.headers):
        """`after_call` is told how many calls have ended. `headers` gives a member's for each new connection."""
        self.members, self.share, self.after_call = members, calls // len(members), after_call
        self.mix, self.headers = mix, headers
        self.excuses = ("conflict", "unavailable", "outcome unknown") if has_faults else ()
        self.counts = Counter()
        self.answered = Counter()  # by kind
        self.faults = []

    async def run(self, urls):
        """A caller whose connection breaks goes on at the next of `urls`, and repeats nothing."""
        await asyncio.gather(*(self._work(number, urls) for number in range(len(self.members))))
        for member in self.members:
            self.faults += faults_of_writes(member)
            for places in member.written.values():
                self.counts.update(f"writes {end}" for ends in places.values() for end in ends)

    async def _work(self, number, urls):
        caller = _Caller(self, self.members[number], self.members[number - 1], random.Random(number), self.share)
        breaks = []
        while caller.calls_left and len(breaks) < _MOST_BREAKS:
            try:
                headers = await asyncio.to_thread(self.headers, caller.member)
                async with http_client(urls[(number + len(breaks)) % len(urls)], headers) as caller.client:
                    for _ in range(_TURNS_A_CONNECTION):
                        if caller.calls_left:
                            await caller.take_turn()
            except Exception as error:  # the client has many ways to say that its server died
                breaks.append(error)
        if caller.calls_left:
            self.faults.append(f"Caller {number} could not go on: {breaks[-1]!r}")


@dataclass
class _Caller:
    crowd: Crowd
    member: Member
    neighbour: Member
    chance: random.Random
    calls_left: int
    client: Client | None = None

    async def take_turn(self):
        kind = mixes.drawn(self.crowd.mix, self.chance)
        if mixes.is_read(kind):
            await self._read(kind)
        elif kind == "undo":
            await self._write_and_undo()
        elif kind in ("comment", "note") and self.calls_left > 1 and self.chance.random() < mixes.TWINS:
            self.crowd.counts["twins"] += 1
            text = new_text()
            async with asyncio.TaskGroup() as twins:
                twins.create_task(self._write(kind, text))
                twins.create_task(self._write(kind, text))
        else:
            await self._write(kind, new_text())

    async def _read(self, kind):
        is_trespass = self.chance.random() < mixes.TRESPASSING
        owner = self.neighbour if is_trespass else self.member
        if kind == "commit":
            asking = self._resource(f"{owner.repo.uri}/commit/{owner.commit}")
        else:
            asking = self._tool(*owner.read(kind, self.chance))
        is_ok, said = await self._call(kind, asking, is_trespass=is_trespass)
        if is_ok and not is_trespass:
            expected = "Nothing new yet" if kind == "silence" else self.member.secret
            if expected not in said:
                self._blame(kind, said)

    async def _write(self, kind, text):
        """Whether it was reported as done."""
        tool, arguments, places = self.member.write(kind, text)
        written, ends = self.member.written[text], dict.fromkeys(places, "unknown")
        try:
            is_ok, said = await self._call(kind, self._tool(tool, arguments))
            ends = {place: _end_of_write(place, is_ok, said) for place in places}
            return is_ok
        finally:
            for place, end in ends.items():
                written[place].append(end)

    async def _write_and_undo(self):
        text = new_text()
        if self.calls_left < 3 or not await self._write(mixes.drawn(mixes.UNDONE, self.chance), text):
            return
        is_ok, said = await self._call("changes", self._tool("list_my_changes", {"limit": 1}))
        if not is_ok or "are left out" in said:
            return
        if not (newest := re.search(r"\bc[0-9a-f]{12}\b", said)):
            self._blame("changes", said)
            return
        written = self.member.written[text]
        ends = dict.fromkeys(written, "unknown")
        try:
            is_ok, said = await self._call("undo", self._tool("undo_change", {"change_id": newest[0]}))
            ends = {place: _end_of_undo(is_ok, said) for place in written}
        finally:
            written.update({place: [end] for place, end in ends.items()})

    async def _call(self, kind, asking, *, is_trespass=False):
        self.calls_left -= 1
        crowd, outcome = self.crowd, "cut off"
        try:
            is_ok, said = await asking
            outcome = "refused" if is_trespass else "answered" if is_ok else "failed"
            crowd.answered[kind] += outcome == "answered"
            may_show_secret = outcome == "answered" and (mixes.is_read(kind) or kind == "changes")
            allowed = {self.member.secret} if may_show_secret else set()
            has_leaked = set(SECRET.findall(said)) - allowed or set(TEXT.findall(said)) - self.member.written.keys()
            # Redmine may refuse one of two writes to an issue that come at once.
            has_collided = kind == "note" and said.startswith("conflict")
            is_excused = outcome != "failed" or has_collided or said.startswith(crowd.excuses)
            if has_leaked or not is_excused:
                self._blame(kind, said)
            return is_ok, said
        finally:
            crowd.counts.update(["calls", outcome])
            crowd.after_call(crowd.counts["calls"])

    async def _tool(self, name, arguments):
        result = await self.client.call_tool(name, arguments)
        return not result.is_error, result.content[0].text

    async def _resource(self, uri):
        try:
            return True, (await self.client.read_resource(uri)).contents[0].text
        except MCPError as error:
            if not error.data:  # no answer of the server's
                raise
            return False, error.message

    def _blame(self, kind, said):
        self.crowd.faults.append(f"{kind} gave {self.member.repo.owner}: {said[:400]}")


def _end_of_write(place, is_ok, said):
    updated = re.search(r"Updated: ([#\d, ]+)", said)  # by a bulk write that failed on others
    if is_ok or (updated and str(place[1]) in re.findall(r"\d+", updated[1])):
        return "done"
    return "unknown" if said.startswith("outcome unknown") else "failed"


def _end_of_undo(is_ok, said):
    """What the write then counts as. Of an undo that left a part, only the journal says which."""
    if is_ok:
        return "unknown" if "left" in json.loads(said) else "undone"
    return "unknown" if said.startswith("outcome unknown") else "done"
