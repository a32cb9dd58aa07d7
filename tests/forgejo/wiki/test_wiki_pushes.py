"""The wiki as a git repository: writes that race, the files' names, and earlier texts."""

import asyncio

import pytest

from tests.forgejo.wiki.wikis import held, save, seed, wiki_files
from tests.support.agent import next_call
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer

PUSH = "git-receive-pack"
EDIT = {"page_title": "Home", "edits": [{"old": "a", "new": "A"}]}


@pytest.fixture
def wiki(developer):
    repo = SeededRepo.create(developer)
    seed(repo, "Home", b"a\nb\n")
    return repo


@pytest.fixture
def front(proxy, gitea):
    return proxy(gitea.url)


@pytest.fixture
async def agent(connect, front, developer):
    return await connect(forge=(front.url, developer.token))


async def test_edits_from_two_servers_at_once_all_land(connect, gitea, developer, reviewer, wiki, tmp_path):
    wiki.share(reviewer)
    save(wiki, "Home", b"a\nb\nc\nd\ne\nf\n")

    async def edit(user, letters):
        server = await connect(forge=(gitea.url, user.token), cache_dir=str(tmp_path / user.login))
        page = {**wiki.address, "page_title": "Home"}
        return [server.json("update_wiki_page", **page, edits=[{"old": one, "new": one.upper()}]) for one in letters]

    replies = await asyncio.gather(*await edit(developer, "ace"), *await edit(reviewer, "bdf"))
    assert held(wiki) == {"Home": b"A\nB\nC\nD\nE\nF\n"}
    authors = {one["sha"]: one["author"]["name"] for one in wiki.api("GET", "/wiki/revisions/Home")["commits"]}
    assert [authors[reply["sha"]] for reply in replies] == [developer.login] * 3 + [reviewer.login] * 3


THEIRS = {
    "edit": lambda wiki: save(wiki, "Home", b"a\nB\n"),
    "same line": lambda wiki: save(wiki, "Home", b"x\nb\n"),
    "rename": lambda wiki: save(wiki, "Home", b"a\nb\n", title="Moved"),
    "create": lambda wiki: seed(wiki, "New", b"theirs"),
}


@pytest.mark.parametrize(
    ("tool", "arguments", "theirs", "refusal", "pages"),
    [
        ("update", EDIT, "edit", None, {"Home": b"A\nB\n"}),
        ("update", EDIT, "same line", "is not in Home", {"Home": b"x\nb\n"}),
        ("update", EDIT, "rename", "no wiki page", {"Moved": b"a\nb\n"}),
        ("update", {"page_title": "Home", "content": "mine"}, "edit", "same moment", {"Home": b"a\nB\n"}),
        ("update", {"page_title": "Home", "content": "mine"}, "create", None, {"Home": b"mine", "New": b"theirs"}),
        ("update", {"page_title": "Home", "new_title": "New"}, "edit", None, {"New": b"a\nB\n"}),
        (
            "update",
            {"page_title": "Home", "new_title": "New"},
            "create",
            "already has",
            {"Home": b"a\nb\n", "New": b"theirs"},
        ),
        ("create", {"title": "new", "content": "mine"}, "create", "already has", {"Home": b"a\nb\n", "New": b"theirs"}),
        ("delete", {"page_title": "Home"}, "edit", "same moment", {"Home": b"a\nB\n"}),
    ],
)
async def test_a_write_that_comes_between_is_never_erased(agent, front, wiki, tool, arguments, theirs, refusal, pages):
    waiting = [THEIRS[theirs]]

    def come_between(request):
        is_check_of_rights = request.path.endswith("/new") and not request.json()["title"]
        if waiting and request.method != "GET" and not is_check_of_rights:
            waiting.pop()(wiki)
        return request.forward()

    front.on("*", f"{PUSH}|/wiki/", come_between)
    if refusal:
        assert refusal in await agent.error(f"{tool}_wiki_page", **wiki.address, **arguments)
    else:
        await agent.json(f"{tool}_wiki_page", **wiki.address, **arguments)
    assert held(wiki) == pages


async def test_a_push_whose_answer_is_lost_is_looked_up(agent, front, wiki):
    front.on("POST", PUSH, Answer(502))
    error = await agent.error("update_wiki_page", **wiki.address, **EDIT)
    assert "outcome unknown" in error and "list_wiki_revisions" in error
    front.on("POST", PUSH, lambda request: request.forward() and Answer(502))
    await agent.json("update_wiki_page", **wiki.address, page_title="Home", edits=[{"old": "b", "new": "b, c"}])
    assert held(wiki) == {"Home": b"a\nb, c\n"}


async def test_only_who_may_write_the_wiki_can(connect, gitea, developer, reviewer, wiki):
    wiki.share(reviewer, "read")
    for token in (reviewer.token, gitea.limited(developer, ["read:repository", "read:user"]).token):
        agent = await connect(forge=(gitea.url, token))
        assert "forbidden" in await agent.error("update_wiki_page", **wiki.address, **EDIT)
    assert held(wiki) == {"Home": b"a\nb\n"}
    agent = await connect(forge=(gitea.url, gitea.limited(developer, ["write:repository"]).token))
    await agent.json("update_wiki_page", **wiki.address, **EDIT)
    wiki.api("PATCH", "", {"archived": True})
    agent = await connect(forge=(gitea.url, developer.token))
    assert "archived" in await agent.error("delete_wiki_page", **wiki.address, page_title="Home")
    assert held(wiki) == {"Home": b"A\nb\n"}


async def test_files_are_named_as_the_forge_names_them(agent, developer, wiki, tmp_path):
    titles = ["Two  Words. v2", "a/b-c d", "Q? %41+é #1 ~_*'(x)&=:@\\\"", "notes.md", "ends.-"]
    by_api = SeededRepo.create(developer)
    seed(by_api, "Home", b"a\nb\n")
    for title in titles:
        theirs = seed(by_api, title, b"2")
        await agent.json("create_wiki_page", **wiki.address, title=title, content="1")
        ours = await agent.json("update_wiki_page", **wiki.address, page_title=title, content="2")
        assert ours["url"] == theirs["html_url"].replace(by_api.name, wiki.name)
        earlier = await agent.json("get_wiki_page", **wiki.address, page_title=title, revision=ours["sha"])
        assert (earlier["title"], earlier["content"]) == (title, "2")
    assert wiki_files(wiki, tmp_path / "ours") == wiki_files(by_api, tmp_path / "theirs")


async def test_a_wiki_on_another_branch_is_written_there(start_forge, connect, sent):
    with start_forge({"repository": {"DEFAULT_BRANCH": "trunk"}}) as forge:
        repo = SeededRepo.create(forge.admin)
        seed(repo, "Home", b"a\nb\n")
        agent = await connect(forge=(forge.url, forge.admin.token))
        await agent.json("update_wiki_page", **repo.address, **EDIT)
        assert held(repo) == {"Home": b"A\nb\n"}
        assert "PATCH" not in {request.method for request in sent}


async def test_an_earlier_text_is_read_and_disarms_no_guard(agent, connect, gitea, developer, wiki):
    page, long = {**wiki.address, "page_title": "Home"}, "A line\n" * 12_000
    first = (await agent.json("get_wiki_page", **page))["sha"]
    await agent.text("get_wiki_page", **page)
    second = save(wiki, "Home", long.encode())["last_commit"]["sha"]
    third = save(wiki, "Home", b"theirs")["last_commit"]["sha"]

    earlier = await agent.json("get_wiki_page", **page, revision=first[:8].upper())
    assert (earlier["content"], earlier["sha"], earlier["author"]) == ("a\nb\n", first, developer.login)
    windows = [await agent.json("get_wiki_page", **page, revision=second)]
    while "content_truncated" in windows[-1]:
        tool, arguments = next_call(windows[-1]["content_truncated"])
        windows.append(await agent.json(tool, **arguments))
    assert len(windows) > 1 and "".join(window["content"] for window in windows) == long
    for revision in (first, second, third):
        await agent.text("get_wiki_page", **page, revision=revision)
        assert "has changed since it was read" in await agent.error("update_wiki_page", **page, content="mine")
    assert "is not at sha" in await agent.error("update_wiki_page", **page, content="mine", sha=earlier["sha"])
    assert held(wiki) == {"Home": b"theirs"}

    wiki.api("DELETE", "/wiki/page/Home")
    assert (await agent.json("get_wiki_page", **page, revision=third))["content"] == "theirs"
    for wrong, cause in [
        ({"revision": "1" * 40}, "has no revision"),
        ({"revision": "HEAD~1"}, "is no sha"),
        ({"revision": first, "page_title": "Hom"}, "Did you mean Home?"),
    ]:
        assert cause in await agent.error("get_wiki_page", **page | wrong)
    without_git = await connect(forge=(gitea.url, developer.token), git="none")
    assert "needs the git program" in await without_git.error("get_wiki_page", **page, revision=first)


async def test_a_kept_wiki_is_not_served_to_who_may_only_read_the_code(connect, gitea, developer, reviewer):
    developer.api("POST", "/orgs", {"username": "wiki-hiders"})
    repo = SeededRepo.create(developer, org="wiki-hiders")
    page = {**repo.address, "page_title": "Home", "revision": seed(repo, "Home", b"Secret")["last_commit"]["sha"]}
    team = {"name": "coders", "permission": "read", "units": ["repo.code"], "includes_all_repositories": True}
    team_id = developer.api("POST", "/orgs/wiki-hiders/teams", team)["id"]
    developer.api("PUT", f"/teams/{team_id}/members/{reviewer.login}")
    owner, coder = [await connect(forge=(gitea.url, user.token)) for user in (developer, reviewer)]
    assert "Secret" in await owner.text("get_wiki_page", **page)
    assert "Secret" not in await coder.error("get_wiki_page", **page)
