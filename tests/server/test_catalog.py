import json
import re
import subprocess
import sys

import pytest

from forgehand.core.errors import InvalidInput
from forgehand.core.operations import Effect, index, operation
from forgehand.core.operations.index import CATALOG, all_tools
from forgehand.core.operations.indexing import describe

NOWHERE = ("https://nowhere.invalid",)  # nothing here sends a request
WEAK = "No close match"


async def listed(connect, **flags):
    return {tool.name: tool for tool in (await (await connect(forge=NOWHERE, **flags)).client.list_tools()).tools}


def names(page):
    return [tool["name"] for tool in page["items"]]


def findable_tools():
    return [tool for tool in all_tools() if tool.area != CATALOG and not tool.http_only]


async def test_each_tool_is_found_by_its_own_summary(connect):
    agent = await connect(forge=NOWHERE, redmine=NOWHERE)
    for tool in findable_tools():
        summary = re.split(r"[.?] ", tool.description)[0]
        found = await agent.json("find_tools", query=re.sub("[,;]", "", summary))  # as one need
        assert tool.name in names(found) and WEAK not in found.get("note", ""), summary


async def test_an_exact_name_comes_first_with_its_schema(connect):
    agent = await connect(forge=NOWHERE, redmine=NOWHERE)
    for tool in findable_tools():
        first = (await agent.json("find_tools", query=tool.name))["items"][0]
        assert first["name"] == tool.name and "input_schema" in first
    assert names(await agent.json("find_tools", query="list_tags, logTime")) == ["list_tags", "logTime"]
    assert names(await agent.json("find_tools", query="sync_fork for a stale branch"))[0] == "sync_fork"
    spelled_out = names(await agent.json("find_tools", query="log time"))
    assert spelled_out[0] == "logTime" and "add_tracked_time" in spelled_out


async def test_a_new_tool_is_found_by_its_declaration_alone(connect, monkeypatch):
    async def polish_repo(wax: bool = False) -> None:
        """Make a repository shine."""

    polish_repo.__module__ = "forgehand.forgejo.tools.repos.polishing"
    declared = describe(polish_repo, operation(Effect.WRITE, words="buff"))
    lines = f"{index.FILE.read_text('utf-8')}{declared.to_line()}\n"
    assert WEAK in await (await connect(forge=NOWHERE)).text("find_tools", query="polish a repository")

    operations = [index.Operation.from_line(line) for line in lines.splitlines()]
    monkeypatch.setattr("forgehand.core.operations.registry.all_operations", lambda: operations)
    agent = await connect(forge=NOWHERE)
    for query in ("polish a repository", "shining repositories", "buff repo"):
        found = await agent.json("find_tools", query=query)
        assert names(found)[0] == "polish_repo" and WEAK not in found.get("note", "")
    assert names(await agent.json("find_tools", query="wax")) == ["polish_repo"]


async def test_an_area_gives_all_its_tools(connect):
    found = await (await connect(forge=NOWHERE)).json("find_tools", query="Wiki")
    assert set(names(found)) == {tool.name for tool in all_tools() if "forgejo.wiki" in tool.toolsets}


@pytest.mark.parametrize(
    ("flags", "query", "off", "setting"),
    [
        ({"access": "write"}, "delete an old release", "delete_release", "--access full"),
        ({"access": "read"}, "releases", "create_release", "--access write"),
        ({"allow": ("acme/*",)}, "teams of an organization", "list_teams", "--allow"),
    ],
)
async def test_what_is_switched_off_is_named_with_its_setting_and_not_offered(connect, flags, query, off, setting):
    agent = await connect(forge=NOWHERE, **flags)
    found = await agent.json("find_tools", query=query)
    assert off not in names(found) and not any("unavailable" in tool for tool in found["items"])
    assert re.search(rf"Switched off: [\w ]*{off}[\w ]*\([^)]*{setting}", found["note"])
    assert off not in await agent.error("find_tools", query="zzzz")

    (tool,) = (await agent.json("find_tools", query=off))["items"]
    assert setting in tool["unavailable"]
    assert json.dumps(tool["input_schema"], separators=(",", ":")) in await agent.text("find_tools", query=off)


async def test_what_cannot_run_here_is_never_named(connect):
    agent = await connect(forge=NOWHERE)
    for tool in ("create_upload_address", "listTimeEntries", "trace_issue"):
        found = await agent.json("find_tools", query=tool)
        assert tool not in names(found) and tool not in found["note"].split()


async def test_a_weak_match_says_so_and_names_every_tool(connect):
    agent = await connect(forge=NOWHERE, redmine=NOWHERE)
    found = await agent.json("find_tools", query="git tags, order pizza for the team")
    assert f"{WEAK} for 'order pizza for the team', so" in found["note"]
    for overview in (found["note"], await agent.error("find_tools", query="zzzz")):
        assert {tool.name for tool in findable_tools()} <= set(re.findall(r"\w+", overview))
        assert re.search(r"webhooks: [\w ]*test_webhook", overview)


async def test_a_small_reply_gets_the_areas_in_place_of_the_names(connect):
    agent = await connect(forge=NOWHERE, redmine=NOWHERE, max_reply_bytes=2_000)
    found = await agent.json("find_tools", query="order pizza for the team")
    assert found["items"] and WEAK in found["note"] and "webhooks" in found["note"]


@pytest.mark.parametrize("form", ['"{}', "{}*)", "NOT {}", "{} AND", "nosuch:{}", "NEAR({}", "^-{}\0", "{} ² 标签 👍"])
async def test_a_query_is_never_read_as_search_syntax(connect, form):
    found = await (await connect(forge=NOWHERE)).json("find_tools", query=form.format("git tags"))
    assert "list_tags" in names(found)


@pytest.mark.parametrize("query", [",", "the", "42", '"*'])
async def test_a_query_without_words_fits_nothing(connect, query):
    assert "No tool fits" in await (await connect(forge=NOWHERE)).error("find_tools", query=query)


def test_a_search_imports_no_other_tool():
    program = """
import asyncio, sys
from forgehand.core.config.settings import load_settings
from forgehand.core.operations.call import Caller
from forgehand.core.operations.dispatch import Dispatcher
dispatcher = Dispatcher(load_settings({}, {"FORGEJO_URL": "https://nowhere.invalid"}))
assert "list_tags" in asyncio.run(dispatcher.call("find_tools", {"query": "git tags"}, Caller())).text
print(*sys.modules)
"""
    assert "forgehand.forgejo" not in subprocess.check_output([sys.executable, "-c", program], text=True)


async def test_toolsets_choose_the_list(connect):
    default = await listed(connect)
    assert "protection, pulls, releases" in default["find_tools"].description and "list_branches" not in default
    assert set(await listed(connect, toolsets="default, list_branches; getIssue")) == {*default, "list_branches"}
    assert all("wiki" in name for name in await listed(connect, toolsets=("Wiki",)))
    assert len(await listed(connect, toolsets="all")) > 100
    assert all(
        tool.annotations.read_only_hint for tool in (await listed(connect, toolsets="all", access="read")).values()
    )
    with pytest.raises(InvalidInput, match="Did you mean releases"):
        await listed(connect, toolsets="relases")


async def test_each_executor_runs_its_own_effect_alone(agent, repo):
    label = {**repo.address, "name": "bug", "color": "#ff0000"}
    for executor in ("call_read_tool", "call_destructive_tool"):
        assert "call_write_tool" in await agent.error(executor, name="create_label", arguments=label)
    assert "directly" in await agent.error("call_read_tool", name="call_read_tool")
    assert repo.api("GET", "/labels") == []
    await agent.json("call_write_tool", name="create_label", arguments=json.dumps(label))
    assert "bug" in await agent.text("call_read_tool", name="list_labels", arguments=repo.address)
    await agent.json("call_destructive_tool", name="delete_label", arguments={**repo.address, "label": "bug"})
    assert repo.api("GET", "/labels") == []


async def test_a_wrong_call_through_an_executor_returns_the_schema(connect):
    agent = await connect(forge=NOWHERE)
    error = await agent.error("call_read_tool", name="list_branches", arguments={"owner": "acme"})
    assert "Missing repo" in error and '"required":["owner","repo"]' in error
    assert "Did you mean list_branches" in await agent.error("call_read_tool", name="list_branchs")


async def test_each_of_several_needs_gets_its_best_match_and_no_schema_is_sent_in_vain(connect):
    agent = await connect(forge=NOWHERE, access="write")
    found = await agent.json("find_tools", query="create release, compare commits; edit a file")
    tools = {tool["name"]: "input_schema" in tool for tool in found["items"][:3]}
    assert tools == {"create_release": True, "compare_refs": True, "edit_file": False}
    assert "in your list" in found["note"]


async def test_nothing_that_deletes_for_good_is_offered_unasked(connect):
    agent = await connect(forge=NOWHERE, redmine=NOWHERE)
    destructive = [tool.name for tool in all_tools() if tool.effect is Effect.DESTRUCTIVE]
    deleting = {name for name in destructive if name.startswith(("delete", "reset"))}
    for subject in ("a release", "a project", "my logged time", "an issue comment"):
        assert deleting.isdisjoint(tool["name"] for tool in await agent.walk("find_tools", query=subject, limit=300))
        assert deleting.intersection(names(await agent.json("find_tools", query=f"delete {subject}")))


async def test_the_default_list_has_the_words_that_a_first_use_needs(connect):
    tools = await listed(connect, redmine=NOWHERE)
    assert all("get_file_contents" in tools[name].description for name in ("update_file", "delete_file"))
    assert all(word in tools["getAttachment"].description for word in ("getIssue", "binary", "localPath"))
    options = tools["getAttachment"].input_schema["properties"]
    assert "30000" in options["maxChars"]["description"] and "200000" in options["partLimit"]["description"]
