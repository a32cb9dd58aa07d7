"""Path patterns as people know them from `.gitignore` and ripgrep. No pattern can take exponential time."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from forgehand.core.errors import InvalidInput

MOST_CHARS = 1_000
MOST_ALTERNATIVES = 200
MOST_EXPANDED_CHARS = 10_000


def glob_matcher(glob: str | None) -> Callable[[str], bool]:
    """`*.py` matches at any depth, `src/*.py` from the top; `**` spans folders, `{a,b}` is either, `!` negates."""
    if not glob:
        return lambda path: True
    text = glob.strip()
    if len(text) > MOST_CHARS:
        raise InvalidInput(f"glob has over {MOST_CHARS:,} characters", "Simplify it")
    is_negated = text.startswith("!")
    patterns = [_segments(alternative) for alternative in _alternatives(text.removeprefix("!"))]

    def matches(path: str) -> bool:
        names = path.split("/")
        return any(_matches(pattern, names) for pattern in patterns) != is_negated

    return matches


def _alternatives(glob: str) -> list[str]:
    pending = [glob]
    done = []
    while pending:
        text = pending.pop()
        if braces := re.search(r"\{([^{},]*,[^{}]*)\}", text):
            pending += [text[: braces.start()] + part + text[braces.end() :] for part in braces[1].split(",")]
        else:
            done.append(text)
        if len(pending) + len(done) > MOST_ALTERNATIVES:
            raise InvalidInput(f"glob has over {MOST_ALTERNATIVES} alternatives", "Simplify it")
    if sum(map(len, done)) > MOST_EXPANDED_CHARS:
        raise InvalidInput(f"glob's alternatives add up to over {MOST_EXPANDED_CHARS:,} characters", "Simplify it")
    return done


def _segments(glob: str) -> list[str]:
    anchored = "/" in glob.rstrip("/")
    segments = [segment for segment in glob.split("/") if segment not in ("", ".")]
    if not anchored:
        segments.insert(0, "**")
    if glob.endswith("/"):
        segments += ["*", "**"]
    return segments


def _matches(pattern: list[str], names: list[str]) -> bool:
    reached = {0}  # how many names the segments so far can have consumed
    for segment in pattern:
        if segment == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(names) and fnmatchcase(names[n], segment)}
        if not reached:
            return False
    return len(names) in reached
