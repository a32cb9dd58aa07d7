"""`apply_patch`, judged by what the forge then holds. tests/gitstore/test_patches.py tries random patches."""

import itertools

import pytest

from tests.support.clones import Clone
from tests.support.forge import SeededRepo

FIVE = "1\n2\n3\n4\n5\n"
CODE = "f() {\n}\ng() {\n}\n"
FILES = {"five.txt": FIVE, "code.c": CODE, "dos.txt": "a\r\nb\r\n", "dir/x": "x\n", "logo.bin": b"\0\1"}
NEW = "--- /dev/null\n+++ b/run.sh\n@@ -0,0 +1,2 @@\n+#!/bin/sh\n+true\n"
MAIL = "From: Fixer <fixer@example.org>\nSubject: {}\n\n{}---\n run.sh | 2 ++\n 1 file changed, 2 insertions(+)\n\n"
MAIL += f"diff --git a/run.sh b/run.sh\nnew file mode 100755\n{NEW}-- \n2.39.5\n"
BRANCHES = (f"try-{number}" for number in itertools.count())


def diff(path, hunks):
    return f"--- a/{path}\n+++ b/{path}\n{hunks}"


@pytest.fixture(scope="module")
def clone(developer, tmp_path_factory):
    clone = Clone.start(SeededRepo.create(developer), tmp_path_factory.mktemp("clone"))
    clone.commit(FILES)
    clone.push("main")
    return clone


async def applied(agent, clone, patch):
    """The commit that the forge then holds."""
    await agent.json("apply_patch", **clone.repo.address, patch=patch, new_branch=(branch := next(BRANCHES)))
    return clone.held(branch)


async def test_hunks_land_where_they_say_with_their_files_line_ends(agent, clone):
    patch = diff("five.txt", "@@ -2,0 +3 @@\n+NEW\n") + diff("code.c", "@@ -2 +2,2 @@\n }\n+// f\n")
    commit = await applied(agent, clone, patch + diff("dos.txt", "@@ -1,2 +1,2 @@\n a\n-b\n+B\n") + NEW)
    held = [clone.run("show", f"{commit}:{path}").stdout for path in ("five.txt", "code.c", "dos.txt", "run.sh")]
    assert held == [b"1\n2\nNEW\n3\n4\n5\n", b"f() {\n}\n// f\ng() {\n}\n", b"a\r\nB\r\n", b"#!/bin/sh\ntrue\n"]


async def test_a_hunk_without_numbers_goes_to_the_only_place_that_fits(agent, clone):
    commit = await applied(agent, clone, diff("five.txt", "@@ ... @@\n 4\n-5\n+five\n@@\n-1\n+one\n"))
    assert clone.git("show", f"{commit}:five.txt") == "one\n2\n3\n4\nfive"


@pytest.mark.parametrize("numbers", ["-2 +2,2 @@", "@@"])
async def test_a_heading_says_which_of_two_places_is_meant(agent, clone, numbers):
    commit = await applied(agent, clone, diff("code.c", f"@@ {numbers} g() {{\n }}\n+// g\n"))
    assert clone.git("show", f"{commit}:code.c") == f"{CODE}// g"


async def test_a_mail_keeps_its_whole_message_and_all_its_lines(agent, clone):
    body = f"As in\n\n{diff('five.txt', '@@ -1 +1 @@')}\n-1\n+one\n\n---\nThat is all.\n"
    commit = await applied(agent, clone, MAIL.format("[PATCH] [PROJ-12] Fix", body).replace("+1,2 @@", "+1 @@"))
    assert clone.git("log", "-1", "--format=%an %B", commit) == f"Fixer [PROJ-12] Fix\n\n{body}"
    assert clone.git("diff", "--numstat", "main", commit) == "2\t0\trun.sh"


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        (diff("five.txt", "@@ -50,0 +51 @@\n+NEW\n"), "the file has 5"),
        (diff("five.txt", "@@ -2,0 +2 @@\n+NEW\n"), "cannot be relied on"),
        (diff("five.txt", "@@ -3 +3,2 @@\n 3\n+4\n"), "already stand there"),
        (diff("five.txt", "@@ -1,4 +1,4 @@\n 1\n-2\n+tw"), "some may be lost"),
        (diff("five.txt", "@@ -1,5 +1,4 @@\n 1\n-2\n+two\n 3\n"), "some may be lost"),
        (diff("five.txt", "@@ -2 +2 @@\n-2\n+a\n@@ -2 +2 @@\n-2\n+b\n"), "Two hunks change line 2"),
        (diff("code.c", "@@ -9 +9,2 @@\n }\n+x\n"), "several places"),
        (NEW.replace("+true", "true"), "breaks off at 'true'"),
        (MAIL.format("Fix", "").replace("+1,2 @@", "+1,3 @@"), "some may be lost"),
        (MAIL.format("Fix", "").replace("1 file changed", "2 files changed"), "announces 2 files"),
        (NEW.replace("run.sh", "five.txt"), "already exists"),
        (NEW.replace("+true", "\n+true"), "empty ones too"),
        (NEW.replace("\n", "    \n"), "padded"),
        ("diff --git a/five.txt b/five.txt\ndeleted file mode 100644\n", "without showing its lines"),
        (NEW.replace("run.sh", "dir"), "both a file and a folder"),
        (NEW.replace("run.sh", "five.txt/x"), "both a file and a folder"),
        (NEW.replace("run.sh", ".GIT/config"), "invalid path"),
        (NEW + "Only in new: added.txt\n", "without its content"),
        (NEW + "Binary files old/logo.bin and new/logo.bin differ\n", "without its content"),
        ("--- a/five.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-1\n", "more lines than the patch deletes"),
        ("--- a/dir/x\n+++ b/other/x\n@@ -1 +1 @@\n-x\n+y\n", "not clear which file"),
        ("*** a/five.txt\n--- b/five.txt\n***************\n*** 1 ****\n! 1\n--- 1 ----\n! one\n", "no unified diff"),
    ],
)
async def test_a_doubtful_patch_is_refused(agent, clone, patch, cause):
    assert cause in await agent.error("apply_patch", **clone.repo.address, patch=patch)
    assert clone.repo.head() == clone.git("rev-parse", "main")


async def test_a_patch_gets_no_content_that_it_does_not_carry(agent, clone):
    blob = clone.git("rev-parse", "main:logo.bin")
    header = f"diff --git a/copy b/copy\nnew file mode 100644\nindex {'0' * 40}..{blob}\n"
    of_nothing = "GIT binary patch\nliteral 0\nHcmV?d00001\n\n"
    for rest, cause in [("Binary files /dev/null and b/copy differ\n", "its content"), (of_nothing, "damaged")]:
        assert cause in await agent.error("apply_patch", **clone.repo.address, patch=header + rest)
    assert "copy" not in clone.repo.tree()
