import json

import pytest

from benchmarks import finding
from forgehand.catalog.words import lines_of
from forgehand.core.errors import InvalidInput
from forgehand.core.operations.index import all_tools

NOWHERE = ("https://nowhere.invalid",)  # nothing here sends a request
QUESTIONS = {
    "why did CI fail": "get_ci_failures",
    "protect a branch": "create_branch_protection",
    "show the log of a job": "get_job_log",
    "publish a new release": "create_release",
    "who am I": "get_current_user",
    "which branches are there": "list_branches",
    "remove a tag": "delete_tag",
    "edit a wiki page": "update_wiki_page",
    "add a webhook": "create_webhook",
    "fork a repository": "fork_repo",
    "commit history of a file": "list_commits",
    "unread notifications": "list_notifications",
}


async def listed(connect, **flags):
    return {tool.name: tool for tool in (await (await connect(forge=NOWHERE, **flags)).client.list_tools()).tools}


@pytest.mark.parametrize(("query", "meant"), QUESTIONS.items())
async def test_plain_words_find_the_operation(connect, query, meant):
    found = await (await connect(forge=NOWHERE)).json("find_tools", query=query)
    assert meant in [tool["name"] for tool in found["items"][:3]]


async def test_a_name_or_an_area_gives_schemas_and_what_is_switched_off_says_why(connect):
    agent = await connect(forge=NOWHERE, access="write")
    (tool,) = (await agent.json("find_tools", query="Delete Release"))["items"]
    assert tool["call_with"] == "call_destructive_tool" and "--access full" in tool["unavailable"]
    assert json.dumps(tool["input_schema"], separators=(",", ":")) in await agent.text("find_tools", query=tool["name"])
    assert "get_wiki_page" in [tool["name"] for tool in await agent.walk("find_tools", query="wiki")]
    assert "webhooks" in await agent.error("find_tools", query="zzzz")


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
    found = await agent.json("find_tools", query="create release, compare commits, delete a tag; edit a file")
    tools = {tool["name"]: "input_schema" in tool for tool in found["items"][:4]}
    assert tools == {"create_release": True, "compare_refs": True, "delete_tag": False, "edit_file": False}
    assert "in your list" in found["note"]


async def test_requests_that_it_was_not_tuned_on_find_their_tool():
    got = await finding.score("held_out")
    assert got.first >= 0.85 and got.shown >= 0.97, "A new tool may need a line in catalog/phrases.txt"


def test_phrases_and_labels_name_only_tools_that_exist():
    labelled = {tool for name in ("tuning", "held_out") for _, tools in finding.requests(name) for tool in tools}
    phrased = [line.partition(":")[0] for line in lines_of("phrases.txt")]
    assert {*labelled, *phrased} - {tool.name for tool in all_tools()} == {"none"} and len({*phrased}) == len(phrased)


@pytest.mark.parametrize(
    ("query", "meant"),
    [
        ("hours by person", "listTimeEntries"),
        ("bulk label issues", "update_issues"),
        ("what needs my attention", "my_work"),
    ],
)
async def test_nothing_that_deletes_is_offered_unasked(connect, query, meant):
    found = await (await connect(forge=NOWHERE, redmine=NOWHERE)).walk("find_tools", query=query)
    assert found[0]["name"] == meant
    assert not [tool for tool in found if tool["name"].startswith(("delete", "reset"))]


async def test_a_need_that_no_tool_meets_is_named(connect):
    agent = await connect(forge=NOWHERE)
    assert "No tool fits" in await agent.error("find_tools", query="order a pizza for the team lunch")
    assert "No tool fits 'add an ssh key'" in await agent.text("find_tools", query="list tags, add an ssh key")


async def test_the_default_list_has_the_words_that_a_first_use_needs(connect):
    tools = await listed(connect, redmine=NOWHERE)
    assert all("get_file_contents" in tools[name].description for name in ("update_file", "delete_file"))
    assert all(word in tools["getAttachment"].description for word in ("getIssue", "binary", "localPath"))
    options = tools["getAttachment"].input_schema["properties"]
    assert "30000" in options["maxChars"]["description"] and "200000" in options["partLimit"]["description"]
