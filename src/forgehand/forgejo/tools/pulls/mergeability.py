"""Why a pull request cannot be merged. The forge's own `mergeable` says nothing of approvals, checks or rights."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from forgehand.core.errors import Forbidden, NotFound, Unauthenticated, Unsupported
from forgehand.core.records import Record
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.checks import Check, RawRequiredChecks, covers, matches_glob, overall_state
from forgehand.forgejo.domain.issues.blockers import open_blockers
from forgehand.forgejo.records import RawPull
from forgehand.forgejo.tools.pulls.conflicts import conflicting_files, named_files
from forgehand.forgejo.tools.pulls.reviews.reading import Review, verdicts


class RawBranchRules(RawRequiredChecks, frozen=True):
    """The part of a branch's protection that every reader sees."""

    protected: bool = False
    effective_branch_protection_name: str = ""
    required_approvals: int = 0
    user_can_merge: bool = True


class RawProtection(Record, frozen=True):
    """The rules that only an administrator sees."""

    enable_merge_whitelist: bool = False
    block_on_rejected_reviews: bool = False
    block_on_official_review_requests: bool = False
    block_on_outdated_branch: bool = False
    ignore_stale_approvals: bool = False
    require_signed_commits: bool = False
    protected_file_patterns: str = ""


@dataclass(frozen=True)
class MergeRules:
    """The rules and obstacles that apply to merging one pull request."""

    pull: RawPull
    branch: RawBranchRules
    protection: RawProtection | None  # None if there is none, or this user may not read it
    dependencies: list[str]  # the open ones, by name
    conflicts: list[str] | None  # the conflicting files; None if git could not tell

    @classmethod
    async def load(cls, repo: Repo, pull: RawPull) -> Self:
        if pull.state != "open":
            return cls(pull, RawBranchRules(), None, [], [])
        (branch, protection), dependencies = await asyncio.gather(
            _protected_branch(repo, pull.base.ref), _dependencies(repo, pull.number)
        )
        conflicts: list[str] | None = []
        if not pull.mergeable and not pull.draft:
            conflicts = await conflicting_files(repo, pull)
        return cls(pull, branch, protection, dependencies, conflicts)

    @property
    def requires_checks(self) -> bool:
        return self.branch.enable_status_check

    @property
    def lists_who_may_merge(self) -> bool:
        return self._known_protection.enable_merge_whitelist

    @property
    def doubt(self) -> str | None:
        """Why the forge may say "not mergeable", where no reason for that is known."""
        pull = self.pull
        is_explained = pull.draft or self.conflicts or pull.merge_base == pull.head.sha
        if pull.state != "open" or pull.mergeable or is_explained:
            return None
        if self.conflicts is None:
            return "it conflicts with the base branch, or the forge is still checking that"
        return "the forge is still checking it"

    def can_merge(self, blockers: Sequence[str]) -> bool | None:
        """None while it is not known."""
        if blockers:
            return False
        return None if self.doubt else True

    def waits_for_check(self, check: Check) -> bool:
        return any(covers(pattern, check) for pattern in self.branch.required_patterns)

    def waits_for_reviewer(self, review: Review) -> bool:
        return review.official and self._known_protection.block_on_rejected_reviews

    def caveat(self, *, more_files: bool) -> str | None:
        """What could block the merge but cannot be checked from here."""
        doubts = []
        if self.doubt:
            doubts.append(f"Whether it merges cleanly is not known yet: {self.doubt}")
        if self.branch.protected and self.protection is None:
            doubts.append("The base branch may have further rules, which only an administrator can read")
        if self._known_protection.require_signed_commits:
            doubts.append("The base branch requires signed commits: the forge refuses unless it can sign the merge")
        if more_files and self._known_protection.protected_file_patterns:
            doubts.append("Only the files listed first were compared with the protected ones")
        return ". ".join(doubts) or None

    def blockers(self, entries: Sequence[Review], checks: Sequence[Check], paths: Sequence[str]) -> list[str]:
        """`entries` are the reviews and the requests for one; `paths` are the changed files."""
        if self.pull.state != "open":
            return ["already merged" if self.pull.merged else "closed"]
        return [*self._by_state(), *self._by_reviews(entries), *self._by_checks(checks), *self._by_files(paths)]

    def _by_state(self) -> Iterator[str]:
        pull = self.pull
        if pull.base.repo and pull.base.repo.archived:
            yield "the repository is archived"
        if pull.draft:
            yield "it is a draft"
        elif self.conflicts:
            yield f"it conflicts with the base branch in {named_files(self.conflicts)} (see get_pull_request_conflicts)"
        if pull.merge_base == pull.head.sha:
            yield "it has no commit that the base branch lacks"
        if not self.branch.user_can_merge:
            yield "this user may not merge into the base branch"
        if self._known_protection.block_on_outdated_branch and pull.merge_base != pull.base.sha:
            yield "it is behind the base branch"
        yield from (f"it depends on {name}" for name in self.dependencies)

    def _by_reviews(self, reviews: Sequence[Review]) -> Iterator[str]:
        protection = self._known_protection
        official = [review for review in verdicts(reviews) if review.official]
        approvals = [review for review in official if review.state == "APPROVED"]
        if protection.ignore_stale_approvals:
            approvals = [review for review in approvals if "stale" not in review.flags]
        if len(approvals) < self.branch.required_approvals:
            yield f"it has {len(approvals)} of {self.branch.required_approvals} required approvals"
        if protection.block_on_rejected_reviews:
            for review in official:
                if review.state == "REQUEST_CHANGES":
                    yield f"{review.author} requested changes"
        if protection.block_on_official_review_requests:
            asked = [review.author for review in reviews if review.state == "REQUEST_REVIEW" and review.official]
            for name in dict.fromkeys(asked):
                yield f"it awaits the review of {name}"

    def _by_checks(self, checks: Sequence[Check]) -> Iterator[str]:
        for pattern in self.branch.required_patterns:
            state = overall_state([check for check in checks if covers(pattern, check)])
            if state == "unknown":
                yield f"required check {pattern}: missing"
            elif state != "success":
                yield f"required check {pattern}: {state}"

    def _by_files(self, paths: Sequence[str]) -> Iterator[str]:
        protected = [path for path in paths if self._is_protected(path)]
        if len(protected) == 1:
            yield f"it changes the protected file {protected[0]}"
        elif protected:
            yield f"it changes the protected file {protected[0]} and {len(protected) - 1} more"

    def _is_protected(self, path: str) -> bool:
        patterns = self._known_protection.protected_file_patterns.lower().split(";")
        return any(matches_glob(pattern.strip(), path.lower(), "[^./]") for pattern in patterns)

    @property
    def _known_protection(self) -> RawProtection:
        return self.protection or RawProtection()


async def _protected_branch(repo: Repo, name: str) -> tuple[RawBranchRules, RawProtection | None]:
    branch = await repo.find(RawBranchRules, "branches", name) or RawBranchRules()
    rule = branch.effective_branch_protection_name
    if not rule:
        return branch, None
    try:
        return branch, await repo.unnoted.find(RawProtection, "branch_protections", rule)
    except (Forbidden, Unauthenticated):
        return branch, None


async def _dependencies(repo: Repo, index: int) -> list[str]:
    try:
        return [name for name, _ in await open_blockers(repo, index)]
    except (NotFound, Unsupported):  # they are switched off
        return []
