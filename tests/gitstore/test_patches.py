"""Patches that real git and GNU diff write for random trees give the intended tree. Damaged ones give it or nothing."""

import os
import random
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from forgehand.core.errors import Conflict, InvalidInput
from forgehand.core.shares import FairSemaphore
from forgehand.gitstore.lfs import Pointer
from forgehand.gitstore.objects import Index
from forgehand.gitstore.patches.applying import Patcher
from forgehand.gitstore.patches.mails import patches_in
from forgehand.gitstore.program import Git

pytestmark = pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")

ROUNDS = 2 * int(os.environ.get("FORGEHAND_TEST_ROUNDS", "4"))
ATTRIBUTES = b"*.bat text eol=crlf\n*.lfs filter=lfs diff=lfs merge=lfs -text\n"
FOLDERS = ["", "", "src/", "a/", "b/", "my docs/", "größe/"]
NAMES = ["x.txt", "y.py", "run.sh", "go.bat", "data.lfs", "two words.md", 'q"uote', "ünï.txt", "tab\there", "z"]
LINES = ["}", "}", "", "", "  return 1", "-- x", "++ y", "- ", "--", "@@ -1 +1 @@", "diff --git a b", "```", "tail  "]
MESSAGES = [
    "Fix it",
    "[PROJ-12] Fix\n\nThe body.\n\nSigned-off-by: Seed <seed@example.org>",
    "Re: größe, and a subject that is long enough for the mail to fold it over two lines or more",
    "Quote\n\ndiff --git a/q b/q\nnew file mode 100644\n--- /dev/null\n+++ b/q\n@@ -0,0 +1 @@\n+q\n\nNo more.",
    "Rule\n\nAbove\n---\nBelow\n\n# not a comment",
]
SETTINGS = ["diff.noprefix=true", "diff.mnemonicPrefix=true", "core.quotePath=false", "diff.suppressBlankEmpty=true"]
SETTINGS += ["diff.algorithm=patience", "core.abbrev=12", "diff.renames=copies", "diff.renames=false"]
OPTIONS = ["-U0", "-U1", "-U8", "-W", "--full-index", "--inter-hunk-context=3", "-M30", "-B"]
MAIL_OPTIONS = ["--no-signature", "--signature=Regards\n+1 555", "-n", "--rfc", "-v2", "--zero-commit", "--attach"]
MAIL_OPTIONS += ["--from=Sender <sender@example.org>", "--cover-letter", "--base=HEAD^", "--no-encode-email-headers"]


@dataclass(frozen=True)
class Work:
    """A working copy, whose git has LFS and no other settings."""

    folder: Path

    def git(self, *arguments, settings=(), stdin=None):
        settings = ["user.name=Größe, A. (QA)", "user.email=a+b@example.org", *settings]
        settings += ["filter.lfs.clean=git-lfs clean -- %f", "filter.lfs.smudge=git-lfs smudge -- %f"]
        command = ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
        environment = os.environ | {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.run(command, cwd=self.folder, env=environment, input=stdin, capture_output=True).stdout

    def line(self, *arguments):
        return self.git(*arguments).decode().strip()

    def commit(self, files, message="Start"):
        for path in self.folder.iterdir():
            if path.name != ".git":
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        write(self.folder, files)
        self.git("add", "--all")
        self.git("commit", "--cleanup=verbatim", "--date=2020-02-03T04:05:06-0330", "--message", message)

    async def patched(self, text, onto="HEAD^"):
        """Our tree, the last patch, and what must be uploaded."""
        scratch = self.folder.parent / "scratch"
        scratch.mkdir(exist_ok=True)
        index = Index(Git(shutil.which("git"), self.folder / ".git", 10, FairSemaphore(8, "git")), scratch)
        await index.output("read-tree", onto)

        async def download(pointer):
            return next(self.folder.glob(f".git/lfs/objects/*/*/{pointer.oid}")).read_bytes()

        patcher = Patcher(index, self.line("rev-parse", onto), download)
        for patch in patches_in(text):
            await patcher.apply(patch)
        return patcher.tree, patch, index.lfs_data


@pytest.fixture
def work(tmp_path):
    work = Work(tmp_path / "work")
    work.folder.mkdir()
    work.git("init")
    return work


def write(folder, files):
    """`files` is `{path: (kind, bytes)}`."""
    for path, (kind, data) in files.items():
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if kind == "link":
            file.symlink_to(data.decode())
        else:
            file.write_bytes(data)
            file.chmod(0o755 if kind == "executable" else 0o644)


def some_lines(chance, count):
    return [chance.choice(LINES) if chance.random() < 0.6 else f"é {chance.randrange(999)}" for _ in range(count)]


def as_file(chance, lines, line_end):
    return (line_end.join(lines) + (line_end if chance.random() < 0.7 else "end")).encode()


def new_file(chance, path, *, only_text):
    kind = "text" if only_text else chance.choice(["text"] * 5 + ["executable", "binary", "link", "empty"])
    if kind in ("binary", "link", "empty"):
        return kind, {"binary": b"\0" + chance.randbytes(900), "link": b"../elsewhere", "empty": b""}[kind]
    line_end = "\r\n" if path.endswith(".bat") or chance.random() < 0.3 else "\n"
    return kind, as_file(chance, some_lines(chance, chance.randint(2, 30)), line_end)


def edited(chance, kind, data):
    if kind in ("binary", "link"):
        return data[:500] + b"changed" + data[500:]
    line_end = "\r\n" if b"\r\n" in data else "\n"
    lines = data.decode().split(line_end)[:-1]
    for _ in range(chance.randint(1, 4)):
        at = chance.choice([0, len(lines), chance.randint(0, len(lines)), chance.randint(0, len(lines))])
        lines[at : at + chance.randint(0, 2)] = some_lines(chance, chance.randint(0, 3))
    return as_file(chance, lines, line_end)


def random_trees(chance, *, only_text=False):
    """GNU diff cannot tell of modes, links, binary or empty files."""
    paths = chance.sample([folder + name for folder in dict.fromkeys(FOLDERS) for name in NAMES], 20)
    old = {path: new_file(chance, path, only_text=only_text) for path in paths[:7]}
    new = {paths.pop(): None for _ in range(2)}
    new = {path: new_file(chance, path, only_text=only_text) for path in new}
    for path, (kind, data) in old.items():
        change = chance.choice(["edit", "edit", "edit", "keep", "delete", "rename", "replace", "mode"])
        if change == "edit":
            new[path] = kind, edited(chance, kind, data)
        elif change == "rename":
            new[f"moved/{path}"] = kind, chance.choice([data, edited(chance, kind, data)])
        elif change == "replace" and not only_text:
            new[path] = new_file(chance, path, only_text=False)
        elif change == "mode" and kind == "text" and not only_text:
            new[path] = "executable", data
        elif change != "delete":
            new[path] = kind, data
    return [tree | {".gitattributes": ("text", ATTRIBUTES)} for tree in (old, new)]


def git_patch(chance, work):
    settings = chance.sample(SETTINGS, chance.randint(0, 2))
    options = [*chance.sample(OPTIONS, chance.randint(0, 2)), "--binary"]
    if "-B" in options:  # with renames, it writes patches that git cannot apply itself
        options.append("--no-renames")
    command = chance.choice([["diff", "HEAD^", "HEAD"], ["diff", "--cached", "HEAD^"], ["show", "--stat", "-p"]])
    if chance.random() < 0.5:
        command = ["format-patch", "--stdout", "-1", *chance.sample(MAIL_OPTIONS, chance.randint(0, 2))]
    return work.git(*command, *options, settings=settings).decode()


def gnu_patch(chance, folder, old, new):
    names = chance.choice([("a", "b"), ("old", "new"), ("web.orig", "web"), ("v1/web-1", "v2/web-2")])
    for name, files in zip(names, (old, new), strict=True):
        shutil.rmtree(folder / name, ignore_errors=True)
        write(folder / name, files)
    options = chance.choice([["-u"], ["-U0"], ["-U1"], ["-up"], ["-u", "--suppress-blank-empty"]])
    environment = os.environ | {"TZ": chance.choice(["UTC", "EST5", "IST-5:30"])}
    return subprocess.run(["diff", "-rN", *options, *names], cwd=folder, env=environment, capture_output=True).stdout


def damaged(chance, patch):
    """What editors, terminals and models do to a patch. Each kind leaves a trace by which it can be told."""
    lines = patch.split("\n")
    headers = [at for at, line in enumerate(lines) if re.match(r"@@ -\d", line) and at > last_quotation(lines)]
    header = chance.choice(headers)
    numbers = list(re.finditer(r"\d+", lines[header].partition(" @@")[0]))
    number = chance.choice(numbers)
    other = max(int(number[0]) + chance.choice([-2, -1, 1, 3, 50]), 0)
    misnumbered = f"{lines[header][: number.start()]}{other}{lines[header][number.end() :]}"
    end = next(at for at in range(header + 1, len(lines) + 1) if at == len(lines) or lines[at][:1] not in " +-\\")
    changes = [at for at in range(header + 1, end) if re.match(r"[-+]é", lines[at])] or [header]
    change = chance.choice(changes)
    yield [*lines[:header], misnumbered, *lines[header + 1 :]]
    yield [*lines[:change], lines[change][1:], *lines[change + 1 :]]
    if change != header:
        yield lines[:change] + lines[change + 1 :]
        yield lines[:change]
    yield ["" if line == " " else line for line in lines]
    if "\nindex " in patch:  # without hashes, nothing tells what the added lines ended in
        yield [line.rstrip(" ") for line in lines]
        yield [line.removesuffix("\r") + "\r" for line in lines[:-1]] + [""]


def last_quotation(lines):
    return max((at for at, line in enumerate(lines) if line.strip() == "No more."), default=0)


async def check(chance, work, patch):
    intended = work.line("rev-parse", "HEAD^{tree}")
    tree, last, uploads = await work.patched(patch)
    assert work.git("diff", intended, tree) == b"" and tree == intended, patch
    assert all(Pointer.to(data) == pointer for pointer, data in uploads.items())
    for spelling in (f"Here it is:\n\n````diff\n{patch}````\nThanks", patch.removesuffix("\n")):
        assert (await work.patched(spelling))[0] == intended, spelling
    for lines in damaged(chance, patch):
        try:
            tree = (await work.patched("\n".join(lines)))[0]
        except (Conflict, InvalidInput):
            continue
        assert tree == intended, "\n".join(lines) + work.git("diff", intended, tree).decode(errors="replace")
    return last


@pytest.mark.parametrize("seed", range(ROUNDS))
async def test_what_git_writes(work, seed):
    chance = random.Random(seed)
    old, new = random_trees(chance)
    work.commit(old)
    work.commit(new, message := MESSAGES[seed % len(MESSAGES)])
    for _ in range(2):
        patch = await check(chance, work, text := git_patch(chance, work))
        if text.startswith("From "):
            assert patch.message == message
            assert vars(patch.author) == {
                "name": "Größe, A. (QA)",
                "email": "a+b@example.org",
                "date": "2020-02-03T04:05:06-0330",
            }


@pytest.mark.parametrize("seed", range(ROUNDS))
async def test_what_gnu_diff_writes(work, tmp_path, seed):
    chance = random.Random(seed)
    old, new = random_trees(chance, only_text=True)
    work.commit(old)
    work.commit(new)
    await check(chance, work, gnu_patch(chance, tmp_path, old, new).decode())
