"""Makes, renames and removes a branch, and undoes each."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from forgehand.core.errors import Conflict, NotFound
from forgehand.core.journal.entries import Action, Item
from forgehand.core.journal.values import Values
from forgehand.core.operations import Risk
from forgehand.core.undoing import Stateful, Undone
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.refs import SHORT_SHA, check_ref_is_free, remove_ref, resolve_ref
from forgehand.forgejo.domain.subjects import InRepo
from forgehand.forgejo.records import RawBranch, RawBranchTip, RawPull

_RECENTLY_CLOSED = 50


@dataclass(frozen=True)
class BranchRef(InRepo, Stateful):
    kind: ClassVar[str] = "branch"

    name: str

    @property
    def what(self) -> str:
        return f"branch {self.name}"

    async def fetch(self) -> RawBranch | None:
        return await self.repo.find(RawBranch, "branches", self.name)

    async def read(self, names: list[str]) -> Values | None:
        found = await self.fetch()
        return {"sha": found.commit.id, "protected": found.protected} if found else None

    async def create(self, sha: str) -> RawBranch:
        write = self.repo.write("POST", "branches", new_branch_name=self.name, old_ref_name=sha)
        with self.making({"sha": sha}):
            return await write.making(lambda stored: self.made({"sha": stored.commit.id})).save(
                {"name": self.name, "sha": sha},
                self.fetch,
                f"The branch {self.name} was created",
                "list_branches",
                answer=RawBranch,
                fields=lambda stored: {"sha": stored.commit.id},
            )

    async def _check_rename(self, name: str, *, is_protected: bool) -> None:
        if is_protected:  # a rule for a pattern does not follow the renamed branch
            what = "Renaming a protected branch, which may take it out of its protection,"
            self.repo.call.require_full_access(Risk.CHANGES_ACCESS, what)
        await check_ref_is_free(self.repo, "branch", name)

    async def rename(self, name: str, *, is_protected: bool) -> RawBranch:
        await self._check_rename(name, is_protected=is_protected)
        new = replace(self, name=name)

        async def renamed() -> RawBranch | None:
            return None if await self.fetch() else await new.fetch()

        write = self.repo.write("PATCH", "branches", self.name, name=name)
        with new.changing({"name": self.name}, {"name": name}):
            return await write.ensure(renamed, "list_branches", otherwise=f"{self.name} is still there")

    async def remove(self, now: Values) -> None:
        with self.removing({"sha": now["sha"]}):
            await remove_ref(self.repo, "branch", self.name)

    async def bring_back(self, before: Values) -> None:
        await check_ref_is_free(self.repo, "branch", self.name)
        await self.create(await surviving_commit(self.repo, before["sha"]))

    async def why_kept(self, made_with: Values, now: Values) -> str | None:
        about = await self.repo.about()
        if now["sha"] != made_with["sha"]:
            return f"it has moved since, to {now['sha'][:SHORT_SHA]}"
        if now["protected"]:
            return "it is protected"
        if self.name == about.default_branch:
            return "it is the default branch"
        homes = [self.repo]
        if about.parent and not self.repo.policy.allows(about.parent.full_name):
            return "a pull request in the fork's upstream may use it, and that is outside --allow"
        if about.parent:
            homes.append(self.repo.forge.repo(*about.parent.full_name.split("/")))

        def is_this(tip: RawBranchTip) -> bool:
            return tip.ref == self.name and tip.repo is not None and tip.repo.id == about.id

        for home in homes:
            for pull in await _open_or_just_merged(home):
                was_merged_from_here = pull.merged and pull.head.sha == now["sha"]
                if (pull.state == "open" or was_merged_from_here) and (is_this(pull.head) or is_this(pull.base)):
                    return f"pull request {home.full_name}#{pull.number} uses it"
        # Those requests took time, and the forge cannot delete on a condition.
        return None if await self.read([]) == now else "it has just moved"

    async def undo(self, item: Item, *, dry_run: bool) -> Undone:
        if item.action is not Action.CHANGED:
            return await super().undo(item, dry_run=dry_run)
        old_name = item.before["name"]
        found = await self.fetch()
        if found is None:
            return Undone() if await replace(self, name=old_name).fetch() else Undone(left=["it no longer exists"])
        if dry_run:
            await self._check_rename(old_name, is_protected=found.protected)
        else:
            await self.rename(old_name, is_protected=found.protected)
        return Undone(replaced={"name": self.name}, restored={"name": old_name})


async def surviving_commit(repo: Repo, sha: str) -> str:
    """The commit of a deleted ref, which the forge removes some time after nothing refers to it."""
    try:
        return await resolve_ref(repo, sha)
    except NotFound:
        raise Conflict(f"The forge no longer has its commit {sha}", "Push it from a clone") from None


async def _open_or_just_merged(repo: Repo) -> list[RawPull]:
    closed = partial(repo.get, list[RawPull], "pulls", state="closed", sort="recentupdate", page=1)
    with suppress(NotFound):  # pull requests are switched off
        return await repo.get_all(RawPull, "pulls", state="open") + await closed(limit=_RECENTLY_CLOSED)
    return []
