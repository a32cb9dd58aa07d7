"""The commits, branches and pull requests of a repository that refer to something outside it."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

from forgehand.core.errors import NotFound
from forgehand.core.operations import Paging
from forgehand.core.parallel import gather_limited
from forgehand.core.records import Record
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.checks import overall_state
from forgehand.forgejo.domain.git.commits import CommitRow, mailmap_of
from forgehand.forgejo.domain.git.lookback import Lookback, Stretch
from forgehand.forgejo.domain.git.refs import resolve_ref
from forgehand.forgejo.domain.issues.comments import parent_of
from forgehand.forgejo.domain.issues.numbering import state_of
from forgehand.forgejo.domain.logins import author_of, marked_title
from forgehand.forgejo.records import RawComment, RawCommit, RawPull, RawRepository, RawSha
from forgehand.forgejo.tools.pulls.listing import checks_of
from forgehand.forgejo.tools.pulls.mergeability import MergeRules
from forgehand.forgejo.tools.pulls.reading import FILES_IN_OVERVIEW, list_pull_request_files
from forgehand.forgejo.tools.pulls.reviews.reading import review_entries, standing

FEWEST_SIDE_LINES = 25  # branches and pulls whose commits are read; a deeper search reads more


class RawRef(Record, frozen=True):
    ref: str = ""
    object: RawSha = RawSha()


class Matcher(Protocol):
    def __call__(self, message: str = "", *, body: str = "", branch: str = "") -> str | None:
        """How the texts refer to the thing being searched for, if they do."""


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
        index = pull.number
        entries, checks, rules = await asyncio.gather(
            review_entries(repo, index), checks_of(repo, pull), MergeRules.load(repo, pull)
        )
        row = cls(
            index=index,
            title=marked_title(pull),
            head=_head_branch(pull),
            base=pull.base.ref,
            state=state_of(pull),
            match=match,
            reviews=standing(entries),
            ci=overall_state(checks),
        )
        if pull.merged:
            row = replace(row, merge_commit_sha=pull.merge_commit_sha)
        if pull.state != "open":
            return row
        files = await list_pull_request_files(repo, index, Paging(repo.call.again(), asked_limit=FILES_IN_OVERVIEW))
        blockers = rules.blockers(entries, checks, [file.path for file in files.items])
        caveat = rules.caveat(more_files=files.more)
        return replace(row, can_merge=rules.can_merge(blockers), merge_blockers=blockers, merge_caveat=caveat)


@dataclass(frozen=True)
class _SideLine:
    """The commits of a branch or a pull request: those of `head` that `base` lacks."""

    name: str
    head: str
    base: str


@dataclass(frozen=True)
class Trail:
    commits: list[TracedCommit]
    branches: list[TracedBranch]
    pulls: list[tuple[RawPull, str]]  # each with its match; `TracedPull.load` costs requests
    comments: list[TracedComment]
    searched: dict[str, str]
    whole: bool

    @classmethod
    async def follow(cls, back: Lookback, match: Matcher, number: int, changesets: Collection[str]) -> Self:
        """`number` may be a pull request's too. `changesets` are the shas of commits known to belong."""
        repo = back.repo
        about, tip, heads, pulls, namesake, said = await asyncio.gather(
            repo.get(RawRepository),
            resolve_ref(repo, None),
            repo.find(list[RawRef], "git", "refs", "heads"),
            back.pulls(),
            repo.find(RawPull, "pulls", number),
            back.comments(),
        )
        tips = {head.ref.removeprefix("refs/heads/"): head.object.sha for head in heads or []}
        branches = _matching_branches(tips, match)
        comments = _matching_comments(said.entries, match)
        matching = await _matching_pulls(repo, pulls.entries, comments, match)

        default = about.default_branch
        sides = [_SideLine(branch.name, branch.sha, tip) for branch in branches if branch.name != default]
        # A pull's own ref outlives its branch, and is in this repository even for a fork.
        for pull, _ in matching:
            sides.append(_SideLine(f"pull {pull.number}", f"refs/pull/{pull.number}/head", pull.merge_base))
        chosen = sides[: max(FEWEST_SIDE_LINES, back.most // 20)]
        read = await asyncio.gather(back.commits(tip), *(_commits_on(back, side) for side in chosen))
        main, *others = read

        def match_of(commit: RawCommit) -> str | None:
            if commit.sha in changesets:
                return "Redmine changeset"
            message = commit.commit.message
            if namesake and commit.sha == namesake.merge_commit_sha:
                # The forge added this, and it refers to its own pull request.
                message = message.replace(f"(#{number})", "")
            return match(message)

        searched = {
            "commits": main.extent,
            "pulls": pulls.extent,
            "branches": f"all {len(tips)}",
            "comments": said.extent,
        }
        unfinished = len(sides) - sum(stretch.whole for stretch in others)
        if unfinished:
            searched["unfinished"] = f"the commits of {unfinished} of {len(sides)} matching branches and pulls"
        proper_names = await mailmap_of(repo)
        line_names = [default, *(side.name for side in chosen)]
        commits = []
        for commit, places in _once_each(line_names, read):
            if how := match_of(commit):
                row = CommitRow.of(commit, proper_names)
                commits.append(TracedCommit(**vars(row), on=places, match=how))
        commits.sort(key=_timestamp, reverse=True)
        is_whole = main.whole and pulls.whole and said.whole and not unfinished
        return cls(commits, branches, matching, comments, searched, is_whole)


def _matching_branches(tips: dict[str, str], match: Matcher) -> list[TracedBranch]:
    found = []
    for name, sha in tips.items():
        if how := match(branch=name):
            found.append(TracedBranch(name, sha, how))
    return found


def _matching_comments(comments: Sequence[RawComment], match: Matcher) -> list[TracedComment]:
    found = []
    for comment in comments:
        if how := match(body=comment.body):
            kind, index = parent_of(comment)
            found.append(TracedComment(comment.id, kind, index, author_of(comment), how))
    return found


async def _matching_pulls(
    repo: Repo, recent: Sequence[RawPull], comments: Sequence[TracedComment], match: Matcher
) -> list[tuple[RawPull, str]]:
    """Highest number first. An older pull request is fetched if one of the matching `comments` is on it."""
    in_comments = {one.index: f"comment {one.id}: {one.match}" for one in comments if one.kind == "pr"}
    pulls = {pull.number: pull for pull in recent}
    older = await gather_limited(lambda index: repo.get(RawPull, "pulls", index), in_comments.keys() - pulls.keys())
    pulls |= {pull.number: pull for pull in older}
    found = []
    for index in sorted(pulls, reverse=True):
        pull = pulls[index]
        how = match(pull.title, body=pull.body, branch=_head_branch(pull)) or in_comments.get(index)
        if how:
            found.append((pull, how))
    return found


async def _commits_on(back: Lookback, side: _SideLine) -> Stretch[RawCommit]:
    try:
        return await back.commits(side.head, side.base)
    except NotFound:  # an imported pull request may have come without its commits
        return Stretch([], False, "none")


def _once_each(names: Sequence[str], stretches: Sequence[Stretch[RawCommit]]) -> list[tuple[RawCommit, list[str]]]:
    """Each commit, with the names of the stretches that hold it."""
    found: dict[str, tuple[RawCommit, list[str]]] = {}
    for name, stretch in zip(names, stretches, strict=True):
        for commit in stretch.entries:
            _, places = found.setdefault(commit.sha, (commit, []))
            places.append(name)
    return list(found.values())


def _timestamp(commit: TracedCommit) -> float:
    return commit.date.timestamp() if commit.date else 0


def _head_branch(pull: RawPull) -> str:
    """A deleted branch's `ref` is `refs/pull/N/head`, which must not match as a branch name containing N."""
    for name in (pull.head.ref, pull.head.label):
        if name and not name.startswith("refs/pull/"):
            return name
    return ""
