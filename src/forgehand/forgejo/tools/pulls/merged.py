"""The pull requests that brought in the commits between two refs, for release notes."""

import asyncio
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Annotated, Literal, cast

from forgehand.core.errors import Unsupported
from forgehand.core.operations import Effect, Page, Paging, json_only, operation
from forgehand.core.parallel import gather_limited
from forgehand.core.untyped import Json
from forgehand.forgejo.client import MOST_LISTED, Repo
from forgehand.forgejo.domain.git.commits import CommitRow, Signature, mailmap_of, subject_of
from forgehand.forgejo.domain.git.lookback import Lookback
from forgehand.forgejo.domain.git.refs import BARE_COMMIT, resolve_ref
from forgehand.forgejo.domain.issues.labels import label_names
from forgehand.forgejo.domain.logins import author_of
from forgehand.forgejo.domain.prose import prose_of_markdown, prose_of_message
from forgehand.forgejo.domain.tickets import TicketReader
from forgehand.forgejo.records import RawPull, day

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
    direct_commits: Page[CommitRow] | None  # those that came by no pull request
    base_sha: str = json_only()
    head_sha: str = json_only()


async def commits_of(repo: Repo, index: int) -> list[Json]:
    """Newest first."""
    return await repo.get_all("pulls", index, "commits", files=False, verification=False)


def ticket_reader(repo: Repo, pull: RawPull) -> TicketReader:
    """People paste the forge's public address, which may not be the configured one."""
    public_url = (pull.get("html_url") or "").rsplit("/", 4)[0]
    return TicketReader(public_url or repo.http.instance.url, repo.full_name)


def prose_of_commit(commit: Json) -> str:
    return prose_of_message(commit["commit"].get("message") or "")


@operation(Effect.READ)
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
    query: Json = {"sha": head, "not": base, **BARE_COMMIT}
    counted = await repo.request("GET", "commits", query=query | {"page": 1, "limit": 1})
    if (count := int(counted.headers["x-total-count"])) > MOST_COMMITS:
        raise Unsupported(f"{count:,} commits lie between them, over the limit of {MOST_COMMITS:,}", "Pass nearer refs")
    commits = {commit["sha"]: commit for commit in await repo.get_all("commits", **query)}
    pulls = await _merged_as(repo, commits)
    owns = await gather_limited(lambda pull: commits_of(repo, pull["number"]), pulls)
    tips = {pull["merge_commit_sha"] or "" for pull in pulls}
    by_pull = tips | {commit["sha"] for own in owns for commit in own}
    merges = tips - {commit["sha"] for own in owns for commit in own}  # not those that were only fast-forwarded
    by_pull |= {*_brought_by(merges, head, commits)}
    for pull, own in zip(pulls, owns, strict=True):
        by_pull |= {*_rebased(pull["merge_commit_sha"] or "", own, commits, tips)}

    def listed(part: str) -> Paging:
        return paging.with_arguments(base_ref=base, head_ref=head, only=part)

    rows = [_row(repo, pull, own, commits) for pull, own in zip(pulls, owns, strict=True)]
    names = await mailmap_of(repo, head)
    direct = [CommitRow.of(commit, names) for sha, commit in reversed(commits.items()) if sha not in by_pull]
    return Changes(
        base_sha=base,
        head_sha=head,
        commit_count=len(commits),
        note=None if commits else f"{head_ref} has no commit that {base_ref} lacks",
        pulls=None if only == "direct_commits" else listed("pulls").slice_whole(rows),
        direct_commits=None if only == "pulls" else listed("direct_commits").slice_whole(direct),
    )


async def _merged_as(repo: Repo, commits: Mapping[str, Json]) -> list[RawPull]:
    """A pull is last updated no earlier than its merge, so the list is read only as far back as the commits go."""
    if not commits:
        return []
    dates = [Signature.of(commit, "committer").date for commit in commits.values()]
    since = min(filter(None, dates)) - CLOCK_SLACK if all(dates) else None
    read = cast(list[RawPull], (await Lookback(repo, MOST_LISTED, since).pulls()).entries)
    found = {pull["number"]: pull for pull in read if pull.get("merged") and pull.get("merge_commit_sha") in commits}
    ages = {sha: age for age, sha in enumerate(commits)}
    return sorted(found.values(), key=lambda pull: -ages[pull["merge_commit_sha"] or ""])


def _row(repo: Repo, pull: RawPull, own: Sequence[Json], commits: Mapping[str, Json]) -> MergedPull:
    sha = pull["merge_commit_sha"] or ""
    proses = [prose_of_message(pull["title"]), prose_of_markdown(pull.get("body") or "")]
    proses += map(prose_of_commit, (*reversed(own), commits[sha]))
    tickets = ticket_reader(repo, pull).references_in(proses)
    return MergedPull(
        index=pull["number"],
        title=pull["title"],
        author=author_of(pull),
        labels=label_names(pull),
        tickets=[words for ticket, words in tickets.items() if ticket != f"#{pull['number']}"],
        merged=day(pull.get("merged_at")),
        merge_commit_sha=sha,
        url=pull.get("html_url"),
    )


def _parents(commit: Json) -> list[str]:
    return [parent["sha"] for parent in commit.get("parents") or []]


def _brought_by(merges: Collection[str], head: str, commits: Mapping[str, Json]) -> Iterator[str]:
    """The commits that those merge commits added. First parents are walked first, which leaves just these."""
    waiting, seen = [(head, False)], set()
    while waiting:
        sha, is_brought = waiting.pop()
        if sha in commits and sha not in seen:
            seen.add(sha)
            yield from [sha] * is_brought
            parents = _parents(commits[sha])
            waiting += [(side, is_brought or sha in merges) for side in parents[1:]]
            waiting += [(first, is_brought) for first in parents[:1]]


def _rebased(tip: str, own: Sequence[Json], commits: Mapping[str, Json], tips: Collection[str]) -> Iterator[str]:
    """The copies that a rebase made of a pull's commits, up to `tip`. Each keeps its author, date and subject."""

    def mark(commit: Json) -> tuple[object, ...]:
        author = commit["commit"].get("author") or {}
        return author.get("email"), Signature.of(commit, "author").date, subject_of(commit)

    unmatched, sha = Counter(map(mark, own)), tip
    while sha in commits and unmatched[mark(commits[sha])] and (sha == tip or sha not in tips):
        unmatched[mark(commits[sha])] -= 1
        yield sha
        sha = next(iter(_parents(commits[sha])), "")
