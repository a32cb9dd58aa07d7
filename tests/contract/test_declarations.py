"""Rules that hold for what every operation declares."""

import ast
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from forgehand.cli.reference import reference
from forgehand.core.operations import index, indexing
from forgehand.core.operations.declaration import Effect
from forgehand.core.operations.index import all_tools
from forgehand.signin.grants import SCOPES

ROOT = Path(__file__).parents[2]
NOWHERE = ("https://nowhere.invalid",)  # listing tools sends no request
# Names in the servers, the protocol and Python that are spelled like a tool.
NO_TOOLS = """add_issue_notes add_issues copy_attachments copy_issues copy_subtasks delete_branch_after_merge
edit_issues edit_own_issues fork_of log_time_for_other_users merge_commit_sha merge_when_checks_succeed
merge_whitelist_teams merge_whitelist_usernames read_document add_issue_watchers merge_pull my_last_review
set_issues_private set_notes_private set_own_issues_private rename_wiki_pages replace_all set_filter startOverride
start_date update_checker fork_server start_new_session delete_wiki_pages delete_wiki_pages_attachments
edit_issue_notes edit_own_issue_notes edit_time_entries edit_own_time_entries open_issues
add_documents add_users remove_users edit_wiki_pages dismiss_review
edit_checklists edit_issue_templates list_templates wait_for_previous rename_repo
listEntry mergeCells openThin startArrow startAt"""
each_tool = pytest.mark.parametrize("tool", all_tools(), ids=lambda tool: tool.name)


def schemas_in(schema):
    yield schema
    for member in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        yield from schemas_in(member)


@each_tool
def test_the_schema_is_portable(tool):
    for schema in [*schemas_in(tool.input_schema), *schemas_in(tool.output_schema or {"type": "object"})]:
        assert set(schema) <= {"type", "description", "enum", "items", "properties", "required"}
        assert isinstance(schema["type"], str) and ("items" in schema) == (schema["type"] == "array")
        assert set(schema.get("required", [])) <= set(schema.get("properties", {}))


@each_tool
def test_the_name_and_annotations_tell_the_effect(tool):
    verb = tool.function.__name__.partition("_")[0]
    assert re.fullmatch(r"\w{3,40}", tool.name) and tool.function.__doc__ and len(tool.description) < 600
    assert [other.name for other in all_tools()].count(tool.name) == 1
    if verb in ("get", "list", "search", "read", "find", "compare"):
        assert tool.effect is Effect.READ and not tool.overwrites
    if verb in ("create", "add", "upload"):
        assert tool.effect is not Effect.READ
    if verb in ("update", "edit", "modify", "rename", "delete", "remove", "reset", "dismiss", "cancel"):
        assert tool.effect is Effect.DESTRUCTIVE or (tool.effect is Effect.WRITE and tool.overwrites)


def test_the_generated_files_are_current():
    assert index.FILE.read_text(encoding="utf-8") == indexing.generated(), "run `make reference`"
    assert (ROOT / "docs/tools.md").read_text(encoding="utf-8") == reference(all_tools()), "run `make reference`"


@pytest.mark.parametrize(
    ("backends", "most_tools", "most_tokens"),
    [(["forge"], 35, 4700), (["redmine"], 16, 2400), (["forge", "redmine"], 44, 6500)],
)
async def test_the_default_list_is_small(connect, backends, most_tools, most_tokens):
    agent = await connect(**dict.fromkeys(backends, NOWHERE))
    tools = (await agent.client.list_tools()).tools
    listed = [{"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema} for tool in tools]
    # A token of such a list has over 4 bytes in o200k_base.
    assert len(tools) <= most_tools and len(json.dumps(listed, separators=(",", ":"))) <= most_tokens * 4


@pytest.mark.parametrize("toolsets", ["default", "all", "issues,getAttachment"])
async def test_a_listed_tool_declares_every_argument_and_its_whole_description(connect, toolsets):
    agent = await connect(forge=NOWHERE, redmine=NOWHERE, toolsets=toolsets)
    declared = {tool.name: tool for tool in all_tools()}
    for listed in (await agent.client.list_tools()).tools:
        tool = declared[listed.name]
        assert {*listed.input_schema["properties"], "instance"} == {*tool.input_schema["properties"], "instance"}
        assert listed.description.startswith(tool.description.partition("{areas}")[0])


@each_tool
def test_each_upper_bound_and_default_is_stated(tool):
    for parameter in tool.parameters:
        description = parameter.shape.schema.get("description", "")
        if parameter.default is True or (isinstance(parameter.default, str) and parameter.default):
            assert "default" in description.lower(), parameter.name
        if parameter.shape.schema["type"] == "integer":
            try:
                parameter.shape.parse(2**62)
            except ValueError as refusal:
                assert str(refusal).split()[-1] in description, parameter.name


def nodes_of_the_source():
    for path in (ROOT / "src").rglob("*.py"):
        yield from ((path, node) for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))))


def test_every_tool_that_a_marker_or_a_hint_names_exists():
    verbs = "|".join({tool.function.__name__.partition("_")[0] for tool in all_tools()})
    constants = (node.value for _, node in nodes_of_the_source() if isinstance(node, ast.Constant))
    texts = (text for text in constants if text not in SCOPES.values())  # which are the servers' permissions
    named = {name for text in texts for name in re.findall(rf"\b(?:{verbs})(?:_[a-z_]+|[A-Z]\w+)\b", str(text))}
    arguments = {parameter.wire_name for tool in all_tools() for parameter in tool.parameters}
    unknown = named - arguments - {operation.name for operation in index.all_operations()}
    assert unknown == set(NO_TOOLS.split()) - arguments, "No tool has that name. If a server's field does, see NO_TOOLS"


def test_only_known_modules_go_round_the_clients_policy():
    """Each of these reaches what is outside the API, and asks the policy itself or is switched off by --allow."""
    senders = set()
    for path, node in nodes_of_the_source():
        if isinstance(node, ast.Call) and re.search(
            r"\.http\.(get|download|pool)\b|^(probe|request_through_gate)$", ast.unparse(node.func)
        ):
            senders.add(path.relative_to(ROOT / "src/forgehand").as_posix())
    assert senders == {
        "signin/users.py",  # asks whether an application exists, before there is any token
        "core/client.py",
        "forgejo/client.py",
        "forgejo/domain/diagnosis.py",
        "forgejo/domain/git/lfs.py",
        "forgejo/domain/git/pushing.py",
        "forgejo/tools/attachments/files.py",
        "forgejo/tools/wiki/repository.py",
        "redmine/api.py",
        "redmine/client.py",  # asks ahead, but not under --allow
        "redmine/domain/web/pages.py",
    }


def test_nothing_calls_the_import_builtin():
    """Ruff bans the other ways to load a module by name, but its rule cannot see a builtin."""
    names = ((path, node.id) for path, node in nodes_of_the_source() if isinstance(node, ast.Name))
    assert [path for path, name in names if name == "__import__"] == []


def test_a_start_imports_no_operation():
    script = """
import sys
from forgehand.core.config.settings import load_settings
from forgehand.core.operations.registry import Registry
from forgehand.server import stdio

registry = Registry(load_settings({"access": "full"}, {"FORGEJO_URL": "a.invalid"}))
listed = [tool.name for tool in registry.listed()]
assert not sys.modules.keys() & {"forgehand.redmine", "forgehand.forgejo"}
assert "get_file_contents" in listed
assert registry.tool("list_webhooks").parameters
assert "forgehand.forgejo.tools.webhooks.hooks" in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_no_folder_holds_more_than_fifteen_modules():
    modules = (path for top in ("src", "tests") for path in (ROOT / top).rglob("[!_]*.py"))
    assert {folder: count for folder, count in Counter(path.parent for path in modules).items() if count > 15} == {}
