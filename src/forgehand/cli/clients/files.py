"""Puts an entry into a client's file. All else there stays as it was typed, comments too."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from forgehand.cli.clients.forms import NAME, PLACEHOLDER, Client, Entry
from forgehand.core.config.instances import BACKENDS
from forgehand.core.config.private_files import write_whole
from forgehand.core.errors import InvalidInput, Unavailable

_STRING = r'("(?:[^"\\]|\\.)*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")
_BETWEEN = re.compile(r"[\s,:]*")
_OF_THE_WAY = {"type", "command", "args", "env", "environment", "url", "httpUrl", "headers", "http_headers"}
_URLS = [backend.url_variable for backend in BACKENDS.values()]


def as_text(client: Client, document: Entry) -> str:
    import tomlkit

    return tomlkit.dumps(document).rstrip() if client.file.suffix == ".toml" else json.dumps(document, indent=2)


def merge(client: Client, document: Entry) -> tuple[Entry, Path | None]:
    """The entry as it now stands in the file, and where the file as it was is kept, if its entry had to change."""
    path = client.file
    try:
        old = path.read_bytes() if path.exists() else b""
        text = old.decode("utf-8-sig")
        new, before, entry = (_in_toml if path.suffix == ".toml" else _in_json)(text, client.key, document)
        backup = path.with_name(f"{path.name}.before-forgehand") if before and _loses(before, entry) else None
        if backup:
            write_whole(backup, old)
        new = re.sub(r"\r?\n", "\r\n", new) if "\r\n" in text else new
        write_whole(path, codecs.BOM_UTF8 * old.startswith(codecs.BOM_UTF8) + new.encode())
    except OSError as error:
        raise Unavailable(f"Cannot write {path}: {error.strerror}", "Leave out --write, and paste the entry") from None
    except (ValueError, AttributeError, TypeError) as error:
        cause = f"{path} is not the settings file that was expected ({error}). It was left as it is"
        raise InvalidInput(cause, "Mend it, or leave out --write and paste the entry") from None
    return entry, backup


def _loses(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return any(_loses(value, new.get(key)) for key, value in old.items())
    return bool(old != new)


def _joined(old: Entry, new: Entry) -> Entry:
    """The user's own keys stay, and so does a secret that they filled in, if it still goes to the same address."""
    entry = {key: value for key, value in old.items() if key not in _OF_THE_WAY} | new
    for key in (key for key, value in new.items() if isinstance(value, dict) and key in old):
        addresses = [(old.get(name), new.get(name)) for name in ("url", "httpUrl")]
        addresses += [(old[key].get(name), new[key].get(name)) for name in _URLS]
        if all(before == now for before, now in addresses):
            given = {
                name: value for name, value in new[key].items() if name not in old[key] or not PLACEHOLDER.search(value)
            }
            entry[key] = old[key] | given
    return entry


def _in_toml(text: str, key: str, document: Entry) -> tuple[str, Entry, Entry]:
    import tomlkit

    whole = tomlkit.parse(text)
    old = whole.unwrap().get(key, {}).get(NAME, {})
    entry = _joined(old, document[key][NAME])
    if not old:
        whole.setdefault(key, tomlkit.table(is_super_table=True))[NAME] = entry
    else:
        table = whole.get(key, {})[NAME]
        for name in old.keys() - entry.keys():
            del table[name]
        table.update({name: value for name, value in entry.items() if old.get(name) != value})
    return tomlkit.dumps(whole), old, entry


def _in_json(text: str, key: str, document: Entry) -> tuple[str, Entry, Entry]:
    text = text if text.strip() else "{\n}\n"
    whole = json.loads(_plain(text))
    old = whole.get(key, {}).get(NAME, {})
    entry, inputs = _joined(old, document[key][NAME]), whole.get("inputs", [])
    if missing := [one for one in document.get("inputs", []) if all(one["id"] != known.get("id") for known in inputs)]:
        text = _with_member(text, ["inputs"], inputs + missing)
    return _with_member(text, [key, NAME], entry), old, entry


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
        _, end = json.JSONDecoder().raw_decode(plain, at := skip(at))
        yield key, at, end
        at = skip(end)


def _with_member(text: str, keys: list[str], value: Any) -> str:
    plain = _plain(text)
    start, end = plain.index("{"), 0
    for depth, key in enumerate(keys, 1):
        spans, line = {name: span for name, *span in _members(plain, start)}, "\n" + "  " * depth
        if key not in spans:
            for inner in reversed(keys[depth:]):
                value = {inner: value}
            member = f"\n{json.dumps(key)}: {json.dumps(value, indent=2)}".replace("\n", line)
            return f"{text[: start + 1]}{member}{',' * bool(spans)}{text[start + 1 :]}"
        start, end = spans[key]
    return text[:start] + json.dumps(value, indent=2).replace("\n", line) + text[end:]
