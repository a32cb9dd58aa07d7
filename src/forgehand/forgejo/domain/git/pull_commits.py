"""Finds the commits that a sha refers to. A rebased or fast-forwarded pull's merge commit is its last commit."""

from collections import Counter
from dataclasses import dataclass, replace

from forgehand.core.parallel import gather_limited
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.store import holding
from forgehand.forgejo.records import RawCommit, RawPull
from forgehand.gitstore.merging.picks import Original, originals

_LONGEST_PICK_SECONDS = 10
_LONGEST_REBASE_SECONDS = 120


@dataclass(frozen=True)
class Change:
    commits: list[Original]  # oldest first
    pull: int | None = None  # set if the sha refers to more than the one commit
    is_combined: bool = False  # the one commit contains the whole pull request


async def change_at(repo: Repo, sha: str, *, alone: bool) -> Change:
    """The commit and, if it is a pull request's merge commit, the pull's other commits, unless it is wanted alone."""
    pull = None if alone else await _merged_as(repo, sha)
    listed = []
    if pull:
        listed = await repo.get_all(RawCommit, "pulls", pull.number, "commits", files=False, verification=False)
    own = {commit.sha for commit in listed}
    async with holding(repo, sha) as store:
        line = await originals(store.git, "--first-parent", f"--max-count={max(len(own), 1)}", sha)
        tip = line[0]
        is_true_merge = len(tip.parents) > 1 and sha not in own
        if not pull or len(own) < 2 or is_true_merge:
            return Change([tip])
        parents = {parent.sha for commit in listed for parent in commit.parents}
        heads = sorted(own - parents)
        await store.fetch(*heads)
        proposed = await originals(store.git, *heads, "--not", *(parents - own))

    if sha in own and any(len(commit.parents) > 1 for commit in proposed):
        # Its commits alone would lack whatever those merges resolved.
        title = f"{pull.title} (#{pull.number})\n"
        whole = replace(tip, parents=[pull.merge_base], message=title.encode(errors="replace"))
        return Change([whole], pull.number, is_combined=True)

    commits = _copies(line, proposed)
    # A pull that was built on another also lists that one's commits, although the other pull merged them.
    others = await gather_limited(lambda commit: _merged_as(repo, commit.sha), commits[1:])
    for position, other in enumerate(others, 1):
        if other:
            commits = commits[:position]
            break
    return Change(commits[::-1], pull.number if len(commits) > 1 else None)


async def _merged_as(repo: Repo, sha: str) -> RawPull | None:
    pull = await repo.find_visible(RawPull, "commits", sha, "pull")
    return pull if pull and pull.merge_commit_sha == sha else None


def _copies(line: list[Original], proposed: list[Original]) -> list[Original]:
    """The newest commits that are rebased copies of the proposed ones.

    A rebase keeps authors and times, and a squash does not. The forge may reword the last commit.
    """
    tip = line[0]
    if all(commit.author != tip.author for commit in proposed):
        return [tip]
    unmatched = Counter((commit.author, commit.subject.strip()) for commit in proposed)
    unmatched[tip.author, tip.subject.strip()] -= 1
    own = {commit.sha for commit in proposed}
    is_reworded = all(commit.message.strip() != tip.message.strip() for commit in proposed)
    copies = [tip]
    for commit in line[1:]:
        mark = (commit.author, commit.subject.strip())
        if unmatched[mark] <= 0 or len(commit.parents) > 1:
            break
        if commit.sha not in own and not _made_together(
            commit, copies[-1], may_be_amended=is_reworded and not copies[1:]
        ):
            break  # it was already cherry-picked to the base, so the rebase dropped the pull's copy
        unmatched[mark] -= 1
        copies.append(commit)
    return copies


def _made_together(earlier: Original, later: Original, *, may_be_amended: bool) -> bool:
    """Whether one rebase wrote both. The forge rewords the last commit afterwards, and may do so under its own name."""
    seconds = abs(later.committed_at - earlier.committed_at)
    if may_be_amended:
        return seconds <= _LONGEST_REBASE_SECONDS
    return earlier.committer == later.committer and seconds <= _LONGEST_PICK_SECONDS
