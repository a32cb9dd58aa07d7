import base64

import pytest

from forgehand.forgejo.domain.files import trees
from tests.support.agent import next_call
from tests.support.documents import docx_of, pdf_of, zip_of
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
LONG = "".join(f"line {number} é\r\n" for number in range(1, 601)) + "x" * 5000 + "\nend"
LARGE = "0123456789abcde\n" * 700_000
ODD_NAME = "docs/a b#?%+é[1].txt"

FRENCH = "Bonjour,\nLe café est déjà prêt à être servi. Merci de vérifier la machine avant la réunion de jeudi.\n"


@pytest.fixture(scope="module")
def sample(developer, tmp_path_factory):
    repo = SeededRepo.create(developer, {".gitattributes": "*.lfs filter=lfs diff=lfs merge=lfs -text\n"})
    repo.commit({"data.lfs": "held in LFS\n", "a.txt": "root\n", "docs/a.txt": "docs\n", ODD_NAME: "odd\n"})

    def prepare(folder, git):
        files = {"long.txt": LONG.encode(), "large.txt": LARGE.encode(), "dot.png": PNG, "empty": b""}
        files |= {"blob.bin": b"\xff\x00\xfe", "legacy.txt": FRENCH.encode("cp1252")}
        files |= {f"many/{number:04}.py": b"" for number in range(1100)}
        (folder / "many").mkdir()
        for name, data in files.items():
            (folder / name).write_bytes(data)
        (folder / "link").symlink_to("a.txt")
        git("add", *{name.partition("/")[0] for name in files}, "link")
        git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")

    repo.push(tmp_path_factory.mktemp("clone") / "repo", prepare)
    repo.commit({"a.txt": "on a branch\n"}, new_branch="feat/x")
    return repo


async def read(agent, repo, path, **arguments):
    return await agent.json("get_file_contents", **repo.address, filepath=path, **arguments)


async def test_a_file_comes_as_text_with_its_sha_in_one_request(agent, sample, sent):
    await agent.text("get_repo", **sample.address)  # which tells that it is private
    sent.clear()
    text = await agent.text("get_file_contents", **sample.address, filepath="/docs/a.txt")
    assert text == f"path: docs/a.txt\nsha: {sample.tree()['docs/a.txt']['sha']}\nsize: 5\n=== content\ndocs\n=== end"
    assert len(sent) == 1
    assert (await read(agent, sample, ODD_NAME))["content"] == "odd\n"
    assert (await read(agent, sample, "empty"))["size"] == 0


async def test_every_spelling_of_a_ref_is_honoured_and_an_unknown_one_is_not_found(agent, sample):
    head = sample.head("feat/x")
    for ref in ("feat/x", "refs/heads/feat/x", head, head[:7]):
        assert (await read(agent, sample, "a.txt", ref=ref))["content"] == "on a branch\n"
    for tool, arguments in [("get_file_contents", {"filepath": "large.txt"}), ("get_repo_tree", {})]:
        assert "no branch, tag or commit 'feat'" in await agent.error(tool, **sample.address, ref="feat", **arguments)


async def test_what_is_not_plain_utf8_is_named_for_what_it_is(agent, sample):
    assert (await read(agent, sample, "data.lfs"))["content"] == "held in LFS\n"
    assert (await read(agent, sample, "link"))["target"] == "a.txt"
    assert (await read(agent, sample, "vendor"))["type"] == "submodule"
    assert "as_base64" in (await read(agent, sample, "blob.bin"))["note"]
    assert (await read(agent, sample, "blob.bin", as_base64=True))["content_base64"] == "/wD+"
    legacy = await read(agent, sample, "legacy.txt")
    assert legacy["content"] == FRENCH
    assert "do not write it back" in legacy["note"]
    image = (await agent.client.call_tool("get_file_contents", {**sample.address, "filepath": "dot.png"})).content[1]
    assert (image.mime_type, base64.b64decode(image.data)) == ("image/png", PNG)


async def test_a_file_over_the_blob_limit_is_read_on_both_products(connect, proxy, gitea, developer, sample):
    def as_forgejo(request):
        return Answer(200, request.forward().json() | {"content": "", "encoding": "base64"})

    forgejo = proxy(gitea.url)
    forgejo.on("GET", "/contents/large.txt", as_forgejo)
    for url in (gitea.url, forgejo.url):
        file = await read(await connect(forge=(url, developer.token)), sample, "large.txt", start_line=700_000)
        assert (file["content"], file["size"]) == ("0123456789abcde\n", len(LARGE))


async def test_the_windows_of_a_long_file_join_up(connect, gitea, developer, sample):
    agent = await connect(forge=(gitea.url, developer.token), max_reply_bytes=3000)
    windows = [await read(agent, sample, "long.txt")]
    while "content_truncated" in windows[-1]:
        tool, arguments = next_call(windows[-1]["content_truncated"])
        windows.append(await agent.json(tool, **arguments))
    assert len(windows) > 4
    assert "".join(window["content"] for window in windows) == LONG
    part = await read(agent, sample, "long.txt", start_line=2, end_line=3)
    assert (part["content"], part["lines"]) == ("line 2 é\r\nline 3 é\r\n", "2-3 of 602")


async def test_a_wrong_path_gets_a_useful_error(agent, sample):
    async def error(path, **arguments):
        return await agent.error("get_file_contents", **sample.address, filepath=path, **arguments)

    assert "Did you mean a.txt?" in await error("A.txt")
    assert "list_directory" in await error("docs")
    assert "without .." in await error("docs/../a.txt")
    assert "file's 1 lines" in await error("a.txt", start_line=5)
    assert "no repository" in await agent.error("get_file_contents", owner="developer", repo="nope", filepath="a")


async def test_directories_and_trees(agent, sample):
    top = {entry["path"]: entry["type"] for entry in await agent.walk("list_directory", **sample.address)}
    assert top.items() >= {"docs": "dir", "a.txt": "file", "link": "symlink", "vendor": "submodule"}.items()
    many = [f"many/{number:04}.py" for number in range(1100)]
    assert [entry["path"] for entry in await agent.walk("list_directory", **sample.address, path="many/")] == many
    assert [entry["path"] for entry in await agent.walk("get_repo_tree", **sample.address, glob="*.py")] == many
    below = await agent.walk("get_repo_tree", **sample.address, path="docs")
    assert {entry["path"] for entry in below} == {"docs/a.txt", ODD_NAME}
    assert "not a directory" in await agent.error("list_directory", **sample.address, path="a.txt")


async def test_an_empty_repository_says_so_on_both_products(connect, proxy, gitea, developer):
    empty = SeededRepo.create(developer)
    forgejo = proxy(gitea.url)
    forgejo.on("GET", "/contents/", Answer(200, []))
    for url in (gitea.url, forgejo.url):
        agent = await connect(forge=(url, developer.token))
        assert "is empty" in await agent.error("get_file_contents", **empty.address, filepath="a")
        assert "is empty" in await agent.error("list_directory", **empty.address)


async def test_a_document_comes_as_text_that_is_not_to_be_written_back(agent, repo):
    files = {"a.pdf": pdf_of("One", "Two"), "b.bin": docx_of("Größe"), "c.zip": zip_of({"x.txt": "inside"})}
    repo.commit(files)
    for path, kind, text in (("a.pdf", "pdf", "Two"), ("b.bin", "docx", "Größe"), ("c.zip", "zip", "'x.txt']\ninside")):
        read = await agent.json("get_file_contents", **repo.address, filepath=path)
        assert text in read["content"] and "do not write it back" in read["note"]
        assert (read["extracted_from"], read["size"]) == (kind, len(files[path]))
    found = await agent.json("read_repo_document", **repo.address, filepath="a.pdf", query="two")
    assert found["parts"][0]["matches"][0]["location"] == "page 2"


async def test_a_large_tree_is_read_only_as_far_as_the_page_needs(agent, sample, sent, monkeypatch):
    whole = await agent.walk("get_repo_tree", **sample.address, limit=400)
    monkeypatch.setattr(trees, "ALWAYS_READ_WHOLE", 1000)
    sent.clear()
    first = await agent.json("get_repo_tree", **sample.address, limit=400)
    assert sum("/git/trees/" in request.url.path for request in sent) == 1
    assert "total" not in first and f"{len(whole) + 2} files and folders" in first["note"]
    for limit in (400, 1000):
        assert await agent.walk("get_repo_tree", **sample.address, limit=limit) == whole
    assert sorted(entry["path"] for entry in whole) == sorted({entry["path"] for entry in whole}) and len(whole) > 1100
