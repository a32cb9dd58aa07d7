"""Cherry-picks, reverts and patches, and the push that lands them."""

import asyncio

import pytest

from tests.support.clones import Clone
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer

LINES = "".join(f"line {number}\n" for number in range(1, 21))
PATCH = "--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n line 1\n-line 2\n+two\n line 3\n"


@pytest.fixture
def clone(developer, tmp_path):
    """`main` has a fix by someone else, which `stable` lacks."""
    clone = Clone.start(SeededRepo.create(developer), tmp_path / "clone")
    clone.commit({"a.txt": LINES, "dos.txt": LINES.replace("\n", "\r\n")})
    clone.git("branch", "stable")
    clone.commit({"a.txt": LINES.replace("line 9\n", "nine\n")}, "Mend nine\n\nrefs #7", author="Fixer")
    clone.push("main", "stable")
    return clone


def pick_of(clone):
    return {**clone.repo.address, "sha": clone.git("rev-parse", "main"), "branch": "stable"}


async def test_a_backport_with_its_pull_takes_two_calls(agent, clone):
    picked = await agent.json("cherry_pick", **pick_of(clone), new_branch="backport")
    await agent.json("create_pull_request", **clone.repo.address, title="Backport", head="backport", base="stable")
    assert clone.repo.api("GET", "/pulls/1")["head"]["sha"] == picked["commit"]["sha"] and picked["files"] == ["a.txt"]
    shown = clone.git("log", "-1", "--format=%an, %cn, %B", clone.held("backport"))
    assert shown == f"Fixer, developer, Mend nine\n\nrefs #7\n\n(cherry picked from commit {pick_of(clone)['sha']})\n"
    assert "already has" in await agent.error("cherry_pick", **pick_of(clone) | {"branch": "backport"})


async def test_a_private_address_stays_out_of_the_commit(connect, gitea, clone):
    user = gitea.add_user("hides-address")
    user.api("PATCH", "/user/settings", {"hide_email": True})
    clone.repo.share(user)
    await (await connect(forge=(gitea.url, user.token))).json("cherry_pick", **pick_of(clone))
    assert clone.git("log", "-1", "--format=%ce", clone.held("stable")) == "hides-address@noreply.127.0.0.1"


async def test_a_conflict_changes_nothing_and_shows_the_hunks(agent, clone):
    before = clone.repo.commit({"a.txt": LINES.replace("line 9\n", "NINE\n")}, branch="stable")
    error = await agent.error("cherry_pick", **pick_of(clone), new_branch="backport")
    assert "<<<<<<< ours\nNINE\n||||||| ancestor\nline 9\n=======\nnine\n>>>>>>> theirs" in error
    assert clone.held("stable") == before and len(clone.repo.api("GET", "/branches")) == 2


async def test_protection_and_rights_are_reported_as_such(connect, agent, gitea, reviewer, clone):
    clone.repo.share(reviewer, "read")
    reader = await connect(forge=(gitea.url, reviewer.token))
    assert (await reader.error("cherry_pick", **pick_of(clone))).startswith("forbidden")
    clone.repo.api("POST", "/branch_protections", {"rule_name": "stable"})
    assert "forbidden: The branch stable is protected" in await agent.error("cherry_pick", **pick_of(clone))
    assert "beside the branch stable" in await agent.error("cherry_pick", **pick_of(clone), new_branch="stable/x")
    assert clone.held("stable") == clone.git("rev-parse", "stable")


@pytest.mark.parametrize("moment", ["/info/refs", "/git-receive-pack"])
async def test_a_push_that_races_ours_is_kept(connect, proxy, gitea, developer, clone, moment):
    front, raced = proxy(gitea.url), []

    def race(request):
        if "receive-pack" in request.target and not raced:
            raced.append(clone.repo.commit({"other.txt": "theirs\n"}, branch="stable"))
        return request.forward()

    front.on("*", moment, race)
    await (await connect(forge=(front.url, developer.token))).json("cherry_pick", **pick_of(clone))
    assert clone.git("rev-parse", f"{clone.held('stable')}^") == raced[0]
    assert b"nine" in clone.repo.read("a.txt", "stable")


async def test_a_lost_answer_is_looked_into_and_never_sent_again(connect, proxy, gitea, developer, clone):
    front = proxy(gitea.url)
    agent = await connect(forge=(front.url, developer.token))
    front.on("POST", "receive-pack", Answer(502), times=1)
    assert (await agent.error("cherry_pick", **pick_of(clone))).startswith("outcome unknown")
    assert clone.held("stable") == clone.git("rev-parse", "stable")

    def stored_then_lost(request):
        request.forward()
        clone.repo.commit({"other.txt": "later\n"}, branch="stable")

    front.on("POST", "receive-pack", stored_then_lost, times=1)
    picked = await agent.json("cherry_pick", **pick_of(clone))
    assert picked["commit"]["sha"] == clone.git("rev-parse", f"{clone.held('stable')}^")


async def test_parallel_writes_all_land(connect, agent, gitea, developer, clone):
    other = await connect(forge=(gitea.url, developer.token))
    patches = [f"--- /dev/null\n+++ b/{number}.txt\n@@ -0,0 +1 @@\n+new\n" for number in range(4)]
    await asyncio.gather(
        *((agent, other)[n % 2].json("apply_patch", **clone.repo.address, patch=p) for n, p in enumerate(patches))
    )
    assert {"0.txt", "1.txt", "2.txt", "3.txt"} < clone.repo.tree().keys()


async def test_a_patch_applies_as_people_write_it(agent, clone):
    spellings = [
        PATCH.removesuffix("\n"),
        PATCH.replace("\n", "\r\n"),
        f"```diff\n{PATCH}\n```",
        PATCH.replace(" a/", " ").replace(" b/", " "),
        PATCH.replace("-1,3 +1,3", "-1,1 +1,1"),
        PATCH.replace("-1,3 +1,3", "-1,9 +1,9"),
        PATCH.replace("a.txt", "dos.txt"),
    ]
    for number, patch in enumerate(spellings):
        await agent.json("apply_patch", **clone.repo.address, patch=patch, branch="stable", new_branch=f"p{number}")
        path, end = ("dos.txt", "\r\n") if "dos" in patch else ("a.txt", "\n")
        assert clone.repo.read(path, f"p{number}") == LINES.replace("line 2\n", "two\n").replace("\n", end).encode()


async def test_a_patch_that_does_not_fit_stores_no_part(agent, clone):
    for patch, cause in [
        (PATCH + PATCH.replace("a.txt", "dos.txt").replace("-line 2", "-other"), "while searching for:\nline 1\nother"),
        (PATCH + "line 4\n-line 5\n+five\n", "breaks off at 'line 4'"),
        ("Please change line 2", "no unified diff"),
        ("--- /dev/null\n+++ b/../x\n@@ -0,0 +1 @@\n+x\n", "invalid path"),
    ]:
        assert cause in await agent.error("apply_patch", **clone.repo.address, patch=patch)
    assert clone.held("main") == clone.git("rev-parse", "main")


async def test_mails_keep_their_authors_and_messages(agent, clone):
    clone.commit({"logo.bin": b"\0\1", "dos.txt": "new\r\n" + LINES.replace("\n", "\r\n")}, "Größe", author="Second")
    series = clone.git("format-patch", "--stdout", "stable") + "\n"
    await agent.json("apply_patch", **clone.repo.address, patch=series, branch="stable")
    facts = ["log", "-2", "--format=%T %an %ae %ad %B"]
    assert clone.git(*facts, clone.held("stable")) == clone.git(*facts, "main")
