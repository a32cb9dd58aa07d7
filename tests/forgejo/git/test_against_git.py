"""Seeded comparisons with git in a working copy, on generated histories and on FORGEHAND_TEST_HISTORY."""

import os
import random
import re
from dataclasses import replace

import pytest

from tests.support.agent import next_call
from tests.support.clones import Clone
from tests.support.forge import SeededRepo

REAL = os.environ.get("FORGEHAND_TEST_HISTORY")
ROUNDS = int(os.environ.get("FORGEHAND_TEST_ROUNDS", 4))


def generate(clone, pick):
    """With renames, CRLF, binary files, merges and awkward names."""

    def text(path, lines):
        return ("\r\n" if "dos" in path else "\n").join([*lines, ""])

    def line():
        return f"value_{pick.randrange(300)} = {pick.randrange(10**6)}"

    files = {path: [line() for _ in range(25)] for path in ("a.py", "dos.txt", "sub dir/größe.md", "odd/-x[1].txt")}
    clone.commit({path: text(path, lines) for path, lines in files.items()})
    for number in range(40):
        path = pick.choice(sorted(files))
        at = pick.randrange(len(files[path]))
        files[path][at : at + pick.randrange(3)] = [line() for _ in range(pick.randrange(1, 3))]
        changes = {path: text(path, files[path])}
        if number % 6 == 2:
            new = f"{path}{number}"
            files[new], changes = files.pop(path), {path: None, new: changes[path]}
        if number % 5 == 1:
            changes["logo.bin"] = b"\0" + pick.randbytes(50)
        if number % 9 == 4:
            clone.git("checkout", "-B", "side")
        clone.commit(changes, f"Step {number}", author=f"Author{number % 3}")
        if number % 9 == 4:
            clone.git("checkout", "main")
            clone.git("merge", "--no-ff", "side")


@pytest.fixture(scope="module", params=["sha1", "sha256", *(["real"] if REAL else [])])
def clone(request, developer, tmp_path_factory):
    form = "sha256" if request.param == "sha256" else "sha1"
    repo = SeededRepo.create(developer, object_format_name=form)
    clone = Clone.start(repo, tmp_path_factory.mktemp("history"), form)
    if request.param == "real":
        clone.git("pull", "--no-tags", REAL, "HEAD")
    else:
        generate(clone, random.Random(form))
    clone.push("main")
    return clone


@pytest.fixture
async def agent(connect, gitea, developer, clone):
    return await connect(forge=(gitea.url, developer.token), cache_dir=f"{clone.folder}-cache")


@pytest.fixture
def pick(request):
    return random.Random(request.node.name)


def text_files(clone, commit):
    return [name.partition(":")[2] for name in clone.git("grep", "-Ilz", ".", commit).split("\0")[:-1]]


def line_of_history(clone):
    return clone.git("rev-list", "--first-parent", "main").split()


async def test_blame_and_logs(agent, clone, pick):
    for commit in pick.choices(line_of_history(clone), k=ROUNDS):
        path, at = pick.choice(text_files(clone, commit)), {**clone.repo.address, "ref": commit}
        printed = clone.git("blame", "-l", "-s", "--root", commit, "--", path)
        runs = await agent.walk("blame", **at, filepath=path)
        blamed = [run["sha"] for run in runs for _ in range(run["start_line"], run["end_line"] + 1)]
        assert blamed == re.findall(r"(?m)^\w{40,64}", printed), (commit, path)

        literal = ["--literal-pathspecs", "log", "--format=%H"]
        rows = await agent.walk("list_commits", **at, path=path)
        assert [row["sha"] for row in rows] == clone.git(*literal, "--follow", commit, "--", path).split()
        word = pick.choice(re.findall(r"\w{6,}", clone.git("show", f"{commit}:{path}")) or ["none"])
        rows = await agent.walk("list_commits", **at, touching=word, oldest_first=True, limit=1000)
        assert [row["sha"] for row in rows] == clone.git(*literal, "--reverse", f"-S{word}", commit).split()


async def test_diffs(agent, clone, pick):
    commits = line_of_history(clone)
    for start in pick.choices(range(len(commits)), k=ROUNDS):
        base, head = pick.choices(commits[max(start - 20, 0) : start + 20], k=2)
        reply = await agent.json("get_diff", **clone.repo.address, base=base, head=head)
        diff = reply.get("diff", "")
        while "diff_truncated" in reply:
            tool, arguments = next_call(reply["diff_truncated"])
            diff += (reply := await agent.json(tool, **arguments))["diff"]
        expected = clone.run("diff", "-M", base, head).stdout
        assert comparable(diff.encode()) == comparable(expected), (base, head)


def comparable(diff):
    """A blob's short name grows with the repository, and lines in a legacy encoding are shown decoded."""
    diff = re.sub(rb"(?m)^index (\w{7})\w*\.\.(\w{7})\w*", rb"index \1..\2", diff)
    return diff if diff.isascii() else re.sub(rb"[\x80-\xff]+", b"?", diff)


@pytest.mark.parametrize(("tool", "command"), [("cherry_pick", "cherry-pick"), ("revert_commit", "revert")])
async def test_picks_and_reverts(agent, clone, pick, tool, command):
    commits, stored = line_of_history(clone), 0
    for number in range(ROUNDS):
        at, distance = pick.randrange(8, len(commits) - 9), pick.randrange(1, 8)
        sha, onto = commits[at], commits[at + distance if tool == "cherry_pick" else at - distance]
        clone.push(f"{onto}:refs/heads/{(branch := f'{tool}-{number}')}")
        clone.git("checkout", "--force", "--detach", onto)
        by_git = clone.run(command, "--no-edit", "--mainline=1", sha)
        unmerged = clone.git("diff", "--name-only", "-z", "--diff-filter=U").split("\0")[:-1]
        clone.run(command, "--abort")
        if by_git.returncode:
            error = await agent.error(tool, **clone.repo.address, sha=sha, branch=branch)
            assert f"conflicts in {len(unmerged)} file" in error if unmerged else "already" in error
            assert clone.held(branch) == onto
        else:
            await agent.json(tool, **clone.repo.address, sha=sha, branch=branch)
            facts = ["log", "-1", "--format=%T %P" + (" %an %ae %ad" if tool == "cherry_pick" else " %s")]
            assert clone.git(*facts, clone.held(branch)) == clone.git(*facts, "HEAD"), (sha, onto)
            stored += 1
    assert stored


async def test_merges_from_a_fork(connect, gitea, reviewer, clone, pick):
    clone.repo.share(reviewer, "read")
    clone.repo.api("POST", "/forks", {}, account=reviewer)
    fork = replace(clone, repo=SeededRepo(reviewer, reviewer.login, clone.repo.name))
    agent = await connect(forge=(gitea.url, reviewer.token), cache_dir=f"{clone.folder}-cache")
    commits, resolved = line_of_history(clone), 0
    for number in range(ROUNDS):
        at = pick.randrange(len(commits) - 7)
        base, start, branch = commits[at], commits[at + 6], f"merge-{number}"
        clone.git("checkout", "--force", "--detach", start)
        touched = clone.git("diff", "--name-only", "-z", "--no-renames", "--diff-filter=MD", start, base)
        paths = [path for path in touched.split("\0")[:-1][:6] if (clone.folder / path).is_file()]
        head = clone.commit({path: scribbled((clone.folder / path).read_bytes(), pick) for path in paths})
        clone.push(f"{base}:refs/heads/{branch}")
        fork.push(f"{head}:refs/heads/{branch}")
        opened = {"title": "Work", "head": f"{reviewer.login}:{branch}", "base": branch}
        pull = {**clone.repo.address, "index": clone.repo.api("POST", "/pulls", opened, account=reviewer)["number"]}

        clone.run("merge", "--no-commit", base)
        unmerged = clone.git("diff", "--name-only", "-z", "--diff-filter=U").split("\0")[:-1]
        clone.git("reset", "--hard")
        found = (await agent.json("get_pull_request_conflicts", **pull, limit=100)).get("files", [])
        assert [file["path"] for file in found] == unmerged, (base, head)
        if unmerged:
            side = pick.choice(["ours", "theirs"])
            await agent.json(
                "resolve_pull_request_conflicts", **pull, files=[{"path": p, "take": side} for p in unmerged]
            )
            clone.run("merge", "--no-commit", f"-X{side}", base)
            for path in clone.git("diff", "--name-only", "-z", "--diff-filter=U").split("\0")[:-1]:
                is_kept = clone.run("checkout", f"--{side}", "--", path).returncode == 0
                clone.git("add" if is_kept else "rm", "--", path)
            assert (
                clone.git("log", "-1", "--format=%T %P", fork.held(branch))
                == f"{clone.git('write-tree')} {head} {base}"
            )
            clone.git("reset", "--hard")
            resolved += 1
    assert resolved


def scribbled(data, pick):
    return b"".join(b"# " + line if pick.random() < 0.3 else line for line in data.splitlines(keepends=True))
