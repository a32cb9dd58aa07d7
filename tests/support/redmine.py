"""A real Redmine for the tests, and plain REST access to it."""

import json
import os
import re
import secrets
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
import pytest

from forgehand.sandbox.gitea import free_port

HOME = Path("/usr/share/redmine")
DATABASE_SETTINGS = Path("/etc/redmine/default/database.yml")


@dataclass(frozen=True)
class RedmineUser:
    id: int
    login: str
    name: str
    key: str
    client: httpx2.Client

    def api(self, method, path, body=None, headers=None, **options):
        headers = {"X-Redmine-API-Key": self.key, **(headers or {})}
        response = self.client.request(method, f"{path}.json", json=body, headers=headers, **options)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text[:300]}"
        return response.json() if response.content.strip() else None

    def upload(self, filename, data):
        """An entry for a write's `uploads` list."""
        headers = {"Content-Type": "application/octet-stream"}
        token = self.api("POST", "/uploads", headers=headers, params={"filename": filename}, content=data)
        return {"token": token["upload"]["token"], "filename": filename}


class RedmineServer:
    """`manager`, `developer` and `reporter` hold those stock roles in each project that `add_project` makes."""

    def __init__(self, url, admin_key, process=None):
        self.url, self._process = url, process
        self._client = httpx2.Client(base_url=url, timeout=120)
        self.admin = RedmineUser(1, "admin", "Redmine Admin", admin_key, self._client)
        self.roles = {role["name"]: role["id"] for role in self.admin.api("GET", "/roles")["roles"]}
        self.manager, self.developer, self.reporter, self.outsider = (
            self.add_user(name) for name in ("manager", "developer", "reporter", "outsider")
        )

    def add_user(self, name):
        login = name if self._process else f"{name}-{secrets.token_hex(3)}"
        fields = {"login": login, "firstname": name.title(), "lastname": "Account", "generate_password": True}
        user = self.admin.api("POST", "/users", {"user": {**fields, "mail": f"{login}@example.org"}})["user"]
        key = self.admin.api("GET", f"/users/{user['id']}")["user"]["api_key"]
        return RedmineUser(user["id"], login, f"{name.title()} Account", key, self._client)

    def add_project(self, **fields):
        """A new private project, as the API returns it."""
        name = f"project-{secrets.token_hex(4)}"
        fields = {"name": name, "identifier": name, "is_public": False, **fields}
        project = self.admin.api("POST", "/projects", {"project": fields})["project"]
        for role in ("Manager", "Developer", "Reporter"):
            membership = {"user_id": getattr(self, role.lower()).id, "role_ids": [self.roles[role]]}
            self.admin.api("POST", f"/projects/{project['id']}/memberships", {"membership": membership})
        return project

    def ruby(self, code):
        """Runs Ruby inside Redmine and returns its value."""
        if self._process is None:
            pytest.skip("needs set-up that has no API, which an outside Redmine cannot be given")
        self._process.stdin.write(json.dumps(code) + "\n")
        self._process.stdin.flush()
        answer = json.loads(self._process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer["value"]


@contextmanager
def running_redmine(folder, sub_path=""):
    if url := os.environ.get("FORGEHAND_TEST_REDMINE_URL"):
        if sub_path:
            pytest.skip("an outside Redmine cannot be moved to a sub-path")
        yield RedmineServer(url.rstrip("/"), os.environ["FORGEHAND_TEST_REDMINE_ADMIN_KEY"])
        return
    if not os.access(DATABASE_SETTINGS, os.R_OK):
        reason = "no Redmine that this user may start: see docs/contributing.md"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    stock = Path(re.search(r"database: (\S+)", DATABASE_SETTINGS.read_text())[1])
    for suffix in ("", "-wal"):
        if Path(f"{stock}{suffix}").exists():
            shutil.copyfile(f"{stock}{suffix}", folder / f"redmine.db{suffix}")
    port = free_port()
    environment = {
        **os.environ,
        "RAILS_ENV": "production",
        "RAILS_LOG_TO_STDOUT": "1",
        "DATABASE_URL": f"sqlite3:{folder}/redmine.db?timeout=10000&pool=25",
        "STORAGE": str(folder / "files"),
        "PORT": str(port),
        **({"RAILS_RELATIVE_URL_ROOT": sub_path} if sub_path else {}),
    }
    command = ["/usr/bin/ruby", "bin/rails", "runner", str(Path(__file__).with_name("redmine_server.rb"))]
    log = folder / "redmine.log"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        log.open("w") as errors,
        subprocess.Popen(command, cwd=HOME, env=environment, stderr=errors, **pipes) as process,
    ):
        try:
            ready = next((line for line in process.stdout if line.startswith('{"value"')), None)
            assert ready, f"Redmine did not start:\n{log.read_text()[-2000:]}"
            yield RedmineServer(f"http://127.0.0.1:{port}{sub_path}", json.loads(ready)["value"], process)
        finally:
            process.kill()
