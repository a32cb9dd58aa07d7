"""`--branches`: the only branches that may be made, written, merged into or deleted."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

from forgehand.core.errors import Denied, InvalidInput

NONE = "none"
# What no branch has in its name, and the syntax of other globs, which here would silently match nothing.
_UNUSABLE = re.compile(r"""^[!/]|/$|^$|[\\^~:{}\[\]'"]""")
_BEFORE_A_BRANCH = re.compile(r"^(refs/)?(heads/|tags/|(remotes/)?origin/|remotes/[^/]+/)?")


@dataclass(frozen=True)
class BranchPatterns:
    """`*` also matches `/`, and letter case counts. Without patterns, every branch is admitted."""

    patterns: tuple[str, ...] = ()

    @classmethod
    def of(cls, typed: Iterable[str]) -> Self:
        patterns = tuple(pattern.removeprefix("refs/heads/") for pattern in typed)
        for pattern in patterns:
            if _UNUSABLE.search(pattern):
                next_step = "Write a branch's name, or a pattern with * and ?, such as agent/*"
                raise InvalidInput(f"--branches cannot use {pattern!r}", next_step)
        return cls(patterns)

    def admits(self, branch: str) -> bool:
        return not self.patterns or any(fnmatchcase(branch, pattern) for pattern in self.patterns if pattern != NONE)

    def require(self, *branches: str) -> None:
        for branch in branches:
            for name in (branch, shadowed_by(branch)):
                if not self.admits(name):
                    raise self.refusal(f"The branch {name[:200]} may not be changed")

    def require_rule(self, rule: str) -> None:
        """For a protection rule, whose name is a branch or a pattern of the forge's own."""
        start = re.split(r"[*?\[{\\]", rule)[0]
        if start == rule:
            self.require(rule)
        elif not any(_covers(pattern, rule, start) for pattern in self.patterns or ["*"]):
            raise self.refusal(f"The rule {rule[:200]} may cover branches that may not be changed")

    def refusal(self, cause: str) -> Denied:
        if self.patterns == (NONE,):
            return Denied(f"{cause}: this server's --branches allows none", "Ask this server's operator")
        return Denied(f"{cause}: this server's --branches allows only {', '.join(self.patterns)}", "Use one of those")


def shadowed_by(ref: str) -> str:
    """The branch for which git can take a ref of that name, as it can take `heads/main` for `main`."""
    return _BEFORE_A_BRANCH.sub("", ref)


def _covers(pattern: str, rule: str, start: str) -> bool:
    """Whether `pattern` is sure to match all that `rule` does. `start` is the rule up to its first wildcard."""
    return pattern == rule or (pattern.endswith("*") and fnmatchcase(start, pattern))
