import pytest

from tests.support.clones import Clone
from tests.support.forge import SeededRepo

BODY = "".join(f"line {number}\n" for number in range(1, 11))


@pytest.fixture(scope="module")
def clone(developer, tmp_path_factory):
    clone = Clone.start(SeededRepo.create(developer), tmp_path_factory.mktemp("log"))
    steps = [
        ({"old.py": BODY, "b.bin": b"\0\1\2"}, "Start", "Developer"),
        ({"old.py": BODY + "LIMIT = 3\n"}, "Größe: add the retry limit", "Other"),
        ({"old.py": None, "src/new.py": BODY + "LIMIT = 3\n"}, "Move it", "Developer"),
        ({"src/new.py": BODY + "--all\n"}, "Drop the limit (a.b)", "Other"),
    ]
    with pytest.MonkeyPatch.context() as patch:
        for day, (files, message, author) in enumerate(steps, 1):
            for role in ("AUTHOR", "COMMITTER"):
                patch.setenv(f"GIT_{role}_DATE", f"2024-03-0{day}T12:00:00Z")
            clone.commit(files, message, author=author)
    clone.push("main")
    return clone


@pytest.mark.parametrize(
    ("filters", "days"),
    [
        ({"path": "src/new.py"}, [4, 3, 2, 1]),
        ({"path": "src"}, [4, 3]),
        ({"path": "src/new.py", "author": "OTHER"}, [4, 2]),
        ({"path": "src/new.py", "author": "nobody"}, []),
        ({"path": "src/new.py", "touching": "LIMIT", "oldest_first": True}, [2, 4]),
        ({"author": "me"}, [3, 1]),
        ({"since": "2 March 2024", "until": "2024-03-03"}, [3, 2]),
        ({"query": "LIMIT GRÖßE"}, [2]),
        ({"query": '"the limit"'}, [4]),
        ({"query": "(a.b)"}, [4]),
        ({"touching": "--all"}, [4]),
    ],
)
async def test_commits_are_found(agent, clone, filters, days):
    rows = await agent.walk("list_commits", **clone.repo.address, **filters, limit=1)
    assert [int(row["date"][8:10]) for row in rows] == days


async def test_blame_gives_runs_of_lines(agent, clone, gitea):
    at = {**clone.repo.address, "filepath": "src/new.py"}
    first, last = await agent.walk("blame", **at, start_line=9, end_line=99)
    assert (first["lines"], first["subject"], first["code"]) == ("9-10", "Start", "line 9\nline 10\n")
    assert (last["lines"], last["author"], last["date"], last["sha"]) == (
        "11",
        "Other",
        "2024-03-04",
        clone.repo.head(),
    )
    link = f"{gitea.url}/{clone.repo.owner}/{clone.repo.name}/blame/branch/main/src/new.py#L11"
    assert (await agent.json("open_link", link=link))["items"] == [last]
    for wrong, cause in [
        ({"start_line": 12}, "past the file's 11 lines"),
        ({"filepath": "src/new.pi"}, "Did you mean"),
        ({"filepath": "src"}, "is a dir"),
        ({"filepath": "b.bin"}, "binary"),
        ({"ref": "--output=x"}, "no branch, tag or commit"),
    ]:
        assert cause in await agent.error("blame", **at | wrong)


async def test_without_git_the_other_tools_work_and_the_lack_is_named(connect, gitea, developer, clone):
    agent = await connect(forge=(gitea.url, developer.token), git="/nowhere/git")
    page = await agent.json("list_commits", **clone.repo.address, path="src/new.py")
    assert len(page["items"]) == 2 and "Renames are not followed" in page["note"]
    assert "Install git 2.38" in await agent.error("blame", **clone.repo.address, filepath="src/new.py")
