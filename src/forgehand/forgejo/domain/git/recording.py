"""The journal's item for commits on a branch. `reverting.py` undoes it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from forgehand.core.journal.entries import Action, Item
from forgehand.forgejo.client import Repo

COMMITS_KIND = "commits"

# For commits that bring another branch's work to this one.
STAYS_MERGED = "After a revert git would still count that work as merged, and a later merge would remove it there too"
_MOST_PATHS = 100
_MOST_MESSAGE_CHARACTERS = 2_000


def committing(
    repo: Repo, branch: str, values: dict[str, Any], *, made_branch: bool = False
) -> AbstractContextManager[Item]:
    address = {"repo": repo.full_name, "branch": branch, "made_branch": made_branch}
    what = f"commit on the new branch {branch}" if made_branch else f"commit on {branch}"
    item = Item(Action.MADE, what, COMMITS_KIND, address, after=values, url=repo.page_of([]), place=repo.full_name)
    if not made_branch:
        item.one_way = without_git(repo)
    return repo.call.recorder.writing(item)


def described(parent: str | None, message: str, paths: Sequence[str]) -> dict[str, Any]:
    """`parent` is where the branch was. Add `commit` once that is known."""
    named = [_as_text(path) for path in paths[:_MOST_PATHS]]
    if len(paths) > _MOST_PATHS:
        named.append(f"and {len(paths) - _MOST_PATHS:,} more")
    return {"parent": parent, "message": kept_message(message), "paths": named}


def kept_message(message: str) -> str:
    """Without the white space that git and the forge tidy."""
    return _as_text(" ".join(message.split())[:_MOST_MESSAGE_CHARACTERS])


def without_git(repo: Repo) -> str | None:
    if repo.call.settings.git.lower() == "none":
        return "Its undo needs git, which --git none switches off"
    return None


def _as_text(text: str) -> str:
    return text.encode(errors="replace").decode()
