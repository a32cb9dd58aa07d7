"""The commits, branches and pull requests of a repository that refer to something outside it."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self, cast

from forgehand.core.errors import NotFound
from forgehand.core.operations import Paging
from forgehand.core.parallel import gather_limited
from forgehand.core.untyped import Json
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.checks import overall_state
from forgehand.forgejo.domain.git.commits import CommitRow, mailmap_of
from forgehand.forgejo.domain.git.lookback import Lookback, Stretch
from forgehand.forgejo.domain.git.refs import resolve_ref
from forgehand.forgejo.domain.issues.comments import parent_of
from forgehand.forgejo.domain.issues.numbering import state_of
from forgehand.forgejo.domain.logins import author_of
from forgehand.forgejo.records import RawComment, RawPull
from forgehand.forgejo.tools.pulls.listing import checks_of
from forgehand.forgejo.tools.pulls.mergeability import MergeRules
from forgehand.forgejo.tools.pulls.reading import FILES_IN_OVERVIEW, list_pull_request_files
from forgehand.forgejo.tools.pulls.reviews.reading import review_entries, standing

FEWEST_SIDE_LINES = 25  # branches and pulls whose commits are read; a deeper search reads more


class Matcher(Protocol):
    def __call__(self, message: str = "", *, body: str = "", branch: str = "") -> str | None:
        """How they refer to what is sought, if they do."""


@dataclass(frozen=True)
class TracedCommit(CommitRow):
    on: list[str]
    match: str


@dataclass(frozen=True)
class TracedBranch:
    name: str
    sha: str
    match: str


@dataclass(frozen=True)
class TracedComment:
    id: int
    kind: str
    index: int
    author: str | None
    match: str


@dataclass(frozen=True)
class TracedPull:
    index: int
    title: str
    head: str
    base: str
    state: str
    match: str
    reviews: list[str]
    ci: str
    can_merge: bool | None = None
    merge_blockers: Sequence[str] = ()
    merge_caveat: str | None = None
    merge_commit_sha: str | None = None

    @classmethod
    async def load(cls, repo: Repo, pull: RawPull, match: str) -> Self:
        index = pull["number"]
        entries, checks, rules = await asyncio.gather(
            review_entries(repo, index), checks_of(repo, pull), MergeRules.load(repo, pull)
        )
        ends = _head_branch(pull), pull["base"]["ref"]
        row = cls(index, pull["title"], *ends, state_of(pull), match, standing(entries), overall_state(checks))
        if pull["state"] != "open":
            return replace(row, merge_commit_sha=pull.get("merge_commit_sha") if pull.get("merged") else None)
        files = await list_pull_request_files(repo, index, Paging(repo.call.again(), asked_limit=FILES_IN_OVERVIEW))
        blockers = rules.blockers(entries, checks, [file.path for file in files.items])
        caveat = rules.caveat(more_files=files.more)
        return replace(row, can_merge=rules.can_merge(blockers), merge_blockers=blockers, merge_caveat=caveat)


@dataclass(frozen=True)
class Trail:
    commits: list[TracedCommit]
    branches: list[TracedBranch]
    pulls: list[tuple[Json, str]]  # each with its match; `TracedPull.load` costs requests
    comments: list[TracedComment]
    searched: dict[str, str]
    whole: bool

    @classmethod
    async def follow(cls, back: Lookback, match: Matcher, number: int, changesets: Collection[str]) -> Self:
        """`number` may be a pull request's too. `changesets` are the shas of commits known to belong."""
        repo = back.repo
        about, tip, heads, pulls, namesake, said = await asyncio.gather(
            repo.get(),
            resolve_ref(repo, None),
            repo.find("git", "refs", "heads"),
            back.pulls(),
            repo.find("pulls", number),
            back.comments(),
        )
        tips = {head["ref"].removeprefix("refs/heads/"): head["object"]["sha"] for head in heads or []}
        branches = [TracedBranch(name, sha, how) for name, sha in tips.items() if (how := match(branch=name))]
        comments = [
            TracedComment(comment["id"], *parent_of(comment), author_of(comment), how)
            for comment in cast(list[RawComment], said.entries)
            if (how := match(body=comment.get("body") or ""))
        ]
        in_comments = {one.index: f"comment {one.id}: {one.match}" for one in comments if one.kind == "pr"}
        known = {pull["number"]: pull for pull in pulls.entries}
        older = await gather_limited(lambda index: repo.get("pulls", index), in_comments.keys() - known.keys())
        by_index = sorted((known | {pull["number"]: pull for pull in older}).items(), reverse=True)

        def match_of_pull(pull: RawPull) -> str | None:
            own = match(pull["title"], body=pull.get("body") or "", branch=_head_branch(pull))
            return own or in_comments.get(pull["number"])

        matching = [(pull, how) for _, pull in by_index if (how := match_of_pull(pull))]

        default = about["default_branch"]
        sides = [(branch.name, branch.sha, tip) for branch in branches if branch.name != default]
        # A pull's own ref outlives its branch, and is in this repository even for a fork.
        sides += [(f"pull {p['number']}", f"refs/pull/{p['number']}/head", p.get("merge_base")) for p, _ in matching]
        chosen = sides[: max(FEWEST_SIDE_LINES, back.most // 20)]
        read = await asyncio.gather(back.commits(tip), *(_side_line(back, head, base) for _, head, base in chosen))
        main, *others = read

        def match_of(commit: Json) -> str | None:
            if commit["sha"] in changesets:
                return "Redmine changeset"
            message = commit["commit"].get("message") or ""
            if commit["sha"] == (namesake or {}).get("merge_commit_sha"):
                message = message.replace(f"(#{number})", "")  # the forge wrote that, of its own pull request
            return match(message)

        searched = {"commits": main.extent, "pulls": pulls.extent, "branches": f"all {len(tips)}"}
        searched["comments"] = said.extent
        unfinished = len(sides) - sum(stretch.whole for stretch in others)
        if unfinished:
            searched["unfinished"] = f"the commits of {unfinished} of {len(sides)} matching branches and pulls"
        proper_names = await mailmap_of(repo)
        commits = [
            TracedCommit(**vars(CommitRow.of(commit, proper_names)), on=places, match=how)
            for commit, places in _once_each([default, *(name for name, _, _ in chosen)], read)
            if (how := match_of(commit))
        ]
        commits.sort(key=lambda commit: commit.date.timestamp() if commit.date else 0, reverse=True)
        is_whole = main.whole and pulls.whole and said.whole and not unfinished
        return cls(commits, branches, matching, comments, searched, is_whole)


async def _side_line(back: Lookback, head: str, base: str | None) -> Stretch:
    try:
        return await back.commits(head, base)
    except NotFound:  # an imported pull request may have come without its commits
        return Stretch([], False, "none")


def _once_each(names: Sequence[str], stretches: Sequence[Stretch]) -> list[tuple[Json, list[str]]]:
    """Each commit, with the names of the stretches that hold it."""
    found: dict[str, tuple[Json, list[str]]] = {}
    for name, stretch in zip(names, stretches, strict=True):
        for commit in stretch.entries:
            found.setdefault(commit["sha"], (commit, []))[1].append(name)
    return list(found.values())


def _head_branch(pull: RawPull) -> str:
    """Once the branch is deleted, `ref` becomes `refs/pull/N/head`, which must not pass for a name that holds N."""
    names = (pull["head"].get("ref"), pull["head"].get("label"))
    return next((name for name in names if name and not name.startswith("refs/pull/")), "")
