"""Edits the text of a TOML file."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from forgehand.cli.clients.forms import NAME, Entry

_STRING_OR_COMMENT = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|(#[^\r\n]*)''', re.DOTALL
)


def parse(text: str) -> Entry:
    """Not by tomlkit, whose edits this is to check."""
    return tomllib.loads(text)


def drafts(text: str, key: str, wanted: Entry) -> Iterator[str]:
    """Each way to write the entry goes wrong in some layout, so the caller checks what a draft means."""
    entry = wanted[key][NAME]
    old = parse(text).get(key, {}).get(NAME)
    ways = [_appended, _inline]
    if old is not None:
        ways = [_in_place, _moved_to_end, _inline]
    for way in ways:
        with suppress(TOMLKitError, ValueError, KeyError, TypeError):
            draft = way(text, key, entry)
            if _comments(draft) >= _comments(text) - _comments_in_arguments(text, key, old):
                yield draft


def _comments(text: str) -> Counter[str]:
    return Counter(comment.rstrip() for comment in _STRING_OR_COMMENT.findall(text) if comment)


def _comments_in_arguments(text: str, key: str, old: Entry | None) -> Counter[str]:
    if not old or "args" not in old:
        return Counter()
    whole: Any = tomlkit.parse(text)
    return _comments(whole[key][NAME]["args"].as_string())


def _appended(text: str, key: str, entry: Entry) -> str:
    if text and not text.endswith("\n"):
        text += "\n"
    if text.strip():
        text += "\n"
    return text + tomlkit.dumps({key: {NAME: entry}})


def _moved_to_end(text: str, key: str, entry: Entry) -> str:
    whole: Any = tomlkit.parse(text)
    del whole[key][NAME]
    return _appended(tomlkit.dumps(whole), key, entry)


def _inline(text: str, key: str, entry: Entry) -> str:
    whole: Any = tomlkit.parse(text)
    whole[key][NAME] = _on_one_line(entry)
    return tomlkit.dumps(whole)


def _in_place(text: str, key: str, entry: Entry) -> str:
    whole: Any = tomlkit.parse(text)
    _update(whole[key][NAME], parse(text)[key][NAME], entry)
    return tomlkit.dumps(whole)


def _update(table: Any, old: Entry, new: Entry) -> None:
    for name in old.keys() - new.keys():
        del table[name]
    for name, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(name), dict):
            _update(table[name], old[name], value)
        elif old.get(name) != value:
            table[name] = _on_one_line(value)


def _on_one_line(value: Any) -> Any:
    """A table with a header would take in the keys that follow it."""
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({name: _on_one_line(member) for name, member in value.items()})
    return table
