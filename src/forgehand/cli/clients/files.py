"""Puts an entry into a client's file. All else there stays as it was typed, comments too."""

import codecs
import errno
import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

from forgehand.cli.clients.forms import NAME, Client, Entry
from forgehand.core.config.private_files import write_whole
from forgehand.core.errors import Conflict, InvalidInput, Unavailable, Unsupported

_PASTE = "Leave out --write, and paste the entry"


def as_text(client: Client, document: Entry) -> str:
    import tomlkit

    return tomlkit.dumps(document).rstrip() if client.file.suffix == ".toml" else json.dumps(document, indent=2)


def merge(client: Client, document: Entry, join: Callable[[Entry, Entry], Entry]) -> tuple[Entry, Path | None]:
    """Returns the entry that is now in the file, and the path of a backup if a file was replaced."""
    path = client.file
    try:
        old = _content(path)
        new, entry = _edited(path, old.decode("utf-8-sig"), client.key, document, join)
        bom = codecs.BOM_UTF8 if old.startswith(codecs.BOM_UTF8) else b""
        return entry, _replace(path, old, bom + new.encode())
    except (Conflict, Unsupported) as refusal:
        refusal.cause += f". {path} was left as it is"
        raise
    except OSError as error:
        raise Unavailable(f"Cannot write {path}: {error.strerror}", _PASTE) from None
    except (ValueError, AttributeError, TypeError, LookupError, RecursionError) as error:
        reason = str(error)[:200]
        cause = f"{path} is not the settings file that was expected ({reason}). It was left as it is"
        raise InvalidInput(cause, "Mend it, or leave out --write and paste the entry") from None


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _edited(
    path: Path, text: str, key: str, document: Entry, join: Callable[[Entry, Entry], Entry]
) -> tuple[str, Entry]:
    from forgehand.cli.clients import json_text, toml_text  # on use, since tomlkit is slow to import

    syntax = toml_text if path.suffix == ".toml" else json_text
    before = syntax.parse(text)
    servers = before.get(key, {})
    entry = join(servers.get(NAME, {}), document[key][NAME])
    wanted = before | {key: servers | {NAME: entry}}
    for asked in reversed(document.get("inputs", [])):
        inputs = wanted.get("inputs", [])
        if all(asked["id"] != known.get("id") for known in inputs):
            wanted["inputs"] = [asked, *inputs]
    if _meaning(wanted) == _meaning(before):
        return text, entry
    has_only_crlf = 0 < text.count("\r\n") == text.count("\n")
    for draft in syntax.drafts(text, key, wanted):
        new = re.sub(r"\r?\n", "\r\n", draft) if has_only_crlf else draft
        with suppress(ValueError):
            if _meaning(syntax.parse(new)) == _meaning(wanted):
                return new, entry
    raise Unsupported("The entry cannot be written without changing something else", _PASTE)


def _meaning(document: Entry) -> str:
    """For comparing. To ==, true is 1 and a NaN is not itself."""
    return json.dumps(document, sort_keys=True, default=repr)


def _replace(path: Path, old: bytes, new: bytes) -> Path | None:
    def require_unchanged() -> None:
        if _content(path) != old:
            raise Conflict("Another program changed the file meanwhile", "Run this again")

    if new == old:
        return None
    if path.exists() and not os.access(path, os.W_OK):  # a rename would get around that
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    backup = None
    if old:
        backup = _free_backup_name(path)
        write_whole(backup, old)
    try:
        write_whole(path, new, last_check=require_unchanged)
    except (Conflict, OSError):
        if backup:
            backup.unlink()
        raise
    return backup


def _free_backup_name(path: Path) -> Path:
    """An earlier backup may hold the only copy of a token."""
    backup = path.with_name(f"{path.name}.before-forgehand")
    numbers = count(2)
    while os.path.lexists(backup):
        backup = path.with_name(f"{path.name}.before-forgehand-{next(numbers)}")
    return backup
