"""How a repository lets pull requests be merged."""

from typing import Literal

from forgehand.core.untyped import Raw

Style = Literal["merge", "squash", "rebase", "rebase-merge", "fast-forward-only"]
SWITCHES = {
    "merge": "allow_merge_commits",
    "squash": "allow_squash_merge",
    "rebase": "allow_rebase",
    "rebase-merge": "allow_rebase_explicit",
    "fast-forward-only": "allow_fast_forward_only_merge",
}


def allowed_styles(repository: Raw) -> list[str]:
    return [name for name, switch in SWITCHES.items() if repository.get(switch, True)]
