"""The chain of issues that block an issue, or that it blocks."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal

from forgehand.core.operations import Effect, OffsetPaging, Page, operation
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain import lookups
from forgehand.redmine.domain.issues import scanning
from forgehand.redmine.domain.issues.argument import IssueRef
from forgehand.redmine.records import RawIssue, name_of, related_ids

SHALLOW = 3
LONGEST_CYCLE_SHOWN = 50


@dataclass(frozen=True, slots=True)
class Node:
    id: int
    subject: str
    status: str
    closed: bool
    assignee: str | None
    onward: list[int]


@dataclass(frozen=True)
class Link:
    """One step of the chain, from the issue `via`."""

    depth: int
    via: int
    id: int | None = None
    status: str | None = None
    closed: bool | None = None
    assignee: str | None = None
    subject: str | None = None
    hidden: bool | None = None


@dataclass(frozen=True)
class BlockerChain:
    id: int
    subject: str
    status: str
    scope: str
    open_in_chain: int
    hidden_links: int
    cycle: str | None
    links: Page[Link]


@dataclass(frozen=True)
class _Graph:
    redmine: Redmine
    upstream: bool

    @property
    def relation(self) -> str:
        """The kind of relation that leads onward."""
        return "blocked" if self.upstream else "blocks"

    def node(self, raw: RawIssue) -> Node:
        onward = sorted(related_ids(raw, [self.relation]))
        return Node(raw.id, raw.subject, raw.status.name, bool(raw.status.is_closed), name_of(raw.assigned_to), onward)

    async def levels(self, root: Node) -> list[list[Node]]:
        """The issues by their distance from `root`. A closed issue blocks nothing, so the chain ends there.

        Each level costs a request, until it is no more expensive to read every issue that has such a relation.
        """
        reverse = "blocks" if self.upstream else "blocked"
        related = {"status_id": "*", reverse: "*"}
        levels = [[root]]
        seen = {root.id}
        known: dict[int, Node] = {}
        read_all_at = None
        ids = set(root.onward) - seen
        while ids:
            seen |= ids
            scanning.require_scannable(len(seen))
            if len(levels) == SHALLOW:
                total = await self.redmine.count_issues(**related)
                if total <= scanning.MOST_SCANNED:
                    read_all_at = max(SHALLOW, scanning.pages_for(total))
            if len(levels) == read_all_at:
                scanned = await scanning.scan(self.redmine, self.node, include="relations", **related)
                known = {node.id: node for node in scanned}
            known |= await scanning.by_id(self.redmine, self.node, ids - known.keys(), include="relations")
            levels.append([known[i] for i in sorted(ids) if i in known])
            ids = _onward_from_open(levels[-1]) - seen
        return levels


def _onward_from_open(nodes: list[Node]) -> set[int]:
    ids: set[int] = set()
    for node in nodes:
        if not node.closed:
            ids.update(node.onward)
    return ids


@operation(Effect.READ, words="ticket transitive graph", includes=("listIssues",))
async def get_blocker_chain(
    ref: IssueRef,
    paging: OffsetPaging,
    direction: Annotated[Literal["blocked_by", "blocks"], "Default: blocked_by"] = "blocked_by",
) -> BlockerChain:
    """Trace the blockers of an issue, or what it blocks, through every dependency. Up to 20,000 issues."""
    [raw] = await lookups.with_is_closed(ref.redmine, [await ref.read("relations")])
    graph = _Graph(ref.redmine, upstream=direction == "blocked_by")
    root = graph.node(raw)
    levels = await graph.levels(root)
    nodes = {node.id: node for level in levels for node in level}
    followed = {node.id: node.onward for node in nodes.values() if node is root or not node.closed}
    open_ids = {node.id for node in nodes.values() if not node.closed}
    # Relations leave hidden issues out, but the filter for "related to an open issue" does not. A match proves a hidden
    # issue only if no other issue can have matched, not even one outside --allow.
    closed_ids = nodes.keys() - open_ids
    ends = [via for via, onward in followed.items() if closed_ids.issuperset(onward)]
    before_hidden = await scanning.by_id(ref.redmine, graph.node, ends, **{graph.relation: "*o"})
    links: list[Link] = []
    for depth, level in enumerate(levels, 1):
        for via in level:
            for onward_id in followed.get(via.id, []):
                links.append(_link(depth, via.id, onward_id, nodes.get(onward_id)))
            if via.id in before_hidden:
                links.append(Link(depth, via.id, hidden=True))
    verb = "blocks" if graph.upstream else "is blocked by"
    return BlockerChain(
        id=root.id,
        subject=root.subject,
        status=root.status,
        scope=f"Each id {verb} its via. Issues visible to you, in any "
        "project. An open hidden one shows only where its via has no open visible one",
        open_in_chain=len(open_ids - {root.id}),
        hidden_links=sum(bool(link.hidden) for link in links),
        cycle=_cycle(followed, upstream=graph.upstream),
        links=paging.slice_whole(links),
    )


def _link(depth: int, via: int, issue_id: int, node: Node | None) -> Link:
    if node is None:
        return Link(depth, via, issue_id, hidden=True)
    return Link(depth, via, node.id, node.status, node.closed or None, node.assignee, node.subject)


def _cycle(onward: dict[int, list[int]], *, upstream: bool) -> str | None:
    """The first cycle found. Redmine refuses to make one, but imports and plugins do not."""
    try:
        TopologicalSorter(onward).prepare()
    except CycleError as error:
        ids = error.args[1] if upstream else error.args[1][::-1]
        cycle = " blocks ".join(f"#{issue_id}" for issue_id in ids[:LONGEST_CYCLE_SHOWN])
        if len(ids) > LONGEST_CYCLE_SHOWN:
            cycle += f" and so on, {len(ids) - 1} issues in all"
        return cycle
    return None
