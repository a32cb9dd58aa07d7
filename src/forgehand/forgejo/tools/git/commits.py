"""Commits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated

from forgehand.core.errors import Unsupported
from forgehand.core.operations import Effect, Offset, Page, Paging, Text, json_only, operation
from forgehand.core.parallel import both
from forgehand.forgejo import uris
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.commits import Signature, mailmap_of
from forgehand.forgejo.domain.git.diffs import Counts, decode_diff, diff_text, parse_diff, whole_diff
from forgehand.forgejo.domain.git.refs import RefKind, commit_at, resolve_ref, tips_of
from forgehand.forgejo.domain.git.store import holding
from forgehand.forgejo.records import RawCommit, RawSha
from forgehand.gitstore.history import tips_containing

IMMUTABLE_SECONDS = 24 * 3600


@dataclass(frozen=True)
class TouchedFile:
    path: str
    status: str | None


@dataclass(frozen=True)
class Ref:
    kind: RefKind
    name: str


@dataclass(frozen=True)
class Commit:
    sha: str
    author: Signature
    committer: Signature
    parents: list[str]
    additions: int | None
    deletions: int | None
    message: Text
    files: Page[TouchedFile] | None
    contained_in: Page[Ref] | None
    tree_sha: str | None = json_only()
    url: str | None = json_only()
    uri: str = json_only()
    parent_uris: list[str] = json_only()
    status_uri: str = json_only()


@dataclass(frozen=True)
class CommitDiff:
    sha: str
    note: str | None
    diff: Text


def _lifetime(commit: Commit, variables: Mapping[str, str]) -> float:
    # A short sha may later match a branch or a second commit.
    return IMMUTABLE_SECONDS if variables["sha"].lower() == commit.sha else 0


@operation(Effect.READ, words="contains released", resource=replace(uris.COMMIT, lifetime=_lifetime))
async def get_commit(
    repo: Repo,
    ref: str,
    paging: Paging,
    offset: Offset = 0,
    contained_in: Annotated[bool, "List the branches and tags that hold it, in place of its files"] = False,
) -> Commit:
    """Get a commit by sha, branch or tag: its message, parents and changed files. offset continues a cut message."""
    commit, names = await both(commit_at(repo, ref, stat=True, files=True), mailmap_of(repo))
    sha = commit.sha
    additions, deletions = await _lines_changed(repo, commit)
    tree_sha = await repo.cached(("tree", repo.full_name, sha), lambda: _tree_sha(repo, sha))
    parents = [parent.sha for parent in commit.parents]
    files = [TouchedFile(file.filename, file.status) for file in commit.files]
    files.sort(key=lambda file: file.path)  # the forge's order changes from one request to the next
    pinned = repo.continuation("get_commit", ref=sha)
    reply = Commit(
        sha=sha,
        author=Signature.of(commit, "author").mapped(names),
        committer=Signature.of(commit, "committer").mapped(names),
        parents=parents,
        additions=additions,
        deletions=deletions,
        message=Text.window(commit.commit.message, pinned, offset),
        files=replace(paging, origin=pinned).slice_whole(files),
        contained_in=None,
        tree_sha=tree_sha,
        url=commit.html_url or None,
        uri=repo.uri(uris.COMMIT, sha=sha),
        parent_uris=[repo.uri(uris.COMMIT, sha=parent) for parent in parents],
        status_uri=repo.uri(uris.STATUS, sha=sha),
    )
    if not contained_in:
        return reply
    refs = paging.with_arguments(ref=sha).slice_whole(await _refs_containing(repo, sha))
    if not refs.total:
        refs = replace(refs, note="No branch or tag holds this commit")
    return replace(reply, files=None, contained_in=refs)


@operation(Effect.READ, includes=("get_diff",))
async def get_commit_diff(repo: Repo, ref: str, filepath: str | None = None, offset: Offset = 0) -> CommitDiff:
    """Get the diff (patch) of one commit against its first parent, whole or for one file."""
    sha = await resolve_ref(repo, ref)
    diff, note = await _diff_of(repo, sha)
    return CommitDiff(sha, note, diff_text(diff, filepath, repo.call.again(ref=sha), offset))


async def _refs_containing(repo: Repo, sha: str) -> list[Ref]:
    """The forge says which refs exist, since the cache also holds the commits of deleted ones."""
    branches, tags = await both(tips_of(repo, "branch"), tips_of(repo, "tag"))
    tips = {*branches.values(), *tags.values()}
    async with holding(repo, sha, *tips) as store:
        containing = await tips_containing(store.git, sha, tips)
    refs = [Ref("branch", name) for name in sorted(branches) if branches[name] in containing]
    return refs + [Ref("tag", name) for name in sorted(tags) if tags[name] in containing]


async def _lines_changed(repo: Repo, commit: RawCommit) -> tuple[int | None, int | None]:
    """The lines added and removed, against the first parent. Forgejo reports 0 for every merge."""
    if len(commit.parents) < 2 or commit.stats.total:
        return commit.stats.additions, commit.stats.deletions
    try:
        diff, _ = await _diff_of(repo, commit.sha)
    except Unsupported:  # it is too large to read
        return None, None
    files = parse_diff(diff)
    return sum(file.count("+") for file in files), sum(file.count("-") for file in files)


async def _diff_of(repo: Repo, sha: str) -> tuple[str, str | None]:
    async def counted() -> Counts:
        commit = await commit_at(repo, sha, stat=True, files=True)
        statuses = [file.status for file in commit.files]
        # This list has a renamed file twice, as removed and as added.
        fewest = len(statuses) - min(statuses.count("added"), statuses.count("removed"))
        return fewest, commit.stats.additions or 0, commit.stats.deletions or 0

    response = await repo.success("git", "commits", f"{sha}.diff")
    return decode_diff(await whole_diff(response, counted))


async def _tree_sha(repo: Repo, sha: str) -> str | None:
    """The commit's own `tree.sha` only repeats the commit's sha. None if the forge does not give the real one."""
    path = ("git", "trees", f"{sha}^{{tree}}")
    response = await repo.response(*path, page=1, per_page=1)
    if response.status in (400, 404):
        return None
    if not response.ok:
        raise await repo.failure(response, *path)
    found = response.decode(RawSha).sha
    return None if found == sha else found
