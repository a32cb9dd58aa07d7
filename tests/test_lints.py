"""The lints refuse the mistakes that the manual says they refuse."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
START = """from forgehand.core.writes import Write
from forgehand.forgejo.client import Repo
from forgehand.forgejo.records import RawIssue


async def mistaken(repo: Repo, write: Write) -> None:
"""
FOR_MYPY = {
    'assert (await repo.get(RawIssue, "issues", 1)).is_lokced': "attr-defined",
    'assert (await repo.get(RawIssue, "issues", 1))["is_locked"]': "index",
    'repo.write("PUT", "topics")': "unused-awaitable",
    "await write": "misc",
    'await repo.http.send("PUT", "/topics")': "attr-defined",
}


def lint(tool, *arguments, folder=ROOT):
    return subprocess.run(
        [Path(sys.executable).with_name(tool), *arguments], cwd=folder, capture_output=True, text=True
    )


def test_mypy_refuses_a_misspelt_field_and_a_write_that_is_not_verified(tmp_path):
    (file := tmp_path / "mistaken.py").write_text(START + "".join(f"    {line}\n" for line in FOR_MYPY))
    said = lint("mypy", "--platform=linux", "--cache-dir=.mypy_cache/linux", file).stdout.splitlines()
    for number, code in enumerate(FOR_MYPY.values(), START.count("\n") + 1):
        assert [line for line in said if f":{number}: error" in line and line.endswith(f"[{code}]")], (number, said)


def test_the_other_lints_refuse_the_ways_round_that(tmp_path):
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    package = shutil.copytree(ROOT / "src/forgehand", tmp_path / "forgehand")
    imports = "import forgehand.core.http.changing\nimport forgehand.forgejo.tools.issues.reading\n"
    (file := package / "forgejo/tools/mistaken.py").write_text(f"{imports}{START}    await write._send()\n")
    assert "SLF001" in lint("ruff", "check", file, folder=tmp_path).stdout
    said = " ".join(lint("lint-imports", folder=tmp_path).stdout.split())
    assert "passes the gate BROKEN" in said and "Areas do not import one another BROKEN" in said
