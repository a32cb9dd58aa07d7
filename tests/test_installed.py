"""The package as users get it: outside the checkout, with the newest dependencies that it admits."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from forgehand import __version__
from forgehand.core.config.instances import BACKENDS
from tests.support.documents import pdf_of

CHECKOUT, BIN = Path(__file__).parent.parent, Path(sys.executable).parent


@pytest.fixture(params=["uvx wheel", "uvx git", "pipx wheel", "pipx git"])
def command(request, tmp_path):
    installer, kind = request.param.split()
    source = f"git+{CHECKOUT.as_uri()}"
    if kind == "wheel":
        run("uv", "build", "--wheel", "--out-dir", tmp_path, CHECKOUT)
        (source,) = tmp_path.glob("*.whl")
    if installer == "uvx":
        return [str(BIN / "uvx"), "--python", sys.executable, "--from", str(source), "forgehand"]
    folders = {f"PIPX_{name}": str(tmp_path / name) for name in ("HOME", "BIN_DIR", "MAN_DIR")}
    run("pipx", "install", "--python", sys.executable, source, **folders)
    return [str(tmp_path / "BIN_DIR/forgehand")]


def run(program, *arguments, **variables):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | variables
    environment.pop("PYTHONPATH", None)
    subprocess.run([BIN / program, *arguments], env=environment, check=True)


async def test_it_serves_files_resources_and_attachments(command, tmp_path, gitea, developer, repo, redmine, project):
    upload = redmine.developer.upload("spec.pdf", pdf_of("The limit is 50"))
    fields = {"project_id": project["id"], "subject": "Installed", "uploads": [upload]}
    issue_id = redmine.developer.api("POST", "/issues", {"issue": fields})["issue"]["id"]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
        "FORGEJO_URL": gitea.url,
        "FORGEJO_ACCESS_TOKEN": developer.token,
        "REDMINE_URL": redmine.url,
        "REDMINE_API_KEY": redmine.developer.key,
    }
    arguments = [*command[1:], "serve", "--format", "json", "--cache-dir", str(tmp_path / "cache")]

    async with Client(StdioServerParameters(command=command[0], args=arguments, env=environment, cwd=tmp_path)) as mcp:

        async def call(tool, **arguments):
            return json.loads((await mcp.call_tool(tool, arguments)).content[0].text)

        await call("edit_file", **repo.address, filepath="README.md", edits=[{"old": "Sample", "new": "Real"}])
        file = await call("get_file_contents", **repo.address, filepath="README.md")
        commit = json.loads((await mcp.read_resource(f"{repo.uri}/commit/{repo.head()}")).contents[0].text)
        (attachment,) = (await call("getIssue", issueId=issue_id))["attachments"]
        document = await call("getAttachment", issueId=issue_id, attachmentId=attachment["id"])

    assert file["content"].encode() == repo.read("README.md") == b"# Real\n"
    assert commit["message"].strip() == "Edit README.md"
    assert "The limit is 50" in document["parts"][0]["content"]


def test_the_registry_entry_and_the_bundle_name_this_version_and_its_variables():
    entry, bundle = (json.loads((CHECKOUT / f"packaging/{name}.json").read_text()) for name in ("server", "manifest"))
    (package,) = entry["packages"]
    assert entry["version"] == package["version"] == bundle["version"] == __version__
    variables = {name for backend in BACKENDS.values() for name in (backend.url_variable, backend.token_variable)}
    assert {one["name"] for one in package["environmentVariables"]} == variables
    assert set(bundle["server"]["mcp_config"]["env"]) == variables
