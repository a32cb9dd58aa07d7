"""Undoing changes to branches, tags and wiki pages."""

import base64


def refs(repo):
    return {ref["ref"]: ref["object"]["sha"] for ref in repo.api("GET", "/git/refs")}


def pages(repo):
    listed = repo.api("GET", "/wiki/pages") or []
    whole = [repo.api("GET", f"/wiki/page/{page['sub_url']}") for page in listed]
    return {page["title"]: base64.b64decode(page["content_base64"]).decode() for page in whole}


async def test_refs_go_back_step_by_step(connect, gitea, developer, repo):
    agent = await connect(forge=(gitea.url, developer.token), access="full")
    repo.commit({"only.txt": "here\n"}, branch="main", new_branch="old")
    calls = [
        ("create_branch", {"new_branch": "new"}),
        ("rename_branch", {"branch": "new", "new_name": "newer"}),
        ("create_tag", {"new_tag": "v1"}),
        ("delete_tag", {"tag": "v1"}),
        ("delete_branch", {"branch": "old"}),
    ]
    states = []
    for tool, arguments in calls:
        states.append(refs(repo))
        await agent.json(tool, **repo.address, **arguments)
    for state in reversed(states):
        await agent.json("undo_change")
        assert refs(repo) == state


async def test_a_ref_that_is_in_use_stays(agent, repo):
    await agent.json("create_branch", **repo.address, new_branch="work")
    repo.commit({"theirs.txt": "x\n"}, branch="work")
    assert "it has moved since" in await agent.error("undo_change")
    await agent.json("create_tag", **repo.address, new_tag="v1", message="First")
    release = repo.api("POST", "/releases", {"tag_name": "v1"})
    assert "a release uses it" in await agent.error("undo_change")
    repo.api("DELETE", f"/releases/{release['id']}")
    await agent.json("undo_change")
    assert set(refs(repo)) == {"refs/heads/main", "refs/heads/work"}


async def test_a_wiki_goes_back_from_its_revisions(agent, repo):
    await agent.json("create_wiki_page", **repo.address, title="Set-up", content="First words\n")
    await agent.json("update_wiki_page", **repo.address, page_title="Set-up", new_title="Guide", content="Second\n")
    await agent.json("delete_wiki_page", **repo.address, page_title="Guide")
    edit = (await agent.json("list_my_changes", limit=2))["items"][1]
    assert "First words" not in await agent.text("get_change", change_id=edit["id"])
    for state in ({"Guide": "Second\n"}, {"Set-up": "First words\n"}, {}):
        await agent.json("undo_change")
        assert pages(repo) == state


async def test_a_page_that_was_edited_since_stays(agent, repo):
    await agent.json("create_wiki_page", **repo.address, title="Guide", content="Ours\n")
    repo.api("PATCH", "/wiki/page/Guide", {"title": "Guide", "content_base64": base64.b64encode(b"Ours\n\n").decode()})
    assert "changed since" in await agent.error("undo_change")
    assert pages(repo) == {"Guide": "Ours\n\n"}
