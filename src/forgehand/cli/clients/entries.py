"""Joins a new entry with the one that a client has. Only a flag that was typed widens its rights."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PureWindowsPath

from forgehand.cli.clients.forms import PLACEHOLDER, Entry
from forgehand.core.config.instances import BACKENDS, REDMINE
from forgehand.core.config.settings import flag_of, options
from forgehand.core.errors import Conflict

Flags = dict[str, str]

_LIMITS = ("--access", "--allow", "--deny", "--branches", "--toolsets", "--config")
RIGHTS = (*_LIMITS, "--upload-root")
_CONNECTION_KEYS = {"type", "command", "args", "env", "environment", "url", "httpUrl", "headers", "http_headers"}
_CREDENTIAL_KEYS = {"auth", "oauth", "bearer_token", "bearer_token_env_var", "env_http_headers", "headersHelper"}
_LAUNCHER = re.compile(r"forgehand|(python|pypy|py)[\d.]*[wt]?|uvx?|pipx")
_OUR_NAME = re.compile(r"(-m)?forgehand([@=\[].*)?")
_NAMING_A_PACKAGE = ("--from", "--spec", "--with", "--project", "--directory")
_BY_HAND = "Remove that entry first, or leave out --write and edit it"


@dataclass
class Joiner:
    typed: Collection[str]  # the flags on the command line, as opposed to those that variables stand for
    notes: list[str] = field(default_factory=list)  # what the user should know of the result

    def joined(self, old: Entry, new: Entry) -> Entry:
        is_same_address = _address(old) == _address(new)
        dropped = _CONNECTION_KEYS if is_same_address else _CONNECTION_KEYS | _CREDENTIAL_KEYS
        entry = new | {key: value for key, value in old.items() if key not in dropped}
        if "command" in old and "command" in new:
            return entry | self._local(old, new)
        if old and not is_same_address:
            self.notes.append(f"The earlier entry was for {_address(old) or 'a server on this machine'}.")
        if "command" in old:
            held = _flags_in_variables(old) | _flags_in_command(old)
            if limits := [flag for flag in _LIMITS if flag in held]:
                cause = f"The entry has {', '.join(limits)}, which an entry for a team's server cannot keep"
                raise Conflict(cause, _BY_HAND)
        for key in ("headers", "http_headers"):
            if is_same_address and key in old and key in new:
                entry[key] = _filled_in(old[key], new[key])
        return entry

    def _local(self, old: Entry, new: Entry) -> Entry:
        old_flags = _flags_in_command(old)
        held = _flags_in_variables(old) | old_flags
        given = _flags_in_command(new)
        for flag in RIGHTS:
            if flag in given and flag not in self.typed and _may_widen(flag, given[flag], held):
                cause = f"{_variable(flag)} is set here, and may widen the entry's rights"
                raise Conflict(cause, f"Unset it, or pass {flag} if you mean that")
        if "--allow" in given and "--allow" in held:
            given["--allow"] = _still_confining(held["--allow"], given["--allow"])
        self._note(held, given)
        arguments = ["-m", "forgehand", "serve"]
        for flag, value in (old_flags | given).items():
            arguments += [flag, value]
        has_other_file = "--config" in given and given["--config"] != held.get("--config")
        variables = _joined_variables(_variables(old), _variables(new), has_other_file=has_other_file)
        for name in old.get("env_vars", []):  # Codex passes these on from the shell
            if isinstance(name, str) and PLACEHOLDER.search(variables.get(name, "")):
                del variables[name]
        self._note_instances(_variables(old), variables)
        for flag in given:
            variables = {name: value for name, value in variables.items() if name.upper() != _variable(flag)}
        if "args" in new:
            return {"args": arguments, "env": variables}
        return {"command": [new["command"][0], *arguments], "environment": variables}

    def _note(self, held: Flags, given: Flags) -> None:
        if kept := [f"{flag} {value}" for flag, value in held.items() if flag not in given]:
            self.notes.append(f"Kept from the earlier entry: {' '.join(kept)}.")
        for flag, value in held.items():
            if given.get(flag, value) != value:
                self.notes.append(f"Changed {flag} from {value} to {given[flag]}.")

    def _note_instances(self, old: Entry, new: Entry) -> None:
        for backend in BACKENDS.values():
            name = backend.url_variable
            if name in old and name not in new:
                self.notes.append(f"Removed {name} {old[name]} and its token.")
            elif name in old and old[name] != new[name]:
                self.notes.append(f"Changed {name} from {old[name]} to {new[name]}, and removed its token.")


def _address(entry: Entry) -> str | None:
    return entry.get("httpUrl") or entry.get("url")


def _variables(entry: Entry) -> Entry:
    return entry.get("env") or entry.get("environment") or {}


def _variable(flag: str) -> str:
    return "FORGEHAND_" + flag.removeprefix("--").replace("-", "_").upper()


def _flags_in_variables(entry: Entry) -> Flags:
    variables = {name.upper(): str(value) for name, value in _variables(entry).items()}  # as Windows reads them
    known = ["--config", *map(flag_of, options())]
    return {flag: variables[_variable(flag)] for flag in known if variables.get(_variable(flag))}


def _flags_in_command(entry: Entry) -> Flags:
    lists = [flag_of(option) for option in options() if option.shape.schema["type"] == "array"]
    flags: Flags = {}
    words = iter(_own_words(entry))
    for word in words:
        if word == "serve":
            continue
        flag, has_value, attached = word.partition("=")
        value = attached if has_value else next(words, None)
        if not flag.startswith("--") or value is None:
            raise Conflict("The entry has arguments that are not understood, and that may limit it", _BY_HAND)
        if flag in lists and flag in flags:
            value = f"{flags[flag]},{value}"
        flags[flag] = value
    return flags


def _own_words(entry: Entry) -> list[str]:
    """What follows the program's name. A script or a container may set limits that cannot be seen from here."""
    command = entry["command"]
    if not isinstance(command, list):
        command = [command]
    words = [str(word) for word in (*command, *entry.get("args", []))]
    program = PureWindowsPath(words[0]).name.lower().removesuffix(".exe")  # it takes either kind of slash
    if program == "forgehand":
        return words[1:]
    if _LAUNCHER.fullmatch(program):
        for index, word in enumerate(words[1:], 1):
            if word.startswith("--env-file"):
                break
            if _OUR_NAME.fullmatch(word) and words[index - 1] not in _NAMING_A_PACKAGE:
                return words[index + 1 :]
    raise Conflict("The entry starts forgehand in a way of its own, which may set limits", _BY_HAND)


def _may_widen(flag: str, value: str, held: Flags) -> bool:
    if value == held.get(flag) or (flag, value) == ("--access", "read"):
        return False
    if flag in held or "--config" in held:
        return True
    only_narrows = flag in ("--allow", "--deny", "--branches")
    return not only_narrows and (flag, value) not in (("--access", "write"), ("--toolsets", "default"))


def _still_confining(old: str, new: str) -> str:
    """A back end with no pattern is not confined, so it keeps its patterns unless it gets new ones."""

    def is_for_redmine(pattern: str) -> bool:
        return pattern.rpartition(":")[0].strip().lower() == REDMINE.name

    patterns = new.split(",")
    covered = set(map(is_for_redmine, patterns))
    for typed in old.split(","):
        pattern = typed.strip(' "[]')  # a list may be written as JSON
        if pattern and is_for_redmine(pattern) not in covered:
            patterns.append(pattern)
    return ",".join(patterns)


def _joined_variables(old: Entry, new: Entry, *, has_other_file: bool) -> Entry:
    """A secret that the user filled in stays only if it still goes to the same address."""
    if any(PLACEHOLDER.search(new.get(backend.url_variable, "")) for backend in BACKENDS.values()):
        if not has_other_file:
            return dict(old)  # no instance is set now, so the entry keeps its own
        new = {}
    kept = dict(old)
    names_an_instance = any(backend.url_variable in new for backend in BACKENDS.values())
    for backend in BACKENDS.values():
        address = new.get(backend.url_variable)
        if names_an_instance and not address and not has_other_file:  # only the other back end is being set
            continue
        if old.get(backend.url_variable) != address or (has_other_file and not address):
            prefix = f"{backend.name.upper()}_"
            kept = {name: value for name, value in kept.items() if not name.upper().startswith(prefix)}
    return _filled_in(kept, new)


def _filled_in(old: Entry, new: Entry) -> Entry:
    members = dict(old)
    for name, value in new.items():
        is_secret = PLACEHOLDER.search(value) or "${input:" in value
        if name not in old or not is_secret:
            members[name] = value
    return members
