import pytest

from tests.forgejo.wiki.wikis import seed
from tests.support.agent import next_call
from tests.support.forge import SeededRepo

PAGES = {"Home": b"Welcome\nThe pump (old)\nBye\n", "Set-up & 100% more": b"one\r\nPUMP\r\n", "Other": b"None\n"}


@pytest.fixture(scope="module")
def wiki(developer):
    repo = SeededRepo.create(developer, {"README.md": "pump\n"})
    for title, text in PAGES.items():
        seed(repo, title, text)
    return repo


@pytest.mark.parametrize("flags", [{}, {"git": "none"}], ids=["git", "api"])
async def test_lines_come_under_titles_that_open_the_page(connect, gitea, developer, wiki, flags, sent):
    agent = await connect(forge=(gitea.url, developer.token), **flags)
    found = await agent.json("search_wiki", **wiki.address, pattern="^(the )?pump", ignore_case=True)
    assert found == {"total": 2, "matches": "Home\n2:The pump (old)\n\nSet-up & 100% more\n2:PUMP"}
    assert any("/wiki/page/" in request.url.path for request in sent) == bool(flags)
    assert "PUMP" in await agent.text("get_wiki_page", **wiki.address, page_title="Set-up & 100% more")
    found = await agent.json("search_wiki", **wiki.address, pattern="(old", literal=True, context=1)
    assert found["matches"] == "Home\n1-Welcome\n2:The pump (old)\n3-Bye"
    tool, rest = next_call(await agent.text("search_wiki", **wiki.address, pattern="pump", ignore_case=True, limit=1))
    assert (await agent.json(tool, **rest))["matches"] == "Set-up & 100% more\n2:PUMP"


async def test_a_wiki_that_is_empty_changed_or_switched_off(agent, repo):
    search = repo.address | {"pattern": "pump"}
    assert "has no page" in await agent.text("search_wiki", **search)
    for total, title in enumerate(("Home", "Later"), 1):
        seed(repo, title, b"pump")
        assert (await agent.json("search_wiki", **search))["total"] == total
    repo.api("PATCH", "", {"has_wiki": False})
    assert "switched off" in await agent.error("search_wiki", **search)


async def test_a_title_or_another_letter_case_is_no_bare_miss(agent, wiki):
    assert "titles that match: Other" in await agent.text("search_wiki", **wiki.address, pattern="other")
    assert "ignore_case=true finds it" in await agent.text("search_wiki", **wiki.address, pattern="welcome")
    assert await agent.json("search_wiki", **wiki.address, pattern="nowhere") == {"total": 0}
