"""A working copy and a git store that share their objects, so that merges can be compared with no forge."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from shutil import which
from types import SimpleNamespace

from forgehand.core.shares import FairSemaphore
from forgehand.gitstore.objects import SUBMODULE
from forgehand.gitstore.program import Git
from forgehand.gitstore.store import Store
from forgehand.snapshot.downloads import Place
from forgehand.snapshot.store import Slot

SEED = b"Seed <seed@example.org> 1700000000 +0100"
_ENVIRONMENT = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{role}_NAME": "Me" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "me@example.org" for role in ("AUTHOR", "COMMITTER")},
}


@dataclass(frozen=True)
class Bench:
    """A tree is `{path: (mode, bytes)}`, in which a submodule's bytes are its sha."""

    folder: Path
    store: Store

    @classmethod
    async def start(cls, root):
        call = SimpleNamespace(settings=SimpleNamespace(max_repository_mb=1))
        store = Store(
            call,
            None,
            Git(which("git"), root / "store", 100, FairSemaphore(8, "git")),
            Place(Slot(root), None),
            0,
            True,
        )
        await store._create("0" * 40)
        bench = cls(root / "clone", store)
        bench.folder.mkdir()
        bench.git("init", "--template=")
        objects = bench.folder / ".git/objects"
        objects.rename(root / "unused")
        objects.symlink_to(root / "store/objects")
        return bench

    def run(self, *arguments, stdin=b""):
        command = ["git", "-c", "gc.auto=0", "-c", "maintenance.auto=false", *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, input=stdin, env=os.environ | _ENVIRONMENT)

    def git(self, *arguments, stdin=b""):
        result = self.run(*arguments, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def line(self, *arguments, stdin=b""):
        return self.git(*arguments, stdin=stdin).decode().strip()

    def commit(self, tree, *parents, message=b"Change\n", author=SEED, encoding=None):
        stream = b"commit refs/made\nmark :1\nauthor %b\ncommitter %b\n" % (author, SEED)
        if encoding:
            stream += f"encoding {encoding}\n".encode()
        stream += b"data %d\n%b\n" % (len(message), message)
        for word, parent in zip(("from", "merge"), parents, strict=False):
            stream += f"{word} {parent}\n".encode()
        stream += b"deleteall\n"
        for path, (mode, data) in tree.items():
            name = b'"%b"' % b"".join(b"\\%03o" % byte for byte in path.encode())
            if mode == SUBMODULE:
                stream += b"M %b %b %b\n" % (mode.encode(), data, name)
            else:
                stream += b"M %b inline %b\ndata %d\n%b\n" % (mode.encode(), name, len(data), data)
        return self.line("fast-import", "--quiet", "--force", stdin=stream + b"\nget-mark :1\n")

    def files(self, tree):
        rows = [row.split(b"\t", 1) for row in self.git("ls-tree", "-r", "-z", tree).split(b"\0")[:-1]]
        entries = {path.decode(): facts.decode().split() for facts, path in rows}
        wanted = "".join(f"{sha}\n" for mode, _, sha in entries.values() if mode != SUBMODULE)
        batch, files = self.git("cat-file", "--batch", stdin=wanted.encode()), {}
        for path, (mode, _, sha) in entries.items():
            if mode == SUBMODULE:
                files[path] = (mode, sha.encode())
                continue
            header, _, batch = batch.partition(b"\n")
            size = int(header.split()[-1])
            files[path], batch = (mode, batch[:size]), batch[size + 1 :]
        return files

    def check_out(self, commit):
        """Afresh, whatever the last merge or pick left."""
        left = [path for path in self.folder.iterdir() if path.name != ".git"]
        state = [self.folder / ".git" / name for name in ("index", "sequencer")]
        subprocess.run(["rm", "-rf", *left, *state], check=True)
        self.git("checkout", "--force", "--detach", commit)

    def unmerged(self):
        """git ends a name that it made up with a side's label, which is left out."""
        rows = self.git("ls-files", "--unmerged", "-z").decode().split("\0")[:-1]
        return {unlabelled(row.partition("\t")[2]) for row in rows}


def unlabelled(path):
    return "".join(path.partition("~")[:2])
