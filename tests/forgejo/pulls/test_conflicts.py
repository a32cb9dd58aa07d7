import pytest

from tests.gitstore.scenes import pointer
from tests.support.clones import Clone
from tests.support.forge import SeededRepo
from tests.support.runner import eventually

LINES = "".join(f"line {number}\n" for number in range(1, 31))


def changed(**lines):
    text = LINES
    for name, new in lines.items():
        text = text.replace(f"line {name[1:]}\n", f"{new}\n")
    return text


@pytest.fixture
def clone(developer, tmp_path):
    return Clone.start(SeededRepo.create(developer), tmp_path / "clone")


def diverged(clone, start, ours, theirs):
    clone.commit(start)
    clone.git("checkout", "-b", "work")
    clone.commit(ours)
    clone.git("checkout", "main")
    clone.commit(theirs)
    clone.push("main", "work")
    clone.repo.api("POST", "/pulls", {"title": "Work", "head": "work", "base": "main"})
    return {**clone.repo.address, "index": 1}


@pytest.fixture
def pull(clone):
    ours, theirs = changed(n2="our 2", n12="clean", n20="our 20"), changed(n2="their 2", n20="their 20", n28="also")
    return diverged(clone, {"a.txt": LINES}, {"a.txt": ours}, {"a.txt": theirs})


async def test_a_conflict_is_resolved_and_merged_in_three_calls(agent, clone, pull):
    conflicts = await agent.json("get_pull_request_conflicts", **pull)
    (file,) = conflicts["files"]
    assert (file["path"], file["kind"], file["hunk_count"]) == ("a.txt", "content", 2)
    assert file["hunks"].startswith(
        "@@ hunk 1, at line 2 @@\nline 1\n<<<<<<< ours\nour 2\n||||||| ancestor\nline 2\n=======\ntheir 2\n"
        ">>>>>>> theirs\nline 3\nline 4\nline 5\n@@ hunk 2, at line 20 @@\nline 17\n"
    )
    files = [{"path": "a.txt", "hunks": [{"take": "theirs"}, {"text": "agreed"}]}]
    resolved = await agent.json("resolve_pull_request_conflicts", **pull, files=files, head_sha=conflicts["head_sha"])
    assert (await agent.json("merge_pull_request", **pull))["outcome"] == "merged"
    assert clone.repo.read("a.txt").decode() == changed(n2="their 2", n12="clean", n20="agreed", n28="also")
    assert clone.held("work") == resolved["commit"]["sha"]
    assert clone.git("log", "-1", "--format=%P", "FETCH_HEAD").split() == clone.git("rev-parse", "work", "main").split()


async def test_a_pull_that_cannot_merge_names_its_files_without_waiting(agent, clone, sent):
    start = {"old.txt": LINES, "gone.txt": "a\n"}
    theirs = {"old.txt": None, "new.txt": changed(n2="theirs"), "gone.txt": None}
    pull = diverged(clone, start, {"old.txt": changed(n2="ours"), "gone.txt": "b\n"}, theirs)
    eventually(lambda: not clone.repo.api("GET", "/pulls/1")["mergeable"])
    cause = "it conflicts with the base branch in gone.txt, new.txt"
    assert cause in await agent.text("get_pull_request_by_index", **pull)
    error = await agent.error("merge_pull_request", **pull)
    assert cause in error and "checking" not in error and "later" not in error
    assert [request.method for request in sent].count("POST") == 1


async def test_nothing_is_stored_while_a_conflict_or_a_marker_is_left(agent, clone, pull):
    for files, cause in [
        ([], "A conflict is left in a.txt"),
        ([{"path": "b.txt", "take": "ours"}], "does not conflict"),
        ([{"path": "a.txt"}], "exactly one"),
        ([{"path": "a.txt", "hunks": [{"take": "ours"}]}], "has 2 hunks, not 1"),
        ([{"path": "a.txt", "hunks": [{"take": "ours"}, {}]}], "either take or text"),
        ([{"path": "a.txt", "hunks": [{"take": "ours"}, {"text": "a\n=======\nb"}]}], "still has the marker"),
        ([{"path": "a.txt", "content": "<<<<<<< ours\na\n"}], "still has the marker"),
    ]:
        assert cause in await agent.error("resolve_pull_request_conflicts", **pull, files=files)
    assert clone.held("work") == clone.git("rev-parse", "work")


async def test_choices_are_not_applied_to_hunks_that_were_never_read(connect, agent, gitea, developer, clone, pull):
    read, files = await agent.json("get_pull_request_conflicts", **pull), [{"path": "a.txt", "take": "ours"}]
    await agent.text("get_pull_request_conflicts", **pull)
    clone.repo.commit({"a.txt": changed(n2="their new 2", n20="their 20")})
    assert "changed since it was read" in await agent.error("resolve_pull_request_conflicts", **pull, files=files)
    other = await connect(forge=(gitea.url, developer.token))
    assert "main is at" in await other.error(
        "resolve_pull_request_conflicts", **pull, files=files, base_sha=read["base_sha"]
    )


async def test_a_push_that_races_the_resolution_is_kept(connect, proxy, gitea, developer, clone, pull):
    front, raced = proxy(gitea.url), []

    def race(request):
        raced.append(clone.repo.commit({"b.txt": "b\n"}, branch="work"))
        return request.forward()

    front.on("POST", "receive-pack", race, times=1)
    agent = await connect(forge=(front.url, developer.token))
    error = await agent.error("resolve_pull_request_conflicts", **pull, files=[{"path": "a.txt", "take": "ours"}])
    assert "just pushed to work" in error and [clone.held("work")] == raced


async def test_each_kind_of_conflict_is_settled_byte_for_byte(agent, clone):
    def side(word):
        own = f"{word}\n<<<<<<< quoted\n=======\n"
        return {"dos.txt": f"a\r\n{word}\r\nb\r\n", "bare.txt": f"a\n{word}", "b.bin": f"\0{word}", "doc.md": own}

    ours, theirs = {"gone.txt": "changed\n", "both": "file\n"}, {"gone.txt": None, "both/x": "x\n"}
    pull = diverged(clone, side("old") | {"gone.txt": "a\n"}, side("ours") | ours, side("theirs") | theirs)
    found = {file["path"]: file for file in (await agent.json("get_pull_request_conflicts", **pull))["files"]}
    assert (found["gone.txt"]["kind"], found["gone.txt"]["missing_in"]) == ("modify/delete", "theirs")
    assert "<<<<<<<< ours\n" in found["doc.md"]["hunks"] and found["doc.md"]["hunk_count"] == 1
    choices = {
        "dos.txt": {"hunks": [{"text": "one\ntwo"}]},
        "bare.txt": {"take": "both"},
        "b.bin": {"take": "theirs"},
        "doc.md": {"take": "ours"},
        "gone.txt": {"take": "theirs"},
        next(path for path in found if path.startswith("both~")): {"take": "ours", "new_path": "both.txt"},
    }
    await agent.json("resolve_pull_request_conflicts", **pull, files=[{"path": p} | c for p, c in choices.items()])
    assert {path: clone.repo.read(path, "work").decode() for path in clone.repo.tree("work")} == {
        "dos.txt": "a\r\none\r\ntwo\r\nb\r\n",
        "bare.txt": "a\nours\ntheirs",
        "b.bin": "\0theirs",
        "doc.md": side("ours")["doc.md"],
        "both.txt": "file\n",
        "both/x": "x\n",
    }


async def test_two_appended_functions_stay_whole_and_a_twice_renamed_file_has_no_marker(agent, clone):
    def side(word, name):
        function = f"\nfunc {word}() {{\n\treturn\n}}\n"
        return {"a.go": f"package a\n{function}", "old.txt": None, name: changed(n9=word)}

    start = {"a.go": "package a\n", "old.txt": LINES}
    pull = diverged(clone, start, side("ours", "b.txt"), side("theirs", "c.txt"))
    found = {file["path"]: file for file in (await agent.json("get_pull_request_conflicts", **pull))["files"]}
    assert "<<<<<<< ours\nours\n||||||| ancestor\nline 9\n=======\ntheirs\n" in found["b.txt"]["hunks"]
    files = [{"path": path, "take": "both" if path == "a.go" else "ours"} for path in found]
    await agent.json("resolve_pull_request_conflicts", **pull, files=files)
    assert {path: clone.repo.read(path, "work").decode() for path in clone.repo.tree("work")} == {
        "a.go": "package a\n\nfunc ours() {\n\treturn\n}\n\nfunc theirs() {\n\treturn\n}\n",
        "b.txt": changed(n9="ours"),
    }


async def test_gitattributes_decide_how_files_merge_and_how_typed_text_is_stored(agent, clone):
    def side(word, **lines):
        in_lfs = {name: pointer(f"{name} {word}".encode()) for name in ("taken.psd", "typed.psd")}
        return in_lfs | {"lock": changed(**lines), "news": f"{word}\n", "run.bat": f"{word}\r\n"}

    rules = "*.psd filter=lfs diff=lfs merge=lfs -text\nlock -merge\nnews merge=union\n*.bat text eol=crlf\n"
    start = side("old") | {".gitattributes": rules}
    pull = diverged(clone, start, side("ours", n2="ours"), side("theirs", n28="theirs"))
    found = (await agent.json("get_pull_request_conflicts", **pull))["files"]
    counts = {file["path"]: file.get("hunk_count") for file in found}
    assert counts == {"lock": None, "run.bat": 1, "taken.psd": None, "typed.psd": None}

    files = [
        {"path": "lock", "take": "theirs"},
        {"path": "run.bat", "content": "one\r\ntwo\r\n"},
        {"path": "typed.psd", "content": "drawn anew"},
    ]
    both = [*files, {"path": "taken.psd", "take": "both"}]
    assert "taken.psd conflicts as a whole" in await agent.error("resolve_pull_request_conflicts", **pull, files=both)
    await agent.json("resolve_pull_request_conflicts", **pull, files=[*files, {"path": "taken.psd", "take": "ours"}])
    tip = clone.held("work")
    assert {path: clone.run("cat-file", "blob", f"{tip}:{path}").stdout for path in side("ours")} == {
        "lock": changed(n28="theirs").encode(),
        "news": b"ours\ntheirs\n",
        "run.bat": b"one\ntwo\n",
        "taken.psd": pointer(b"taken.psd ours"),
        "typed.psd": pointer(b"drawn anew"),
    }
    assert "drawn anew" in await agent.text("get_file_contents", **clone.repo.address, filepath="typed.psd", ref="work")


@pytest.mark.parametrize("update", ["merge", "rebase"])
async def test_a_re_review_shows_only_what_the_author_changed(connect, gitea, reviewer, clone, update):
    theirs = {"a.txt": changed(n28="from the base"), "base.txt": LINES}
    pull = diverged(clone, {"a.txt": LINES}, {"a.txt": changed(n2="first try")}, theirs)
    clone.repo.share(reviewer)
    agent = await connect(forge=(gitea.url, reviewer.token))
    assert "has not reviewed" in await agent.error("get_pull_request_diff", **pull, since="my_last_review")
    comments = [{"path": "a.txt", "line": 2, "body": "No"}]
    await agent.json("create_pull_review", **pull, event="REQUEST_CHANGES", body="Fix", comments=comments)
    reviewed = clone.git("rev-parse", "work")
    clone.git("checkout", "work")
    clone.git(update, "main")
    head = clone.commit({"a.txt": changed(n2="second try", n3="and this", n28="from the base")})
    clone.push("work")
    eventually(lambda: clone.repo.api("GET", "/pulls/1")["head"]["sha"] == head)
    for since in ("my_last_review", reviewed[:8]):
        diff = (await agent.json("get_pull_request_diff", **pull, since=since))["diff"]
        assert [line for line in diff.splitlines()[4:] if line[0] in "+-"] == [
            "-first try",
            "-line 3",
            "+second try",
            "+and this",
        ]
    (review,) = await agent.walk("list_pull_reviews", **pull)
    assert review["commit"] == reviewed[:10]
    assert (review["comments"][0]["code"], review["comments"][0]["outdated"]) == ("first try", True)
