"""The two ends of a pull request, and the guards that every write on one shares."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Self

from forgehand.core.errors import Conflict, Unsupported
from forgehand.core.operations import ParsedBy
from forgehand.core.records import Empty
from forgehand.core.writes import Fields
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.refs import BARE_COMMIT
from forgehand.forgejo.domain.issues.numbering import state_of
from forgehand.forgejo.records import RawBranchTip, RawPull

MOST_SEARCHED = 200
FEW_PULLS = 20


def _sha_start(typed: str) -> str:
    sha = typed.strip().lower()
    if not re.fullmatch(r"[0-9a-f]{7,64}", sha):
        raise ValueError("must be a commit's sha, or at least its first 7 digits")
    return sha


Sha = Annotated[str, ParsedBy(_sha_start)]
HeadSha = Annotated[Sha, "Refuse if head has moved"]


@dataclass(frozen=True)
class BranchTip:
    ref: str | None
    sha: str | None
    repository: str | None  # only where it is a fork
    deleted: bool | None = None  # the branch, or the fork that held it

    @classmethod
    def of(cls, repo: Repo, tip: RawBranchTip) -> Self:
        fork = None
        if tip.repo and tip.repo.full_name.casefold() not in ("", repo.full_name.casefold()):
            fork = tip.repo.full_name
        # Once a branch is gone, its name is only in the label. A pull request pushed without a branch has no name.
        if tip.ref.startswith("refs/pull/") and tip.label:
            return cls(tip.label, tip.sha, fork, deleted=True)
        return cls(tip.ref or None, tip.sha, fork)

    @property
    def label(self) -> str | None:
        """As `create_pull_request` takes it: `branch`, or `owner:branch` in a fork."""
        return f"{self.repository.partition('/')[0]}:{self.ref}" if self.repository else self.ref


def require_open(pull: RawPull, wanted: str) -> None:
    if pull.state != "open":
        next_step = "Nothing was changed" if pull.merged else "update_pull_request can reopen it"
        raise Conflict(f"Cannot {wanted}: pull request #{pull.number} is already {state_of(pull)}", next_step)


def require_head(pull: RawPull, head_sha: str | None) -> None:
    if head_sha and not pull.head.sha.startswith(head_sha):
        cause = f"The head of pull request #{pull.number} is {pull.head.sha}, not {head_sha}"
        raise Conflict(cause, "Nothing was changed. Read what was pushed, then pass the new sha")


def require_head_allowed(repo: Repo, pull: RawPull) -> None:
    """Before a write to the pull's branch, which may be in a fork that --allow excludes."""
    if fork := BranchTip.of(repo, pull.head).repository:
        repo.policy.require(fork)


def head_repo(repo: Repo, pull: RawPull) -> Repo:
    """The repository of the pull's branch, for a write to that."""
    if pull.head.ref.startswith("refs/pull/"):
        raise Unsupported(f"Pull request #{pull.number} has no branch to write to", "Open one from a branch")
    fork = BranchTip.of(repo, pull.head).repository
    return repo.forge.repo(*fork.split("/")) if fork else repo


async def stacked_on(repo: Repo, pull: RawPull) -> tuple[list[int], str | None]:
    """The open pull requests into this one's branch, and a note if there may be more."""
    head = BranchTip.of(repo, pull.head)
    open_count = pull.base.repo.open_pr_counter if pull.base.repo else MOST_SEARCHED
    if pull.state != "open" or head.repository or head.deleted or open_count <= 1:
        return [], None
    query: dict[str, Any] = {}
    if open_count > FEW_PULLS:  # for fewer, asking which product it is would take longer than reading them all
        query[(await repo.product()).base_filter] = head.ref
    pulls, left = await repo.unnoted.get_first(RawPull, "pulls", count=MOST_SEARCHED, state="open", **query)
    numbers = sorted(other.number for other in pulls if other.base.ref == head.ref)
    if left:
        return numbers, f"Only the newest {MOST_SEARCHED} open pull requests were searched for stacked ones"
    return numbers, None


async def is_behind(repo: Repo, head: str, base: str) -> bool:
    """Whether the history of `base` has a commit that `head` lacks."""
    query: Fields = {"sha": base, "not": head, "page": 1, "limit": 1, **BARE_COMMIT}
    return bool(await repo.get(list[Empty], "commits", **query))
