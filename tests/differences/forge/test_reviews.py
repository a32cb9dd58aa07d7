import pytest

from tests.support.forge import SeededRepo
from tests.support.runner import eventually

pytestmark = pytest.mark.anyio


def text(numbers, changed=()):
    return "".join(f"line {number}{' changed' * (number in changed)}\n" for number in numbers)


def propose(developer, before, after):
    repo = SeededRepo.create(developer, {"a.txt": before}, name="shop")
    repo.commit({"a.txt": after}, new_branch="work")
    repo.api("POST", "/pulls", {"title": "Work", "head": "work", "base": "main"})
    return repo, {**repo.address, "index": 1}


def push(repo, content):
    sha = repo.commit({"a.txt": content}, branch="work")
    eventually(lambda: repo.api("GET", "/pulls/1/commits", params={"files": False})[0]["sha"] == sha)


def held(repo):
    """Each comment's review and the code that the forge shows it beside, by its body."""
    reviews = repo.api("GET", "/pulls/1/reviews")
    comments = [one for review in reviews for one in repo.api("GET", f"/pulls/1/reviews/{review['id']}/comments")]
    return {one["body"]: (one["pull_request_review_id"], one["diff_hunk"].rpartition("\n")[2]) for one in comments}


async def places(agent, pull):
    comments = await agent.walk("list_pull_review_comments", **pull)
    return {one["body"]: (one["line"], one.get("side", "new"), one.get("outdated", False)) for one in comments}


async def test_comments_are_read_in_lines_of_the_head(agent, developer):
    repo, pull = propose(developer, text(range(1, 61)), text(range(11, 61), [51]))
    comments = [
        {"path": "a.txt", "line": 40, "body": "moved"},
        {"path": "a.txt", "line": 41, "body": "changed"},
        {"path": "a.txt", "line": 51, "side": "old", "body": "removed"},
    ]
    review = await agent.json("create_pull_review", **pull, event="COMMENT", comments=comments)
    code = {body: line for body, (_, line) in held(repo).items()}
    assert code == {"moved": " line 50", "changed": "+line 51 changed", "removed": "-line 51"}
    expected = {"moved": (40, "new", False), "changed": (41, "new", False), "removed": (51, "old", False)}
    assert await places(agent, pull) == expected

    push(repo, "one\ntwo\n" + text(range(11, 61), [51]).replace("changed", "changed again"))
    assert await places(agent, pull) == expected | {"moved": (42, "new", False), "changed": (41, "new", True)}
    overview = (await agent.json("get_pull_request_by_index", **pull))["inline_comments"]
    (listed,) = await agent.walk("list_pull_reviews", **pull)
    assert [one["line"] for one in overview] == [one["line"] for one in listed["comments"]] == [41, 42, 51]
    one = await agent.json("get_pull_review_comment", **pull, review_id=review["id"], comment_id=overview[1]["id"])
    assert (one["body"], one["line"]) == ("moved", 42)


async def test_comments_on_neighbouring_lines_keep_apart(agent, developer):
    repo, pull = propose(developer, text(range(1, 21)), text(range(2, 21), [10]))
    comments = [{"path": "a.txt", "line": line, "body": f"on {line}"} for line in (6, 7, 8)]
    unchanged = {"path": "a.txt", "line": 12, "side": "old", "body": "old"}
    await agent.json("create_pull_review", **pull, event="COMMENT", comments=[*comments, unchanged])
    code = {body: line for body, (_, line) in held(repo).items()}
    assert code == {"on 6": " line 7", "on 7": " line 8", "on 8": " line 9", "old": " line 12"}
    found = await places(agent, pull)
    assert found.pop("old")[:2] in [(12, "old"), (11, "new")]
    assert found == {f"on {line}": (line, "new", False) for line in (6, 7, 8)}


async def test_a_reply_joins_its_thread(agent, site, developer, reviewer):
    repo, pull = propose(developer, text(range(1, 61)), text(range(11, 61), [51]))
    repo.share(reviewer)
    asking = [
        {"path": "a.txt", "new_position": 40, "body": "why"},
        {"path": "a.txt", "old_position": 51, "body": "gone"},
    ]
    repo.api("POST", "/pulls/1/reviews", {"event": "COMMENT", "comments": asking}, account=reviewer)
    ids = {one["body"]: one["id"] for one in await agent.walk("list_pull_review_comments", **pull)}
    replies = [{"reply_to": ids["why"], "body": "because"}, {"reply_to": ids["gone"], "body": "yes"}]
    await agent.json("create_pull_review", **pull, event="COMMENT", comments=replies)
    push(repo, "one\ntwo\n" + text(range(11, 61), [51]))
    later = [{"reply_to": ids["why"], "body": "later"}]
    await agent.json("create_pull_review", **pull, event="COMMENT", body="Done", comments=later)

    stored, found = held(repo), await places(agent, pull)
    for question, answer in [("why", "because"), ("gone", "yes"), ("why", "later")]:
        assert stored[answer][1] == stored[question][1]
        assert found[answer] == found[question]
        assert (stored[answer][0] == stored[question][0]) == (site.product.name == "Forgejo")
    assert "Done" in [review["body"] for review in repo.api("GET", "/pulls/1/reviews")]
