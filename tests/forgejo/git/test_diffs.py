import subprocess

import pytest

from forgehand.core.errors import InvalidInput
from forgehand.core.replies import Continuation
from forgehand.forgejo.domain.git.diffs import diff_text, parse_diff

AGAIN = Continuation("get_pull_request_diff", {})
ODD_NAMES = ["a b/c b/d.txt", 'quo"te\t.txt', "größe.txt", "b/plain.txt"]


@pytest.fixture(scope="module")
def diff(tmp_path_factory):
    folder = tmp_path_factory.mktemp("git")

    def git(*words):
        return subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True, text=True).stdout

    git("init")
    (folder / "old näme").write_text("kept\n")
    (folder / "long").write_text("".join(f"{n}\n" for n in range(1, 41)))
    git("add", ".")
    before = git("write-tree").strip()
    (folder / "old näme").rename(folder / "new name")
    (folder / "long").write_text("".join("changed\n" if n in (10, 30) else f"{n}\n" for n in range(1, 41)))
    for name in ODD_NAMES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("diff --git a/x b/x\n@@ -7 +7 @@\nrename from y\n")
    git("add", ".")
    return git("diff", "--cached", "--find-renames", before)


def test_paths_and_lines_are_read_as_git_meant_them(diff):
    files = {file.path: file for file in parse_diff(diff)}
    assert set(files) == {*ODD_NAMES, "long", "new name"}
    assert "".join(file.text for file in files.values()) == diff
    assert files["new name"].old_path == "old näme"
    assert files["long"].spans("new") == [range(7, 14), range(27, 34)]
    assert [(files[name].spans("old"), files[name].spans("new")) for name in ODD_NAMES] == [([], [range(1, 4)])] * 4


def test_a_window_ends_between_files_or_else_between_hunks(diff):
    assert diff[len(diff_text(diff, None, AGAIN, 0).cut_to(500).content) :].startswith("diff --git")
    one = diff_text(diff, "./long", AGAIN, 0)
    assert one.content[len(one.cut_to(len(one.content) - 1).content) :].startswith("@@ -27")


def test_a_miss_lists_the_files(diff):
    with pytest.raises(InvalidInput, match=r"Choose from: .*größe"):
        diff_text(diff, "absent", AGAIN, 0)
    with pytest.raises(InvalidInput, match="past the diff"):
        diff_text(diff, None, AGAIN, len(diff))
