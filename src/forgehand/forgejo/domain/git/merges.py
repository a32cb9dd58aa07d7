"""Undoes the merge of a pull request, whether it has happened or is only scheduled."""

from dataclasses import dataclass
from typing import ClassVar

from forgehand.core.errors import NotFound
from forgehand.core.journal.entries import Item
from forgehand.core.undoing import Undone
from forgehand.forgejo.domain.git.branches import BranchRef
from forgehand.forgejo.domain.git.pull_commits import change_at
from forgehand.forgejo.domain.git.reverting import Revert
from forgehand.forgejo.domain.issues.numbering import fetch_pull
from forgehand.forgejo.domain.subjects import InRepo
from forgehand.forgejo.records import RawPull, login

SCHEDULE_IS_LOST = "The forge does not show a schedule's style and message, so only merge_pull_request can set it again"


@dataclass(frozen=True)
class PullMerge(InRepo):
    kind: ClassVar[str] = "merge"

    index: int

    @property
    def what(self) -> str:
        return f"merge of pull request #{self.index}"

    @property
    def url(self) -> str:
        return self.repo.page_of(["pulls", self.index])

    async def cancel(self) -> None:
        """Raises NotFound if no merge is scheduled."""
        write = self.repo.write("DELETE", "pulls", self.index, "merge")
        with self.removing({"scheduled": True}) as item:
            item.kind, item.one_way = None, SCHEDULE_IS_LOST
            await write.unverifiable("No endpoint shows a schedule", if_lost="Cancel it again, which does no harm")

    async def undo(self, item: Item, *, dry_run: bool) -> Undone:
        pull = await fetch_pull(self.repo, self.index)
        if not pull.merged:
            if not item.after.get("scheduled"):
                return Undone()
            if dry_run:
                return Undone("unscheduled")
            try:
                await self.cancel()
                undone = Undone("unscheduled")
            except NotFound:
                undone = Undone()
            pull = await fetch_pull(self.repo, self.index)  # the checks may have passed meanwhile
            if not pull.merged:
                return undone
        if not item.after.get("commit") and not await self.repo.forge.may_be_me(pull.merged_by):
            return Undone(left=[f"{login(pull.merged_by)} has merged it"])
        if not item.after.get("commit") and pull.head.sha != item.after["head"]:
            return Undone(left=["it was merged with later commits, perhaps by another call"])
        if name := item.after.get("deleted_branch"):  # before the revert, which is the first write
            self.repo.call.denials.require("create_branch")
            self.repo.call.settings.branch_patterns.require(name)
        undone = await self._reverted(pull, item.after["style"], dry_run=dry_run)
        deeds = [f"{undone.did}. The pull request stays merged"] if undone.did else []
        if name:
            ref = BranchRef(self.repo.forge.repo(*item.after["head_repo"].split("/")), name)
            if await ref.fetch() is None:
                if not dry_run:
                    await ref.bring_back({"sha": pull.head.sha or item.after["head"]})
                deeds.append(f"Its branch {name} is brought back")
        return Undone(". ".join(deeds) or None, left=undone.left)

    async def _reverted(self, pull: RawPull, style: str, *, dry_run: bool) -> Undone:
        commit = pull.merge_commit_sha
        if not commit:
            return Undone(left=["the forge does not name its merge commit"])
        parent = None
        if style in ("rebase", "fast-forward-only"):  # the merge commit is only the last of those that it brought
            oldest = (await change_at(self.repo, commit, alone=False)).commits[0]
            parent = next(iter(oldest.parents), None)
        subject = f"{pull.title} (#{self.index})"
        revert = Revert(self.repo, pull.base.ref, commit, parent, subject=subject, pull_texts=(pull.title, pull.body))
        return await revert.run(dry_run=dry_run)
