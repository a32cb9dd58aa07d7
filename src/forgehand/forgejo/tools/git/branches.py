"""Branches."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Self

from forgehand.core import writes
from forgehand.core.errors import Conflict, Forbidden
from forgehand.core.operations import Effect, Page, Paging, operation
from forgehand.core.untyped import Json
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.refs import branch_name, check_ref_is_free, existing_ref, remove_ref, resolve_ref
from forgehand.forgejo.records import moment


@dataclass(frozen=True)
class Branch:
    name: str
    sha: str
    updated: datetime | None
    protected: bool | None

    @classmethod
    def of(cls, branch: Json) -> Self:
        commit = branch["commit"]
        return cls(branch["name"], commit["id"], moment(commit.get("timestamp")), branch.get("protected") or None)


@dataclass(frozen=True)
class DeletedRef(writes.Deleted):
    sha: str  # the commit that it named


@operation(Effect.READ)
async def list_branches(repo: Repo, paging: Paging) -> Page[Branch]:
    """List a repository's branches, each with its newest commit and whether it is protected."""
    return await repo.page("branches", paging=paging, view=Branch.of)


@operation(Effect.WRITE)
async def create_branch(repo: Repo, new_branch: str, ref: str | None = None) -> Branch:
    """Create a branch from ref: a branch, tag or commit sha, or else the default branch. Restores a deleted one too."""
    name = branch_name(new_branch)
    await check_ref_is_free(repo, "branch", name)
    sha = await resolve_ref(repo, ref)
    write = repo.write("POST", "branches", new_branch_name=name, old_ref_name=sha)
    read = partial(repo.find, "branches", name)
    asked, what = {"name": name, "sha": sha}, f"The branch {name} was created"
    return Branch.of(await write.save(asked, read, what, "list_branches", lambda new: vars(Branch.of(new))))


@operation(Effect.WRITE, overwrites=True)
async def rename_branch(repo: Repo, branch: str, new_name: str) -> Branch:
    """Rename a branch. Its open pull requests follow it."""
    old, name = Branch.of(await existing_ref(repo, "branch", branch_name(branch))), branch_name(new_name)
    if old.protected:  # a rule for a pattern does not follow
        repo.call.require_full_access("Renaming a protected branch, which may take it out of its protection,")
    await check_ref_is_free(repo, "branch", name)

    async def renamed() -> Json | None:
        return None if await repo.find("branches", old.name) else await repo.find("branches", name)

    write = repo.write("PATCH", "branches", old.name, name=name)
    return Branch.of(await write.ensure(renamed, "list_branches", otherwise=f"{old.name} is still there"))


@operation(Effect.DESTRUCTIVE, overwrites=True)
async def delete_branch(repo: Repo, branch: str) -> DeletedRef:
    """Delete a branch, merged or not. Its open pull requests may close. create_branch restores it from the sha."""
    found = Branch.of(await existing_ref(repo, "branch", branch_name(branch)))
    if found.name == (await repo.get()).get("default_branch"):
        raise Conflict(f"{found.name} is the default branch", "First choose another with update_repo")
    if found.protected:
        raise Forbidden(f"The branch {found.name} is protected", "An administrator must lift its protection first")
    await remove_ref(repo, "branch", found.name)
    return DeletedRef(f"branch {found.name}", found.sha)
