"""Undoing commits and merges, and their dry runs. Real git is the judge."""

import asyncio
import random

import pytest

from tests.support.clones import Clone
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer

PATCH = "--- a/README.md\n+++ b/README.md\n@@ -1 +1 @@\n-# Sample\n+# Patched\n"
NEW = [{"operation": "create", "path": "new.txt", "content": "new\n"}]


def branches(repo):
    return {branch["name"]: branch["commit"]["id"] for branch in repo.api("GET", "/branches")}


def propose(repo):
    repo.commit({"one.txt": "1\n"}, branch="main", new_branch="work", message="One")
    head = repo.commit({"two.txt": "2\n"}, branch="work", message="Two")
    index = repo.api("POST", "/pulls", {"title": "Work", "head": "work", "base": "main"})["number"]
    return repo.address | {"index": index}, head


async def test_no_undo_loses_what_another_user_wrote(agent, repo, reviewer, tmp_path):
    pick = random.Random(3)
    repo.share(reviewer)
    theirs = SeededRepo(reviewer, repo.owner, repo.name)
    repo.commit({name: "".join(f"{name} line {n}\n" for n in range(6)) for name in "ab"})
    clone = Clone.start(repo, tmp_path / "clone")
    ours, kept, verdicts = [], [], set()
    for turn, action in enumerate("ootouotutouu"):
        path = pick.choice("ab")
        lines = repo.read(path).decode().splitlines(keepends=True)
        if action != "u":
            lines.insert(pick.choice([0, 6]), f"{action} {turn}\n")
        if action == "t":
            theirs.commit({path: "".join(lines)})
            kept.append((path, f"t {turn}\n"))
        elif action == "o":
            sha = repo.tree()[path]["sha"]
            reply = await agent.json("update_file", **repo.address, filepath=path, sha=sha, content="".join(lines))
            ours.append(((await agent.json("list_my_changes", limit=1))["items"][0]["id"], reply["commit"]["sha"]))
        else:
            change, commit = ours.pop(pick.randrange(len(ours)))
            tip = clone.held("main")
            clone.git("checkout", "--force", "--detach", tip)
            conflicts = bool(clone.run("revert", "--no-edit", commit).returncode)
            verdicts.add(conflicts)
            if conflicts:
                clone.git("revert", "--abort")
                assert "later changes conflict" in await agent.error("undo_change", change_id=change)
                assert repo.head() == tip
            else:
                await agent.json("undo_change", change_id=change)
                now = clone.held("main")
                assert clone.git("rev-parse", f"{now}^", f"{now}^{{tree}}") == clone.git("rev-parse", tip, "@^{tree}")
    assert verdicts == {True, False}
    assert all(line in repo.read(path).decode() for path, line in kept)


async def test_a_conflict_leaves_its_file_and_never_half_a_move(agent, repo):
    edit = {"operation": "edit", "path": "README.md", "edits": [{"old": "Sample", "new": "Ours"}]}
    await agent.json("modify_files", **repo.address, files=[edit, *NEW])
    repo.commit({"README.md": "# Theirs\n"})
    assert "'README.md' (content)" in (await agent.json("undo_change"))["left"][0]
    assert (list(repo.tree()), repo.read("README.md")) == (["README.md"], b"# Theirs\n")

    move = {"filepath": "moved.md", "from_path": "README.md", "sha": repo.tree()["README.md"]["sha"]}
    await agent.json("update_file", **repo.address, **move, content="Rewritten\n")
    head = repo.commit({"moved.md": "Theirs again\n"})
    assert "half reverted" in await agent.error("undo_change")
    assert repo.head() == head


@pytest.mark.parametrize("by", ["merge", "commit"])
async def test_an_undo_names_the_issue_that_stays_closed(agent, repo, by):
    for title in ("Fixed", "Only mentioned"):
        repo.api("POST", "/issues", {"title": title})
    repo.api("PATCH", "/issues/2", {"state": "closed"})
    if by == "merge":
        pull, _ = propose(repo)
        repo.api("PATCH", f"/pulls/{pull['index']}", {"body": "Fixes #1, and see #2"})
        await agent.json("merge_pull_request", **pull)
    else:
        await agent.json("modify_files", **repo.address, files=NEW, message="Add it\n\nFixes #1, and see #2")
    for _ in range(100):  # the forge reads a commit's message in the background
        if repo.api("GET", "/issues/1")["state"] == "closed":
            break
        await asyncio.sleep(0.2)
    (left,) = (await agent.json("undo_change"))["left"]
    assert "#1, which it says it closes, stays closed" in left and list(repo.tree()) == ["README.md"]


@pytest.mark.parametrize("style", ["merge", "squash", "rebase", "rebase-merge", "fast-forward-only"])
async def test_a_merge_is_reverted_whole_by_one_commit(agent, repo, style):
    repo.api("PATCH", "", {"has_pull_requests": True, "allow_fast_forward_only_merge": True})
    if style == "rebase":
        repo.commit({"early.txt": "0\n"})
    before = set(repo.tree())
    pull, head = propose(repo)
    await agent.json("merge_pull_request", **pull, style=style, delete_branch=True)
    later = repo.commit({"later.txt": "3\n"})
    await agent.json("undo_change")
    assert set(repo.tree()) == before | {"later.txt"}
    assert [parent["sha"] for parent in repo.api("GET", "/git/commits/main")["parents"]] == [later]
    assert branches(repo)["work"] == head


async def test_a_schedule_is_cancelled_and_an_update_is_never_reverted(agent, repo):
    pull, _ = propose(repo)
    repo.commit({"base.txt": "b\n"})
    assert "merged" in (await agent.json("update_pull_request_branch", **pull))["cannot_undo"]
    assert "cannot be undone" in await agent.error("undo_change")
    assert "base.txt" in repo.tree("work")
    rule = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": ["ci"]}
    repo.api("POST", "/branch_protections", rule)
    assert (await agent.json("merge_pull_request", **pull, when_checks_pass=True))["outcome"] == "scheduled"
    assert (await agent.json("undo_change"))["undone"][0]["did"] == "unscheduled"
    assert "no scheduled merge" in await agent.error("cancel_scheduled_merge", **pull)


@pytest.mark.parametrize("has_landed", [True, False])
async def test_a_commit_whose_outcome_is_unknown_is_looked_for(connect, proxy, gitea, developer, repo, has_landed):
    front = proxy(gitea.url)
    agent = await connect(forge=(front.url, developer.token))

    def lose(request):
        if has_landed:
            request.forward()
        front.on("GET", "/commits$", Answer(400, {}), times=1)

    front.on("POST", "/contents$", lose, times=1)
    assert "unknown" in await agent.error("modify_files", **repo.address, files=NEW)
    repo.commit({"later.txt": "3\n"})
    report = await agent.json("undo_change")
    assert bool(report.get("undone")) == has_landed
    assert set(repo.tree()) == {"README.md", "later.txt"}


async def test_a_new_branch_goes_unless_a_pull_request_uses_it(agent, repo):
    before = branches(repo)
    made = await agent.json("apply_patch", **repo.address, patch=PATCH, new_branch="fix")
    await agent.json("undo_change")
    assert branches(repo) == before
    await agent.json("undo_change", change_id=(await agent.json("list_my_changes", limit=1))["items"][0]["id"])
    assert branches(repo)["fix"] == made["commit"]["sha"]
    repo.api("POST", "/pulls", {"title": "Fix", "head": "fix", "base": "main"})
    assert "#1 uses it" in (await agent.json("undo_change"))["undone"][0]["did"]
    assert repo.tree("fix") == repo.tree()


async def test_a_protected_branch_and_a_lack_of_git_are_explained(connect, gitea, developer, agent, repo):
    commit = (await agent.json("modify_files", **repo.address, files=NEW))["commit"]["sha"]
    repo.api("POST", "/branch_protections", {"rule_name": "main"})
    for dry_run in (True, False):
        assert f"revert_commit with sha {commit}" in await agent.error("undo_change", dry_run=dry_run)
    repo.api("DELETE", "/branch_protections/main")
    bare = await connect(forge=(gitea.url, developer.token), git="none")
    assert "--git none" in (await bare.json("create_file", **repo.address, filepath="x", content="x"))["cannot_undo"]
    assert "needs the git program" in await bare.error("undo_change")


async def test_a_dry_run_shows_what_the_write_then_stores(agent, repo):
    repo.commit({".gitattributes": "*.bin filter=lfs -text\n", "old/a": "a\n"})
    big = {"operation": "create", "path": "big.bin", "content": "data\n"}
    folder = {"operation": "move", "path": "moved", "from_path": "old"}
    calls = [("apply_patch", {"patch": PATCH}), ("modify_files", {"files": [*NEW, big]})]
    for number, (tool, arguments) in enumerate([*calls, ("modify_files", {"files": [folder, big]})]):
        before, rows = branches(repo), await agent.json("list_my_changes", limit=1)
        arguments = repo.address | arguments | {"new_branch": f"try-{number}"}
        preview = await agent.json(tool, **arguments, dry_run=True)
        assert preview["dry_run"] is True
        assert (branches(repo), await agent.json("list_my_changes", limit=1)) == (before, rows)
        await agent.json(tool, **arguments)
        old, new = ({path: file["sha"] for path, file in repo.tree(ref).items()} for ref in ("main", f"try-{number}"))
        changed = {path: (old.get(path), new.get(path)) for path in old | new if old.get(path) != new.get(path)}
        assert {file["path"]: (file.get("before_sha"), file.get("after_sha")) for file in preview["files"]} == changed
    (file,) = (await agent.json("apply_patch", **repo.address, patch=PATCH, dry_run=True))["files"]
    assert file["diff"] == PATCH.split("README.md\n")[-1]


async def test_a_dry_run_is_refused_where_the_write_is(connect, gitea, agent, repo, reviewer):
    repo.share(reviewer, "read")
    reader = await connect(forge=(gitea.url, reviewer.token))
    assert "may only read" in await reader.error("modify_files", **repo.address, files=NEW, dry_run=True)
    repo.api("POST", "/branch_protections", {"rule_name": "release/*"})
    repo.api(
        "POST", "/branch_protections", {"rule_name": "main", "enable_push": True, "protected_file_patterns": "*.md"}
    )
    for dry_run in (True, False):
        assert "protect" in await agent.error("apply_patch", **repo.address, patch=PATCH, dry_run=dry_run)
        arguments = repo.address | {"files": NEW, "dry_run": dry_run}
        assert "protect" in await agent.error("modify_files", **arguments, new_branch="release/1")
        await agent.json("modify_files", **arguments)
