from urllib.parse import quote

import pytest

from tests.support.documents import docx_of, pdf_of


@pytest.fixture(scope="module")
def project(redmine):
    return redmine.add_project()


def wiki_file(redmine, project, title, text="The pump leaks."):
    """Makes a page with a PDF, and returns the arguments that name the PDF."""
    user, path = redmine.developer, f"/projects/{project['id']}/wiki/{quote(title, safe='')}"
    user.api("PUT", path, {"wiki_page": {"text": "See the file", "uploads": [user.upload("plan.pdf", pdf_of(text))]}})
    (attachment,) = user.api("GET", path, params={"include": "attachments"})["wiki_page"]["attachments"]
    return {"projectId": project["identifier"], "pageTitle": title, "attachmentId": attachment["id"]}


@pytest.fixture(scope="module")
def files(redmine, project):
    """The arguments that name each file on the Files tab."""
    user, path = redmine.manager, f"/projects/{project['id']}"
    version = user.api("POST", f"{path}/versions", {"version": {"name": "1.0"}})["version"]["id"]
    user.api("POST", f"{path}/files", {"file": user.upload("notes.txt", b"Plain notes") | {"description": "Read me"}})
    manual = user.upload("manual.docx", docx_of("Close the valve."))
    user.api("POST", f"{path}/files", {"file": manual | {"version_id": version}})
    listed = user.api("GET", f"{path}/files")["files"]
    return {file["filename"]: {"projectId": project["identifier"], "attachmentId": file["id"]} for file in listed}


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ("Release_plan_12", " release  plan 1.2 "),
        ("Größe_&_50%_#1", "größe & 50% #1"),
        ("Index", "index"),
        ("ßeta", "ßeta"),
    ],
)
async def test_a_wiki_attachment_is_read_by_the_title_as_typed(redmine_agent, redmine, project, stored, typed):
    file = wiki_file(redmine, project, stored) | {"pageTitle": typed}
    assert "The pump leaks." in await redmine_agent.text("getWikiAttachment", **file)


async def test_a_wiki_miss_says_what_there_is(redmine_agent, redmine, project):
    own, foreign = (wiki_file(redmine, project, title) for title in ("Own", "Foreign"))
    error = await redmine_agent.error("getWikiAttachment", **foreign | {"pageTitle": "Own"})
    assert f"has no attachment {foreign['attachmentId']}. It has {own['attachmentId']} (plan.pdf)" in error
    assert "not found" in await redmine_agent.error("getWikiAttachment", **own | {"pageTitle": "Missing"})
    assert "a page's title" in await redmine_agent.error("getWikiAttachment", **own | {"pageTitle": "../"})


async def test_a_renamed_wiki_page_gives_its_new_title(redmine_agent, redmine, project):
    file = wiki_file(redmine, project, "Draft")
    rename = {"wiki_page": {"title": "Übersicht", "text": "See the file"}}
    redmine.manager.api("PUT", f"/projects/{project['id']}/wiki/Draft", rename)
    assert "Wiki page Draft is now Übersicht" in await redmine_agent.error("getWikiAttachment", **file)
    assert "The pump leaks." in await redmine_agent.text("getWikiAttachment", **file | {"pageTitle": "Übersicht"})


async def test_project_files_are_listed_and_read(redmine_agent, project, files):
    for typed in (project["id"], f" {project['identifier'].upper()} "):
        listed = {f["filename"]: f for f in await redmine_agent.walk("listProjectFiles", projectId=typed, limit=1)}
        assert {name: file["id"] for name, file in listed.items()} == {n: f["attachmentId"] for n, f in files.items()}
    assert (listed["manual.docx"]["version"], listed["notes.txt"]["description"]) == ("1.0", "Read me")
    assert "Close the valve." in await redmine_agent.text("getProjectFile", **files["manual.docx"])
    assert "Plain notes" in await redmine_agent.text("getProjectFile", **files["notes.txt"])


async def test_a_file_of_another_project_is_out_of_reach(redmine_agent, redmine, files):
    file = files["notes.txt"] | {"projectId": redmine.add_project()["identifier"]}
    assert "It has none" in await redmine_agent.error("getProjectFile", **file)


async def test_the_snapshot_serves_nobody_who_lacks_access(redmine_agent, connect, redmine, project, files):
    outsider = await connect(redmine=(redmine.url, redmine.outsider.key))
    for tool, file in (
        ("getWikiAttachment", wiki_file(redmine, project, "Private", "Plain notes")),
        ("getProjectFile", files["notes.txt"]),
    ):
        assert "Plain notes" in await redmine_agent.text(tool, **file)
        assert "forbidden" in await outsider.error(tool, **file)
