"""The git repository that holds a wiki. The API has no earlier text of a page, and has no conditional writes."""

import re
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Self

from forgehand.core.errors import (
    Forbidden,
    Interrupted,
    InvalidInput,
    NotFound,
    OutcomeUnknown,
    Unavailable,
    Unsupported,
)
from forgehand.core.records import Empty
from forgehand.core.writes.gate import probe
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.destinations import Target
from forgehand.forgejo.domain.git.store import holding, remote_of
from forgehand.forgejo.tools.wiki.names import entry_meant, pages_among
from forgehand.gitstore.history import Logged, merge_base
from forgehand.gitstore.history.log import Log
from forgehand.gitstore.objects import files_of, read_blobs
from forgehand.gitstore.remote import Branches, Remote
from forgehand.gitstore.store import Store


@dataclass(frozen=True)
class Wiki(Target):
    """The branch from which the forge serves the pages."""

    check_with = "list_wiki_revisions"

    @classmethod
    async def find(cls, repo: Repo) -> tuple[Self, str]:
        """The wiki and its newest commit. Raises Unsupported if git cannot reach the wiki, as before its first page."""
        about = await repo.about()
        remote = await remote_of(repo, wiki=True)
        try:
            refs = await remote.branches(repo.call)
        except Interrupted:
            # A wiki that has no repository yet gets an empty answer, which git treats as broken.
            if await repo.find(list[Empty], "wiki", "pages", page=1, limit=2) is not None:
                raise
            refs = Branches(None, {})
        branch = about.wiki_branch or refs.default  # only Forgejo's API tells it
        if not branch or branch not in refs.tips:
            raise Unsupported(f"{remote.name} has no commit yet", "create_wiki_page makes the first")
        return cls(repo, about, branch, branch), refs.tips[branch]

    async def require_write_access(self) -> None:
        """Checks write access through the API, since over git both products accept a read-only user's wiki push.

        The API checks the permission, the token's scope and the quota first. It then refuses this page for two reasons:
        it has no title, and its content is not base64.
        """
        invalid_page = {"title": "", "content_base64": "!"}
        try:
            response = await probe(self.repo.http, "POST", self.repo.path("wiki", "new"), json=invalid_page)
        except OutcomeUnknown as lost:
            raise Unavailable(f"Nothing was pushed: {lost.cause}", "Try again") from None
        if response.status == 429 or response.status >= 500:
            raise await self.repo.failure(response)
        if response.status != 400:
            raise Forbidden("The forge does not confirm the right to write the wiki", "Ask the repository's owner")

    def effects(self, kinds: set[str]) -> list[str]:
        kind = next(iter(kinds)) if len(kinds) == 1 else "update"  # which also renames
        return [f"{kind}_wiki_page"]

    async def tip(self) -> str | None:
        remote = await self.remote()
        return (await remote.branches(self.repo.call)).tips.get(self.branch)

    async def remote(self) -> Remote:
        return await remote_of(self.repo, wiki=True)

    def holding(self, commit: str) -> AbstractAsyncContextManager[Store]:
        return holding(self.repo, commit, wiki=True)


@dataclass(frozen=True)
class Version:
    title: str
    data: bytes
    commit: Logged  # the last that changed it


async def version_at(repo: Repo, page_title: str, revision: str) -> Version:
    """A page as it was at a commit of the wiki. It may have been renamed or deleted since."""
    next_step = "Pass a sha from list_wiki_revisions"
    if not re.fullmatch("[0-9a-f]{7,64}", revision):
        raise InvalidInput(f"{revision[:100]!r} is no sha of at least 7 digits", next_step)
    wiki, tip = await Wiki.find(repo)
    async with wiki.holding(tip) as store:
        git = store.git
        sha = (await git.run("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}")).output.decode().strip()
        # The store also keeps what the wiki no longer has, and commits that were never pushed.
        if not sha or await merge_base(git, sha, tip) != sha:
            raise NotFound(f"The wiki of {repo.full_name} has no revision {revision}", next_step)
        files = await files_of(git, sha)
        pages = pages_among(name for name, entry in files.items() if entry.is_file)
        page = entry_meant(page_title, pages, f"At {revision}, {repo.full_name}")
        (data,) = await read_blobs(git, [files[page.file].sha])
        (commit,) = await Log(git, sha).describe([await git.line("rev-list", "-1", sha, "--", page.file)])
    return Version(page.title, data, commit)
