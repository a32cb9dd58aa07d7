"""Why a pull request cannot be merged. The forge's own `mergeable` says nothing of approvals, checks or rights."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

from forgehand.core.errors import Forbidden, NotFound, Unauthenticated
from forgehand.forgejo.client import Json, Repo
from forgehand.forgejo.reviews import Review
from forgehand.forgejo.statuses import Check, overall_state


@dataclass(frozen=True)
class MergeRules:
    """What stands between one pull request and its base branch."""

    pull: Json
    branch: Json  # with the part of its protection that every reader sees
    protection: Json | None  # all of it, which only an administrator sees
    dependencies: list[Json]

    @classmethod
    async def load(cls, repo: Repo, pull: Json) -> Self:
        if pull["state"] != "open":
            return cls(pull, {}, None, [])
        (branch, protection), dependencies = await asyncio.gather(
            _protected_branch(repo, pull["base"]["ref"]), _dependencies(repo, pull["number"])
        )
        return cls(pull, branch, protection, dependencies)

    @property
    def caveat(self) -> str | None:
        if self.branch.get("protected") and self.protection is None:
            return "The base branch may have further rules, which only an administrator can read"
        return None

    def blockers(self, reviews: Sequence[Review], checks: Sequence[Check]) -> list[str]:
        if self.pull["state"] != "open":
            return ["already merged" if self.pull.get("merged") else "closed"]
        return [*self._by_state(), *self._by_reviews(reviews), *self._by_checks(checks)]

    def _by_state(self) -> Iterator[str]:
        pull, base = self.pull, self.pull["base"]
        if (base.get("repo") or {}).get("archived"):
            yield "the repository is archived"
        if pull.get("draft"):
            yield "it is a draft"
        elif not pull.get("mergeable"):
            yield "it conflicts with the base branch or the forge is still checking that"
        if self.branch.get("user_can_merge") is False:
            yield "this user may not merge into the base branch"
        if self._demands("block_on_outdated_branch") and pull.get("merge_base") != base.get("sha"):
            yield "it is behind the base branch"
        for issue in self.dependencies:
            if issue.get("state") == "open":
                yield f"it depends on {(issue.get('repository') or {}).get('full_name', '')}#{issue['number']}"

    def _by_reviews(self, reviews: Sequence[Review]) -> Iterator[str]:
        latest = {review.author: review for review in reviews if review.state in ("APPROVED", "REQUEST_CHANGES")}
        verdicts = [review for review in latest.values() if review.official and "dismissed" not in review.flags]
        approvals = sum(
            review.state == "APPROVED" and not ("stale" in review.flags and self._demands("ignore_stale_approvals"))
            for review in verdicts
        )
        if approvals < (required := self.branch.get("required_approvals") or 0):
            yield f"it has {approvals} of {required} required approvals"
        if self._demands("block_on_rejected_reviews"):
            yield from (f"{r.author} requested changes" for r in verdicts if r.state == "REQUEST_CHANGES")

    def _by_checks(self, checks: Sequence[Check]) -> Iterator[str]:
        if not self.branch.get("enable_status_check"):
            return
        for pattern in self.branch.get("status_check_contexts") or ["*"]:
            state = overall_state([c for c in checks if c.context == pattern or fnmatchcase(c.context, pattern)])
            if state != "success":
                yield f"required check {pattern}: {'missing' if state == 'unknown' else state}"

    def _demands(self, rule: str) -> bool:
        return bool((self.protection or {}).get(rule))


async def _protected_branch(repo: Repo, name: str) -> tuple[Json, Json | None]:
    branch = await repo.find("branches", name) or {}
    rule = branch.get("effective_branch_protection_name")
    try:
        return branch, await repo.find("branch_protections", rule) if rule else None
    except (Forbidden, Unauthenticated):
        return branch, None


async def _dependencies(repo: Repo, index: int) -> list[Json]:
    try:
        return await repo.every("issues", index, "dependencies")
    except NotFound:  # they are switched off
        return []
