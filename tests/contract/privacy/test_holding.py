"""No text argument of any write takes a credential to a public place."""

import base64
import secrets
from dataclasses import replace
from urllib.parse import unquote

import pytest

from forgehand.core.arguments import parse_arguments
from forgehand.core.errors import InvalidInput
from forgehand.core.operations.declaration import Effect
from forgehand.core.operations.index import all_tools
from forgehand.core.privacy.outgoing import free_texts
from tests.contract.world import for_each, is_write, skip_if_unsupported

WRITES = [tool for tool in all_tools() if tool.backend and tool.effect is not Effect.READ]
SECRET = f"a{secrets.token_hex(16)}"  # the key of another instance. It is valid as a name, a topic and an identifier
PROBE = b'"content_base64":"!"'  # a wiki page that no forge can store, sent to ask for the right to write

# The tools whose text no visitor of a public place can read.
NOT_PUBLIC = {
    **for_each("set_ci_secret set_ci_variable create_webhook update_webhook", "Only administrators see it"),
    "set_tag_protection": "Only administrators see it",
    **for_each("create_team update_team", "Only an organisation's members see its teams"),
}
# Where the bare secret would not be valid.
VALUES = {
    "patch": f"--- /dev/null\n+++ b/n.txt\n@@ -0,0 +1 @@\n+{SECRET}\n",
    **for_each("website target_url url homepage", f"https://example.org/{SECRET}"),
    **for_each("content_base64 contentBase64", base64.b64encode(SECRET.encode()).decode()),
}
EDIT = {"edits": [{"old": "Line 7 of", "new": "Row 7 of"}]}
FILE = {"filename": "a.txt", "content": "new"}
OURS = {"path": "y.txt", "take": "ours"}
FIELD_KINDS = for_each("createProject updateProject", "Project") | for_each("createVersion updateVersion", "Version")
FIELD_KINDS |= for_each("logTime updateTimeEntry", "Entry")
# What else a call needs, by the argument, the tool, or both.
CALLS = {
    **for_each("content_base64 contentBase64 copy_from copyFrom local_path localPath", {"content": None}),
    "edits": EDIT | dict.fromkeys(["body", "content", "text", "description", "notes"]),
    "createProject": {"public": True},
    "create_repo": {"private": False},
    "create_org": {"visibility": "public"},
    "inputs": {"inputs": {"note": "new"}},
    **{(tool, "customFields"): {"customFields": {f"{kind} string": "new"}} for tool, kind in FIELD_KINDS.items()},
    ("resolve_pull_request_conflicts", "files.content"): {"files": [{"path": "x.txt"}, OURS]},
    ("resolve_pull_request_conflicts", "files.hunks.text"): {"files": [{"path": "x.txt"}, OURS]},
    "files.edits.new": {"files": [{"operation": "edit", "path": "a.txt", **EDIT}]},
    "files.edits.old": {"files": [{"operation": "edit", "path": "a.txt", **EDIT}]},
    ("modify_files", "files.content_base64"): {"files": [{"operation": "create", "path": "new.txt"}]},
    **{(tool, "files"): {"files": [FILE]} for tool in ("createIssue", "updateIssue")},
    **{(tool, "files.contentBase64"): {"files": [{"filename": "a.txt"}]} for tool in ("createIssue", "updateIssue")},
    ("create_pull_review", "comments"): {"comments": [{"path": "a.txt", "line": 1, "body": "new"}]},
}


@pytest.fixture(scope="module")
def forgejo_world(forgejo_world, gitea):
    """The shared world, public while this module runs."""
    home = f"/repos/{forgejo_world.values['org'][0]}/{forgejo_world.home}"
    gitea.admin.api("PATCH", home, {"private": False})
    yield replace(forgejo_world, answers={})
    gitea.admin.api("PATCH", home, {"private": True})


@pytest.fixture(scope="module")
def redmine_world(redmine_world, redmine):
    redmine.admin.api("PUT", f"/projects/{redmine_world.home}", {"project": {"is_public": True}})
    project = redmine.admin.api("GET", f"/projects/{redmine_world.home}")["project"]
    fields = {"customFields": [{f"Size {project['id']}": "new"}]}
    yield replace(redmine_world, answers={}, values=redmine_world.values | fields)
    redmine.admin.api("PUT", f"/projects/{redmine_world.home}", {"project": {"is_public": False}})


def text_arguments(schema, path=()):
    """The path of each text that is no fixed choice. In a free-form object, "*" stands for any name."""
    schema = schema.get("items", schema)
    if schema["type"] == "object" and "properties" not in schema:
        yield (*path, "*")
    elif schema["type"] == "object":
        for name, member in schema["properties"].items():
            yield from text_arguments(member, (*path, name))
    elif schema["type"] == "string" and "enum" not in schema:
        yield path


def with_secret(schema, given, path):
    if "items" in schema:
        first, *rest = given or [None]
        return [with_secret(schema["items"], first, path), *rest]
    if not path:
        return SECRET
    name, given = path[0], given or {}
    if name == "*":
        return {next(iter(given), "any"): SECRET}
    return given | {name: VALUES.get(name) or with_secret(schema["properties"][name], given.get(name), path[1:])}


def call_with_secret(world, tool, path):
    name = ".".join(path)
    call = world.call_of(tool)
    if path[0] == "customFields":
        call["customFields"] = world.values["customFields"][0]
    for key in (path[0], name, tool.name, (tool.name, path[0]), (tool.name, name)):
        call |= CALLS.get(key, {})
    call = with_secret(tool.input_schema, call, path)
    if (tool.name, name) == ("replace_in_files", "pattern"):  # which goes into the commit's message
        call["pattern"] += "|Line 7"
    return {name: value for name, value in call.items() if value is not None}


@pytest.mark.parametrize("tool", WRITES, ids=lambda tool: tool.name)
async def test_each_text_is_held_or_only_picks_something(connect, front, world, tool):
    other = "redmine" if world.backend == "forge" else "forge"
    agent = await connect(**world.credentials(front, tool), **{other: (front.url, SECRET)})
    faults = {}
    for path in text_arguments(tool.input_schema):
        name, call = ".".join(path), call_with_secret(world, tool, path)
        front.requests.clear()
        result = await agent.client.call_tool(tool.name, call)
        skip_if_unsupported(result)
        text = result.content[0].text
        writes = [request for request in front.requests if is_write(request) and PROBE not in request.body]
        is_sent = any(SECRET in f"{unquote(request.target)} {request.body}".lower() for request in writes)
        if tool.name in NOT_PUBLIC:
            is_right = not text.startswith("held")
        elif is_free_text(tool, call):
            is_right = text.startswith("held") and "It holds a credential" in text and not writes
        else:  # it must name something that exists, so no other text gets through
            is_right = not text.startswith("held") and not is_sent
        if not is_right:
            faults[name] = f"{'sent' if is_sent else 'not sent'}: {text}"
    assert not faults


def is_free_text(tool, call):
    try:
        values = parse_arguments(tool.parameters, call)
    except InvalidInput:  # such as a date
        return False
    return any(SECRET in text.lower() for text in free_texts(tool.name, values, tool.input_schema).values())
