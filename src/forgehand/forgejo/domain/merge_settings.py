"""How a repository lets pull requests be merged."""

from typing import Literal

from forgehand.forgejo.records import RawRepository

Style = Literal["merge", "squash", "rebase", "rebase-merge", "fast-forward-only"]
# The setting that allows each style.
SWITCHES = {
    "merge": "allow_merge_commits",
    "squash": "allow_squash_merge",
    "rebase": "allow_rebase",
    "rebase-merge": "allow_rebase_explicit",
    "fast-forward-only": "allow_fast_forward_only_merge",
}


def allowed_styles(repository: RawRepository) -> list[str]:
    is_allowed = {
        "merge": repository.allow_merge_commits,
        "squash": repository.allow_squash_merge,
        "rebase": repository.allow_rebase,
        "rebase-merge": repository.allow_rebase_explicit,
        "fast-forward-only": repository.allow_fast_forward_only_merge,
    }
    return [style for style in SWITCHES if is_allowed[style]]
