import pytest

from tests.support.proxy import Answer
from tests.support.runner import eventually


@pytest.fixture
def pull(repo, reviewer):
    repo.commit({"a.txt": "one\r\ntwo\r\nthree"}, new_branch="work")
    repo.api("POST", "/pulls", {"title": "Work", "head": "work", "base": "main"})
    repo.share(reviewer)
    return {**repo.address, "index": 1}


def comment_on(repo, reviewer, line, body):
    review = {"event": "COMMENT", "comments": [{"path": "a.txt", "new_position": line, "body": body}]}
    review_id = repo.api("POST", "/pulls/1/reviews", review, account=reviewer)["id"]
    return repo.api("GET", f"/pulls/1/reviews/{review_id}/comments")[0]["id"]


async def test_a_suggestion_replaces_its_line_wherever_that_is_now(agent, repo, reviewer, pull):
    bodies = ["Split it:\r\n```suggestion\r\n1a\r\n1b\r\n```", "Looks odd", "```suggestion\n3\n```\nThanks"]
    first, plain, last = (comment_on(repo, reviewer, line, body) for line, body in enumerate(bodies, 1))
    for comment_id in (first, last):
        written = await agent.json("apply_suggestion", **pull, comment_id=comment_id)
        eventually(lambda sha=written["commit"]["sha"]: repo.api("GET", "/pulls/1")["head"]["sha"] == sha)
    assert repo.read("a.txt", "work") == b"1a\r\n1b\r\ntwo\r\n3"
    assert "no longer in the head" in await agent.error("apply_suggestion", **pull, comment_id=first)
    assert "0 suggestion blocks" in await agent.error("apply_suggestion", **pull, comment_id=plain)


async def test_what_the_server_cannot_do_is_said(agent, repo, pull):
    comments = [{"path": "a.txt", "line": 1, "end_line": 2, "body": "Both"}]
    error = await agent.error("create_pull_review", **pull, event="COMMENT", comments=comments)
    assert "no API for comments on a range" in error and not repo.api("GET", "/pulls/1/reviews")
    assert "no API for resolving a thread" in await agent.error("resolve_review_thread", **pull, comment_id=1)


def with_comment_fields(fields):
    return lambda request: Answer.of_json([comment | fields for comment in request.forward().json()])


@pytest.mark.beyond_specification
async def test_a_thread_is_resolved_only_if_it_then_is(connect, proxy, gitea, developer, repo, reviewer, pull):
    """The stubs stand for Gitea 1.26."""
    front, thread = proxy(gitea.url), {**pull, "comment_id": comment_on(repo, reviewer, 1, "Odd")}
    front.on("GET", "/api/v1/version", Answer.of_json({"version": "1.26.0"}))
    front.on("GET", "/api/forgejo/", Answer(404))
    front.on("POST", f"/pulls/comments/{thread['comment_id']}/resolve", Answer(204))
    agent = await connect(forge=(front.url, developer.token))
    assert "is as before" in await agent.error("resolve_review_thread", **thread)
    front.on("GET", r"/reviews/\d+/comments", with_comment_fields({"resolver": {"login": "developer"}}))
    assert (await agent.json("resolve_review_thread", **thread))["resolved"]


@pytest.mark.beyond_specification
async def test_a_range_is_stored_only_if_it_then_is(connect, proxy, gitea, developer, pull):
    """The stubs stand for Forgejo 16."""
    front = proxy(gitea.url)
    front.on("GET", "/api/v1/version", Answer.of_json({"version": "16.0.1+gitea-1.22.0"}))
    agent = await connect(forge=(front.url, developer.token))
    review = {**pull, "event": "COMMENT", "comments": [{"path": "a.txt", "line": 1, "end_line": 3, "body": "All"}]}
    assert "not as asked" in await agent.error("create_pull_review", **review)
    front.on("GET", r"/reviews/\d+/comments", with_comment_fields({"extra_lines_count": 2}))
    await agent.json("create_pull_review", **review)
    assert [r.json()["comments"][0]["extra_lines_count"] for r in front.requests if r.method == "POST"] == [2, 2]
