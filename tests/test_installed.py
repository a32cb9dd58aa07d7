"""The package as users get it: outside the checkout, with the newest dependencies that it admits."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from tests.support.documents import pdf_of

CHECKOUT = Path(__file__).parent.parent


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, arguments)], check=True)


@pytest.fixture(params=["wheel", "git"])
def program(request, tmp_path):
    source = f"git+{CHECKOUT.as_uri()}"
    if request.param == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path, CHECKOUT)
        (source,) = tmp_path.glob("*.whl")
    uv("venv", "--python", sys.executable, tmp_path / "env")
    uv("pip", "install", "--python", tmp_path / "env", source)
    return tmp_path / "env/bin/forgehand"


async def test_it_serves_files_resources_and_attachments(program, tmp_path, gitea, developer, repo, redmine, project):
    upload = redmine.developer.upload("spec.pdf", pdf_of("The limit is 50"))
    fields = {"project_id": project["id"], "subject": "Installed", "uploads": [upload]}
    issue_id = redmine.developer.api("POST", "/issues", {"issue": fields})["issue"]["id"]
    environment = {
        "FORGEJO_URL": gitea.url,
        "FORGEJO_ACCESS_TOKEN": developer.token,
        "REDMINE_URL": redmine.url,
        "REDMINE_API_KEY": redmine.developer.key,
    }
    arguments = ["serve", "--format", "json", "--cache-dir", str(tmp_path / "cache")]

    async with Client(
        StdioServerParameters(command=str(program), args=arguments, env=environment, cwd=tmp_path)
    ) as mcp:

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
