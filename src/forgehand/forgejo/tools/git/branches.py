"""Branches."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from forgehand.core import writes
from forgehand.core.errors import Conflict, Forbidden
from forgehand.core.operations import Effect, Page, Paging, Risk, operation
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.branches import BranchRef
from forgehand.forgejo.domain.git.refs import branch_name, check_ref_is_free, existing_ref, resolve_ref
from forgehand.forgejo.records import RawBranch, RawRepository, moment


@dataclass(frozen=True)
class Branch:
    name: str
    sha: str
    updated: datetime | None
    protected: bool | None

    @classmethod
    def of(cls, branch: RawBranch) -> Self:
        return cls(branch.name, branch.commit.id, moment(branch.commit.timestamp), branch.protected or None)


@dataclass(frozen=True)
class DeletedRef(writes.Deleted):
    sha: str  # the commit that it named


@operation(Effect.READ)
async def list_branches(repo: Repo, paging: Paging) -> Page[Branch]:
    """List a repository's branches, each with its newest commit and whether it is protected."""
    return await repo.page(RawBranch, "branches", paging=paging, view=Branch.of)


@operation(Effect.WRITE, words="new")
async def create_branch(repo: Repo, new_branch: str, ref: str | None = None) -> Branch:
    """Create a branch from ref: a branch, tag or commit sha, or else the default branch. Restores a deleted one too."""
    name = branch_name(new_branch)
    await check_ref_is_free(repo, "branch", name)
    return Branch.of(await BranchRef(repo, name).create(await resolve_ref(repo, ref)))


@operation(Effect.WRITE, overwrites=True, full_access_if=(Risk.CHANGES_ACCESS,))
async def rename_branch(repo: Repo, branch: str, new_name: str) -> Branch:
    """Rename a branch. Its open pull requests follow it."""
    old = await existing_ref(repo, "branch", branch_name(branch))
    return Branch.of(await BranchRef(repo, old.name).rename(branch_name(new_name), is_protected=old.protected))


@operation(Effect.DESTRUCTIVE, overwrites=True, words="remove")
async def delete_branch(repo: Repo, branch: str) -> DeletedRef:
    """Delete a branch, merged or not. Its open pull requests may close. create_branch restores it from the sha."""
    found = Branch.of(await existing_ref(repo, "branch", branch_name(branch)))
    if found.name == (await repo.get(RawRepository)).default_branch:
        raise Conflict(f"{found.name} is the default branch", "First choose another with update_repo")
    if found.protected:
        raise Forbidden(f"The branch {found.name} is protected", "An administrator must lift its protection first")
    await BranchRef(repo, found.name).remove({"sha": found.sha})
    return DeletedRef(f"branch {found.name}", found.sha)
