"""Plain REST access to the real forge, to seed it and to judge what it holds."""

import base64
import itertools
import os
import secrets
import shlex
import subprocess
from dataclasses import dataclass
from urllib.parse import quote

import pytest

from forgehand.core.errors import Unavailable
from forgehand.forgejo.products import Product
from forgehand.sandbox.gitea import Account


def product_of(account):
    version, _, suffix = account.api("GET", "/version")["version"].partition("+")
    return Product("Forgejo" if "gitea" in suffix else "Gitea", version)


def skip_without(product, feature):
    if not product.has(feature):
        pytest.skip(f"{product} has no API for {feature.what}")


def with_direct_hooks(binary, folder):
    """Settings under which git starts the forge's own hooks with no wrapper scripts, for cheaper pushes.

    They leave out the hook `update`, which only refuses pushes to `refs/pull/`. And they do not start the forge for
    its own internal pushes, such as that of a pull request's ref, where it would exit at once.
    """
    (hooks := folder / "direct-hooks").mkdir()
    for name in ("pre-receive", "post-receive", "proc-receive"):
        command = shlex.join([str(binary), "hook", "--config", str(folder / "app.ini"), name])
        (hooks / name).write_text(f'#!/bin/sh\n[ "$GITEA_INTERNAL_PUSH" = true ] || exec {command}\n')
        (hooks / name).chmod(0o755)
    return {"git.config": {"core.hooksPath": hooks}}


@dataclass(frozen=True)
class SeededRepo:
    account: Account
    owner: str
    name: str

    @classmethod
    def create(cls, account, files=None, *, org=None, **fields):
        """A new private repository. Without `files` it is empty, which costs no commit."""
        body = {"name": f"repo-{secrets.token_hex(4)}", "private": True, "default_branch": "main", **fields}
        account.api("POST", f"/orgs/{org}/repos" if org else "/user/repos", body)
        repo = cls(account, org or account.login, body["name"])
        if files:
            repo.commit(files)
        return repo

    @property
    def address(self):
        """The arguments that name this repository to a tool."""
        return {"owner": self.owner, "repo": self.name}

    @property
    def uri(self):
        return f"forgejo://repo/{self.owner}/{self.name}"

    def api(self, method, path="", body=None, *, account=None, **options):
        return (account or self.account).api(method, f"/repos/{self.owner}/{self.name}{path}", body, **options)

    def commit(self, files, **fields):
        """Writes `{path: text or bytes}` in one commit, and returns the commit's sha."""
        encoded = {path: data.encode() if isinstance(data, str) else data for path, data in files.items()}
        try:
            present = self.tree(fields.get("branch", "HEAD"))
        except Unavailable:  # the repository is empty
            present = {}
        changes = [
            {"operation": "update", "sha": present[path]["sha"]} if path in present else {"operation": "create"}
            for path in encoded
        ]
        for change, (path, data) in zip(changes, encoded.items(), strict=True):
            change |= {"path": path, "content": base64.b64encode(data).decode()}
        return self.api("POST", "/contents", {"files": changes, "message": "Seed", **fields})["commit"]["sha"]

    def head(self, branch="main"):
        return self.api("GET", f"/git/commits/{quote(branch, safe='')}")["sha"]

    def tree(self, branch="main"):
        """Each file's entry (`sha`, `mode`, `size`) by path."""
        path, entries = f"/git/trees/{self.head(branch)}", []
        for page in itertools.count(1):
            found = self.api("GET", path, params={"recursive": True, "page": page})
            entries += found["tree"] or []
            if len(entries) >= found["total_count"]:
                break
        return {entry["path"]: entry for entry in entries if entry["type"] != "tree"}

    def read(self, path, branch="main"):
        url = f"/repos/{self.owner}/{self.name}/media/{quote(path)}"
        headers = {"Authorization": f"token {self.account.token}"}
        response = self.account.client.get(url, params={"ref": self.head(branch)}, headers=headers)
        return response.raise_for_status().content

    def share(self, account, permission="write"):
        self.api("PUT", f"/collaborators/{account.login}", {"permission": permission})

    def push(self, folder, prepare):
        """Clones, lets `prepare(folder, git)` stage what the API cannot make, and pushes it."""
        url = self.account.client.base_url.copy_with(path=f"/{self.owner}/{self.name}.git")
        settings = [
            f"http.extraHeader=Authorization: token {self.account.token}",
            "user.name=seed",
            "user.email=s@e.org",
        ]

        def git(*arguments):
            options = [word for setting in settings for word in ("-c", setting)]
            environment = os.environ | {"GIT_CONFIG_NOSYSTEM": "1"}  # which may turn on git-lfs
            subprocess.run(["git", *options, *arguments], cwd=folder, env=environment, check=True, capture_output=True)

        folder.mkdir()
        git("clone", str(url), ".")
        prepare(folder, git)
        git("commit", "--message", "Push")
        git("push", "origin", "HEAD:main")
