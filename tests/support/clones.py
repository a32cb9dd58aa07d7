"""A working copy of a repository on the forge, in which real git makes histories and says what is right."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.support.forge import SeededRepo
from tests.support.runner import eventually

_UNCONFIGURED = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}


@dataclass(frozen=True)
class Clone:
    repo: SeededRepo
    folder: Path

    @classmethod
    def start(cls, repo, folder, object_format="sha1"):
        folder.mkdir(exist_ok=True)
        clone = cls(repo, folder)
        clone.git("init", "--initial-branch=main", f"--object-format={object_format}")
        return clone

    def run(self, *arguments, author="Seed", stdin=None):
        settings = [f"http.extraHeader=Authorization: token {self.repo.account.token}", "core.quotePath=false"]
        settings += [f"user.name={author}", f"user.email={author.lower()}@example.org", "http.postBuffer=1000000000"]
        command = ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
        return subprocess.run(
            command, cwd=self.folder, capture_output=True, input=stdin, env=os.environ | _UNCONFIGURED
        )

    def git(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout.decode(errors="replace").removesuffix("\n")

    def commit(self, files, message="Change", *options, author="Seed"):
        """`files` is `{path: text, bytes or None}`."""
        for path, data in files.items():
            file = self.folder / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.unlink() if data is None else file.write_bytes(data.encode() if isinstance(data, str) else data)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message, *options, author=author)
        return self.git("rev-parse", "HEAD")

    @property
    def url(self):
        return str(self.repo.account.client.base_url.copy_with(path=f"/{self.repo.owner}/{self.repo.name}.git"))

    def push(self, *refs):
        self.git("push", "--force", self.url, *refs)
        eventually(lambda: not self.repo.api("GET")["empty"])

    def held(self, branch):
        """The sha of the forge's branch, which is fetched."""
        self.git("fetch", self.url, branch)
        return self.git("rev-parse", "FETCH_HEAD")
