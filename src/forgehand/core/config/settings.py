"""The operator's settings. Flags win over the environment, and the environment over the file.

All three go through the parser of tool arguments, so that `"30"`, `READ` and `a/*, b/*` mean the same in each. pydantic
would need those rules written again, and importing it doubles the time of `forgehand call`.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from forgehand.core.arguments import Parameter, ParsedBy, Range, parameter, parse_arguments, typed_parameters
from forgehand.core.config.allowlist import Allowlist
from forgehand.core.config.branches import BranchPatterns
from forgehand.core.config.instances import BACKENDS, DEFAULT, Backend, Instance, clean_token, load_instances
from forgehand.core.config.local_paths import expanded
from forgehand.core.errors import InvalidInput, Unsupported
from forgehand.core.names import resolve_name
from forgehand.core.replies.fitting import DEFAULT_BYTES

CONFIG_VARIABLE = "FORGEHAND_CONFIG"
KEY_VARIABLE = "FORGEHAND_HTTP_KEY"
OAUTH_KEY_VARIABLE = "FORGEHAND_OAUTH_KEY"
DATABASE_VARIABLE = "FORGEHAND_OAUTH_DATABASE"
JOURNAL_VARIABLE = "FORGEHAND_JOURNAL_DATABASE"
JOURNAL_KEY_VARIABLE = "FORGEHAND_JOURNAL_KEY"
# A flag would show their secrets to every user of the machine.
_NO_OPTIONS = ("instances", "http_key", "oauth_key", "oauth_database", "journal_key", "journal_database")

Folder = Annotated[Path, ParsedBy(lambda text: expanded(text).absolute())]


@dataclass(frozen=True)
class Settings:
    """Each field but the first six is a flag, a `FORGEHAND_…` variable and a key of the settings file."""

    instances: tuple[Instance, ...] = ()
    http_key: str | None = field(default=None, repr=False)
    oauth_key: str | None = field(default=None, repr=False)
    oauth_database: str | None = field(default=None, repr=False)
    journal_key: str | None = field(default=None, repr=False)
    journal_database: str | None = field(default=None, repr=False)
    access: Annotated[Literal["read", "write", "full"], "The highest effect allowed."] = "write"
    allow: Annotated[tuple[str, ...], "Confine to repositories (acme/*) and projects (redmine:web)."] = ()
    deny: Annotated[tuple[str, ...], "Forbid tools, areas or back ends, and their effects by any other tool."] = ()
    branches: Annotated[tuple[str, ...], "The only branches that may be changed (agent/*)."] = ()
    toolsets: Annotated[tuple[str, ...], "What is listed: default, all, areas or tool names."] = ("default",)
    private_to_public: Annotated[
        Literal["ask", "refuse", "allow"], "What happens to a write that could make something private public."
    ] = "ask"
    outsiders: Annotated[Literal["show", "hide"], "Whether replies have the text of people who cannot write there."] = (
        "show"
    )
    journal_days: Annotated[float, Range(0, 36_500), "How long the journal keeps a change; 0 turns it off."] = 30
    format: Annotated[Literal["text", "json"], "The form of replies."] = "text"
    redmine_markup: Annotated[Literal["textile", "markdown"] | None, "What Redmine's texts are written in."] = None
    max_reply_bytes: Annotated[int, Range(2_000), "The most text in one reply."] = DEFAULT_BYTES
    max_response_mb: Annotated[int, Range(1), "The most that is read into memory from one request."] = 100
    timeout: Annotated[float, Range(0.01, 86_400), "Seconds for one request, with its retries."] = 60
    deadline: Annotated[float, Range(0.01, 86_400), "Seconds for one call, whatever it takes."] = 600
    max_connections: Annotated[
        int, Range(1, 1_000), "The most requests to one instance, and downloads, at one time."
    ] = 16
    cache_dir: Annotated[Folder | None, "Where downloads and their text are kept."] = None
    cache_mb: Annotated[int, Range(1), "The size above which the least recently used downloads go."] = 5_000
    upload_root: Annotated[Folder | None, "The only folder from which local files may be uploaded."] = None
    max_download_mb: Annotated[int, Range(1), "The largest attachment or repository archive."] = 500
    max_repository_mb: Annotated[int, Range(1), "The largest repository to fetch with git."] = 2_000
    git: Annotated[str, "The git program, or none."] = "git"
    git_commands: Annotated[int, Range(1), "The most git commands at one time."] = 8
    max_upload_mb: Annotated[int, Range(1), "The largest file to upload or copy."] = 200
    extract_seconds: Annotated[float, Range(0.01, 86_400), "The most time for reading one file."] = 120
    extract_memory_mb: Annotated[int, Range(50), "The most memory for reading one file."] = 2_000
    extract_chars: Annotated[int, Range(1), "The most text from one file."] = 200_000_000
    extract_entries: Annotated[int, Range(1), "The most archive entries in one file."] = 10_000
    extract_depth: Annotated[int, Range(1, 50), "The most archives within archives."] = 5
    extract_unpacked_mb: Annotated[int, Range(1), "The most that one file may unpack to."] = 1_000
    ocr_languages: Annotated[tuple[str, ...], "The languages of scans, as tesseract names them: eng,deu."] = ("eng",)
    extract_workers: Annotated[int, Range(1), "The most files read at one time."] = 4
    transport: Annotated[Literal["stdio", "http"], "How clients reach the server."] = "stdio"
    host: Annotated[str, "HTTP: the address to listen on."] = "127.0.0.1"
    port: Annotated[int, Range(0, 65_535), "HTTP: the port; 0 takes a free one."] = 8000
    auth: Annotated[Literal["server", "per-user", "oauth"], "HTTP: whose tokens are used."] = "server"
    client_documents: Annotated[Literal["offer", "never"], "OAuth: never, if the internet is out of reach."] = "offer"
    public_url: Annotated[str | None, "HTTP: the server's address as callers see it."] = None
    allowed_hosts: Annotated[tuple[str, ...], "HTTP: the names under which callers reach the server."] = ()
    allowed_origins: Annotated[tuple[str, ...], "HTTP: the web origins that may call."] = ()
    max_request_mb: Annotated[int, Range(1), "HTTP: the largest request."] = 40
    calls_per_minute: Annotated[int, Range(0, 1_000_000), "HTTP: the most calls by one caller; 0 for no limit."] = 1_200
    log_level: Annotated[Literal["info", "debug"], "debug adds requests and tracebacks, without values."] = "info"
    log_format: Annotated[Literal["text", "json"], "The form of the log on standard error."] = "text"
    metrics_port: Annotated[int | None, Range(0, 65_535), "The port for Prometheus metrics; 0 takes a free one."] = None
    metrics_host: Annotated[str, "The address on which metrics are served."] = "127.0.0.1"

    @cached_property
    def allowlist(self) -> Allowlist:
        return Allowlist.of(self.allow)

    @cached_property
    def branch_patterns(self) -> BranchPatterns:
        return BranchPatterns.of(self.branches)

    def instances_of(self, backend: Backend) -> list[Instance]:
        return [instance for instance in self.instances if instance.backend is backend]

    def instance(self, backend: Backend, name: str | None) -> Instance:
        instances = {instance.name: instance for instance in self.instances_of(backend)}
        if not instances:
            raise not_configured(backend)
        if name is not None:
            return instances[resolve_name("instance", name, instances)]
        if len(instances) == 1:
            return next(iter(instances.values()))
        if DEFAULT not in instances:
            raise InvalidInput(
                f"No instance of {backend.noun} is the default", f"Pass instance: {', '.join(instances)}"
            )
        return instances[DEFAULT]


@cache
def options() -> list[Parameter]:
    members = typed_parameters(Settings)
    return [parameter(name, hint, default) for name, hint, default in members if name not in _NO_OPTIONS]


def variable_of(option: Parameter) -> str:
    return f"FORGEHAND_{option.name.upper()}"


def flag_of(option: Parameter) -> str:
    return f"--{option.name.replace('_', '-')}"


def is_postgres(database: str) -> bool:
    return database.lower().startswith("postgres") and "://" in database


def not_configured(*backends: Backend) -> Unsupported:
    variables = ", or ".join(f"{backend.url_variable} and {backend.token_variable}" for backend in backends)
    return Unsupported(
        f"No {' or '.join(backend.title for backend in backends)} is configured",
        f"Run `forgehand login URL`, or set {variables}, or pass --config FILE. With no server, try `forgehand demo`",
    )


def load_settings(flags: Mapping[str, Any], environment: Mapping[str, str]) -> Settings:
    path = flags.get("config") or environment.get(CONFIG_VARIABLE)
    filed = _read_file(expanded(path)) if path else {}
    folder = expanded(path or "").absolute().parent
    instances = []
    for backend in BACKENDS.values():
        instances += load_instances(backend, filed.pop(backend.name, {}), environment, folder)
    for key, value in filed.items():
        if value == "":  # the default may allow more than was meant
            raise InvalidInput(f"In {path}: {key} is empty", "Give it a value, or remove the line")
    chosen = _parsed(str(path), filed)
    for option in options():
        variable = variable_of(option)
        chosen |= _parsed(variable, {option.name: environment.get(variable, "").strip()})
        flag = flags.get(option.name)
        if flag != ():  # a repeatable flag that was not passed
            chosen |= _parsed(flag_of(option), {option.name: flag})
    settings = Settings(
        tuple(instances),
        http_key=clean_token(environment.get(KEY_VARIABLE), KEY_VARIABLE),
        oauth_key=clean_token(environment.get(OAUTH_KEY_VARIABLE), OAUTH_KEY_VARIABLE),
        oauth_database=environment.get(DATABASE_VARIABLE, "").strip(),
        journal_key=clean_token(environment.get(JOURNAL_KEY_VARIABLE), JOURNAL_KEY_VARIABLE),
        journal_database=environment.get(JOURNAL_VARIABLE, "").strip(),
        **chosen,
    )
    limits = {"allow": settings.allowlist.entries, "deny": settings.deny, "branches": settings.branch_patterns.patterns}
    for name, entries in limits.items():
        if not entries and (flags.get(name) or name in filed or f"FORGEHAND_{name.upper()}" in environment):
            # An unset variable in a script must not remove the restriction.
            raise InvalidInput(f"--{name} is set but empty", "Give it a value, or leave it out")
    return settings


def _parsed(source: str, values: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return parse_arguments(options(), values)
    except InvalidInput as error:
        raise InvalidInput(f"In {source}: {error.cause}", error.next_step) from None


def _read_file(path: Path) -> dict[str, Any]:
    import tomllib  # imported late, since there is usually no settings file

    try:
        raw = path.read_bytes()
        document = tomllib.loads(raw.decode(json.detect_encoding(raw)))
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}", "Check --config") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not Unicode text", "Save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"{path} is not valid TOML: {error}", "Correct that line") from None
    folded = {key.lower(): value for key, value in document.items()}
    if len(folded) < len(document):
        raise InvalidInput(f"{path} spells one key in two letter cases", "Write it in lower case throughout")
    return folded
