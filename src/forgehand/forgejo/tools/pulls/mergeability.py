"""Why a pull request cannot be merged. The forge's own `mergeable` says nothing of approvals, checks or rights."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from forgehand.core.errors import Forbidden, NotFound, Unauthenticated, Unsupported
from forgehand.core.untyped import Json
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.checks import Check, overall_state
from forgehand.forgejo.domain.issues.blockers import open_blockers
from forgehand.forgejo.records import RawPull
from forgehand.forgejo.tools.pulls.conflicts import conflicting_files, named_files
from forgehand.forgejo.tools.pulls.reviews.reading import Review, verdicts


@dataclass(frozen=True)
class MergeRules:
    """What stands between one pull request and its base branch."""

    pull: RawPull
    branch: Json  # with the part of its protection that every reader sees
    protection: Json | None  # all of it, which only an administrator sees
    dependencies: list[str]  # the open ones, by name
    conflicts: list[str] | None  # the files that have one; None if git could not tell

    @classmethod
    async def load(cls, repo: Repo, pull: RawPull) -> Self:
        if pull["state"] != "open":
            return cls(pull, {}, None, [], [])
        (branch, protection), dependencies = await asyncio.gather(
            _protected_branch(repo, pull["base"]["ref"]), _dependencies(repo, pull["number"])
        )
        is_stuck = not pull.get("mergeable") and not pull.get("draft")
        return cls(pull, branch, protection, dependencies, await conflicting_files(repo, pull) if is_stuck else [])

    @property
    def requires_checks(self) -> bool:
        return bool(self.branch.get("enable_status_check"))

    @property
    def lists_who_may_merge(self) -> bool:
        return self._demands("enable_merge_whitelist")

    @property
    def doubt(self) -> str | None:
        """Why the forge may say "not mergeable", where no reason for that is known."""
        pull = self.pull
        is_explained = pull.get("draft") or self.conflicts or pull.get("merge_base") == pull["head"]["sha"]
        if pull["state"] != "open" or pull.get("mergeable") or is_explained:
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
        return any(_covers(pattern, check) for pattern in self._required_patterns)

    def waits_for_reviewer(self, review: Review) -> bool:
        return review.official and self._demands("block_on_rejected_reviews")

    @property
    def _required_patterns(self) -> list[str]:
        if not self.requires_checks:
            return []
        return self.branch.get("status_check_contexts") or ["*"]

    def caveat(self, *, more_files: bool) -> str | None:
        """What could block a merge and cannot be told from here."""
        doubts = []
        if self.doubt:
            doubts.append(f"Whether it merges cleanly is not known yet: {self.doubt}")
        if self.branch.get("protected") and self.protection is None:
            doubts.append("The base branch may have further rules, which only an administrator can read")
        if self._demands("require_signed_commits"):
            doubts.append("The base branch requires signed commits: the forge refuses unless it can sign the merge")
        if more_files and self._demands("protected_file_patterns"):
            doubts.append("Only the files listed first were compared with the protected ones")
        return ". ".join(doubts) or None

    def blockers(self, entries: Sequence[Review], checks: Sequence[Check], paths: Sequence[str]) -> list[str]:
        """`entries` are the reviews and the requests for one; `paths` are the changed files."""
        if self.pull["state"] != "open":
            return ["already merged" if self.pull.get("merged") else "closed"]
        return [*self._by_state(), *self._by_reviews(entries), *self._by_checks(checks), *self._by_files(paths)]

    def _by_state(self) -> Iterator[str]:
        pull, base = self.pull, self.pull["base"]
        if (base.get("repo") or {}).get("archived"):
            yield "the repository is archived"
        if pull.get("draft"):
            yield "it is a draft"
        elif self.conflicts:
            yield f"it conflicts with the base branch in {named_files(self.conflicts)} (see get_pull_request_conflicts)"
        if pull.get("merge_base") == pull["head"]["sha"]:
            yield "it has no commit that the base branch lacks"
        if self.branch.get("user_can_merge") is False:
            yield "this user may not merge into the base branch"
        if self._demands("block_on_outdated_branch") and pull.get("merge_base") != base.get("sha"):
            yield "it is behind the base branch"
        yield from (f"it depends on {name}" for name in self.dependencies)

    def _by_reviews(self, reviews: Sequence[Review]) -> Iterator[str]:
        official = [review for review in verdicts(reviews) if review.official]
        approvals = sum(
            review.state == "APPROVED" and not ("stale" in review.flags and self._demands("ignore_stale_approvals"))
            for review in official
        )
        if approvals < (required := self.branch.get("required_approvals") or 0):
            yield f"it has {approvals} of {required} required approvals"
        if self._demands("block_on_rejected_reviews"):
            yield from (f"{r.author} requested changes" for r in official if r.state == "REQUEST_CHANGES")
        if self._demands("block_on_official_review_requests"):
            asked = {r.author: r for r in reviews if r.state == "REQUEST_REVIEW" and r.official}
            yield from (f"it awaits the review of {name}" for name in asked)

    def _by_checks(self, checks: Sequence[Check]) -> Iterator[str]:
        for pattern in self._required_patterns:
            state = overall_state([check for check in checks if _covers(pattern, check)])
            if state != "success":
                yield f"required check {pattern}: {'missing' if state == 'unknown' else state}"

    def _by_files(self, paths: Sequence[str]) -> Iterator[str]:
        patterns = ((self.protection or {}).get("protected_file_patterns") or "").lower().split(";")
        protected = [path for path in paths if any(_matches(p.strip(), path.lower(), "[^./]") for p in patterns)]
        if protected:
            others = f" and {len(protected) - 1} more" if protected[1:] else ""
            yield f"it changes the protected file {protected[0]}{others}"

    def _demands(self, rule: str) -> bool:
        return bool((self.protection or {}).get(rule))


def _covers(pattern: str, check: Check) -> bool:
    return check.context == pattern or _matches(pattern, check.context)


def _matches(pattern: str, name: str, wild: str = ".") -> bool:
    """By the forge's globs, which are not git's: `wild` is what `*` and `?` may stand for, and `**` is anything."""
    meanings = {"**": ".*", "*": f"{wild}*", "?": wild, "{": "(?:", "}": ")"}
    expression, depth = "", 0
    for token in re.findall(r"\*\*|\[[^\[\]]+\]|\\.|.", pattern):
        depth += (token == "{") - (token == "}")
        if token == "," and depth:
            expression += "|"
        elif token[0] == "[" and token[1:]:
            expression += re.sub(r"^\[!", "[^", token)
        else:
            expression += meanings.get(token) or re.escape(token[-1])
    try:
        return bool(re.fullmatch(expression, name))
    except re.error:  # the forge skips a malformed pattern too
        return False


async def _protected_branch(repo: Repo, name: str) -> tuple[Json, Json | None]:
    branch = await repo.find("branches", name) or {}
    rule = branch.get("effective_branch_protection_name")
    try:
        return branch, await repo.find("branch_protections", rule) if rule else None
    except (Forbidden, Unauthenticated):
        return branch, None


async def _dependencies(repo: Repo, index: int) -> list[str]:
    try:
        return [name for name, _ in await open_blockers(repo, index)]
    except (NotFound, Unsupported):  # they are switched off
        return []
