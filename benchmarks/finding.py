"""How well find_tools answers short queries, and what its replies cost."""

import asyncio
import json
from dataclasses import dataclass
from pathlib import Path

from benchmarks.tokens import tokens
from tests.support.agent import connected

QUERIES = Path(__file__).parent / "requests" / "held_out.tsv"
NOWHERE = {"FORGEJO_URL": "https://forge.invalid", "REDMINE_URL": "https://redmine.invalid"}  # nothing is sent


@dataclass(frozen=True)
class Outcome:
    right: list[str]  # the tools that answer the query
    shown: list[str]
    warned: bool
    text: str


async def outcomes(queries: Path) -> list[Outcome]:
    """Each line of the file is a query, a tab, and the space-separated tools that answer it."""
    found = []
    async with connected(NOWHERE, access="full") as agent:
        for line in queries.read_text("utf-8").splitlines():
            query, _, right = line.partition("\t")
            result = await agent.json_client.call_tool("find_tools", {"query": query})
            reply = json.loads(result.content[0].text)
            shown = [tool["name"] for tool in reply.get("items", [])]
            warned = result.is_error or "No close match" in reply.get("note", "")
            text = (await agent.client.call_tool("find_tools", {"query": query})).content[0].text
            found.append(Outcome(right.split(), shown, warned, text))
    return found


def row(title: str, group: list[Outcome]) -> str:
    def share(count: int) -> str:
        return f"{count / len(group):.1%}"

    first = shown = ""
    if group[0].right:
        first = share(sum(not set(one.right).isdisjoint(one.shown[:1]) for one in group))
        shown = share(sum(not set(one.right).isdisjoint(one.shown) for one in group))
    warned = share(sum(one.warned for one in group))
    cost = tokens(one.text for one in group) // len(group)
    return f"| {title} | {len(group)} | {first} | {shown} | {warned} | {cost:,} |"


def main(queries: Path = QUERIES) -> None:
    found = asyncio.run(outcomes(queries))
    print("| Queries | Number | Right tool first | Among those shown | Warned of a weak match | Tokens a reply |")
    print("|---|--:|--:|--:|--:|--:|")
    print(row("For a tool that exists", [one for one in found if one.right]))
    print(row("For something that no tool does", [one for one in found if not one.right]))


if __name__ == "__main__":
    main()
