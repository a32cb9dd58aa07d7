"""How well find_tools answers requests that were written without sight of the tools."""

import asyncio
import json
from dataclasses import dataclass
from pathlib import Path

from tests.support.agent import connected

FOLDER = Path(__file__).parent / "requests"
NOWHERE = {"FORGEJO_URL": "https://forge.invalid", "REDMINE_URL": "https://redmine.invalid"}  # nothing is sent


@dataclass(frozen=True)
class Score:
    answerable: int
    first: float
    shown: float
    unanswerable: int
    declined: float


def requests(name: str) -> list[tuple[str, list[str]]]:
    """Each with the tools that answer it."""
    lines = (line.partition("\t") for line in (FOLDER / f"{name}.tsv").read_text("utf-8").splitlines())
    return [(request, tools.split()) for request, _, tools in lines]


async def score(name: str) -> Score:
    answerable, others = [], []
    async with connected(NOWHERE, access="full") as agent:
        for request, right in requests(name):
            result = await agent.json_client.call_tool("find_tools", {"query": request})
            shown = [] if result.is_error else [tool["name"] for tool in json.loads(result.content[0].text)["items"]]
            (answerable if right else others).append([tool in right for tool in shown])
    first, among = sum(any(hits[:1]) for hits in answerable), sum(map(any, answerable))
    count = len(answerable)
    return Score(count, first / count, among / count, len(others), others.count([]) / len(others))


def main() -> None:
    print("| Requests | With an answer | Right tool first | Among those shown | With none | Told that nothing fits |")
    print("|---|--:|--:|--:|--:|--:|")
    for title, name in (("Held out (target: 85% and 97%)", "held_out"), ("Used for tuning", "tuning")):
        got = asyncio.run(score(name))
        found = f"{got.answerable} | {got.first:.1%} | {got.shown:.1%}"
        print(f"| {title} | {found} | {got.unanswerable} | {got.declined:.1%} |")


if __name__ == "__main__":
    main()
