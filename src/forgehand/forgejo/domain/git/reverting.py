"""Undoes commits with one revert commit, which keeps what was committed since."""

from dataclasses import dataclass
from typing import ClassVar

from forgehand.core.errors import Forbidden
from forgehand.core.journal.entries import Item, Outcome
from forgehand.core.journal.values import Values, same
from forgehand.core.replies import first_few
from forgehand.core.undoing import Undone
from forgehand.core.writes import Fields
from forgehand.forgejo.client import Repo
from forgehand.forgejo.domain.git.branches import BranchRef
from forgehand.forgejo.domain.git.destinations import USE_NEW_BRANCH, Destination
from forgehand.forgejo.domain.git.previews import rehearse
from forgehand.forgejo.domain.git.pushing import land
from forgehand.forgejo.domain.git.recording import COMMITS_KIND, kept_message
from forgehand.forgejo.domain.git.refs import BARE_COMMIT, SHORT_SHA
from forgehand.forgejo.domain.issues.closed_by import still_closed
from forgehand.forgejo.domain.subjects import InRepo
from forgehand.forgejo.records import RawCommit
from forgehand.gitstore.history import changed_paths
from forgehand.gitstore.merging.merges import Merged, replay
from forgehand.gitstore.objects import Person, files_of, index_of, make_commit, read_commit, tree_of
from forgehand.gitstore.store import Store

_MOST_NAMED = 20


class _NoCommit(Exception):
    """There is nothing that a revert could change."""


@dataclass(frozen=True)
class Commits(InRepo):
    kind: ClassVar[str] = COMMITS_KIND

    branch: str
    made_branch: bool = False

    @property
    def what(self) -> str:
        return f"commit on {self.branch}"

    async def undo(self, item: Item, *, dry_run: bool) -> Undone:
        ref = BranchRef(self.repo, self.branch)
        now = await ref.read([])
        if now is None:
            if self.made_branch and item.outcome is Outcome.UNKNOWN:
                return Undone()
            return Undone(left=["the branch was deleted or renamed. If it was merged, undo or revert the merge"])
        commit, parent = item.after.get("commit"), item.after.get("parent")
        if commit is None:
            found = await self._sought(item.after, now["sha"])
            if found is None:
                is_unknown = item.outcome is Outcome.UNKNOWN
                return Undone() if is_unknown else Undone(left=[f"it cannot be found on {self.branch}"])
            if _first_parent(found) != parent:
                return Undone(left=[f"{found.sha} may be it, but has another parent. If it is, use revert_commit"])
            commit = found.sha
        why_kept = None
        if self.made_branch:
            why_kept = await ref.why_kept({"sha": commit}, now)
            if not why_kept:
                if not dry_run:
                    await ref.remove(now)
                return Undone("removed with its branch")
        revert = Revert(self.repo, self.branch, commit, parent, is_known=item.outcome is not Outcome.UNKNOWN)
        undone = await revert.run(dry_run=dry_run)
        if undone.did and why_kept:
            undone.did += f". The branch stays, since {why_kept}"
        return undone

    async def _sought(self, intended: Values, tip: str) -> RawCommit | None:
        """The user's first commit since the parent that has the message."""
        query: Fields = {"sha": tip, "not": intended.get("parent"), **BARE_COMMIT}
        matches = []
        for commit in reversed(await self.repo.get_all(RawCommit, "commits", **query)):
            fits = same(intended["message"], kept_message(commit.commit.message))
            if fits and await self.repo.forge.may_be_me(commit.author):
                matches.append(commit)
        on_parent = [commit for commit in matches if _first_parent(commit) == intended.get("parent")]
        return next(iter(on_parent or matches), None)


@dataclass
class Revert:
    """Takes back what changed from `parent` to `commit`. With no `parent`, that is the commit's own."""

    repo: Repo
    branch: str
    commit: str
    parent: str | None
    is_known: bool = True  # that the commit reached the branch
    subject: str | None = None  # names what is reverted, in place of the commit's subject
    pull_texts: tuple[str, ...] = ()  # these close issues as the commits' messages do

    async def run(self, *, dry_run: bool) -> Undone:
        undone = Undone()
        restored: list[str] = []
        closed: list[str] = []

        async def build(store: Store, tip: str, me: Person) -> str:
            undone.left = []
            if (await store.git.run("merge-base", "--is-ancestor", self.commit, tip)).status:
                if self.is_known:
                    undone.left.append(f"{self.commit[:SHORT_SHA]} is no longer on {self.branch}")
                raise _NoCommit
            original = await read_commit(store.git, self.commit)
            parent = self.parent or next(iter(original.parents), None)
            tree, undone.left = await self._tree(store, tip, parent)
            restored[:] = await changed_paths(store.git, tip, tree)
            if not restored:
                raise _NoCommit
            closed[:] = await self._closed_issues(store, parent)
            body = f"This reverts commit {self.commit}"
            if parent and original.parents != [parent]:
                body = f"This reverts the changes from {parent} to {self.commit}"
            if undone.left:
                body += ", except in files that have changed since"
            message = f'Revert "{self.subject or original.subject}"\n\n{body}.'
            return await make_commit(store.git, tree, [tip], message, me)

        destination = Destination(branch=self.branch)
        try:
            if dry_run:
                await rehearse(self.repo, destination, build)
                undone.did = f"reverted in {first_few(restored, _MOST_NAMED)}"
            else:
                pushed = await land(self.repo, destination, build)
                undone.did = f"reverted by {pushed.commit.sha} in {first_few(restored, _MOST_NAMED)}"
            undone.left += closed
        except _NoCommit:
            pass
        except Forbidden as refusal:
            if refusal.next_step != USE_NEW_BRANCH:
                raise
            next_step = f"Call revert_commit with sha {self.commit} and a new_branch, and open a pull request"
            raise Forbidden(refusal.cause, next_step) from None
        return undone

    async def _closed_issues(self, store: Store, parent: str | None) -> list[str]:
        span = f"{parent}..{self.commit}" if parent else self.commit
        log = await store.git.output("log", "-z", "--format=%ct %B", span)
        commits = [entry.partition(" ") for entry in log.decode(errors="replace").split("\0") if entry]
        newest = max((int(time) for time, _, _ in commits if time.isdecimal()), default=0)
        return await still_closed(self.repo, [*self.pull_texts, *(message for _, _, message in commits)], newest)

    async def _tree(self, store: Store, tip: str, parent: str | None) -> tuple[str, list[str]]:
        """The reverted tree, and what it leaves."""
        merged = await replay(store, tip, before=self.commit, after=parent)
        if not merged.conflicts:
            return merged.tree, []
        files = [f"{file.path!r} ({', '.join(file.kinds)})" for file in merged.conflicts.values()]
        left = [f"later changes conflict with its revert in {first_few(files, _MOST_NAMED)}"]
        if await self._may_split_a_move(store, merged, parent):
            return await tree_of(store.git, tip), [*left, "its other files stay too, or a move could be half reverted"]
        current = await files_of(store.git, tip)
        async with index_of(store, merged.tree) as index:
            await index.put({path: current.get(path) for path in merged.conflicts}, tip)
            return await index.tree(), left

    async def _may_split_a_move(self, store: Store, merged: Merged, parent: str | None) -> bool:
        """A file that was moved and rewritten looks like one that was deleted and one that was added."""
        old = await files_of(store.git, await tree_of(store.git, parent))
        new = await files_of(store.git, self.commit)
        added, deleted = new.keys() - old.keys(), old.keys() - new.keys()
        for path, file in merged.conflicts.items():
            was_moved_since = old.get(path) == new.get(path)
            if was_moved_since or file.displaced_from or any("rename" in kind for kind in file.kinds):
                return True
            if added and deleted and (path in added or path in deleted):
                return True
        return False


def _first_parent(commit: RawCommit) -> str | None:
    return commit.parents[0].sha if commit.parents else None
