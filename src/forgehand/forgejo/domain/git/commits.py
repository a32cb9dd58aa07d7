"""How commits and their authors are shown."""

from collections.abc import Awaitable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, Self

from forgehand.core.operations import Page
from forgehand.core.parallel import both
from forgehand.forgejo.client import Repo
from forgehand.forgejo.records import RawCommit, login, moment
from forgehand.gitstore.history import mailmap
from forgehand.gitstore.history.mailmap import Mailmap


@dataclass(frozen=True)
class Signature:
    name: str | None
    email: str | None
    login: str | None
    date: datetime | None

    @classmethod
    def of(cls, commit: RawCommit, role: Literal["author", "committer"]) -> Self:
        if role == "author":
            in_git, account = commit.commit.author, commit.author
        else:
            in_git, account = commit.commit.committer, commit.committer
        return cls(in_git.name, in_git.email, login(account), moment(in_git.date))

    def mapped(self, names: Mailmap) -> Self:
        name, email = names.proper(self.name or "", self.email or "")
        return replace(self, name=name, email=email)


async def mailmap_of(repo: Repo, commit: str | None = None) -> Mailmap:
    """The .mailmap of that commit, or else of the default branch. The forge does not apply it."""

    async def load() -> Mailmap:
        response = await repo.response("raw", mailmap.FILE_NAME, ref=commit)
        if response.status in (403, 404):  # a user may be able to see pull requests but not code
            return Mailmap()
        if not response.ok:
            raise await repo.failure(response, "raw", mailmap.FILE_NAME)
        return Mailmap.parse(response.body)

    return await repo.cached(("mailmap", repo.full_name, commit), load)


@dataclass(frozen=True)
class CommitRow:
    sha: str
    date: datetime | None
    author: str | None  # the name in git, never a login
    subject: str

    @classmethod
    def of(cls, commit: RawCommit, names: Mailmap) -> Self:
        author = Signature.of(commit, "author").mapped(names)
        return cls(commit.sha, author.date, author.name, subject_of(commit))


def subject_of(commit: RawCommit) -> str:
    return commit.commit.message.strip().partition("\n")[0].strip()


async def commit_rows(repo: Repo, commits: Awaitable[Page[RawCommit]]) -> Page[CommitRow]:
    """With the names in the .mailmap of the default branch."""
    page, names = await both(commits, mailmap_of(repo))
    return page.with_items([CommitRow.of(commit, names) for commit in page.items])
