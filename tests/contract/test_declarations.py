"""Rules that hold for what every operation declares."""

import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from forgehand.cli.reference import reference
from forgehand.core.operations.declaration import Effect
from tests.contract.snapshot import FILE, TOOLS, snapshot

ROOT = Path(__file__).parents[2]
NOWHERE = ("https://nowhere.invalid",)  # listing tools sends no request
each_tool = pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)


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
    assert [other.name for other in TOOLS].count(tool.name) == 1
    if verb in ("get", "list", "search", "read", "find", "compare"):
        assert tool.effect is Effect.READ and not tool.overwrites
    if verb in ("create", "add", "upload"):
        assert tool.effect is not Effect.READ
    if verb in ("update", "edit", "modify", "rename", "delete", "remove", "reset", "dismiss", "cancel"):
        assert tool.effect is Effect.DESTRUCTIVE or (tool.effect is Effect.WRITE and tool.overwrites)


def test_the_snapshot_and_the_reference_are_current():
    assert FILE.read_text() == snapshot(), "run `make reference`"
    assert (ROOT / "docs/tools.md").read_text(encoding="utf-8") == reference(TOOLS), "run `make reference`"


def test_every_write_has_a_test_of_its_own():
    """The contract tests run each read on the real server, but hold back each write."""
    files = (path for path in (ROOT / "tests").rglob("test_*.py") if path.parent.name != "contract")
    tests = "".join(path.read_text(encoding="utf-8") for path in files)
    assert not [tool.name for tool in TOOLS if tool.effect is not Effect.READ and f'"{tool.name}"' not in tests]


def test_every_tool_that_a_message_names_exists():
    names = {tool.name for tool in TOOLS} | {tool.function.__name__ for tool in TOOLS}
    arguments = {parameter.wire_name for tool in TOOLS for parameter in tool.parameters}
    verbs = "get|list|create|update|delete|search|add|remove|read|edit|merge|submit|cancel"
    for path in (ROOT / "src").rglob("*.py"):
        sentences = re.findall(r'(?<!")"([A-Z][^"\n]* [^"\n]*)"', path.read_text(encoding="utf-8"))
        words = re.sub(r"\{[^}]*\}", "", " ".join(sentences))
        named = set(re.findall(rf"\b(?:{verbs})(?:_[a-z_]+|[A-Z]\w+)\b", words))
        assert named <= names | arguments, path.name


@pytest.mark.parametrize(
    ("backends", "most_tools", "most_tokens"),
    [(["forge"], 31, 6000), (["redmine"], 14, 2800), (["forge", "redmine"], 40, 8000)],
)
async def test_the_default_list_is_small(connect, backends, most_tools, most_tokens):
    agent = await connect(**dict.fromkeys(backends, NOWHERE))
    tools = (await agent.client.list_tools()).tools
    listed = [{"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema} for tool in tools]
    # A token of such a list has over 4 bytes in o200k_base.
    assert len(tools) <= most_tools and len(json.dumps(listed, separators=(",", ":"))) <= most_tokens * 4


def test_what_is_loaded_on_demand_is_what_loading_everything_finds():
    script = """
from forgehand.core.operations.registry import Registry
from forgehand.core.config.settings import load_settings

registry = Registry(load_settings({"access": "full"}, {"FORGEJO_URL": "a.invalid", "REDMINE_URL": "b.invalid"}))
listed, areas = registry.listed(), registry.areas
assert listed == [tool for tool in registry.tools.values() if tool.listed]
assert areas == ", ".join(sorted({tool.area for tool in registry.tools.values()} - {"catalog"})), "see AREAS"
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    for tool in TOOLS:
        assert f"async def {re.sub('(?=[A-Z])', '_', tool.name).lower()}(" in inspect.getsource(tool.function)
