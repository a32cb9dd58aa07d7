"""What lies between two commits."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Literal

from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.core.writes import Fields
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.files.trees import Entry, Tree, without_folders
from forgehand.forgejo.domain.git.commits import CommitRow, mailmap_of
from forgehand.forgejo.domain.git.refs import BARE_COMMIT, resolve_ref
from forgehand.forgejo.records import RawCommit


@dataclass(frozen=True)
class Difference:
    path: str
    status: Literal["added", "modified", "removed"]


@dataclass(frozen=True)
class Comparison:
    base_sha: str
    head_sha: str
    merge_base: str | None
    ahead: int
    behind: int
    note: str | None
    commits: Page[CommitRow] | None
    files: Page[Difference] | None


@operation(Effect.READ, words="difference between", includes=("list_commits",))
async def compare_refs(
    repo: Repo,
    base: str,
    head: str,
    paging: Paging,
    only: Annotated[Literal["commits", "files"] | None, "show just that list"] = None,
) -> Comparison:
    """Compare two branches, tags or commits: the commits that head has and base lacks, how far it is ahead and
    behind, and the files that it changed since they diverged. Shows what is new since a release."""
    # The compare endpoint has no net list of files, and finds no commits between unrelated histories.
    base_sha, head_sha = await asyncio.gather(resolve_ref(repo, base), resolve_ref(repo, head))
    ahead = repo.get_all(RawCommit, "commits", **_between(base_sha, head_sha))
    commits, behind, names = await asyncio.gather(
        ahead, _count_between(repo, head_sha, base_sha), mailmap_of(repo, head_sha)
    )
    merge_base = await _merge_base(repo, commits) if commits else head_sha

    def paging_of(part: str) -> Paging:
        return paging.with_arguments(base=base_sha, head=head_sha, only=part).with_default_limit(100)

    file_page = None
    if only != "commits":
        differences = await _differences_between(repo, merge_base or base_sha, head_sha)
        file_page = paging_of("files").slice(differences)
    commit_page = None
    if only != "files":
        commit_page = paging_of("commits").slice([CommitRow.of(commit, names) for commit in commits])
    return Comparison(
        base_sha=base_sha,
        head_sha=head_sha,
        merge_base=merge_base,
        ahead=len(commits),
        behind=behind,
        note=None if merge_base else "They share no history, so the files are compared with base itself.",
        commits=commit_page,
        files=file_page,
    )


def _between(base: str, head: str) -> Fields:
    return {"sha": head, "not": base, **BARE_COMMIT}


async def _count_between(repo: Repo, base: str, head: str) -> int:
    response = await repo.success("commits", **_between(base, head), page=1, limit=1)
    return int(response.headers["x-total-count"])


async def _merge_base(repo: Repo, commits: list[RawCommit]) -> str | None:
    """The newest commit that both sides have: of the parents outside `commits`, one from which no other descends."""
    own = {commit.sha for commit in commits}
    parents = [parent.sha for commit in commits for parent in commit.parents]
    newest = None
    for shared in dict.fromkeys(sha for sha in parents if sha not in own):
        if newest is None or await _count_between(repo, shared, newest) == 0:
            newest = shared
    return newest


async def _differences_between(repo: Repo, earlier: str, later: str) -> list[Difference]:
    async def files(commit: str) -> dict[str, Entry]:
        entries = await Tree(repo, commit).listing("", recursive=True)
        return {entry.path: entry for entry in without_folders(entries)}

    if earlier == later:
        return []
    old, new = await asyncio.gather(files(earlier), files(later))
    differences = []
    for path in sorted(old.keys() | new.keys()):
        if path not in old:
            differences.append(Difference(path, "added"))
        elif path not in new:
            differences.append(Difference(path, "removed"))
        elif old[path] != new[path]:
            differences.append(Difference(path, "modified"))
    return differences
