import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.forge import SeededRepo
from tests.support.proxy import Answer


@pytest.fixture(scope="module")
def fixed(developer, tmp_path_factory):
    """Every write to this one is refused, so its head never moves."""
    repo = SeededRepo.create(developer, {"a.txt": "one one\n", "docs/b.txt": "two\n"})

    def prepare(folder, git):
        (folder / "link").symlink_to("a.txt")
        git("add", "link")
        git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")

    repo.push(tmp_path_factory.mktemp("clone") / "repo", prepare)
    return repo


async def test_a_file_lives_and_dies_on_the_shas_that_writes_return(agent, repo):
    created = await agent.json("create_file", **repo.address, filepath="a/é b.txt", content="aGk=", message="Add")
    assert repo.read("a/é b.txt") == b"aGk="
    assert (created["size"], created["branch"], created["commit"]["sha"]) == (4, "main", repo.head())
    assert created["commit"]["url"].endswith(f"/{repo.name}/commit/{repo.head()}")
    commit = repo.api("GET", f"/git/commits/{repo.head()}")
    assert (commit["author"]["login"], commit["commit"]["message"]) == ("developer", "Add\n")

    arguments = {**repo.address, "filepath": "a/é b.txt"}
    updated = await agent.json("update_file", **arguments, content_base64="/wD+", sha=created["sha"])
    moved = await agent.json("update_file", **repo.address, filepath="c", from_path="a/é b.txt", sha=updated["sha"])
    assert (repo.read("c"), set(repo.tree())) == (b"\xff\x00\xfe", {"README.md", "c"})

    emptied = await agent.json("update_file", **repo.address, filepath="c", content="", sha=moved["sha"])
    same = await agent.json("update_file", **repo.address, filepath="c", content="", sha=emptied["sha"])
    assert (repo.read("c"), same["commit"]) == (b"", emptied["commit"])
    assert "no commit was made" in same["note"]

    await agent.json("delete_file", **repo.address, filepath="c", sha=emptied["sha"], new_branch="tidy/up")
    assert (set(repo.tree("tidy/up")), set(repo.tree())) == ({"README.md"}, {"README.md", "c"})


async def test_one_commit_keeps_every_byte_and_mode_that_it_was_not_asked_to_change(agent, developer, tmp_path):
    repo = SeededRepo.create(developer, {".gitattributes": "*.lfs filter=lfs diff=lfs merge=lfs -text\n"})
    large = b"0123456789abcde\n" * 700_000
    files = {"crlf": b"\xef\xbb\xbfa\r\nb\r\nc", "legacy": b"caf\xe9 = 1\n", "gone": b"x", "large": large + b"tail"}
    repo.commit({**files, "one.lfs": b"data 1", "two.lfs": b"data 2"})

    def prepare(folder, git):
        for name in ("run.sh", "old.sh"):
            (folder / name).write_text("echo 1\n")
            git("add", "--chmod=+x", name)

    repo.push(tmp_path / "clone", prepare)
    before = repo.head()
    one_to_two = [{"old": "1", "new": "2"}]
    changes = [
        {"operation": "edit", "path": "crlf", "edits": [{"old": "a\nb", "new": "a\nx\nb"}]},
        {"operation": "edit", "path": "large", "edits": [{"old": "tail", "new": ""}]},
        *({"operation": "edit", "path": path, "edits": one_to_two} for path in ("legacy", "run.sh", "one.lfs")),
        {"operation": "move", "path": "bin/new.sh", "from_path": "old.sh"},
        {"operation": "move", "path": "moved.lfs", "from_path": "two.lfs"},
        {"operation": "delete", "path": "gone", "sha": repo.tree()["gone"]["sha"]},
        {"operation": "create", "path": "fresh", "content": "", "sha": "", "from_path": None, "edits": []},
    ]
    result = await agent.json("modify_files", **repo.address, files=changes)

    expected = {"crlf": b"\xef\xbb\xbfa\r\nx\r\nb\r\nc", "legacy": b"caf\xe9 = 2\n", "large": large, "fresh": b""}
    expected |= {"run.sh": b"echo 2\n", "bin/new.sh": b"echo 1\n", "one.lfs": b"data 2", "moved.lfs": b"data 2"}
    tree = repo.tree()
    assert {path: repo.read(path) for path in tree if path != ".gitattributes"} == expected
    assert tree["run.sh"]["mode"] == tree["bin/new.sh"]["mode"] == "100755"
    assert {f["path"]: f["sha"] for f in result["files"] if "sha" in f} == {
        path: tree[path]["sha"] for path in expected
    }
    assert repo.api("GET", f"/git/commits/{repo.head()}")["parents"][0]["sha"] == before


POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 3\n"
CURRENT = object()


def create(path):
    return {"operation": "create", "path": path, "content": "x"}


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("create_file", {"filepath": "a.txt", "content": "x"}, "conflict: a.txt already exists"),
        ("create_file", {"filepath": "a.txt/x", "content": "x"}, "nothing can lie below it"),
        ("create_file", {"filepath": "n"}, "needs content"),
        ("create_file", {"filepath": "n", "content_base64": "not base64!"}, "is not base64"),
        ("create_file", {"filepath": ".GIT/x", "content": "x"}, "outside .git"),
        ("create_file", {"filepath": "-n", "content": "x"}, "starts with '-'"),
        ("create_file", {"filepath": "n", "content": "x", "branch": "nope"}, "has no branch nope"),
        ("create_file", {"filepath": "n", "content": "x", "new_branch": "a b"}, "not a valid branch"),
        ("create_file", {"filepath": "n", "content": "x", "new_branch": "main/x"}, "beside the branch main"),
        ("update_file", {"filepath": "a.txt", "content": "x", "sha": "a" * 40}, "conflict: a.txt has changed"),
        ("update_file", {"filepath": "a.txt", "sha": CURRENT}, "needs content"),
        ("update_file", {"filepath": "a.txt", "content": POINTER, "sha": CURRENT}, "LFS pointer"),
        ("update_file", {"filepath": "n", "from_path": "a.txt", "content": "", "sha": CURRENT}, "would empty"),
        ("update_file", {"filepath": "docs/b.txt", "from_path": "a.txt", "sha": CURRENT}, "already exists"),
        ("update_file", {"filepath": "n", "from_path": "link", "sha": CURRENT}, "is a symlink"),
        ("update_file", {"filepath": "vendor", "content": "x", "sha": CURRENT}, "is a submodule"),
        ("update_file", {"filepath": "n", "content": "x", "sha": "a" * 40}, "not found"),
        ("delete_file", {"filepath": "a.txt", "sha": "a" * 40}, "Read it again"),
        ("delete_file", {"filepath": "..", "sha": "a" * 40}, "without .."),
        ("delete_file", {"filepath": "docs", "sha": "a" * 40}, "is a directory"),
        ("edit_file", {"filepath": "a.txt", "edits": [{"old": "one", "new": "1"}]}, "more than once"),
        ("edit_file", {"filepath": "a.txt", "edits": [{"old": "two", "new": "2"}]}, "is not in a.txt"),
        ("edit_file", {"filepath": "a.txt", "edits": [{"old": "\n", "new": ""}], "sha": "a" * 40}, "has changed"),
        ("modify_files", {"files": []}, "1 to 5,000 files"),
        ("modify_files", {"files": [{"operation": "update", "path": "a.txt", "content": "x"}]}, "needs sha"),
        ("modify_files", {"files": [create("n"), create("./n")]}, "more than once"),
        ("modify_files", {"files": [create("n"), create("n/x")]}, "as a file and as the folder"),
        ("modify_files", {"files": [create("n") | {"from_path": "a.txt"}]}, "cannot take from_path"),
        ("modify_files", {"files": [create("n"), create("a.txt")]}, "already exists"),
    ],
)
async def test_a_write_that_would_lose_data_stores_nothing(agent, fixed, tool, arguments, cause):
    head = fixed.head()
    if arguments.get("sha") is CURRENT:
        arguments = {**arguments, "sha": fixed.tree()[arguments.get("from_path", arguments["filepath"])]["sha"]}
    assert cause in await agent.error(tool, **fixed.address, **arguments)
    assert [branch["commit"]["id"] for branch in fixed.api("GET", "/branches")] == [head]


async def test_each_kind_of_refusal_has_its_own_message(agent, connect, gitea, developer, reviewer, repo):
    async def refusal(caller=agent, **arguments):
        return await caller.error("create_file", **{**repo.address, "filepath": "n", "content": "x", **arguments})

    head = repo.head()
    repo.share(reviewer, "read")
    assert "may only read" in await refusal(await connect(forge=(gitea.url, reviewer.token)))
    reader = gitea.limited(developer, ["read:repository"])
    assert "lacks the scope write:repository" in await refusal(await connect(forge=(gitea.url, reader.token)))
    repo.api("POST", "/branches", {"new_branch_name": "open"})
    assert "open already exists" in await refusal(new_branch="open")
    for rule in ({"rule_name": "main"}, {"rule_name": "release/*"}):
        repo.api("POST", "/branch_protections", rule)
    repo.api("POST", "/branch_protections", {"rule_name": "open", "enable_push": True, "protected_file_patterns": "n"})
    assert "main is protected" in await refusal()
    assert "a protection rule may cover it" in await refusal(new_branch="release/1")
    assert "covers one of these files" in await refusal(branch="open")
    repo.api("PATCH", "", {"archived": True})
    assert "is archived" in await refusal()
    assert repo.head() == head
    repo.api("PATCH", "", {"name": f"{repo.name}-2"})
    assert f"renamed to developer/{repo.name}-2" in await refusal()


async def test_an_empty_sha256_repository_takes_its_first_file_but_no_update(agent, developer):
    repo = SeededRepo.create(developer, object_format_name="sha256")
    assert "not found" in await agent.error("update_file", **repo.address, filepath="a", content="x", sha="a" * 64)
    created = await agent.json("create_file", **repo.address, filepath="a", content="1")
    await agent.json("edit_file", **repo.address, filepath="a", edits=[{"old": "1", "new": "2"}], sha=created["sha"])
    assert (len(created["sha"]), repo.read("a")) == (64, b"2")


@pytest.mark.parametrize("status", [400, 409, 422])
async def test_a_sha_that_goes_stale_in_flight_is_a_conflict_in_every_dialect(
    connect, proxy, gitea, developer, repo, status
):
    def overtaken(request):
        repo.commit({"README.md": "theirs"})
        return Answer(status, request.forward().body)

    front = proxy(gitea.url)
    front.on("POST", "/contents", overtaken)
    agent = await connect(forge=(front.url, developer.token))
    sha = repo.tree()["README.md"]["sha"]
    error = await agent.error("update_file", **repo.address, filepath="README.md", content="ours", sha=sha)
    assert error.startswith("conflict: README.md has changed")
    assert repo.read("README.md") == b"theirs"


async def test_a_write_whose_answer_is_lost_is_looked_up_and_never_resent(connect, proxy, gitea, developer, repo):
    front = proxy(gitea.url)
    agent = await connect(forge=(front.url, developer.token))
    appended = {**repo.address, "filepath": "README.md", "edits": [{"old": "Sample", "new": "Sample!"}]}
    for ending in (None, Answer(500), Answer(504, b"<html>")):
        front.on("POST", "/contents", lambda request, ending=ending: request.forward() and ending)
        assert (await agent.json("edit_file", **appended))["commit"]["sha"] == repo.head()
    front.on("POST", "/contents", lambda request: None)
    assert (await agent.error("edit_file", **appended)).startswith("outcome unknown")
    assert repo.read("README.md") == b"# Sample!!!\n"


NAMES = st.text(st.characters(exclude_categories=("Cc", "Cs"), exclude_characters="/"), min_size=1, max_size=12)
PATHS = st.lists(NAMES.filter(lambda name: name.lower() not in (".", "..", ".git")), min_size=1, max_size=3).map(
    "/".join
)
LEGAL_PATHS = PATHS.filter(lambda path: path == path.strip() and path[0] not in "-:")


@settings(max_examples=6)
@given(st.lists(st.tuples(LEGAL_PATHS, st.text() | st.binary(min_size=1)), min_size=12, max_size=12))
async def test_what_is_written_is_what_is_read(agent, developer, files):
    repo = SeededRepo.create(developer)
    # A numbered first name keeps two paths from naming one file.
    files = {
        path.replace("/", f"{n}/", 1) if "/" in path else f"{path}{n}": data for n, (path, data) in enumerate(files, 10)
    }
    changes = [
        {"operation": "create", "path": path}
        | ({"content": data} if isinstance(data, str) else {"content_base64": base64.b64encode(data).decode()})
        for path, data in files.items()
    ]
    await agent.json("modify_files", **repo.address, files=changes)
    assert set(repo.tree()) == set(files)
    for path, data in files.items():
        is_text = isinstance(data, str)
        file = await agent.json("get_file_contents", **repo.address, filepath=path, as_base64=not is_text)
        assert (file.get("content", "") if is_text else base64.b64decode(file.get("content_base64", ""))) == data
