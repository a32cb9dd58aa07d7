"""A pull request's merge commit stands for the whole pull, however it was merged."""

import pytest

from tests.support.clones import Clone
from tests.support.forge import SeededRepo
from tests.support.runner import eventually


@pytest.fixture
def clone(developer, tmp_path):
    """`work` has two commits by two people. `stable` stays at the start."""
    clone = Clone.start(SeededRepo.create(developer), tmp_path / "clone")
    clone.commit({"start.txt": "start\n"}, "Start")
    clone.git("branch", "stable")
    clone.commit({"before.txt": "before\n"}, "Before")
    clone.git("checkout", "-b", "work")
    clone.commit({"one.txt": "one\n"}, "One\n\nSigned-off-by: Ann <ann@example.org>", author="Ann")
    clone.commit({"two.txt": "two\n"}, "Two", author="Bob")
    return clone


def move_main(clone):
    clone.git("checkout", "main")
    clone.commit({"beside.txt": "beside\n"}, "Beside")
    clone.git("checkout", "work")


def opened(clone, head="work"):
    return clone.repo.api("POST", "/pulls", {"title": "Work", "head": head, "base": "main"})["number"]


async def merged(agent, clone, index, style):
    eventually(lambda: clone.repo.api("GET", f"/pulls/{index}")["mergeable"])
    reply = await agent.json("merge_pull_request", **clone.repo.address, index=index, style=style)
    return {**clone.repo.address, "sha": reply["merge_commit_sha"]}


def publish(clone, *branches):
    clone.push("main", "stable", "work", *branches)
    clone.repo.api("PATCH", "", {"has_pull_requests": True, "allow_fast_forward_only_merge": True})


def subjects(reply):
    return [line.partition(" ")[2] for line in reply["taken"]]


@pytest.mark.parametrize("style", ["rebase", "fast-forward-only"])
async def test_a_pull_without_a_merge_commit_is_taken_commit_by_commit(agent, clone, style):
    if style == "rebase":
        move_main(clone)
    publish(clone)
    pull = await merged(agent, clone, opened(clone), style)
    tip, facts = clone.held("main"), ["log", "-3", "--format=%T %an %ae %ad %B"]

    picked = await agent.json("cherry_pick", **pull, branch="stable", new_branch="whole")
    assert (subjects(picked), picked["files"]) == (["One", "Two"], ["one.txt", "two.txt"]) and "#1" in picked["note"]
    clone.git("checkout", "--detach", "stable")
    clone.git("cherry-pick", "-x", f"{tip}~2..{tip}")
    assert clone.git(*facts, clone.held("whole")) == clone.git(*facts, "HEAD")

    alone = await agent.json("cherry_pick", **pull, branch="stable", only_this_commit=True)
    assert (subjects(alone), alone["files"]) == (["Two"], ["two.txt"])
    rest = await agent.json("cherry_pick", **pull, branch="stable")
    assert subjects(rest) == ["One"] and f"would change nothing: {tip[:10]}" in rest["note"]

    reverted = await agent.json("revert_commit", **pull)
    assert subjects(reverted) == ["Two", "One"]
    assert clone.git("rev-parse", f"{clone.held('main')}^{{tree}}") == clone.git("rev-parse", f"{tip}~2^{{tree}}")


async def test_a_commit_that_the_base_had_picked_before_is_not_the_pulls(agent, clone):
    move_main(clone)
    clone.git("checkout", "main")
    clone.git("cherry-pick", "work^")
    publish(clone)
    reverted = await agent.json("revert_commit", **await merged(agent, clone, opened(clone), "rebase"))
    assert subjects(reverted) == ["Two"] and clone.git("diff", "main", clone.held("main")) == ""


@pytest.mark.parametrize("style", ["merge", "squash"])
async def test_a_merge_or_squash_commit_is_taken_alone(agent, clone, style):
    publish(clone)
    pull = await merged(agent, clone, opened(clone), style)
    reverted = await agent.json("revert_commit", **pull, new_branch="undone")
    assert len(reverted["taken"]) == 1 and reverted["files"] == ["one.txt", "two.txt"]
    clone.git("checkout", "--detach", clone.held("main"))
    clone.git("revert", "--no-edit", "--mainline=1", "HEAD")
    facts = ["log", "-1", "--format=%T %P %B"]
    assert clone.git(*facts, clone.held("undone")) == clone.git(*facts, "HEAD")


async def test_a_pull_on_top_of_another_leaves_that_one_alone(agent, clone):
    move_main(clone)
    clone.git("checkout", "-b", "more")
    clone.commit({"three.txt": "three\n"}, "Three")
    clone.commit({"four.txt": "four\n"}, "Four")
    publish(clone, "more")
    first = await merged(agent, clone, opened(clone), "rebase")
    second = await merged(agent, clone, opened(clone, "more"), "rebase")
    reverted = await agent.json("revert_commit", **second, message="Undo both")
    assert subjects(reverted) == ["Four", "Three"] and "became one" in reverted["note"]
    assert clone.git("log", "-1", "--format=%P %s", clone.held("main")) == f"{second['sha']} Undo both"
    assert clone.git("diff", first["sha"], "FETCH_HEAD") == ""


async def test_a_fast_forward_with_a_merge_of_its_own_is_taken_as_one(agent, clone):
    move_main(clone)
    clone.git("merge", "--no-commit", "main")
    clone.commit({"settled.txt": "written in the merge\n"}, "Merge main")
    publish(clone)
    pull = await merged(agent, clone, opened(clone), "fast-forward-only")
    picked = await agent.json("cherry_pick", **pull, branch="stable")
    assert subjects(picked) == ["Work (#1)"]
    assert sorted(clone.repo.tree("stable")) == ["one.txt", "settled.txt", "start.txt", "two.txt"]


async def test_a_conflict_in_a_later_commit_stores_none(agent, clone):
    clone.git("checkout", "stable")
    before = clone.commit({"two.txt": "other\n"})
    publish(clone)
    pull = await merged(agent, clone, opened(clone), "rebase")
    error = await agent.error("cherry_pick", **pull, branch="stable")
    assert f"{pull['sha'][:10]} of pull request #1 conflicts" in error and clone.held("stable") == before
