"""Replaces a pattern in files, line by line as the search finds it. No other byte changes."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from forgehand.core.encoding import decode, is_binary, is_utf8, marked_encoding
from forgehand.core.errors import InvalidInput
from forgehand.gitstore.text.pack import LFS_POINTER
from forgehand.gitstore.text.search import line_pattern

LONGEST_WORD = 80

_REFERENCE = re.compile(r"\\g<(\w+)>|\\(\d)|\$\{(\w+)\}|\$(\d)|\\([\\nt$])")
_ESCAPES = {"n": "\n", "t": "\t"}


@dataclass
class Replacer:
    pattern: Any
    template: list[str | int]  # texts, and the numbers of groups
    whole_words: bool
    is_ascii: bool
    words: Counter[str] = field(default_factory=Counter)  # the words that contained the matches
    skipped: dict[str, list[str]] = field(default_factory=dict)  # paths, by the reason

    @classmethod
    def of(cls, pattern: str, replacement: str, *, literal: bool, whole_words: bool) -> Self:
        compiled = line_pattern(pattern, literal=literal, to_replace=True)
        if compiled.search("\n") and not re.search(r"[\^$]|\\[AzZ]", pattern):
            raise InvalidInput("pattern also matches the empty text, and so everywhere", "Make it match something")
        text = replacement.replace("\r\n", "\n")
        template: list[str | int] = [text] if literal else list(_parsed(text, compiled))
        return cls(compiled, template, whole_words, (pattern + replacement).isascii())

    def replaced(self, path: str, data: bytes) -> tuple[bytes, int]:
        """The file's new bytes, and the number of replacements."""
        if is_binary(data):
            return data, 0
        if data.startswith(LFS_POINTER):
            self.skip("in LFS", path)
            return data, 0
        # Latin-1 carries the bytes of any legacy encoding through unchanged.
        codec = "utf-8"
        if not is_utf8(data):
            codec = marked_encoding(data) or "latin-1"
        try:
            text = data.decode(codec)
        except UnicodeDecodeError:
            codec = "latin-1"
            text = data.decode(codec)
        if codec == "latin-1" and not (self.is_ascii and self._stays_in_ascii(text)):
            if self.pattern.search(decode(data)[0].replace("\r\n", "\n")):
                self.skip("not UTF-8, so only ASCII can be replaced in it", path)
            return data, 0
        mark = "\ufeff" if text.startswith("\ufeff") else ""
        text, count = self._in_text(text[len(mark) :])
        if not count:
            return data, 0
        return (mark + text).encode(codec), count

    def skip(self, reason: str, path: str) -> None:
        self.skipped.setdefault(reason, []).append(path)

    def _stays_in_ascii(self, text: str) -> bool:
        return all(match[0].isascii() for match in self.pattern.finditer(text))

    def _in_text(self, text: str) -> tuple[str, int]:
        if not self.pattern.search(text.replace("\r\n", "\n")):
            return text, 0
        lines = text.split("\n")
        last = len(lines) - 1
        total = 0
        for number, whole in enumerate(lines):
            if number == last and text.endswith("\n"):
                break
            line = whole.removesuffix("\r")
            # The last line has no line end of its own, so the first line's is used.
            is_crlf = line != whole or (number == last and lines[0].endswith("\r"))
            line_end = "\r\n" if is_crlf else "\n"
            pieces = []
            position = 0
            for match in self._matches(line):
                pieces += [line[position : match.start()], self._expanded(match).replace("\n", line_end)]
                position = match.end()
                total += 1
            lines[number] = "".join(pieces) + whole[position:]
        return "\n".join(lines), total

    def _expanded(self, match: Any) -> str:
        pieces = []
        for part in self.template:
            if isinstance(part, str):
                pieces.append(part)
            else:
                pieces.append(match[part] or "")
        return "".join(pieces)

    def _matches(self, line: str) -> Iterator[Any]:
        previous_end = -1
        for match in self.pattern.finditer(line):
            start, end = match.span()
            if start == end == previous_end:  # as after `.*`, which sed does not match twice either
                continue
            before = _word_part(line[max(start - LONGEST_WORD, 0) : start][::-1], match[0][:1])[::-1]
            after = _word_part(line[end : end + LONGEST_WORD], match[0][-1:])
            if not (self.whole_words and (before or after)):
                self.words[(before + match[0] + after)[:LONGEST_WORD]] += 1
                previous_end = end
                yield match


def _word_part(neighbours: str, edge: str) -> str:
    """The letters that continue a word beyond the edge of a match."""
    if not re.match(r"\w", edge):
        return ""
    found = re.match(r"\w+", neighbours)
    return found[0] if found else ""


def _parsed(replacement: str, pattern: Any) -> Iterator[str | int]:
    position = 0
    for found in _REFERENCE.finditer(replacement):
        name = next(filter(None, found.groups()))
        group = int(name) if name.isdecimal() else pattern.groupindex.get(name)
        is_group = group is not None and group <= pattern.groups
        if found[0].startswith("$") and not (is_group and pattern.groups):
            continue  # as in a shell script
        if not found[5] and not is_group:
            raise InvalidInput(
                f"replacement has {found[0]}, but pattern has no such group", "Pass literal=true for text"
            )
        yield replacement[position : found.start()]
        if found[5] or group is None:
            yield _ESCAPES.get(name, name)
        else:
            yield group
        position = found.end()
    yield replacement[position:]
