"""Starts a real forge on loopback, with all its state in one folder."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2

from forgehand.core.errors import Unavailable, Unsupported
from forgehand.sandbox.conda import programs

BINARY_VARIABLE = "FORGEHAND_FORGE_BINARY"
START_SECONDS = 90

Sections = Mapping[str, Mapping[str, object]]  # of the forge's app.ini


def _settings(folder: Path, port: int, root_url: str) -> Sections:
    return {
        "DEFAULT": {"WORK_PATH": folder, "RUN_MODE": "prod", "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT": "true"},
        "server": {
            "HTTP_ADDR": "127.0.0.1",
            "HTTP_PORT": port,
            "ROOT_URL": f"{root_url}/",
            "SSH_DOMAIN": "127.0.0.1",
            "DISABLE_SSH": "true",
            "SSH_ROOT_PATH": folder / "ssh",  # or it rewrites the user's authorized_keys, even with SSH disabled
            "OFFLINE_MODE": "true",
            "LFS_START_SERVER": "true",
        },
        "database": {
            "DB_TYPE": "sqlite3",
            "PATH": folder / "forge.db",
            "SQLITE_JOURNAL_MODE": "WAL",
            "SQLITE_TIMEOUT": 20000,
        },
        # The passwords are random, so a slow hash would add nothing.
        "security": {"INSTALL_LOCK": "true", "PASSWORD_HASH_ALGO": "pbkdf2_v1", "SUCCESSFUL_TOKENS_CACHE_SIZE": 1000},
        "cron.update_checker": {"ENABLED": "false"},
        "attachment": {"ALLOWED_TYPES": "*/*"},
        "webhook": {"ALLOWED_HOST_LIST": "loopback"},
        "log": {"LEVEL": "Warn"},
    }


def _write_ini(path: Path, *layers: Sections) -> None:
    merged: dict[str, dict[str, object]] = {}
    for layer in layers:
        for name, section in layer.items():
            merged.setdefault(name, {}).update(section)
    lines = []
    for name, section in merged.items():
        lines.append(f"[{name}]\n")
        for key, value in section.items():
            lines.append(f"{key} = {value}\n")
    path.write_text("".join(lines))


@dataclass(frozen=True)
class Account:
    """A user of the sandbox, with plain REST access for seeding it and looking into it."""

    login: str
    password: str
    token: str
    client: httpx2.Client

    def api(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        headers = {"Authorization": f"token {self.token}"}
        if body is not None:  # sent as ASCII, which Gitea does not garble
            options["content"] = json.dumps(body)
            headers["Content-Type"] = "application/json"
        response = self.client.request(method, path, headers=headers, **options)
        if not response.is_success:
            raise Unavailable(f"{method} {path} gave {response.status_code}: {response.text[:300]}")
        if response.content and "json" in response.headers.get("content-type", ""):
            return response.json()
        return response.content


@dataclass(frozen=True)
class Sandbox:
    url: str
    folder: Path
    admin: Account

    def add_user(self, login: str) -> Account:
        password = secrets.token_urlsafe(16)
        user = {"username": login, "email": f"{login}@example.org", "password": password}
        self.admin.api("POST", "/admin/users", {**user, "must_change_password": False})
        return _with_token(self.admin.client, login, password, ["all"])

    def limited(self, account: Account, scopes: list[str], **limits: object) -> Account:
        """The same user, with a token that has only those scopes. Forgejo 15 takes `repositories` too."""
        return _with_token(account.client, account.login, account.password, scopes, **limits)


def forge_binary() -> Path:
    """The `forgejo` or `gitea` that the user named; else conda-forge's Gitea, installed on first use."""
    if named := os.environ.get(BINARY_VARIABLE):
        if found := shutil.which(named):
            return Path(found).absolute()
        raise Unsupported(f"{BINARY_VARIABLE} names no program: {named}", "Correct it, or unset it")
    try:
        return programs("gitea-1.25", "gitea 1.25.*", "git") / "gitea"
    except ImportError:
        next_step = f"Install forgehand with its `demo` extra, or name a binary in {BINARY_VARIABLE}"
        raise Unsupported("There is no forge to start", next_step) from None


def free_port() -> int:
    """One that the system does not hand out by itself, so that nobody gets it while its server is starting."""
    for port in secrets.SystemRandom().sample(range(20_000, 32_000), 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise Unavailable("No port on 127.0.0.1 is free")


@contextmanager
def running_forge(
    binary: Path, folder: Path, *, root_url: str | None = None, settings: Sections | None = None
) -> Iterator[Sandbox]:
    """`root_url` is the address that the forge puts in its links, as it would behind a proxy."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    _write_ini(folder / "app.ini", _settings(folder, port, root_url or url), settings or {})
    command = [str(binary), "--config", str(folder / "app.ini")]
    # The git beside the binary comes first: an old one turns SHA-256 repositories off.
    environment = {**os.environ, "PATH": f"{binary.parent}{os.pathsep}{os.environ.get('PATH', '')}"}
    # Each commit starts the binary three times as a git hook, and collecting garbage takes 40% of such a start.
    environment |= {"GOGC": "off", "GOMEMLIMIT": "512MiB"}
    password = secrets.token_urlsafe(16)
    create_admin = ["admin", "user", "create", "--admin", "--username=sandbox", f"--password=x{password}"]
    log = folder / "forge.log"
    with log.open("wb") as output, httpx2.Client(base_url=f"{url}/api/v1", timeout=120) as client:

        def start(*arguments: str) -> subprocess.Popen[bytes]:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            return subprocess.Popen([*command, *arguments], env=environment, cwd=folder, **streams)

        for step in (
            ["migrate"],
            [*create_admin, "--email=sandbox@example.org", "--must-change-password=false"],
        ):
            if start(*step).wait():
                raise Unavailable(f"The forge's `{step[0]}` failed: {log.read_text()[-1000:]}")
        server = start("web")
        try:
            _wait_until_up(client, server, log)
            yield Sandbox(url, folder, _with_token(client, "sandbox", f"x{password}", ["all"]))
        finally:
            server.kill()  # its state is thrown away, so a graceful stop would only cost time
            server.wait()


def _wait_until_up(client: httpx2.Client, server: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx2.TransportError):
            if client.get("/version").status_code in (200, 403):  # the latter if it requires signing in
                return
        time.sleep(0.1)
    raise Unavailable(f"The forge did not start: {log.read_text()[-1000:]}")


def _with_token(client: httpx2.Client, login: str, password: str, scopes: list[str], **limits: object) -> Account:
    body = {"name": secrets.token_hex(8), "scopes": scopes, **limits}
    created = client.post(f"/users/{login}/tokens", json=body, auth=(login, password)).raise_for_status()
    return Account(login, password, created.json()["sha1"], client)
