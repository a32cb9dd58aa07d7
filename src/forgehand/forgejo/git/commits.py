"""Commits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from forgehand.core.errors import Unsupported
from forgehand.core.operations import Effect, Offset, Page, Paging, Text, json_only, operation
from forgehand.core.parallel import both
from forgehand.forgejo import uris
from forgehand.forgejo.client import Json, Repo
from forgehand.forgejo.git.diffs import Counts, decode_diff, diff_text, parse_diff, whole_diff
from forgehand.forgejo.git.refs import commit_at, resolve_ref
from forgehand.forgejo.records import login, moment
from forgehand.gitstore.history import mailmap
from forgehand.gitstore.history.mailmap import Mailmap

IMMUTABLE_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Signature:
    name: str | None
    email: str | None
    login: str | None
    date: datetime | None

    @classmethod
    def of(cls, commit: Json, role: str) -> Self:
        in_git = commit["commit"].get(role) or {}
        return cls(in_git.get("name"), in_git.get("email"), login(commit.get(role)), moment(in_git.get("date")))

    def mapped(self, names: Mailmap) -> Self:
        name, email = names.proper(self.name or "", self.email or "")
        return replace(self, name=name, email=email)


@dataclass(frozen=True)
class TouchedFile:
    path: str
    status: str | None


@dataclass(frozen=True)
class Commit:
    sha: str
    author: Signature
    committer: Signature
    parents: list[str]
    additions: int | None
    deletions: int | None
    message: Text
    files: Page[TouchedFile]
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


async def mailmap_of(repo: Repo, commit: str | None = None) -> Mailmap:
    """That commit's, or else the default branch's. The forge does not apply it."""

    async def load() -> Mailmap:
        response = await repo.send("GET", "raw", mailmap.FILE_NAME, query={"ref": commit})
        if response.status in (403, 404):  # a user may see pull requests and no code
            return Mailmap()
        if not response.ok:
            raise await repo.failure(response, "raw", mailmap.FILE_NAME)
        return Mailmap.parse(response.body)

    return await repo.cached(("mailmap", repo.full_name, commit), load)


def _lifetime(commit: Commit, variables: Mapping[str, str]) -> float:
    # A shortened sha may come to name a branch, or a second commit.
    return IMMUTABLE_SECONDS if variables["sha"].lower() == commit.sha else 0


@operation(Effect.READ, resource=replace(uris.COMMIT, lifetime=_lifetime))
async def get_commit(repo: Repo, ref: str, paging: Paging, offset: Offset = 0) -> Commit:
    """Get a commit by sha, branch or tag: its message, parents and changed files. offset continues a cut message."""
    commit, names = await both(commit_at(repo, ref, stat=True, files=True), mailmap_of(repo))
    sha = commit["sha"]
    additions, deletions = await _lines_changed(repo, commit)
    tree_sha = await repo.cached(("tree", repo.full_name, sha), lambda: _tree_sha(repo, sha))
    parents = [parent["sha"] for parent in commit.get("parents") or []]
    files = [TouchedFile(file["filename"], file.get("status")) for file in commit.get("files") or []]
    files.sort(key=lambda file: file.path)  # the forge's order changes from one request to the next
    pinned = repo.continuation("get_commit", ref=sha)
    return Commit(
        sha=sha,
        author=Signature.of(commit, "author").mapped(names),
        committer=Signature.of(commit, "committer").mapped(names),
        parents=parents,
        additions=additions,
        deletions=deletions,
        message=Text.window(commit["commit"].get("message"), pinned, offset),
        files=replace(paging, origin=pinned).slice_whole(files),
        tree_sha=tree_sha,
        url=commit.get("html_url"),
        uri=repo.uri(uris.COMMIT, sha=sha),
        parent_uris=[repo.uri(uris.COMMIT, sha=parent) for parent in parents],
        status_uri=repo.uri(uris.STATUS, sha=sha),
    )


@operation(Effect.READ)
async def get_commit_diff(repo: Repo, ref: str, filepath: str | None = None, offset: Offset = 0) -> CommitDiff:
    """Get the diff (patch) of one commit against its first parent, whole or for one file."""
    sha = await resolve_ref(repo, ref)
    diff, note = await _diff_of(repo, sha)
    return CommitDiff(sha, note, diff_text(diff, filepath, repo.call.again(ref=sha), offset))


async def _lines_changed(repo: Repo, commit: Json) -> tuple[int | None, int | None]:
    """Added and removed, against the first parent. Forgejo tells 0 for every merge."""
    stats = commit.get("stats") or {}
    if len(commit.get("parents") or []) < 2 or stats.get("total"):
        return stats.get("additions"), stats.get("deletions")
    try:
        diff, _ = await _diff_of(repo, commit["sha"])
    except Unsupported:  # it is too large to read
        return None, None
    files = parse_diff(diff)
    return sum(file.count("+") for file in files), sum(file.count("-") for file in files)


async def _diff_of(repo: Repo, sha: str) -> tuple[str, str | None]:
    async def counted() -> Counts:
        commit = await commit_at(repo, sha, stat=True, files=True)
        files, stats = [file.get("status") for file in commit.get("files") or []], commit.get("stats") or {}
        # This list has a renamed file twice, as removed and as added.
        fewest = len(files) - min(files.count("added"), files.count("removed"))
        return fewest, stats.get("additions", 0), stats.get("deletions", 0)

    return decode_diff(await whole_diff(await repo.request("GET", "git", "commits", f"{sha}.diff"), counted))


async def _tree_sha(repo: Repo, sha: str) -> str | None:
    """The commit's own `tree.sha` only repeats the commit's sha. None if the forge will not tell the real one."""
    path = ("git", "trees", f"{sha}^{{tree}}")
    response = await repo.send("GET", *path, query={"page": 1, "per_page": 1})
    if response.status in (400, 404):
        return None
    if not response.ok:
        raise await repo.failure(response, *path)
    found: str = response.json()["sha"]
    return None if found == sha else found
