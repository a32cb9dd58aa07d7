"""What `.gitattributes` files say of a path.

git is not asked, since a write through the forge's API needs neither the program nor a copy of the repository.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from forgehand.gitstore.quoting import QUOTED, as_bytes, unquoted

FILE_NAME = ".gitattributes"

Values = dict[str, str | bool]  # True is set and False is unset. An unspecified attribute is left out
_Assignment = tuple[str, str | bool | None]

LONGEST_LINE = 2_047  # git ignores a longer one
_BUILT_IN_MACROS: dict[str, list[_Assignment]] = {"binary": [("diff", False), ("merge", False), ("text", False)]}
_LINE = re.compile(rb"(" + QUOTED + rb"|[^ \t\r]+)(.*)")
_WILDCARD = re.compile(rb"\*+/?|\?|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]\\])*+\]|\\?.", re.DOTALL)


@dataclass(frozen=True)
class _Rule:
    pattern: Any  # matched against the path below the file's folder
    assignments: list[_Assignment]


class Attributes:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        """`files` has the content of each `.gitattributes` by its path."""
        self._macros = dict(_BUILT_IN_MACROS)
        self._rules: dict[str, list[_Rule]] = {}
        for path, content in files.items():
            self._read(path.rpartition("/")[0], content)

    def of(self, path: str) -> Values:
        decided: dict[str, str | bool | None] = {}
        for folder in reversed(folders_above(path)):  # the nearest file wins, and in it the last line
            below = as_bytes(path.removeprefix(folder).removeprefix("/"))
            for rule in reversed(self._rules.get(folder, [])):
                if rule.pattern.fullmatch(below):
                    self._decide(rule.assignments, decided)
        return {name: value for name, value in decided.items() if value is not None}

    def in_lfs(self, path: str) -> bool:
        return self.of(path).get("filter") == "lfs"

    def _decide(self, assignments: list[_Assignment], decided: dict[str, str | bool | None]) -> None:
        pending = list(assignments)
        while pending:
            name, value = pending.pop()
            if name in decided:
                continue
            decided[name] = value
            if value is True:
                pending += self._macros.get(name, [])

    def _read(self, folder: str, content: bytes) -> None:
        rules = self._rules.setdefault(folder, [])
        for line in content.removeprefix(b"\xef\xbb\xbf").split(b"\n"):
            parts = _LINE.match(line.lstrip(b" \t\r"))
            if not parts or parts[1].startswith(b"#") or len(line) > LONGEST_LINE:
                continue
            glob = unquoted(parts[1])
            assignments = [_assignment(word) for word in parts[2].split()]
            if not all(re.fullmatch(r"(?a)[\w.][\w.-]*", name) for name, _ in assignments):
                continue  # as git does, with a warning
            if glob.startswith(b"[attr]"):
                if not folder:
                    self._macros[glob.removeprefix(b"[attr]").decode(errors="replace")] = assignments
            elif pattern := _compiled(glob):
                rules.append(_Rule(pattern, assignments))


def is_attributes_file(path: str) -> bool:
    return path.rpartition("/")[2] == FILE_NAME


def folders_above(path: str) -> list[str]:
    """The folders above a path, from the root ("") downwards."""
    return ["", *(path[: slash.start()] for slash in re.finditer("/", path))]


def _assignment(word: bytes) -> _Assignment:
    name, equals, value = word.decode(errors="replace").partition("=")
    if name.startswith("-"):
        return name[1:], False
    if name.startswith("!"):
        return name[1:], None
    if equals:
        return name, value
    return name, True


def _compiled(glob: bytes) -> Any:
    """None for a pattern that matches no file. RE2 takes linear time, whatever a repository's pattern is."""
    import re2

    if glob.startswith(b"!"):
        return None
    anchored = glob.removeprefix(b"/") if b"/" in glob else b"**/" + glob
    pieces = []
    for token in _WILDCARD.finditer(anchored):
        if token[0] in (b"[", b"\\"):  # never closed, or nothing to escape
            return None
        pieces.append(_translated(token))
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.dot_nl = True
    options.log_errors = False
    try:
        return re2.compile(b"".join(pieces), options)
    except re2.error:
        return None


def _translated(token: re.Match[bytes]) -> bytes:
    text = token[0]
    if text.startswith(b"*"):
        starts_a_name = token.start() == 0 or token.string[token.start() - 1 : token.start()] == b"/"
        if text.startswith(b"**") and starts_a_name and text.endswith(b"/"):
            return b"(?:.*/)?"
        if text.startswith(b"**") and starts_a_name and token.end() == len(token.string):
            return b".*"
        return b"[^/]*/" if text.endswith(b"/") else b"[^/]*"
    if text == b"?":
        return b"[^/]"
    if text.startswith(b"["):
        return _character_class(text[1:-1])
    return _literal(text[-1:])


def _character_class(inside: bytes) -> bytes:
    is_negated = inside.startswith((b"!", b"^"))
    if is_negated:
        inside = inside[1:]
    members = b""
    for named, first, last in re.findall(rb"(?s)(\[:\w+:\])|\\?(.)(?:-\\?(.))?", inside):
        members += named or _literal(first)
        if last > first:
            members += b"-" + _literal(last)
    if is_negated:
        return b"[^/%b]" % members
    return b"[%b]" % members


def _literal(character: bytes) -> bytes:
    return rb"\x%02x" % character[0]
