"""Someone else writes at the same time, or has written since the caller read."""

import base64
import secrets

import pytest

from tests.support.proxy import Answer

pytestmark = pytest.mark.anyio


@pytest.fixture
def front(proxy, gitea):
    return proxy(gitea.url)


@pytest.fixture
async def agent(connect, front, developer):
    return await connect(forge=(front.url, developer.token))


def encoded(text):
    return base64.b64encode(text.encode()).decode()


async def test_the_twin_of_a_lost_write_never_passes_for_it(agent, front, repo):
    repo.api("POST", "/issues", {"title": "First"})
    issue = {**repo.address, "index": 1}

    def twin_instead(request):
        """The same write of another process gets through, and this one does not."""
        request.forward()
        return Answer(502)

    front.on("POST", "", twin_instead)
    for tool, arguments, match in [
        ("create_issue", {**repo.address, "title": "Twin"}, "issue #2 by developer"),
        ("create_issue_comment", {**issue, "body": "Twin"}, "comment "),
        ("add_tracked_time", {**issue, "duration": "5m"}, "tracked time "),
        ("upload_attachment", {**issue, "filename": "log.txt", "content": "AAAA"}, "attachment "),
    ]:
        error = await agent.error(tool, **arguments)
        assert error.startswith("outcome unknown") and f"Found a possible duplicate: {match}" in error
    other = {"name": "bug", "color": "#00ff00"}
    front.on("POST", "/labels$", lambda _: repo.api("POST", "/labels", other) and Answer(502))
    assert "has not shown up" in await agent.error("create_label", **repo.address, name="bug", color="#ff0000")


async def test_a_text_that_changed_since_it_was_read_is_not_replaced(agent, connect, gitea, developer, repo):
    repo.api("POST", "/issues", {"title": "First", "body": "Old"})
    comment = repo.api("POST", "/issues/1/comments", {"body": "Old"})["id"]
    release = repo.api("POST", "/releases", {"tag_name": "v1", "body": "Old"})["id"]
    for read, write, where, path in [
        ("get_issue_by_index", "update_issue", {"index": 1}, "/issues/1"),
        ("get_issue_comment", "update_issue_comment", {"comment_id": comment}, f"/issues/comments/{comment}"),
        ("get_release", "update_release", {"tag": "v1"}, f"/releases/{release}"),
    ]:
        at = repo.address | where
        await agent.text(read, **at)
        repo.api("PATCH", path, {"body": "Theirs"})
        assert "has changed since it was read" in await agent.error(write, **at, body="Mine")
        assert repo.api("GET", path)["body"] == "Theirs"
        await agent.text(read, **at)
        for body in ("Theirs and mine", "Again"):
            await agent.text(write, **at, body=body)
        assert repo.api("GET", path)["body"] == "Again"

    issue, elsewhere = {**repo.address, "index": 1}, await connect(forge=(gitea.url, developer.token))
    as_read = (await agent.json("get_issue_by_index", **issue))["body_sha"]
    await elsewhere.json("update_issue", **issue, body="One", body_sha=as_read)
    assert "has changed" in await elsewhere.error("update_issue", **issue, clear=["body"], body_sha=as_read)
    assert repo.api("GET", "/issues/1")["body"] == "One"


async def test_without_git_a_wiki_edit_that_comes_between_is_reported(connect, front, developer, repo):
    agent = await connect(forge=(front.url, developer.token), git="none")
    repo.api("POST", "/wiki/new", {"title": "Home", "content_base64": encoded("a\nb\n")})
    page, theirs = {**repo.address, "page_title": "Home"}, []

    def edit(text):
        saved = repo.api("PATCH", "/wiki/page/Home", {"title": "Home", "content_base64": encoded(text)})
        theirs.append(saved["last_commit"]["sha"])

    await agent.text("get_wiki_page", **page)
    edit("a\nb\nc\n")
    assert "has changed since it was read" in await agent.error("update_wiki_page", **page, content="Mine")
    front.on("PATCH", "", lambda request: edit("a\nB\nc\n") or request.forward(), times=1)
    error = await agent.error("update_wiki_page", **page, edits=[{"old": "a", "new": "A"}])
    assert f"over a change that was made at the same moment: {theirs[1]} by developer." in error


async def test_a_text_stays_guarded_when_its_repository_is_renamed(agent, repo):
    repo.api("POST", "/issues", {"title": "First", "body": "Old"})
    await agent.text("get_issue_by_index", **repo.address, index=1)
    repo.api("PATCH", "/issues/1", {"body": "Theirs"})
    renamed = repo.address | {"repo": repo.api("PATCH", "", {"name": secrets.token_hex(6)})["name"]}
    assert "was renamed" in await agent.error("update_issue", **repo.address, index=1, body="Mine")
    assert "has changed since it was read" in await agent.error("update_issue", **renamed, index=1, body="Mine")


async def test_a_text_that_the_guard_had_to_forget_is_read_again_first(agent, repo, monkeypatch):
    monkeypatch.setattr("forgehand.core.http.seen_texts.MOST_TEXTS", 1)
    for index in (1, 2):
        repo.api("POST", "/issues", {"title": "First", "body": "Old"})
        await agent.text("get_issue_by_index", **repo.address, index=index)
    repo.api("PATCH", "/issues/1", {"body": "Theirs"})
    assert "Read it again" in await agent.error("update_issue", **repo.address, index=1, body="Mine")
    assert repo.api("GET", "/issues/1")["body"] == "Theirs"
    await agent.text("get_issue_by_index", **repo.address, index=1)
    await agent.text("update_issue", **repo.address, index=1, body="Theirs and mine")


async def test_the_guard_outlasts_any_number_of_look_ups(agent, repo, monkeypatch):
    monkeypatch.setattr("forgehand.core.http.state.MOST_REMEMBERED", 1)
    repo.api("POST", "/issues", {"title": "First", "body": "Old"})
    await agent.text("get_issue_by_index", **repo.address, index=1)
    await agent.text("get_commit", **repo.address, ref=repo.head())
    await agent.text("list_labels", **repo.address)
    repo.api("PATCH", "/issues/1", {"body": "Theirs"})
    assert "has changed since it was read" in await agent.error("update_issue", **repo.address, index=1, body="Mine")


async def test_default_access_erases_no_text_and_rewords_nobody(connect, gitea, developer, reviewer, repo):
    agent, at = await connect(forge=(gitea.url, developer.token), access="write"), repo.address
    repo.share(reviewer)
    repo.api("PATCH", "", {"description": "Old"})
    release = repo.api("POST", "/releases", {"tag_name": "v1", "body": "Old"})["id"]
    label = repo.api("POST", "/labels", {"name": "bug", "color": "#ff0000", "description": "Old"})["id"]
    milestone = repo.api("POST", "/milestones", {"title": "One", "description": "Old"})["id"]
    for tool, where, field, path in [
        ("update_release", {"tag": "v1"}, "body", f"/releases/{release}"),
        ("update_label", {"label": "bug"}, "description", f"/labels/{label}"),
        ("update_milestone", {"milestone": "One"}, "description", f"/milestones/{milestone}"),
        ("update_repo", {}, "description", ""),
    ]:
        for change in ({field: "New"}, {"clear": [field]}):
            assert "needs --access full" in await agent.error(tool, **at, **where, **change)
        assert repo.api("GET", path)[field] == "Old"
        await agent.json(tool, **at, **where, **{field: "Old, and more"})
        assert repo.api("GET", path)[field] == "Old, and more"

    repo.api("POST", "/issues", {"title": "First"})
    theirs = repo.api("POST", "/issues/1/comments", {"body": "No"}, account=reviewer)["id"]
    assert "in the name of reviewer" in await agent.error("update_issue_comment", **at, comment_id=theirs, body="Yes")
    own = (await agent.json("create_issue_comment", **at, index=1, body="Maybe"))["id"]

    async def edited():
        return [
            comment["id"] for comment in await agent.walk("list_issue_comments", **at, index=1) if "edited" in comment
        ]

    assert await edited() == []
    while not await edited():  # the forge counts in seconds
        await agent.json("update_issue_comment", **at, comment_id=own, body=f"Surely {secrets.token_hex(2)}")
    assert await edited() == [own]
    assert repo.api("GET", f"/issues/comments/{theirs}")["body"] == "No"


async def test_a_revoked_right_is_gone_with_the_next_call(connect, gitea, reviewer, repo):
    agent = await connect(forge=(gitea.url, reviewer.token))
    repo.share(reviewer, "read")
    await agent.text("get_commit", **repo.address, ref=repo.head())
    repo.api("DELETE", "/collaborators/reviewer")
    assert (await agent.error("get_commit", **repo.address, ref=repo.head())).startswith("not found")
