"""Drives a wait through its looks with no long sleep."""

import asyncio
import json
import re

from forgehand.core import waiting

PAUSE = 0.02


def quicken(monkeypatch):
    for name in ("SHORTEST_PAUSE", "LONGEST_PAUSE", "PROGRESS_SECONDS"):
        monkeypatch.setattr(waiting, name, PAUSE)


def going_on(reply):
    """The tool and arguments of a reply's `next`."""
    tool, arguments = re.fullmatch(r"(\w+)\((.*)\)", reply["next"]).groups()
    return tool, json.loads(arguments)


async def looks(front, path, waiter, count=3):
    """Returns once the proxy has had that many more requests for the path. The wait must not end meanwhile."""
    start = len(front.requests)
    while sum(request.path.endswith(path) for request in front.requests[start:]) < count:
        assert not waiter.done(), waiter.result()
        await asyncio.sleep(PAUSE)
