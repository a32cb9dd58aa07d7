import asyncio
import json
import random
import re
import subprocess

import pytest

from tests.support.agent import next_call
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 5\n"
WORDS = ["alpha", "Beta", "gamma(1)", "", "a.b", "déjà", "\tx = 12"]
PICK = random.Random(1)
FILES = {
    **{f"src/{n}.py": "\n".join(" ".join(PICK.sample(WORDS, n % 3)) for _ in range(90)) for n in range(6)},
    "src/empty.py": "",
    "odd/crlf.txt": "one\r\nneedle\r\n",
    "odd/bom.txt": "\ufeffneedle\n",
    "odd/wide.txt": "one\r\nneedle\r\n".encode("utf-16"),
    "odd/latin.txt": "needle\nLe café est très apprécié à Noël, même en été.\n".encode("cp1252"),
    "odd/converted.bat": "needle\n",
    "odd/two\nlines.txt": "needle",
    "long.js": "é" * 5000 + "pin" + "b" * 5000,
    "noise.txt": "\n".join("".join(PICK.choices("ab", k=2000)) for _ in range(600)),
    "out/image.bin": b"\0needle",
    "out/ignored.txt": "needle\n",
    "out/lfs.dat": POINTER,
    "out/huge.txt": "needle\n" * 1_500_000,
    "out/version.txt": "$Format:%H$\n",
    ".gitattributes": "ignored.txt export-ignore\nversion.txt export-subst\n*.bat text eol=crlf\n",
}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    return tmp_path_factory.mktemp("code") / "clone"


@pytest.fixture(scope="module")
def code(developer, checkout):
    def prepare(folder, git):
        for path, data in FILES.items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_bytes(data.encode() if isinstance(data, str) else data)
        (folder / "odd/link").symlink_to("crlf.txt")
        git("add", ".")
        git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},out/module")

    repo = SeededRepo.create(developer, {"README.md": "# Sample\n"})
    repo.push(checkout, prepare)
    return repo


@pytest.fixture
async def without_git(connect, gitea, developer):
    return await connect(forge=(gitea.url, developer.token), git="none")


async def walked(agent, **arguments):
    """Every line of every page, as `git grep -n` prints it."""
    lines = []
    while True:
        page = await agent.json("search_code", **arguments)
        for file in page["matches"].split("\n\n"):
            path, *found = file.split("\n")
            lines += [path + re.match(r"\d+(.)", line)[1] + line for line in found]
        if "matches_truncated" not in page:
            return lines
        _, arguments = next_call(page["matches_truncated"])


async def test_walking_the_pages_gives_what_git_grep_gives(connect, gitea, developer, code, checkout):
    agent = await connect(forge=(gitea.url, developer.token), max_reply_bytes=3500)
    for pattern, options, flags in [
        ("gamma(1)", {"literal": True}, ["-F"]),
        ("^beta|12$", {"ignore_case": True, "limit": 17}, ["-Ei"]),
        ("^$", {"limit": 1000}, ["-E"]),
        ("a[^x]*B", {"context": 2, "limit": 7}, ["-E", "-C2"]),
        ("déjà", {"context": 10}, ["-F", "-C10"]),
    ]:
        command = ["git", "grep", "-n", *flags, "-e", pattern, "--", "src"]
        printed = subprocess.run(command, cwd=checkout, capture_output=True, check=True, text=True).stdout
        # git takes the end of a file for one more empty line.
        expected = [line for line in printed.splitlines() if line != "--" and not _past_the_end(line)]
        assert await walked(agent, **code.address, pattern=pattern, glob="src/", **options) == expected, pattern


def _past_the_end(line):
    path, number = re.match(r"(.*?\.py).(\d+)", line).groups()
    return int(number) > len(FILES[path].splitlines())


async def test_no_encoding_or_line_end_hides_a_match(agent, code):
    found = await agent.json("search_code", **code.address, pattern=r"\Aneedle$", glob="odd/")
    assert found == {
        "commit_sha": code.head(),
        "total": 6,
        "matches": "odd/bom.txt\n1:needle\n\nodd/converted.bat\n1:needle\n\nodd/crlf.txt\n2:needle\n\n"
        'odd/latin.txt\n1:needle\n\n"odd/two\\nlines.txt"\n1:needle\n\nodd/wide.txt\n2:needle',
    }
    found = await agent.json("search_code", **code.address, pattern="CAFÉ", glob="odd/", ignore_case=True)
    assert "2:Le café" in found["matches"] and found["note"] == "encoding guessed: odd/latin.txt"


async def test_git_finds_what_an_archive_leaves_out(agent, code):
    found = await agent.json("search_code", **code.address, pattern="needle|Format", glob="out/")
    assert found["matches"] == "out/ignored.txt\n1:needle\n\nout/version.txt\n1:$Format:%H$"
    assert re.findall(r"not searched, ([^:]+)", found["note"]) == ["over 10 MB", "binary", "in LFS", "submodule"]


async def test_a_new_commit_costs_only_its_changes(connect, proxy, gitea, developer):
    repo, front, sizes = SeededRepo.create(developer, {"noise.txt": FILES["noise.txt"]}), proxy(gitea.url), []

    def measured(request):
        sizes.append(len((answer := request.forward()).body))
        return answer

    front.on("POST", "git-upload-pack", measured)
    agent = await connect(forge=(front.url, developer.token))
    assert (await agent.json("search_code", **repo.address, pattern="needle"))["total"] == 0
    first = sum(sizes)
    repo.commit({"a.txt": "needle\n"})
    assert (await agent.json("search_code", **repo.address, pattern="needle"))["total"] == 1
    assert 0 < sum(sizes) - first < first / 50 and not [r for r in front.requests if "/archive/" in r.path]


async def test_an_owners_repositories_are_searched_together(connect, gitea):
    owner = gitea.add_user("many-repos")
    for name, files in {"a": {"x.txt": "pin\npin\n"}, "B": {"y.txt": "pin\n", "z.txt": "no\n"}, "empty": None}.items():
        SeededRepo.create(owner, files, name=name)
    SeededRepo.create(owner, {"big.txt": "pin\n" * 300_000}, name="large")
    agent = await connect(forge=(gitea.url, owner.token), extract_unpacked_mb=1)
    found = await agent.json("search_code", owner="many-repos", pattern="pin", files_only=True)
    assert (found["matches"], found["total"]) == ("a:x.txt\nB:y.txt", 2)
    assert "2 of 3 repositories; skipped large: many-repos/large holds 1.2 MB" in found["note"]
    lines = await walked(agent, owner="many-repos", pattern="pin", limit=2)
    assert lines == ["a:x.txt:1:pin", "a:x.txt:2:pin", "B:y.txt:1:pin"]
    confined = await connect(forge=(gitea.url, owner.token), allow="many-repos/b")
    assert await walked(confined, owner="many-repos", pattern="pin") == ["B:y.txt:1:pin"]


async def test_what_was_not_searched_is_told(without_git, code):
    agent = without_git
    found = await agent.json("search_code", **code.address, pattern="needle", glob="out/")
    assert found["total"] == 0
    assert set(found["note"].split("; ")) == {
        "not searched, over 10 MB: out/huge.txt",
        "not searched, export-ignore: out/ignored.txt",
        "not searched, binary: out/image.bin",
        "not searched, in LFS: out/lfs.dat",
        "not searched, submodule: out/module",
        "searched as the archive rewrote them (export-subst, ident): out/version.txt",
    }
    assert "glob matches no text file" in await agent.text("search_code", **code.address, pattern="a", glob="*.rs")
    assert "searched alone" in await agent.text("search_code", **code.address, pattern=r"one\nneedle")


async def test_a_long_line_is_shown_around_its_match(agent, code):
    found = await agent.json("search_code", **code.address, pattern="pin")
    assert found["matches"] == f"long.js\n1:[… 4900 characters]{'é' * 100}pin{'b' * 197}[… 4803 characters]"


async def test_bad_input_names_its_cause(agent, code):
    for arguments, cause in [
        ({"pattern": "gamma("}, "literal=true"),
        ({"pattern": "(?<=a)b"}, "no lookaround"),
        ({"pattern": "a\nb"}, "one line"),
        ({"pattern": "a" * 2001}, "2,000 characters"),
        ({"pattern": r"\pL{200}x", "glob": "long.js"}, "very long lines of long.js"),
        ({"pattern": "a", "ref": "nope"}, "no branch, tag or commit 'nope'"),
    ]:
        assert cause in await agent.error("search_code", **code.address, **arguments)


async def test_a_costly_pattern_is_stopped_and_holds_up_no_other_call(connect, gitea, developer, code):
    agent = await connect(forge=(gitea.url, developer.token), timeout=3)
    assert (await agent.json("search_code", **code.address, pattern="((a|b)+)+c", glob="noise.txt"))["total"] == 0
    costly = "|".join(f"a[ab]{{{900 + n}}}{n}" for n in range(9)) + "|b[ab]{999}a[ab]{800}c"
    slow = asyncio.create_task(agent.error("search_code", **code.address, pattern=costly))
    for _ in range(3):
        assert "long.js" in await agent.text("search_code", **code.address, pattern="pin")
    assert not slow.done()
    assert "took over 3 s" in await slow


async def test_the_archive_is_fetched_once_and_never_served_stale(without_git, repo, sent):
    agent = without_git
    repo.commit({"a.txt": "old\nold\n"})
    calls = (agent.text("search_code", **repo.address, pattern="old", limit=1) for _ in range(5))
    first, *_ = await asyncio.gather(*calls)
    assert sum("/archive/" in request.url.path for request in sent) == 1
    repo.commit({"a.txt": "new\n"})
    assert (await agent.json("search_code", **repo.address, pattern="old"))["total"] == 0
    tool, arguments = next_call(first)
    assert (await agent.json(tool, **arguments))["matches"] == "a.txt\n2:old"


async def test_access_is_checked_on_every_call(connect, gitea, repo, reviewer):
    agent = await connect(forge=(gitea.url, reviewer.token))
    call = {**repo.address, "pattern": "Sample", "ref": repo.head()}
    repo.share(reviewer, "read")
    assert "1:# Sample" in await agent.text("search_code", **call)
    repo.api("DELETE", f"/collaborators/{reviewer.login}")
    assert "not found" in await agent.error("search_code", **call)


async def test_a_repository_past_a_limit_is_refused(connect, proxy, gitea, developer, code):
    front = proxy(gitea.url)
    agent = await connect(forge=(front.url, developer.token), extract_unpacked_mb=5, git="none")
    assert "over the limit of 5 MB" in await agent.error("search_code", **code.address, pattern="a")
    assert not [request for request in front.requests if "/archive/" in request.path]
    front.on("GET", "/archive/", Answer(body=bytes(2_000_000), cut_after=10))
    agent = await connect(forge=(front.url, developer.token), max_download_mb=1, git="none")
    assert "--max-download-mb" in await agent.error("search_code", **code.address, pattern="a")


async def test_a_damaged_archive_is_an_error_and_is_not_kept(connect, proxy, gitea, developer, repo):
    front = proxy(gitea.url)
    agent = await connect(forge=(front.url, developer.token), git="none")
    for fault in (Answer(body=b"<html>Log in</html>"), lambda request: Answer(body=request.forward().body[:-6])):
        front.on("GET", "/archive/", fault, times=1)
        assert "damaged" in await agent.error("search_code", **repo.address, pattern="Sample")
    assert "1:# Sample" in await agent.text("search_code", **repo.address, pattern="Sample")


async def test_an_archive_without_a_wrapping_folder(connect, proxy, gitea, developer, code, checkout):
    front = proxy(gitea.url)
    front.on(
        "GET", "/archive/", Answer(body=subprocess.check_output(["git", "archive", "--format=tgz", "@"], cwd=checkout))
    )
    agent = await connect(forge=(front.url, developer.token), git="none")
    assert (await agent.json("search_code", **code.address, pattern="needle", glob="odd/"))["total"] == 6


async def test_one_line_is_found_changed_and_proposed_in_three_small_calls(agent, developer):
    lines = [f"def step_{n}(order): return order.total * {n}\n" for n in range(1000)]
    lines[612] = "RETRY_LIMIT = 3\n"
    repo = SeededRepo.create(developer, {"src/big.py": "".join(lines)} | {f"src/m{n}.py": lines[n] for n in range(20)})
    edits = [{"old": "RETRY_LIMIT = 3", "new": "RETRY_LIMIT = 5"}]
    calls = {
        "search_code": {"pattern": "RETRY_LIMIT"},
        "edit_file": {"filepath": "src/big.py", "edits": edits, "new_branch": "retry", "message": "Retry five times"},
        "create_pull_request": {"title": "Retry five times", "head": "retry"},
    }
    exchanged = []
    for tool, arguments in calls.items():
        arguments = repo.address | arguments
        exchanged += [tool + json.dumps(arguments), await agent.text(tool, **arguments)]
    assert "src/big.py\n613:RETRY_LIMIT = 3\n" in exchanged[1]
    assert repo.read("src/big.py", "retry").decode() == "".join(lines).replace("LIMIT = 3", "LIMIT = 5")
    assert repo.api("GET", "/pulls/1")["head"]["ref"] == "retry"
    assert len("".join(exchanged).encode()) <= 1_400  # 600 tokens, at the 2.4 bytes each of text so full of shas
