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
_CONNECTION_KEYS = {"type", "command", "args", "env", "environment", "url", "httpUrl", "headers", "http_headers"}
_URLS = [backend.url_variable for backend in BACKENDS.values()]


def as_text(client: Client, document: Entry) -> str:
    import tomlkit

    return tomlkit.dumps(document).rstrip() if client.file.suffix == ".toml" else json.dumps(document, indent=2)


def merge(client: Client, document: Entry) -> tuple[Entry, Path | None]:
    """Returns the entry that is now in the file, and the path of a backup if the old entry lost anything."""
    path = client.file
    try:
        old = path.read_bytes() if path.exists() else b""
        text = old.decode("utf-8-sig")
        edit = _in_toml if path.suffix == ".toml" else _in_json
        new, before, entry = edit(text, client.key, document)
        backup = None
        if before and _loses(before, entry):
            backup = path.with_name(f"{path.name}.before-forgehand")
            write_whole(backup, old)
        if "\r\n" in text:
            new = re.sub(r"\r?\n", "\r\n", new)
        bom = codecs.BOM_UTF8 if old.startswith(codecs.BOM_UTF8) else b""
        write_whole(path, bom + new.encode())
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
    entry = {key: value for key, value in old.items() if key not in _CONNECTION_KEYS} | new
    for key, members in new.items():
        if not isinstance(members, dict) or key not in old:
            continue
        addresses = [(old.get(name), new.get(name)) for name in ("url", "httpUrl")]
        addresses += [(old[key].get(name), members.get(name)) for name in _URLS]
        if all(before == now for before, now in addresses):
            entry[key] = dict(old[key])
            for name, value in members.items():
                if name not in old[key] or not PLACEHOLDER.search(value):
                    entry[key][name] = value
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
    entry = _joined(old, document[key][NAME])
    inputs = whole.get("inputs", [])
    missing = []
    for wanted in document.get("inputs", []):
        if all(wanted["id"] != known.get("id") for known in inputs):
            missing.append(wanted)
    if missing:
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
