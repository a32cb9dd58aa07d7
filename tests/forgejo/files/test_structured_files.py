"""A notebook, HAR or diagram in a repository is exact for editing, and rendered for reading."""

from tests.documents.samples.structured import (
    b64,
    cell,
    code,
    drawio_of,
    har_of,
    model_of,
    notebook_of,
    png_with,
    request,
    shown,
)


async def test_each_is_exact_for_editing_and_rendered_for_reading(agent, repo):
    files = {
        "ipynb": notebook_of(code("plot()", shown({"image/png": b64(png_with())}))),
        "har": har_of(request("https://shop.test/"), request("https://shop.test/a", content={"text": "disk full"})),
        "drawio": drawio_of(One=model_of(cell("a", "Web"))).encode(),
    }
    repo.commit(files | {"photo": b"\0\0\0\x18ftypheic\0\0\0\0mif1heic\xff" + bytes(99)})

    async def rendered(path, **options):
        return await agent.json("read_repo_document", **repo.address, filepath=path, **options)

    for kind, data in files.items():
        exact = await agent.json("get_file_contents", **repo.address, filepath=kind)
        assert (exact["content"], exact["sha"]) == (data.decode(), repo.api("GET", f"/contents/{kind}")["sha"])
        document = await rendered(kind)
        assert [part["name"] for part in document["parts"] if "content" in part] == [kind]
        assert document["parts"][0]["extraction_type"] == kind
        assert (await rendered(kind, part="source"))["parts"][0]["content"] == data.decode()

    (found,) = (await rendered("har", query="disk full"))["parts"]
    assert (found["name"], found["matches"][0]["location"]) == ("details", "request 2")
    rest = await rendered("har", part="details", offset=found["matches"][0]["offset"])
    assert rest["parts"][0]["content"].startswith("disk full")
    assert (await agent.json("get_file_contents", **repo.address, filepath="photo"))["note"].startswith("A HEIC image")
