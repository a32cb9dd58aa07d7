"""Finds the paths that a diff's names stand for. Tools put a/ and b/ before them, other prefixes, or none."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

from forgehand.core.errors import InvalidInput
from forgehand.gitstore.quoting import QUOTED, as_path, unquoted

NO_FILE = "/dev/null"
LONGEST_HEADER = 10_000

_TIMESTAMP = re.compile(rb" +(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[.\d]*(?: [-+]\d{4})?)$")
_EPOCH = re.compile(rb"(?:1970-01-01|1969-12-31) \d\d:\d\d:00(?:\.0+)?\b")
_BACKUP_SUFFIX = re.compile(r"(?:[._](?:orig|old|new|bak|patched|modified|fixed)|~)$")
_USUAL_PREFIX = re.compile(r"[abciow12]/")  # those after a and b are from git's diff.mnemonicPrefix

Names = tuple[str | None, str | None]


def name_and_absence(written: bytes) -> tuple[str, bool]:
    """What follows `---` or `+++`: the name, and whether its date is the one that marks a missing file."""
    name, _, date = _checked(written).rstrip(b"\r").partition(b"\t")
    if not date and (spaced := _TIMESTAMP.search(name)):  # the tab was turned into spaces
        name = name[: spaced.start()]
        date = spaced[1]
    if not date and name.endswith(b"  "):
        raise InvalidInput("The lines of patch are padded with spaces, as by a terminal", "Give it as it was written")
    return as_path(unquoted(name)), bool(_EPOCH.match(date) or date == b"(nonexistent)")


def names_in_git_header(written: bytes) -> Names:
    """The two names after `diff --git`. Spaces are not quoted there, so it splits where the halves end alike."""
    if quoted := re.fullmatch(rb"(%b) (.+)|([^\"]+) (%b)" % (QUOTED, QUOTED), _checked(written)):
        return as_path(unquoted(quoted[1] or quoted[3])), as_path(unquoted(quoted[2] or quoted[4]))
    text = as_path(written)
    splits = [(text[: space.start()], text[space.end() :]) for space in re.finditer(" ", text)]
    best = max(splits, key=lambda names: len(_common_ending(*names)), default=None)
    if best and (len(splits) == 1 or _common_ending(*best)):
        return best
    return None, None


@dataclass(frozen=True)
class Prefixes:
    """A patch's prefixes for old and new names, inferred from the files that have both names."""

    known: list[tuple[str, str]]

    @classmethod
    def of(cls, all_names: Iterable[Names]) -> Self:
        known: dict[tuple[str, str], None] = {}
        for old, new in all_names:
            if old and new and (path := _common_ending(old, new)):
                known[old.removesuffix(path), new.removesuffix(path)] = None
        return cls(list(known))

    def path(self, old: str | None, new: str | None, existing: Collection[str], *, is_one_sided: bool) -> str:
        """The path of a file that is neither renamed nor copied. `is_one_sided` means that it is created or deleted."""
        if not old or not new:
            return self._one_name(old, new)
        if old == new and old not in existing and re.match("[ab]/", old) and old[2:] in existing:
            return old[2:]  # as in `--- a/x` with `+++ a/x`
        path = _common_ending(old, new) or _common_ending(_BACKUP_SUFFIX.sub("", old), _BACKUP_SUFFIX.sub("", new))
        named = _without_usual_prefix(old)
        is_a_move = named in existing and named != path and named != _without_usual_prefix(new) and old != new
        if not path or is_a_move:
            cause = f"It is not clear which file {old} and {new} stand for"
            raise InvalidInput(cause, "Give one path in both, or add git's lines 'rename from' and 'rename to'")
        if is_one_sided:
            return self.without_folder(path)
        return path

    def without_folder(self, path: str) -> str:
        """Removes the folder that `git diff --no-index old new` adds even to names that otherwise have no prefix."""
        for prefixes in self.known:
            for folder in map(_without_usual_prefix, prefixes):
                if folder and folder not in prefixes and path.startswith(folder):
                    return path.removeprefix(folder)
        return path

    def _one_name(self, old: str | None, new: str | None) -> str:
        name = old or new
        if not name:
            raise InvalidInput("A diff of patch names no file", "Start it with --- a/PATH and +++ b/PATH")
        if new:
            prefixes = [new_prefix for _, new_prefix in self.known]
        else:
            prefixes = [old_prefix for old_prefix, _ in self.known]
        fitting = [prefix for prefix in prefixes if name.startswith(prefix)]
        if fitting:
            return name.removeprefix(max(fitting, key=len))
        return re.sub("^[ab]/", "", name)


def _without_usual_prefix(name: str) -> str:
    return name[2:] if _USUAL_PREFIX.match(name) else name


def _common_ending(old: str, new: str) -> str:
    """The common ending, counted in whole path segments."""
    shared = []
    for one, other in zip(reversed(old.split("/")), reversed(new.split("/")), strict=False):
        if one != other:
            break
        shared.append(one)
    return "/".join(reversed(shared))


def _checked(written: bytes) -> bytes:
    if len(written) > LONGEST_HEADER:
        raise InvalidInput(f"A header line of patch has over {LONGEST_HEADER:,} characters", "Check the file names")
    return written
