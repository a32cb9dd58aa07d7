"""Lists, counts, refs and trees of one seeded history, each compared with what git prints."""

import os
from collections import Counter
from itertools import count

import pytest

from tests.support.agent import next_call
from tests.support.clones import Clone
from tests.support.forge import SeededRepo

BODY = "".join(f"line {number}\n" for number in range(30))
ODD_NAMES = ["src/tab\there.py", "src/new\nline.py", 'docs/ "Größe" *.md', "M", "a" * 40, ":(top)x", "-n"]
STATUSES = {"A": "added", "D": "removed", "M": "modified", "R": "renamed"}


@pytest.fixture(scope="module")
def clone(developer, tmp_path_factory):
    clone = Clone.start(SeededRepo.create(developer), tmp_path_factory.mktemp("digging"))
    days = count(1)
    with pytest.MonkeyPatch.context() as patch:

        def commit(files, message, author="Ann", on="main", start=None):
            if start:
                clone.git("branch", on, start)
            if on != clone.git("branch", "--show-current"):
                clone.git("checkout", on)
            date = f"2024-03-{next(days):02}T12:00:00Z"
            for role in ("AUTHOR", "COMMITTER"):
                patch.setenv(f"GIT_{role}_DATE", date)
            clone.commit(files, message, author=author)

        start = {"src/old.py": BODY, "src/deep/er/a.py": "a", "src/deep/b.txt": "bb", "notes.txt": BODY.upper()}
        commit(start | {".mailmap": "Ann <ann@example.org> <an@example.org>\n"}, "Start")
        clone.git("tag", "--annotate", "--message=First", "v1")
        commit(dict.fromkeys(ODD_NAMES, "odd"), "Add odd names", "Bob")
        commit({"src/old.py": BODY + "LIMIT\n"}, "Fix the limit", "An", on="topic", start="main")
        commit({f"many/{number}.txt": str(number) for number in range(60)}, "Add many")
        clone.git("merge", "--no-ff", "--no-commit", "topic")
        commit({}, "Merge topic", "Bob")
        clone.git("tag", "v2")
        commit({"src/old.py": None, "src/new.py": BODY + "LIMIT\n", "M": None}, "Rename", "An")
        commit({"src/new.py": BODY, "src/deep/b.txt": "b"}, "Fix it again", "Bob")
        commit({}, "Change nothing")
        commit({"src/old.py": None, "src/new.py": BODY + "LIMIT\n"}, "Rename too", "Cy", on="release/2", start="v2")
        commit({"notes.txt": BODY.upper() + "more\n"}, "Fix the notes", "Cy", on="side", start="v1")
        commit({"notes.txt": None, "moved.txt": BODY.upper() + "more\n"}, "Move the notes", "Cy", on="side")
    clone.git("tag", "--annotate", "--message=Nested", "of-a-tag", "v1")
    clone.git("tag", "of-a-tree", "main^{tree}")
    clone.push("main")
    clone.push("topic", "release/2", "side", "--tags")
    return clone


@pytest.fixture
def at(clone):
    return clone.repo.address


def fields(clone, *arguments):
    return [field for field in clone.git(*arguments).split("\0") if field]


def by_count(counts):
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ({}, "main"),
        ({"no_merges": True}, "--no-merges main"),
        ({"all_branches": True}, "--branches"),
        ({"ref": "v1..main"}, "v1..main"),
        ({"ref": "main..v1"}, "main..v1"),
        ({"ref": "main..", "all_branches": True}, "--branches ^main"),
        ({"ref": "v2..main", "path": "docs"}, "v2..main -- docs"),
        ({"all_branches": True, "no_merges": True, "path": "src"}, "--branches --no-merges -- src"),
        (
            {"all_branches": True, "query": "fix", "until": "2024-03-09"},
            "--branches --grep=Fix --until=2024-03-10T00:00Z",
        ),
        ({"author": "ann@", "since": "2024-03-02"}, "--author=ann@ --since=2024-03-02T00:00Z main"),
        ({"all_branches": True, "touching": "more"}, "--branches -Smore"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_lists_and_counts_are_those_of_git(agent, clone, at, arguments, options):
    options = options.split()
    rows = await agent.walk("list_commits", **at, **arguments, show="parents", limit=4)
    assert [row["sha"] for row in rows] == clone.git("log", "--format=%H", *options).split()
    for row in rows:
        assert row.get("parents", []) == clone.git("rev-parse", f"{row['sha']}^@").split()

    authors = await agent.walk("list_commits", **at, **arguments, count_by="author", limit=2)
    log = clone.git("log", "--format=short", *options).encode()  # shortlog has no -S, and filters before the .mailmap
    printed = clone.git("shortlog", "--summary", "--numbered", stdin=log).splitlines()
    assert [f"{row['commits']:6}\t{row['author']}" for row in authors] == printed

    files = await agent.walk("list_commits", **at, **arguments, count_by="file", limit=50)
    counts = Counter(fields(clone, "log", "-z", "--format=", "--name-only", *options))
    assert [(row["path"], row["commits"]) for row in files] == by_count(counts)


@pytest.mark.parametrize("path", ["src/new.py", "src/old.py", "notes.txt", "moved.txt", ODD_NAMES[0]])
async def test_a_file_is_followed_on_each_branch(agent, clone, at, path):
    wanted = set()
    for branch in clone.git("branch", "--format=%(refname)").split():
        wanted.update(clone.git("log", "--format=%H", "--follow", branch, "--", path).split())
    rows = await agent.walk("list_commits", **at, path=path, all_branches=True)
    assert [row["sha"] for row in rows] == [sha for sha in clone.git("rev-list", "--branches").split() if sha in wanted]


async def test_a_count_for_one_file_has_the_files_that_changed_with_it(agent, clone, at):
    page = await agent.json("list_commits", **at, path="src/deep/b.txt", count_by="file")
    counts = Counter(
        fields(clone, "log", "-z", "--format=", "--name-only", "--full-diff", "main", "--", "src/deep/b.txt")
    )
    assert [(row["path"], row["commits"]) for row in page["items"]] == by_count(counts)
    assert "Commits in all: 2" in page["note"] and "changed with it" in page["note"]


async def test_each_commit_shows_its_files_or_the_call_for_all(agent, clone, at):
    rows = await agent.walk("list_commits", **at, show=["files"], all_branches=True)
    for row in rows:
        printed = iter(fields(clone, "show", "-z", "--format=", "--name-status", "--first-parent", row["sha"]))
        files = []
        for status in printed:
            source = {"from_path": next(printed)} if status[0] == "R" else {}
            files.append({"path": next(printed), "status": STATUSES[status[0]], **source})
        assert row.get("files", []) == files[:50] and "parents" not in row
    (cut,) = [row["files_truncated"] for row in rows if "files_truncated" in row]
    tool, arguments = next_call(cut)
    assert "of 60" in cut and len((await agent.json(tool, **arguments))["files"]) == 60
    assert '"src/new\\nline.py"\tadded' in await agent.text("list_commits", **at, show="files", author="Bob")


async def test_the_refs_that_hold_a_commit_are_those_of_git(agent, clone, at):
    for ref in ("v1", "topic", "v2", "main~1", "side"):
        wanted = [
            {"kind": kind, "name": name}
            for kind in ("branch", "tag")
            for name in clone.git(kind, "--format=%(refname:short)", "--contains", ref).split()
        ]
        assert (await agent.json("get_commit", **at, ref=ref, contained_in=True))["contained_in"] == wanted
    first = await agent.json("get_commit", **at, ref="v2", contained_in=True, limit=2)
    tool, arguments = next_call(first["contained_in_truncated"])
    assert (await agent.json(tool, **arguments))["contained_in"] == [{"kind": "tag", "name": "v2"}]


async def test_a_deleted_branch_is_not_reported_from_the_cache(agent, developer, tmp_path):
    clone = Clone.start(SeededRepo.create(developer), tmp_path / "clone")
    at = clone.repo.address
    clone.commit({"a": "a"}, "Stays")
    clone.push("main")
    sha = clone.commit({os.fsdecode(b"caf\xe9"): "a name that is not UTF-8"}, "Goes")
    clone.push("main:refs/heads/gone")
    assert "caf" in await agent.text("list_commits", **at, all_branches=True, show="files")
    assert len(await agent.walk("list_commits", **at, all_branches=True, count_by="file")) == 2
    commit = await agent.json("get_commit", **at, ref=sha, contained_in=True)
    assert commit["contained_in"] == [{"kind": "branch", "name": "gone"}]

    clone.push(":gone")
    assert [row["subject"] for row in await agent.walk("list_commits", **at, all_branches=True)] == ["Stays"]
    assert "No branch or tag holds" in await agent.text("get_commit", **at, ref=sha, contained_in=True)


async def test_what_cannot_be_done_is_said(agent, connect, gitea, developer, clone, at):
    assert "Leave out show" in await agent.error("list_commits", **at, count_by="file", show="files")
    assert "two dots" in await agent.error("list_commits", **at, ref="v1...main")
    assert "commit 'nope'" in await agent.error("list_commits", **at, ref="nope..main")
    assert "on any branch" in await agent.error("list_commits", **at, all_branches=True, path="nope")

    without_git = await connect(forge=(gitea.url, developer.token), git="none")
    for arguments in ({"show": "files"}, {"no_merges": True}, {"all_branches": True}, {"count_by": "author"}):
        assert "needs the git program" in await without_git.error("list_commits", **at, **arguments)
    assert "needs the git program" in await without_git.error("get_commit", **at, ref="v1", contained_in=True)
    merge, _ = await without_git.walk("list_commits", **at, ref="v2~1..v2", show="parents")
    assert merge["parents"] == clone.git("rev-parse", "v2^@").split()


@pytest.mark.parametrize(("path", "suffix"), [("", ""), ("src", ""), ("", ".py"), ("src/deep", ".txt")])
async def test_folded_folders_and_shown_files_make_the_whole_tree(agent, clone, at, path, suffix):
    listed = [
        line.split(maxsplit=3)[3].split("\t", 1) for line in fields(clone, "ls-tree", "-rlz", "main", path or ".")
    ]
    sizes = {name: int(size) for size, name in listed if name.endswith(suffix)}
    for depth in (1, 2, 9):
        rows = await agent.walk("get_repo_tree", **at, path=path, glob=suffix and f"*{suffix}", depth=depth, limit=40)
        assert sum(row.get("files", 1) for row in rows) == len(sizes)
        for row in rows:
            inside = [size for name, size in sizes.items() if f"{name}/".startswith(f"{row['path']}/")]
            assert (row.get("files", 1), row["size"]) == (len(inside), sum(inside))
            level = row["path"].removeprefix(f"{path}/").count("/") + 1
            assert level == depth if row["type"] == "dir" else level <= depth


async def test_only_a_tree_that_is_cut_suggests_depth(agent, connect, gitea, developer, at):
    narrow = await connect(forge=(gitea.url, developer.token), max_reply_bytes=3500)
    for page in (await agent.json("get_repo_tree", **at, limit=5), await narrow.json("get_repo_tree", **at)):
        assert page["truncated"] and "depth" in page["note"]
    assert "note" not in await agent.json("get_repo_tree", **at)
