import threading

import pytest

from tests.support.agent import next_call
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer
from tests.support.runner import eventually

pytestmark = pytest.mark.anyio

LONG = "A long remark.\n" * 500


@pytest.fixture(scope="module")
def proposed(developer, reviewer):
    """Pull request 1 changes 55 files, has 55 checks, and may not enter its protected base. 2 is a draft."""
    repo = SeededRepo.create(developer, {"a.txt": "one\ntwo\n"})
    repo.share(reviewer)
    sha = repo.commit({"a.txt": "one\n2\n"} | {f"new/{n:02}.txt": "x\n" for n in range(54)}, new_branch="feat/x")
    repo.api("POST", "/branches", {"new_branch_name": "release/1", "old_ref_name": "main"})
    rules = {"required_approvals": 1, "block_on_rejected_reviews": True, "enable_status_check": True}
    repo.api(
        "POST", "/branch_protections", {"rule_name": "release/*", "status_check_contexts": ["ci/*", "docs"], **rules}
    )
    repo.api("POST", "/pulls", {"title": "Change", "head": "feat/x", "base": "release/1"})
    repo.api("POST", "/pulls", {"title": "WIP: Change", "head": "feat/x", "base": "main"})
    for index in (1, 2):
        repo.api("POST", f"/pulls/{index}/requested_reviewers", {"reviewers": ["reviewer"]})
    for number in range(55):
        state = "success" if number else "failure"
        repo.api("POST", f"/statuses/{sha}", {"context": f"ci/{54 - number:02}", "state": state})
    asked = [
        {"path": "a.txt", "new_position": 2, "body": "Why?"},
        {"path": "new/00.txt", "new_position": 1, "body": LONG},
    ]
    repo.api(
        "POST", "/pulls/1/reviews", {"event": "REQUEST_CHANGES", "body": LONG, "comments": asked}, account=reviewer
    )
    answered = [
        {"path": "a.txt", "new_position": 2, "body": "Shorter"},
        {"path": "a.txt", "old_position": 2, "body": "Was"},
    ]
    repo.api("POST", "/pulls/1/reviews", {"event": "COMMENT", "comments": answered})
    eventually(lambda: repo.api("GET", "/pulls/1")["mergeable"])  # the forge looks for conflicts in a queue
    return repo


async def test_one_call_holds_what_a_reviewer_needs(agent, proposed):
    pull = await agent.json("get_pull_request_by_index", **proposed.address, index=1)
    assert len(pull["files"]) == 55
    assert pull["files"][0] == {"path": "a.txt", "status": "modified", "additions": 1, "deletions": 1}
    assert (pull["ci"], pull["checks"][0]["context"], len(pull["checks"])) == ("failure", "ci/54", 55)
    assert [(r["author"], r["state"]) for r in pull["recent_reviews"]] == [
        ("reviewer", "REQUEST_CHANGES"),
        ("developer", "COMMENT"),
    ]
    assert [(c["path"], c["line"], c.get("side"), c["body"]) for c in pull["inline_comments"]] == [
        ("a.txt", 2, None, "Why?"),
        ("a.txt", 2, None, "Shorter"),
        ("a.txt", 2, "old", "Was"),
        ("new/00.txt", 1, None, LONG),
    ]
    assert (pull["mergeable"], pull["can_merge"]) == (True, False)
    assert pull["merge_blockers"] == [
        "it has 0 of 1 required approvals",
        "reviewer requested changes",
        "required check ci/*: failure",
        "required check docs: missing",
    ]


async def test_the_diff_comes_in_the_same_call_and_lists_the_files_as_the_forge_does(agent, developer, sent):
    lines = "".join(f"line {number}\n" for number in range(20))
    repo = SeededRepo.create(developer, {"old name.txt": lines, "gone.txt": "-- x\n", "größe.txt": "1\n"})
    repo.commit({"größe.txt": "++ 2\n3", "logo.png": b"\x89PNG\0", "empty": ""}, new_branch="work")
    moved = {"operation": "move", "from_path": "old name.txt", "path": "a/new name.txt"}
    gone = {"operation": "delete", "path": "gone.txt", "sha": repo.tree()["gone.txt"]["sha"]}
    await agent.json("modify_files", **repo.address, branch="work", files=[moved, gone])
    at = repo.address | {
        "index": repo.api("POST", "/pulls", {"title": "All", "head": "work", "base": "main"})["number"]
    }
    listed = await agent.walk("list_pull_request_files", **at)
    assert {file["status"] for file in listed} == {"added", "modified", "removed", "renamed"}

    sent.clear()
    pull = await agent.json("get_pull_request_by_index", **at, diff=True)
    assert pull["files"] == listed and pull["diff"] == repo.api("GET", "/pulls/1.diff").decode()
    assert not [request for request in sent if request.url.path.endswith("/files")]
    assert pull["diff"].strip() in await agent.text("get_pull_request_by_index", **at, diff=True)


async def test_what_needs_only_the_number_is_asked_for_at_once(connect, proxy, gitea, developer, proposed):
    front, together = proxy(gitea.url), threading.Barrier(5, timeout=30)
    agent = await connect(forge=(front.url, developer.token))
    first_round = r"/(pulls/1|pulls/1\.diff|pulls/1/reviews|issues/1|issues/1/comments)$"
    front.on("GET", first_round, lambda request: (together.wait(), request.forward())[1], times=5)
    assert (await agent.json("get_pull_request_by_index", **proposed.address, index=1, diff=True))["diff"]
    assert not together.broken


async def test_a_request_for_a_review_stands_until_it_is_answered(agent, proposed):
    answered, waiting = [await agent.resource(f"{proposed.uri}/pr/{index}") for index in (1, 2)]
    assert answered["requested_reviewers"] == []
    assert (waiting["requested_reviewers"], waiting["recent_reviews"]) == (["reviewer"], [])


async def test_rules_that_the_caller_cannot_read_are_owned_up_to(connect, gitea, reviewer, proposed):
    agent = await connect(forge=(gitea.url, reviewer.token))
    pull = await agent.json("get_pull_request_by_index", **proposed.address, index=1)
    assert "it has 0 of 1 required approvals" in pull["merge_blockers"]
    assert "further rules" in pull["merge_caveat"]


async def test_a_draft_a_dependency_and_closing_block_a_merge(agent, proposed):
    async def blockers():
        return (await agent.json("get_pull_request_by_index", **proposed.address, index=2)).get("merge_blockers")

    assert await blockers() == ["it is a draft"]
    proposed.api("PATCH", "/pulls/2", {"title": "Ready"})
    assert await blockers() is None
    dependency = {**proposed.address, "index": 1}
    proposed.api("POST", "/issues/2/dependencies", dependency)
    assert await blockers() == [f"it depends on developer/{proposed.name}#1"]
    proposed.api("DELETE", "/issues/2/dependencies", dependency)
    proposed.api("PATCH", "/pulls/2", {"state": "closed"})
    assert await blockers() == ["closed"]


async def test_the_state_covers_checks_beyond_the_first_page(agent, proposed):
    assert proposed.api("GET", f"/commits/{proposed.head('feat/x')}/status")["state"] == "success"
    status = await agent.resource(f"{proposed.uri}/commit/{proposed.head('feat/x')}/status")
    assert (status["state"], status["total_count"], len(status["statuses"])) == ("failure", 55, 30)
    assert status["statuses"][0]["state"] == "failure"
    tool, arguments = next_call(status["statuses_truncated"])
    rest = (await agent.json(tool, **arguments))["statuses"]
    assert sorted(check["context"] for check in status["statuses"] + rest) == [f"ci/{n:02}" for n in range(55)]
    assert "state: failure" in await agent.text("get_commit_statuses", **proposed.address, ref="feat/x")


@pytest.mark.parametrize(
    ("state", "overall"), [("warning", "warning"), ("skipped", "success"), ("invented", "pending")]
)
async def test_states_on_which_the_products_differ(connect, proxy, gitea, developer, proposed, state, overall):
    forgejo = proxy(gitea.url)
    checks = [{"id": 1, "context": "a", "status": "success"}, {"id": 2, "status": state, "target_url": "/o/r/runs/1"}]
    forgejo.on("GET", "/status$", Answer(200, {"state": "success", "statuses": checks}))
    agent = await connect(forge=(forgejo.url, developer.token))
    status = await agent.json("get_commit_statuses", **proposed.address, ref="main")
    assert (status["state"], status["statuses"][0]["target_url"]) == (overall, f"{forgejo.url}/o/r/runs/1")


async def test_markers_lead_to_every_file_and_every_word_of_a_review(connect, gitea, developer, proposed):
    agent = await connect(forge=(gitea.url, developer.token), max_reply_bytes=6000)
    pull = await agent.json("get_pull_request_by_index", **proposed.address, index=1)
    tool, arguments = next_call(pull["files_truncated"])
    paths = [file["path"] for file in pull["files"] + await agent.walk(tool, **arguments)]
    assert paths == ["a.txt", *(f"new/{n:02}.txt" for n in range(54))]
    review, _ = await agent.walk("list_pull_reviews", **proposed.address, index=1)
    tool, arguments = next_call(review["comments_truncated"])
    (comment,) = await agent.walk(tool, **arguments)
    for post in (review, comment):
        tool, arguments = next_call(post["body_truncated"])
        assert post["body"] + (await agent.json(tool, **arguments))["body"] == LONG


async def test_a_part_that_fails_is_an_error_and_no_empty_list(connect, proxy, gitea, developer, proposed):
    faulty = proxy(gitea.url)
    faulty.on("GET", "/reviews$", Answer(500))
    agent = await connect(forge=(faulty.url, developer.token))
    assert (await agent.error("get_pull_request_by_index", **proposed.address, index=1)).startswith("unavailable")
    assert "no pull request #9" in await agent.error("list_pull_request_files", **proposed.address, index=9)
