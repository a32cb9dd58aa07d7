"""Edits the text of a JSON file, which may have comments and commas at the ends of lists."""

import json
import re
from collections.abc import Iterator
from typing import Any

from forgehand.cli.clients.forms import NAME, Entry

_STRING = r'("(?:[^"\\]|\\.)*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")
_BETWEEN = re.compile(r"[\s,:]*")


def parse(text: str) -> Entry:
    whole: Entry = json.loads(_plain(text).strip() or "{}")
    return whole


def drafts(text: str, key: str, wanted: Entry) -> Iterator[str]:
    if not _plain(text).strip():
        text = (text + "\n{\n}\n").lstrip()
    inputs = parse(text).get("inputs")
    if wanted.get("inputs") != inputs:
        if inputs is None:
            text = _with_member(text, ["inputs"], wanted["inputs"])
        else:
            text = _with_first_inputs(text, wanted["inputs"][: len(wanted["inputs"]) - len(inputs)], bool(inputs))
    yield _with_member(text, [key, NAME], wanted[key][NAME])


def _with_first_inputs(text: str, added: list[Entry], has_others: bool) -> str:
    plain = _plain(text)
    starts = {name: start for name, start, _ in _members(plain, plain.index("{"))}
    at = starts["inputs"] + 1
    lines = ",".join(f"\n    {json.dumps(one)}" for one in added)
    if has_others:
        lines += ","
    return text[:at] + lines + text[at:]


def _plain(text: str) -> str:
    """Strict JSON of the same length."""
    for pattern in (_COMMENT, _LAST_COMMA):
        text = pattern.sub(lambda found: found[1] or " " * len(found[0]), text)
    return text


def _members(plain: str, start: int) -> Iterator[tuple[str, int, int]]:
    """Each key of the object that begins at `start`, with the span of its value."""

    def skip(at: int) -> int:
        return at + len(_BETWEEN.findall(plain, at, at + 10_000)[0])

    at = skip(start + 1)
    while plain[at] != "}":
        key, at = json.JSONDecoder().raw_decode(plain, at)
        at = skip(at)
        _, end = json.JSONDecoder().raw_decode(plain, at)
        yield key, at, end
        at = skip(end)


def _with_member(text: str, keys: list[str], value: Any) -> str:
    plain = _plain(text)
    start = plain.index("{")
    end = 0
    for depth, key in enumerate(keys, 1):
        spans = {name: span for name, *span in _members(plain, start)}
        line = "\n" + "  " * depth
        if key not in spans:
            for inner in reversed(keys[depth:]):
                value = {inner: value}
            member = f"\n{json.dumps(key)}: {json.dumps(value, indent=2)}".replace("\n", line)
            if spans:
                member += ","
            return text[: start + 1] + member + text[start + 1 :]
        start, end = spans[key]
    return text[:start] + json.dumps(value, indent=2).replace("\n", line) + text[end:]
