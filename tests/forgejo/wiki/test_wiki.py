import asyncio
from urllib.parse import quote

import pytest
from mcp import MCPError

from tests.forgejo.wiki.wikis import clone_wiki, held, seed, wiki_files
from tests.support.agent import next_call
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer

pytestmark = pytest.mark.anyio

AWKWARD_TITLES = ["Two Words", "a/b-c d", "Q? 100%+é #1", "notes.md"]


@pytest.fixture
def wiki(developer):
    return SeededRepo.create(developer)


@pytest.fixture(scope="module")
def handbook(developer):
    """A wiki that no test changes."""
    repo = SeededRepo.create(developer)
    for title in [*AWKWARD_TITLES, "set-up", "Set up"]:
        seed(repo, title, f"About {title}\n".encode())
    return repo


async def test_the_same_bytes_read_alike_in_a_page_a_file_and_a_diff(agent, repo):
    text = "Die Größe der Straße ist für Fußgänger überraschend"
    seed(repo, "Old", text.encode("cp1252"))
    sha = repo.commit({"old.txt": text.encode("cp1252")})
    assert text in await agent.text("get_wiki_page", **repo.address, page_title="Old")
    assert text in await agent.text("get_file_contents", **repo.address, filepath="old.txt")
    assert text in await agent.text("get_commit_diff", **repo.address, ref=sha)
    await agent.json("update_wiki_page", **repo.address, page_title="Old", edits=[{"old": "ist", "new": "war"}])
    assert held(repo) == {"Old": text.replace("ist", "war").encode("cp1252")}


async def test_a_page_is_read_by_its_title_in_any_spelling(agent, handbook):
    spellings = {title: title for title in [*AWKWARD_TITLES, "set-up", "Set up"]} | {
        " two-words ": "Two Words",
        "TWO_WORDS.md": "Two Words",
        "A/B c d": "a/b-c d",
        "a%2Fb-c+d.-": "a/b-c d",
        "SET-UP": "set-up",
    }
    for typed, title in spellings.items():
        page = await agent.json("get_wiki_page", **handbook.address, page_title=typed)
        assert (page["title"], page["content"]) == (title, f"About {title}\n")
    assert "'Set up', 'set-up'" in await agent.error("get_wiki_page", **handbook.address, page_title="set_up")
    assert "Did you mean Two Words?" in await agent.error("get_wiki_page", **handbook.address, page_title="Two Wrds")
    rows = await agent.walk("list_wiki_pages", **handbook.address, limit=4)
    assert sorted(row["title"] for row in rows) == sorted(set(spellings.values()))


async def test_a_page_is_a_resource(agent, handbook):
    for title in AWKWARD_TITLES:
        uri = (await agent.json("get_wiki_page", **handbook.address, page_title=title))["uri"]
        _, body = (await agent.client.read_resource(uri)).contents
        assert (body.mime_type, body.text) == ("text/markdown", f"About {title}\n")
    assert (await agent.resource(f"{handbook.uri}/wiki/{quote('a/b-c d', safe='')}"))["title"] == "a/b-c d"
    with pytest.raises(MCPError, match="not found"):
        await agent.resource(f"{handbook.uri}/wiki/missing")


@pytest.mark.parametrize("route", ["push", "no git program", "no git over HTTP", "no pushes"])
async def test_a_page_is_created_edited_renamed_and_deleted(connect, proxy, gitea, developer, wiki, route):
    front = proxy(gitea.url)
    closed = {"no git over HTTP": r"\.git/", "no pushes": "git-receive-pack"}
    if route in closed:
        front.on("*", closed[route], Answer(403))
    agent = await connect(forge=(front.url, developer.token), git="none" if route == "no git program" else "git")
    at = wiki.address
    assert "(none)" in await agent.text("list_wiki_pages", **at)
    created = await agent.json("create_wiki_page", **at, title="how-to/ship", content="één\r\ntwo\r\n")
    edits = [{"old": "two", "new": "2\n3"}]
    edited = await agent.json(
        "update_wiki_page", **at, page_title="How to/Ship", edits=edits, sha=created["sha"], message="Count"
    )
    assert held(wiki) == {"how-to/ship": "één\r\n2\r\n3\r\n".encode()}
    for tool, change in (("update_wiki_page", {"content": "x"}), ("delete_wiki_page", {})):
        assert "conflict" in await agent.error(tool, **at, page_title="how-to/ship", sha=created["sha"], **change)
    history = await agent.walk("list_wiki_revisions", **at, page_title="how-to/ship", limit=1)
    assert [revision["sha"] for revision in history] == [edited["sha"], created["sha"]]
    assert history[0]["message"] == "Count"

    await agent.json("update_wiki_page", **at, page_title="how-to/ship", new_title="How-to/Ship", content="")
    assert held(wiki) == {"How-to/Ship": "één\r\n2\r\n3\r\n".encode()}
    replaced = await agent.json("update_wiki_page", **at, page_title="how-to/ship", content="New")
    assert held(wiki) == {"How-to/Ship": b"New"}
    await agent.json("delete_wiki_page", **at, page_title="how-to/ship", sha=replaced["sha"][:8])
    assert held(wiki) == {}
    by_api = [request.method for request in front.requests if request.method in ("PATCH", "DELETE")]
    assert by_api == ([] if route == "push" else ["PATCH", "PATCH", "PATCH", "DELETE"])


async def test_nothing_is_renamed_emptied_or_overwritten_by_accident(agent, handbook, sent):
    page = {"page_title": "Two Words"}
    for tool, arguments, says in [
        ("create_wiki_page", {"title": "two-words", "content": "x"}, "already has a page 'Two Words'"),
        ("create_wiki_page", {"title": "..", "content": "x"}, "not a usable name"),
        ("update_wiki_page", {"page_title": "Missing", "content": "x"}, "no wiki page"),
        ("update_wiki_page", page | {"content": "", "edits": []}, "Nothing to change"),
        ("update_wiki_page", page | {"content": " \n"}, "leave the page empty"),
        ("update_wiki_page", page | {"new_title": "notes.md"}, "already has a page"),
        ("update_wiki_page", page | {"new_title": " "}, "not a usable name"),
        ("update_wiki_page", page | {"new_title": "_pages"}, "cannot be a page's title"),
        ("update_wiki_page", page | {"edits": [{"old": "absent", "new": "x"}]}, "is not in Two Words"),
        ("update_wiki_page", page | {"content": "x", "edits": [{"old": "About", "new": "x"}]}, "Both"),
        ("delete_wiki_page", {"page_title": "Two"}, "no wiki page"),
    ]:
        assert says in await agent.error(tool, **handbook.address, **arguments)
    same = await agent.json("update_wiki_page", **handbook.address, **page, content="About Two Words\n")
    assert "nothing was written" in same["note"]
    assert {request.method for request in sent} == {"GET"}


async def test_parallel_edits_all_land(agent, wiki):
    seed(wiki, "List", b"a b c")
    edits = [{"old": letter, "new": letter.upper()} for letter in "abc"]
    await asyncio.gather(*(agent.json("update_wiki_page", **wiki.address, page_title="List", edits=[e]) for e in edits))
    assert held(wiki) == {"List": b"A B C"}


async def test_pages_pushed_with_git_are_read_and_never_damaged(agent, connect, wiki, gitea, tmp_path):
    seed(wiki, "Home", b"Hello")
    long = "".join(f"line {number}\n" for number in range(8_000))
    files = {"0.png": b"x", "Old (v1).md": b"caf\xe9 old", "Huge.md": b"x" * 11_000_000, "Long.md": long.encode()}
    clone = clone_wiki(wiki, tmp_path / "clone")
    clone.commit(files)
    clone.git("push")
    at = wiki.address
    assert (await agent.json("list_wiki_pages", **at))["total"] == 4

    without_git, rename = await connect(forge=(gitea.url, wiki.account.token), git="none"), {"new_title": "Big"}
    assert "larger than" in (await without_git.json("get_wiki_page", **at, page_title="Huge"))["note"]
    assert "cannot be carried over" in await without_git.error("update_wiki_page", **at, page_title="Huge", **rename)
    assert (await agent.json("get_wiki_page", **at, page_title="Huge"))["content"].startswith("xxx")
    assert (await agent.json("update_wiki_page", **at, page_title="Huge", **rename))["size"] == 11_000_000
    assert wiki_files(wiki, tmp_path / "after")["Big.md"] == files["Huge.md"]

    assert "not UTF-8" in (await agent.json("get_wiki_page", **at, page_title="old (v1)"))["note"]
    await agent.json("update_wiki_page", **at, page_title="Old (v1)", edits=[{"old": "old", "new": "new"}])
    assert held(wiki)["Old (v1)"] == b"caf\xe9 new"
    assert (await agent.json("list_wiki_pages", **at))["total"] == 4

    start = await agent.json("get_wiki_page", **at, page_title="Long")
    tool, arguments = next_call(await agent.text("get_wiki_page", **at, page_title="Long"))
    assert long.startswith(start["content"])
    rest = (await agent.json(tool, **arguments))["content"]
    assert rest and long[arguments["offset"] :].startswith(rest)


async def test_a_lost_reply_is_looked_up_and_never_resent(connect, proxy, gitea, developer, wiki):
    front = proxy(gitea.url)
    for method in ("POST", "PATCH", "DELETE"):
        front.on(method, "/wiki/", lambda request: request.forward() and None)
    agent = await connect(forge=(front.url, developer.token), git="none")
    await agent.json("create_wiki_page", **wiki.address, title="a-b", content="one")
    await agent.json("update_wiki_page", **wiki.address, page_title="a-b", content="two")
    assert held(wiki) == {"a-b": b"two"}
    front.on("PATCH", "/wiki/", Answer(502))
    assert "outcome unknown" in await agent.error("update_wiki_page", **wiki.address, page_title="a-b", content="3")
    front.on("DELETE", "/wiki/", Answer(204), times=1)
    assert "still there" in await agent.error("delete_wiki_page", **wiki.address, page_title="a-b")
    await agent.json("delete_wiki_page", **wiki.address, page_title="a-b")
    assert held(wiki) == {}
    assert [r.method for r in front.requests if r.method != "GET"] == ["POST", "PATCH", "PATCH", "DELETE", "DELETE"]


async def test_a_wiki_that_is_off_or_missing_is_no_empty_list(agent, wiki):
    wiki.api("PATCH", "", {"has_wiki": False})
    assert "switched off" in await agent.error("list_wiki_pages", **wiki.address)
    assert "switched off" in await agent.error("create_wiki_page", **wiki.address, title="A", content="x")
    assert "no repository" in await agent.error("list_wiki_pages", owner=wiki.owner, repo="missing")


async def test_a_hidden_wiki_does_not_pass_for_an_empty_one(connect, gitea, developer, reviewer):
    developer.api("POST", "/orgs", {"username": "wiki-keepers"})
    repo = SeededRepo.create(developer, org="wiki-keepers")
    seed(repo, "Home", b"Hello")
    team = {"name": "coders", "permission": "read", "units": ["repo.code"], "includes_all_repositories": True}
    team_id = developer.api("POST", "/orgs/wiki-keepers/teams", team)["id"]
    developer.api("PUT", f"/teams/{team_id}/members/{reviewer.login}")
    coder = await connect(forge=(gitea.url, reviewer.token))
    assert "hidden from this user" in await coder.text("list_wiki_pages", **repo.address)
