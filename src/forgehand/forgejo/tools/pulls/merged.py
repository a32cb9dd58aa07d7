"""The pull requests that brought in the commits between two refs, for release notes."""

import asyncio
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import chain
from typing import Annotated, Literal, TypeVar

from forgehand.core.errors import Unsupported
from forgehand.core.operations import Effect, Page, Paging, json_only, operation
from forgehand.core.parallel import gather_limited
from forgehand.core.writes import Fields
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.commits import CommitRow, Signature, mailmap_of, subject_of
from forgehand.forgejo.domain.git.lookback import Lookback
from forgehand.forgejo.domain.git.refs import BARE_COMMIT, resolve_ref
from forgehand.forgejo.domain.issues.labels import label_names
from forgehand.forgejo.domain.logins import author_of
from forgehand.forgejo.domain.prose import prose_of_markdown, prose_of_message
from forgehand.forgejo.domain.tickets import TicketReader
from forgehand.forgejo.paging import MOST_LISTED
from forgehand.forgejo.records import RawCommit, RawPull, day

Item = TypeVar("Item")

MOST_COMMITS = 20_000
CLOCK_SLACK = timedelta(days=1)  # a commit's time comes from its author's machine


@dataclass(frozen=True)
class MergedPull:
    index: int
    title: str
    author: str | None
    labels: list[str]
    tickets: list[str]
    merged: date | None = json_only()
    merge_commit_sha: str | None = json_only()
    url: str | None = json_only()


@dataclass(frozen=True)
class Changes:
    commit_count: int
    note: str | None
    pulls: Page[MergedPull] | None
    direct_commits: Page[CommitRow] | None  # commits that were not part of a pull request
    base_sha: str = json_only()
    head_sha: str = json_only()


async def commits_of(repo: Repo, index: int) -> list[RawCommit]:
    """Newest first."""
    return await repo.get_all(RawCommit, "pulls", index, "commits", files=False, verification=False)


def ticket_reader(repo: Repo, pull: RawPull) -> TicketReader:
    """People paste the forge's public address, which may not be the configured one."""
    public_url = pull.html_url.rsplit("/", 4)[0]
    return TicketReader(public_url or repo.http.instance.url, repo.full_name)


def prose_of_commit(commit: RawCommit) -> str:
    return prose_of_message(commit.commit.message)


@operation(Effect.READ, words="prs", includes=("list_repo_pull_requests",))
async def list_merged_pulls(
    repo: Repo,
    base_ref: str,
    head_ref: str,
    paging: Paging,
    only: Annotated[Literal["pulls", "direct_commits"] | None, "show just that list"] = None,
) -> Changes:
    """For release notes or a changelog: the pull requests merged between two tags, branches or commits, oldest first,
    with author, labels and tickets, and the commits that came by none."""
    base, head = await asyncio.gather(resolve_ref(repo, base_ref), resolve_ref(repo, head_ref))
    commits = await _commits_between(repo, base, head)
    pulls = await _merged_as(repo, commits)
    owns = await gather_limited(lambda pull: commits_of(repo, pull.number), pulls)
    by_pull = _shas_by_pull(pulls, owns, head, commits)
    rows = [_row(repo, pull, own, commits) for pull, own in zip(pulls, owns, strict=True)]
    names = await mailmap_of(repo, head)
    direct = [CommitRow.of(commit, names) for sha, commit in reversed(commits.items()) if sha not in by_pull]

    def page_of(part: str, items: list[Item]) -> Page[Item] | None:
        if only not in (None, part):
            return None
        return paging.with_arguments(base_ref=base, head_ref=head, only=part).slice_whole(items)

    return Changes(
        base_sha=base,
        head_sha=head,
        commit_count=len(commits),
        note=None if commits else f"{head_ref} has no commit that {base_ref} lacks",
        pulls=page_of("pulls", rows),
        direct_commits=page_of("direct_commits", direct),
    )


async def _commits_between(repo: Repo, base: str, head: str) -> dict[str, RawCommit]:
    """By sha, newest first."""
    query: Fields = {"sha": head, "not": base, **BARE_COMMIT}
    counted = await repo.success("commits", **query, page=1, limit=1)
    count = int(counted.headers["x-total-count"])
    if count > MOST_COMMITS:
        raise Unsupported(f"{count:,} commits lie between them, over the limit of {MOST_COMMITS:,}", "Pass nearer refs")
    return {commit.sha: commit for commit in await repo.get_all(RawCommit, "commits", **query)}


def _shas_by_pull(
    pulls: Sequence[RawPull], owns: Sequence[Sequence[RawCommit]], head: str, commits: Mapping[str, RawCommit]
) -> set[str]:
    """The commits that came from any of the pull requests. `owns` holds each one's own commits."""
    tips = {pull.merge_commit_sha or "" for pull in pulls}
    own_shas = {commit.sha for commit in chain.from_iterable(owns)}
    merges = tips - own_shas  # not those that were only fast-forwarded
    shas = tips | own_shas
    shas.update(_brought_by(merges, head, commits))
    for pull, own in zip(pulls, owns, strict=True):
        shas.update(_rebased(pull.merge_commit_sha or "", own, commits, tips))
    return shas


async def _merged_as(repo: Repo, commits: Mapping[str, RawCommit]) -> list[RawPull]:
    """A pull is last updated no earlier than its merge, so the list is read only as far back as the commits go."""
    if not commits:
        return []
    dates = [Signature.of(commit, "committer").date for commit in commits.values()]
    since = None
    if all(dates):
        since = min(filter(None, dates)) - CLOCK_SLACK
    read = (await Lookback(repo, MOST_LISTED, since).pulls()).entries
    found = {pull.number: pull for pull in read if pull.merged and pull.merge_commit_sha in commits}
    ages = {sha: age for age, sha in enumerate(commits)}
    return sorted(found.values(), key=lambda pull: -ages[pull.merge_commit_sha or ""])


def _row(repo: Repo, pull: RawPull, own: Sequence[RawCommit], commits: Mapping[str, RawCommit]) -> MergedPull:
    sha = pull.merge_commit_sha or ""
    proses = [prose_of_message(pull.title), prose_of_markdown(pull.body)]
    proses += map(prose_of_commit, (*reversed(own), commits[sha]))
    tickets = ticket_reader(repo, pull).references_in(proses)
    return MergedPull(
        index=pull.number,
        title=pull.title,
        author=author_of(pull),
        labels=label_names(pull),
        tickets=[words for ticket, words in tickets.items() if ticket != f"#{pull.number}"],
        merged=day(pull.merged_at),
        merge_commit_sha=sha,
        url=pull.html_url or None,
    )


def _parents(commit: RawCommit) -> list[str]:
    return [parent.sha for parent in commit.parents]


def _brought_by(merges: Collection[str], head: str, commits: Mapping[str, RawCommit]) -> Iterator[str]:
    """The commits that those merge commits added. First parents are walked first, so only these remain."""
    waiting = [(head, False)]
    seen = set()
    while waiting:
        sha, is_brought = waiting.pop()
        if sha in commits and sha not in seen:
            seen.add(sha)
            if is_brought:
                yield sha
            parents = _parents(commits[sha])
            waiting += [(side, is_brought or sha in merges) for side in parents[1:]]
            waiting += [(first, is_brought) for first in parents[:1]]


def _rebased(
    tip: str, own: Sequence[RawCommit], commits: Mapping[str, RawCommit], tips: Collection[str]
) -> Iterator[str]:
    """The copies that a rebase made of a pull's commits, up to `tip`. Each keeps its author, date and subject."""

    def mark(commit: RawCommit) -> tuple[object, ...]:
        return commit.commit.author.email, Signature.of(commit, "author").date, subject_of(commit)

    unmatched = Counter(map(mark, own))
    sha = tip
    while sha in commits:
        commit = commits[sha]
        is_of_another_pull = sha != tip and sha in tips
        if is_of_another_pull or not unmatched[mark(commit)]:
            return
        unmatched[mark(commit)] -= 1
        yield sha
        if not commit.parents:
            return
        sha = commit.parents[0].sha
