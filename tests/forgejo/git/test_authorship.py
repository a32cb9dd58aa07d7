"""Who wrote what, in a history with merges that write lines, a reformatting and a .mailmap. git is the judge."""

import re

import pytest

from tests.support.clones import Clone
from tests.support.forge import SeededRepo

APP = "größe/app.py"
MAILMAP = "# People\r\nJane Doe <jane@example.org> <JD@example.org>\r\nDev Eloper <dev@example.org> <{}>\r\n"


def lines(name, **changed):
    return "".join(changed.get(f"n{number}", f"{name} line {number}") + "\n" for number in range(20))


@pytest.fixture(scope="module")
def clone(developer, tmp_path_factory):
    """Each commit's subject is also a tag."""
    clone = Clone.start(SeededRepo.create(developer), tmp_path_factory.mktemp("authorship"))

    def commit(subject, files, *options, author="Seed"):
        clone.commit(files, subject, *options, author=author)
        clone.git("tag", subject)

    def edit(subject, path, old, new, **options):
        commit(subject, {path: (clone.folder / path).read_text().replace(f"{old}\n", f"{new}\n")}, **options)

    def on(branch, start="main"):
        clone.git("checkout", "-B", branch, start)

    def merge(*branches):
        clone.git("checkout", "main")
        clone.run("merge", "--no-ff", "--no-commit", *branches)

    def both_edit(name, path, ours, theirs):
        on("side")
        edit(f"{name}-theirs", path, *theirs)
        on("main")
        edit(f"{name}-ours", path, *ours)
        merge("side")

    commit("start", {"old.py": lines("a"), "b.txt": lines("b"), "c.txt": lines("c")}, author="jd")
    both_edit("clean", "old.py", ("a line 1", "shared = 1"), ("a line 9", "shared = 9"))
    commit("clean", {})
    both_edit("conflict", "old.py", ("a line 3", "limit = 1"), ("a line 3", "limit = 2"))
    commit("conflict", {"old.py": lines("a", n1="shared = 1", n9="shared = 9", n3="limit = 3")}, author="jd")

    on("side")
    edit("before-move", "old.py", "a line 15", "moved along")
    on("main")
    commit("move", {"old.py": None, APP: (clone.folder / "old.py").read_text()})
    merge("side")
    commit("across-move", {})

    both_edit("evil", "b.txt", ("b line 1", "one"), ("b line 9", "nine"))
    edit("evil", APP, "a line 12", "sneaked in")
    commit("reuse", {"old.py": lines("other")})
    both_edit("drop", "old.py", ("other line 3", "kept"), ("other line 3", "dropped"))
    commit("drop", {"old.py": lines("other", n3="kept")})

    for arm in ("left", "right"):
        on(arm)
        commit(f"{arm}-arm", {f"{arm}.txt": "armed\n"})
    merge("left", "right")
    edit("octopus", APP, "a line 17", "tentacle")
    both_edit("renaming", "b.txt", ("b line 3", "three"), ("b line 12", "twelve"))
    commit("renaming", {"c.txt": None, "d.txt": lines("c")})

    account = f"--author=dev <{developer.api('GET', '/user')['email']}>"
    commit("by-account", {"e.txt": "e\n"}, account)
    edit("format", APP, "a line 5", "a line  5", author="Formatter")
    edit("format-again", APP, "a line 7", "a line  7", author="Formatter")
    first, second = clone.git("rev-parse", "format", "format-again").split()
    ignored = (
        f"\ufeff{first[:9]} black\r\n\r\n# {clone.git('rev-parse', 'evil')}\r\n{'1' * 40}\r\n {second.upper()} # x"
    )
    names = MAILMAP.format(developer.api("GET", "/user")["email"])
    commit("tidy", {".git-blame-ignore-revs": ignored, ".mailmap": names})
    clone.push("main", "--tags")
    return clone


@pytest.fixture
async def agent(connect, gitea, developer, clone):
    return await connect(forge=(gitea.url, developer.token), cache_dir=f"{clone.folder}-cache")


@pytest.mark.parametrize(
    ("filters", "merges"),
    [
        ({"path": APP}, {"conflict", "evil", "octopus"}),
        ({"path": APP, "author": "Jane"}, {"conflict"}),
        ({"path": "b.txt"}, set()),
        ({"touching": "limit = 3"}, {"conflict"}),
        ({"touching": "limit = 3", "path": APP}, {"conflict"}),
        ({"touching": "limit = 3\na line 4"}, {"conflict"}),
        ({"touching": "sneaked in", "path": "größe"}, {"evil"}),
        ({"touching": "sneaked in", "author": "Jane"}, set()),
        ({"touching": "a line 12"}, {"evil"}),
        ({"touching": "tentacle"}, {"octopus"}),
        ({"touching": "tentacle", "path": APP}, {"octopus"}),
        ({"touching": "dropped"}, {"drop"}),
        ({"touching": "a line 1"}, {"evil", "octopus"}),
        *(
            ({"touching": text}, set())
            for text in ("shared", "limit", "kept", "armed", "moved along", "a line 3", "-theirs")
        ),
    ],
    ids=lambda value: str(sorted(value) if isinstance(value, set) else value),
)
async def test_a_merge_is_listed_only_for_what_it_wrote(agent, clone, filters, merges):
    options = [f"-S{filters['touching']}"] if "touching" in filters else []
    if path := filters.get("path"):
        options += ["--follow", "--", path] if "." in path else ["--", path]
    wanted = merges | set(clone.git("log", "--format=%s", "main", *options).split())
    log = clone.git("log", "--format=%s", f"--author={filters.get('author', '')}", "main").split()
    for limit in (2, 100):
        rows = await agent.walk("list_commits", **clone.repo.address, **filters, limit=limit)
        assert [row["subject"] for row in rows] == [subject for subject in log if subject in wanted]


async def test_a_rename_that_a_merge_made_is_followed(agent, clone):
    at = {**clone.repo.address, "path": "d.txt"}
    assert [row["subject"] for row in await agent.walk("list_commits", **at)] == ["renaming", "start"]
    assert [row["subject"] for row in await agent.walk("list_commits", **at, touching="c line 4")] == ["start"]


async def test_blame_looks_past_the_listed_commits_and_maps_names(agent, clone):
    printed = clone.git("blame", "--line-porcelain", "--ignore-rev=format", "--ignore-rev=format-again", "main", APP)
    runs = await agent.walk("blame", **clone.repo.address, filepath=APP)
    blamed = [(run["sha"], run["author"]) for run in runs for _ in range(run["start_line"], run["end_line"] + 1)]
    assert blamed == re.findall(r"(?m)^(\w{40}) .*\nauthor (.*)", printed)
    assert {run["author"] for run in runs} == {"Jane Doe", "Seed"}
    earlier = await agent.walk("blame", **clone.repo.address, filepath=APP, ref="main~1")
    assert {run["author"] for run in earlier} == {"jd", "Seed", "Formatter"}


async def test_an_author_is_the_same_name_everywhere(agent, connect, gitea, developer, clone):
    at = clone.repo.address
    names = dict(line.split(" ", 1) for line in clone.git("log", "--format=%H %aN", "main").split("\n"))
    without_git = await connect(forge=(gitea.url, developer.token), git="none")
    for rows in (
        await agent.walk("list_commits", **at),
        await agent.walk("list_commits", **at, oldest_first=True),
        await without_git.walk("list_commits", **at, path="e.txt"),
        (await agent.json("compare_refs", **at, base="start", head="main"))["commits"],
        (await agent.json("list_merged_pulls", **at, base_ref="start", head_ref="main"))["direct_commits"],
    ):
        assert [row["author"] for row in rows] == [names[row["sha"]] for row in rows]
        assert "Dev Eloper" in [row["author"] for row in rows]
    author = (await agent.json("get_commit", **at, ref="by-account"))["author"]
    assert (author["name"], author["email"], author["login"]) == ("Dev Eloper", "dev@example.org", developer.login)
    for typed, subjects in {"jane doe": ["conflict", "start"], "jd@": [], "me": ["by-account"]}.items():
        assert [row["subject"] for row in await agent.walk("list_commits", **at, author=typed)] == subjects

    clone.push("renaming:refs/heads/release")
    index = clone.repo.api("POST", "/pulls", {"title": "All", "head": "main", "base": "release"})["number"]
    rows = await agent.walk("list_pull_request_commits", **at, index=index)
    assert [row["author"] for row in rows] == ["Seed", "Formatter", "Formatter", "Dev Eloper"]


async def test_a_merge_shows_what_it_brought_into_its_branch(agent, clone):
    for merge in ("clean", "conflict", "evil", "octopus", "drop"):
        counts = re.findall(r"(\d+)\t(\d+)\t(.*)", clone.git("diff", "--numstat", f"{merge}^", merge))
        commit = await agent.json("get_commit", **clone.repo.address, ref=merge)
        assert commit["additions"] == sum(int(added) for added, _, _ in counts), merge
        assert commit["deletions"] == sum(int(removed) for _, removed, _ in counts), merge
        assert [file["path"] for file in commit.get("files", [])] == sorted(path for _, _, path in counts), merge
        diff = (await agent.json("get_commit_diff", **clone.repo.address, ref=merge)).get("diff", "")
        assert diff.count("diff --git") == len(counts), merge


async def test_a_ref_may_count_back(agent, clone):
    at, short = clone.repo.address, clone.git("rev-parse", "--short=7", "main")
    for ref in ("main~1", "HEAD^", "@~", "conflict^2", f"{short}~3", "octopus^3^", "refs/heads/main^0", "evil^{}"):
        assert (await agent.json("get_commit", **at, ref=ref))["sha"] == clone.git("rev-parse", ref), ref
    for ref in ("main~99", "main^2"):
        assert "no such ancestor" in await agent.error("get_commit", **at, ref=ref)
    assert "no branch, tag or commit 'nope'" in await agent.error("get_commit", **at, ref="nope~1")

    ref, sha = "conflict^2", clone.git("rev-parse", "conflict^2")
    for tool, name, others in [
        ("get_file_contents", "ref", {"filepath": "old.py"}),
        ("get_files", "ref", {"filepaths": ["old.py"]}),
        ("read_repo_document", "ref", {"filepath": "old.py"}),
        ("list_directory", "ref", {}),
        ("get_repo_tree", "ref", {}),
        ("search_code", "ref", {"pattern": "limit"}),
        ("list_commits", "ref", {}),
        ("get_commit_diff", "ref", {}),
        ("get_commit_statuses", "ref", {}),
        ("get_ci_failures", "ref", {}),
        ("get_diff", "base", {"head": "main"}),
        ("compare_refs", "head", {"base": "start"}),
        ("list_merged_pulls", "head_ref", {"base_ref": "start"}),
    ]:
        by_ref = await agent.json(tool, **at, **others, **{name: ref})
        assert by_ref == await agent.json(tool, **at, **others, **{name: sha}), tool
    await agent.json("create_branch", **at, new_branch="back", ref=ref)
    assert clone.held("back") == sha
    assert "Pass a branch or a tag" in await agent.error("dispatch_workflow", **at, workflow="a.yml", ref="main~1")
