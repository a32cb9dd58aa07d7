"""A real Redmine for the tests, and plain REST access to it."""

import itertools
import json
import os
import re
import secrets
import shutil
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import httpx2
import pytest

from forgehand.sandbox.gitea import free_port

WITH_PLUGINS = os.environ.get("FORGEHAND_TEST_REDMINE_WITH_PLUGINS")
HOME = Path(WITH_PLUGINS or "/usr/share/redmine")
DATABASE_SETTINGS = HOME / "config/database.yml" if WITH_PLUGINS else Path("etc/redmine/default/database.yml")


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
    """`manager`, `developer` and `reporter` hold those stock roles in each project that `add_project` makes.

    redmine_site.rb says what the site has beyond stock data. With a `suffix`, names are the same in every run.
    """

    def __init__(self, url, admin_key, ruby=None, suffix=None):
        self.url, self._ruby, self._suffix, self._projects = url, ruby, suffix, itertools.count(1)
        self._client = httpx2.Client(base_url=url, timeout=120)
        self.admin = RedmineUser(1, "admin", "Redmine Admin", admin_key, self._client)
        self.roles = {role["name"]: role["id"] for role in self.admin.api("GET", "/roles")["roles"]}
        self.manager, self.developer, self.reporter, self.outsider = (
            self.add_user(name) for name in ("manager", "developer", "reporter", "outsider")
        )

    def move_to(self, url):
        """From now on, it is reached through what stands in front of it there."""
        self.url = self._client.base_url = url

    @cached_property
    def version(self):
        return tuple(self.ruby("Redmine::VERSION.to_a")[:2])

    @cached_property
    def abroad(self):
        """A user whose Redmine speaks German, 13 hours ahead of UTC, with no rights until a test gives some."""
        user = self.add_user("abroad")
        self.ruby(f"u = User.find({user.id}); u.update!(language: 'de'); u.pref.update!(time_zone: 'Nuku\\'alofa')")
        return user

    def add_user(self, name):
        suffix = self._suffix or (None if self._ruby else secrets.token_hex(3))
        login = f"{name}-{suffix}" if suffix else name
        fields = {"login": login, "firstname": name.title(), "lastname": self._suffix or "Account"}
        fields |= {"generate_password": True, "mail": f"{login}@example.org"}
        user = self.admin.api("POST", "/users", {"user": fields})["user"]
        key = self.admin.api("GET", f"/users/{user['id']}")["user"]["api_key"]
        return RedmineUser(user["id"], login, f"{user['firstname']} {user['lastname']}", key, self._client)

    def add_project(self, *, with_fields=False, **fields):
        """A new private project, as the API returns it. `with_fields` gives its issues a field of every format."""
        name = f"project-{self._suffix}-{next(self._projects)}" if self._suffix else f"project-{secrets.token_hex(4)}"
        fields = {"name": name, "identifier": name, "is_public": False, **fields}
        if with_fields:
            fields["issue_custom_field_ids"] = self.ruby("IssueCustomField.where('name LIKE ?', 'Issue %').ids")
        project = self.admin.api("POST", "/projects", {"project": fields})["project"]
        for role in ("Manager", "Developer", "Reporter"):
            self.add_member(project, getattr(self, role.lower()), role)
        return project

    def add_member(self, project, user, role):
        membership = {"user_id": user.id, "role_ids": [self.roles[role]]}
        return self.admin.api("POST", f"/projects/{project['id']}/memberships", {"membership": membership})

    def ruby(self, code):
        """Runs Ruby inside Redmine and returns its value."""
        if self._ruby is None:
            pytest.skip("needs set-up that has no API, which an outside Redmine cannot be given")
        return self._ruby(code)


@dataclass(frozen=True)
class Board:
    """One project, seeded and judged as the administrator."""

    site: RedmineServer
    project: dict

    @property
    def id(self):
        return self.project["id"]

    def add(self, custom=None, **fields):
        """The id of a new issue. `custom` gives values by the field's name."""
        values = {self.field(name): value for name, value in (custom or {}).items()}
        issue = {"project_id": self.id, "subject": "Seeded", "custom_field_values": values, **fields}
        return self.site.admin.api("POST", "/issues", {"issue": issue})["issue"]["id"]

    def post(self, path, key, **fields):
        return self.site.admin.api("POST", f"/projects/{self.id}/{path}", {key: fields})[key]["id"]

    def relate(self, issue_id, kind, other_id):
        relation = {"issue_to_id": other_id, "relation_type": kind}
        self.site.admin.api("POST", f"/issues/{issue_id}/relations", {"relation": relation})

    def change(self, issue_id, **fields):
        self.site.admin.api("PUT", f"/issues/{issue_id}", {"issue": fields})

    def add_item(self, issue_id, text, **fields):
        """To the issue's checklist."""
        item = {"checklist": {"subject": text, **fields}}
        return self.site.admin.api("POST", f"/issues/{issue_id}/checklists", item)["checklist"]["id"]

    def checklist(self, issue_id):
        items = self.site.admin.api("GET", f"/issues/{issue_id}/checklists")["checklists"]
        return [(item["subject"], item["is_done"]) for item in items]

    def agile_data(self, issue_id):
        return self.site.admin.api("GET", f"/issues/{issue_id}/agile_data")["agile_data"]

    def add_template(self, title, **fields):
        fields = {"project_id": self.id, "tracker_id": 1, "author_id": 1, "title": title, "enabled": True, **fields}
        self.site.ruby(f"IssueTemplate.create!(JSON.parse({json.dumps(json.dumps(fields))})).id")

    def read(self, issue_id):
        return self.site.admin.api("GET", f"/issues/{issue_id}", params={"include": "journals,relations"})["issue"]

    def issues(self):
        return self.site.admin.api("GET", f"/projects/{self.id}/issues", params={"status_id": "*"})["issues"]

    def field(self, name):
        return self.site.ruby(f"CustomField.find_by!(name: {json.dumps(name)}).id")

    def choice(self, name, label):
        return str(self.site.ruby(f"CustomField.find({self.field(name)}).enumerations.find_by!(name: '{label}').id"))


def custom_values(record):
    return {field["name"]: field["value"] for field in record.get("custom_fields", []) if field.get("value")}


@contextmanager
def running_redmine(folder, sub_path="", further_ports=()):
    """Each of `further_ports` is served by one more process, on the same database."""
    if url := os.environ.get("FORGEHAND_TEST_REDMINE_URL"):
        if sub_path:
            pytest.skip("an outside Redmine cannot be moved to a sub-path")
        yield RedmineServer(url.rstrip("/"), os.environ["FORGEHAND_TEST_REDMINE_ADMIN_KEY"])
        return
    root = Path(os.environ.get("FORGEHAND_TEST_REDMINE_ROOT", "/"))
    if not os.access(root / DATABASE_SETTINGS, os.R_OK):
        reason = "no Redmine that this user may start: see docs/contributing.md"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with tempfile.TemporaryDirectory(dir=folder if root == Path("/") else root / "tmp") as scratch:
        port, log = free_port(), folder / "redmine.log"
        ports = [port, *further_ports]
        with log.open("w") as errors, _start(root, Path(scratch), ports, sub_path, errors) as process:
            turn = threading.Lock()

            def ruby(code):
                with turn:
                    print(json.dumps(code), file=process.stdin, flush=True)
                    answer = json.loads(process.stdout.readline())
                assert "error" not in answer, answer["error"]
                return answer["value"]

            try:
                ready = next((line for line in process.stdout if line.startswith('{"value"')), None)
                assert ready, f"Redmine did not start:\n{log.read_text()[-2000:]}"
                yield RedmineServer(f"http://127.0.0.1:{port}{sub_path}", json.loads(ready)["value"], ruby)
            finally:
                process.kill()


def _start(root, scratch, ports, sub_path, errors):
    """`root` is that of a Debian system with the package installed."""
    stock = root / re.search(r"database: /(\S+)", (root / DATABASE_SETTINGS).read_text())[1]
    for suffix in ("", "-wal"):
        if Path(f"{stock}{suffix}").exists():
            shutil.copyfile(f"{stock}{suffix}", scratch / f"redmine.db{suffix}")
    for script in Path(__file__).parent.glob("*.rb"):
        shutil.copy(script, scratch)
    inside = "/" / scratch.relative_to(root)
    environment = {
        **os.environ,
        "RAILS_ENV": "production",
        "RAILS_LOG_TO_STDOUT": "1",
        "RUBY_YJIT_ENABLE": "1",
        "DATABASE_URL": f"sqlite3:{inside}/redmine.db?timeout=10000&pool=25",
        "STORAGE": str(inside / "files"),
        "PORTS": " ".join(map(str, ports)),
        **({"RAILS_RELATIVE_URL_ROOT": sub_path} if sub_path else {}),
    }
    command = ["env", "-C", HOME, "/usr/bin/ruby", "bin/rails", "runner", inside / "redmine_server.rb"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors, "text": True}
    return subprocess.Popen(["chroot", root, *command] if root != Path("/") else command, env=environment, **pipes)
