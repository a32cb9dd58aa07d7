"""Changes to many files at once."""

import pytest

from tests.support.agent import next_call
from tests.support.forge import SeededRepo

FILES = {
    "a.py": "Paging, OffsetPaging, Pagingé\nx = Paging()",
    "dos.py": "\ufeffPaging\r\nmixed\n",
    "old.txt": "Größe für Paging\n".encode("cp1252"),
    "wide.txt": "Paging\r\n".encode("utf-16"),
    "b.bin": b"\0Paging",
}


@pytest.fixture(scope="module")
def code(developer):
    return SeededRepo.create(developer, FILES)


async def test_a_dry_run_lists_each_word_that_would_be_hit(agent, code):
    head = code.head()
    found = await agent.json("replace_in_files", **code.address, pattern="Paging", replacement="P", dry_run=True)
    assert (found["replacements"], found["words"]) == (7, {"Paging": 5, "OffsetPaging": 1, "Pagingé": 1})
    assert found["files"] == {"a.py": 4, "dos.py": 1, "old.txt": 1, "wide.txt": 1} and code.head() == head


async def test_whole_words_are_replaced_and_no_other_byte(agent, code):
    await agent.json(
        "replace_in_files", **code.address, pattern="Paging", replacement="Pager", word=True, new_branch="w"
    )
    assert {path: code.read(path, "w") for path in FILES} == {
        "a.py": "Pager, OffsetPaging, Pagingé\nx = Pager()".encode(),
        "dos.py": "\ufeffPager\r\nmixed\n".encode(),
        "old.txt": "Größe für Pager\n".encode("cp1252"),
        "wide.txt": "Pager\r\n".encode("utf-16"),
        "b.bin": FILES["b.bin"],
    }


@pytest.mark.parametrize(
    ("pattern", "replacement", "options", "expected"),
    [
        ("^(Pag)(.*)$", r"\2-$1\n$HOME", {}, "ing-Pag\r\n$HOME\r\nmixed\n"),
        (".*", "x", {}, None),
        ("^P.*", r"\1", {}, None),
        ("mixed", r"\1 $1", {"literal": True}, "Paging\r\n\\1 $1\n"),
        ("mixed", "", {}, "Paging\r\n\n"),
        ("absent", "x", {}, None),
    ],
)
async def test_patterns_and_replacements(agent, code, pattern, replacement, options, expected):
    branch = f"b{len(code.api('GET', '/branches'))}"
    call = {**code.address, "pattern": pattern, "replacement": replacement, "glob": "dos.py", "new_branch": branch}
    if expected is None:
        assert (await agent.error("replace_in_files", **call)).startswith(("invalid input", "conflict"))
    else:
        await agent.json("replace_in_files", **call, **options)
        assert code.read("dos.py", branch).decode() == f"\ufeff{expected}"


async def test_a_file_whose_encoding_is_unknown_is_named_and_left_alone(agent, code):
    found = await agent.json("replace_in_files", **code.address, pattern="Paging", replacement="Pägé", dry_run=True)
    assert "old.txt" in found["note"] and "old.txt" not in found["files"]


async def test_each_replace_all_says_how_many_it_made(agent, code):
    edits = [{"old": "x =", "new": "y ="}, {"old": "Paging", "new": "P", "replace_all": True}]
    assert (await agent.json("edit_file", **code.address, filepath="a.py", edits=edits, new_branch="e"))[
        "replacements"
    ] == [1, 4]
    files = [{"operation": "edit", "path": "a.py", "edits": edits}]
    assert (await agent.json("modify_files", **code.address, files=files, new_branch="m"))["files"][0][
        "replacements"
    ] == [1, 4]


async def test_a_folder_is_moved_and_a_mode_is_set_in_one_commit(agent, repo):
    before = repo.commit({"lib/a.txt": "a\n", "lib/deep/b.txt": "b\n", "run.sh": "true\n", "libs": "stays\n"})
    files = [
        {"operation": "move", "from_path": "lib", "path": "src/lib"},
        {"operation": "update", "path": "run.sh", "executable": True},
        {"operation": "create", "path": "new.sh", "content": "false\n", "executable": True},
        {"operation": "edit", "path": "README.md", "edits": [{"old": "Sample", "new": "Real"}]},
    ]
    await agent.json("modify_files", **repo.address, files=files)
    plain = dict.fromkeys(["README.md", "libs", "src/lib/a.txt", "src/lib/deep/b.txt"], "100644")
    assert {path: entry["mode"] for path, entry in repo.tree().items()} == plain | {
        "run.sh": "100755",
        "new.sh": "100755",
    }
    assert (
        repo.read("README.md") == b"# Real\n"
        and repo.api("GET", f"/git/commits/{repo.head()}")["parents"][0]["sha"] == before
    )
    assert "no commit was made" in await agent.text("modify_files", **repo.address, files=files[1:2])


async def test_no_file_leaves_or_bypasses_lfs_through_git(agent, repo):
    repo.commit({".gitattributes": "big/** filter=lfs diff=lfs merge=lfs -text\n"})
    head = repo.commit({"big/a.dat": "data\n"})
    move = {"operation": "move", "from_path": "big", "path": "small"}
    assert "LFS" in await agent.error("modify_files", **repo.address, files=[move])
    assert repo.head() == head
    create = {"operation": "create", "path": "big/b.dat", "content": "x", "executable": True}
    await agent.json("modify_files", **repo.address, files=[create])
    assert repo.read("big/b.dat") == b"x" and repo.api("GET", "/raw/big/b.dat").startswith(b"version https://git-lfs")


async def test_several_files_are_read_in_one_call(connect, gitea, developer, repo):
    texts = {f"{name}.txt": f"{name} and more\n" * 100 for name in "abcd"}
    repo.commit(texts)
    agent = await connect(forge=(gitea.url, developer.token), max_reply_bytes=2500)
    files = await agent.walk("get_files", **repo.address, filepaths=[*texts, "absent.txt"])
    assert "not found" in files.pop()["note"]
    for file, (path, text) in zip(files, texts.items(), strict=True):
        rest = next_call(file["content_truncated"]) if "content_truncated" in file else None
        assert (
            file["path"],
            file["content"] + ((await agent.json(rest[0], **rest[1]))["content"] if rest else ""),
        ) == (path, text)
