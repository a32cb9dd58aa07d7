"""Each link comes from the forge's own answers or web pages, at the root of a host and under a sub-path."""

import base64
import html
import re
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import urljoin

import httpx2
import pytest

from forgehand.forgejo.products import JOB_LOGS, RUNS
from tests.support.forge import SeededRepo, product_of, skip_without
from tests.support.proxy import running_proxy
from tests.support.runner import Runner, jobs_of

pytestmark = pytest.mark.forge

BRANCH, FILE = "fix/log-in/é", "src/a b#ü.py"
WORKFLOW = """\
on: pull_request
jobs:
  test: {runs-on: played, steps: [{run: a}]}
  lint: {runs-on: played, steps: [{run: a}]}
"""
TITLES = ["Home", "Two Words", "Two-Words", "a/b + c? 100% (é)"]


@pytest.fixture(scope="module", params=["", "/tools/git"], ids=["root", "sub-path"])
def site(request, start_forge):
    with ExitStack() as stack:
        front = stack.enter_context(running_proxy(prefix=request.param))
        forge = stack.enter_context(start_forge(root_url=front.url))
        front.upstream = forge.url
        yield seeded(front.url, forge.add_user("linker"))


def seeded(url, user):
    repo = SeededRepo.create(user, {"README.md": "On main\n", ".gitea/workflows/ci.yml": WORKFLOW}, private=False)
    lines = "".join(f"line {number}\n" for number in range(1, 31))
    sha = repo.commit({FILE: lines, "README.md": "On the branch\n"}, new_branch=BRANCH)

    def post(path, body=None, **options):
        return repo.api("POST", path, body, **options)

    issue = post("/issues", {"title": "Broken", "body": "It is"})
    pull = post("/pulls", {"title": "Mend", "head": BRANCH, "base": "main"})
    inline = [{"path": FILE, "new_position": 3, "body": "Why?"}]
    review = post("/pulls/2/reviews", {"event": "COMMENT", "body": "Looked", "comments": inline})
    post("/tags", {"tag_name": "v/1.0", "target": sha, "message": "Annotated"})
    release = post("/releases", {"tag_name": "v/1.0", "name": "First"})
    page = {"content_base64": base64.b64encode(b"Text").decode()}
    return SimpleNamespace(
        url=url,
        repo=repo,
        home=repo.api("GET")["html_url"],
        sha=sha,
        issue=issue,
        pull=pull,
        review=review,
        release=release,
        comments=[post(f"/issues/{index}/comments", {"body": f"On {index}"}) for index in (1, 2)],
        attachment=post("/issues/1/assets", files={"attachment": ("é notes.txt", "Attached")}),
        asset=post(f"/releases/{release['id']}/assets", files={"attachment": ("sum s.txt", "Released")}),
        pages=[post("/wiki/new", {"title": title, **page}) for title in TITLES],
    )


@pytest.fixture
async def agent(connect, site):
    return await connect(forge=(site.url, site.repo.account.token))


@pytest.fixture
def opens(agent, site):
    async def check(link, tool, **arguments):
        assert await agent.text("open_link", link=link) == await agent.text(tool, **site.repo.address, **arguments)

    return check


def link_on(page, pattern):
    """The first link on a web page that matches."""
    links = [html.unescape(href) for href in re.findall(r'href="([^"]+)"', httpx2.get(page).text)]
    matching = [link for link in links if re.search(pattern, link)]
    assert matching, f"{page} has no link like {pattern}"
    return urljoin(page, matching[0])


async def test_a_repository_and_its_lists(agent, site, opens):
    about = site.repo.api("GET")
    assert site.home.startswith(site.url)
    for link in (about["html_url"], about["clone_url"], about["ssh_url"], about["full_name"], site.repo.uri):
        await opens(link, "get_repo")
    assert (await agent.json("open_link", link=about["owner"]["html_url"]))["login"] == "linker"
    for tab, tool in [
        ("issues", "list_repo_issues"),
        ("pulls", "list_repo_pull_requests"),
        ("branches", "list_branches"),
        ("tags", "list_tags"),
        ("releases", "list_releases"),
    ]:
        await opens(link_on(site.home, f"{site.repo.name}/{tab}$"), tool)
    await opens(link_on(f"{site.home}/issues", "state=closed"), "list_repo_issues", state="closed")
    assert "labels cannot be carried over" in await agent.error("open_link", link=f"{site.home}/issues?labels=3")


async def test_files_and_folders_on_a_branch_with_slashes(agent, site, opens):
    file, folder = (
        site.repo.api("GET", "/contents/src", params={"ref": BRANCH})[0],
        site.repo.api("GET", "/contents", params={"ref": BRANCH})[1],
    )
    page = file["html_url"]
    views = [link_on(page, pattern) for pattern in ("/raw/branch/", r"/src/commit/.*\.py")]
    await opens(link_on(page, "/blame/"), "blame", filepath=FILE, ref=BRANCH)
    for link in (page, f"{page}?display=source", file["download_url"], *views, page.replace("/src/", "/media/", 1)):
        await opens(link, "get_file_contents", filepath=FILE, ref=BRANCH)
    for lines in ("L10-L20", "L20-L10", "L10-20"):
        await opens(f"{page}#{lines}", "get_file_contents", filepath=FILE, ref=BRANCH, start_line=10, end_line=20)
    assert (await agent.json("open_link", link=f"{page}#L7"))["content"] == "line 7\n"
    await opens(page.replace("/src/branch/", "/src/"), "get_file_contents", filepath=FILE, ref=BRANCH)
    await opens(link_on(page, "/commits/branch/"), "list_commits", ref=BRANCH, path=FILE)
    await opens(page.rpartition("/")[0], "list_directory", path="src", ref=BRANCH)
    await opens(folder["html_url"], "get_file_contents", filepath=folder["path"], ref=BRANCH)
    await opens(link_on(f"{site.home}/branches", "/src/branch/fix"), "list_directory", ref=BRANCH)
    await opens(link_on(site.release["html_url"], "/src/tag/"), "list_directory", ref=BRANCH)
    assert "no branch that" in await agent.error("open_link", link=f"{site.home}/src/branch/fix/other/README.md")


async def test_commits_and_comparisons(agent, site, opens):
    page = site.repo.api("GET", f"/git/commits/{site.sha}")["html_url"]
    for link in (page, f"linker/{site.repo.name}@{site.sha[:8]}", f"{site.repo.uri}/commit/{site.sha}"):
        await opens(link, "get_commit", ref=site.sha)
    await opens(link_on(page, r"\.patch$"), "get_commit_diff", ref=site.sha)
    anchor = re.search(r'id="(diff-[0-9a-f]{40})"', httpx2.get(page).text)[1]
    await opens(f"{page}#{anchor}R1", "get_commit_diff", ref=site.sha, filepath="README.md")
    await opens(link_on(site.release["html_url"], "/compare/"), "compare_refs", base="v/1.0", head="main")
    for refs in (f"main...{BRANCH}", BRANCH, f"main...linker:{BRANCH}"):
        await opens(f"{site.home}/compare/{refs}", "compare_refs", base="main", head=BRANCH)
    assert "diff --git" in await agent.text("open_link", link=f"{site.home}/compare/main..{BRANCH}")
    assert "fork" in await agent.error("open_link", link=f"{site.home}/compare/main...other:main")


async def test_issues_and_pull_requests(site, opens):
    short, page = f"linker/{site.repo.name}", site.pull["html_url"]
    for link in (site.issue["html_url"], f"{short}#1", f"{site.repo.uri}/issue/1"):
        await opens(link, "get_issue_by_index", index=1)
    for link in (page, f"{short}#2", f"{short}!2", f"{site.home}/issues/2"):
        await opens(link, "get_pull_request_by_index", index=2)
    files = link_on(page, "/2/files$")
    for link in (files, site.pull["diff_url"], site.pull["patch_url"]):
        await opens(link, "get_pull_request_diff", index=2)
    anchor = re.findall(r'id="(diff-[0-9a-f]{40})"', httpx2.get(files).text)[-1]
    await opens(f"{files}#{anchor}", "get_pull_request_diff", index=2, filepath=FILE)
    await opens(link_on(page, "/2/commits$"), "list_pull_request_commits", index=2)
    await opens(link_on(f"{page}/commits", f"/2/commits/{site.sha}"), "get_commit", ref=site.sha)


async def test_comments_reviews_and_inline_comments(agent, site, opens):
    for comment in site.comments:
        await opens(comment["html_url"], "get_issue_comment", comment_id=comment["id"])
    review = {"index": 2, "review_id": site.review["id"]}
    await opens(site.review["html_url"], "get_pull_review", **review)
    (inline,) = site.repo.api("GET", f"/pulls/2/reviews/{site.review['id']}/comments")
    await opens(inline["html_url"], "get_pull_review_comment", **review, comment_id=inline["id"])
    of_the_pull = site.comments[1]["id"]
    for link in (f"{site.issue['html_url']}#issuecomment-", f"{site.repo.uri}/issue/1/comment/"):
        assert "belongs to pr #2" in await agent.error("open_link", link=f"{link}{of_the_pull}")


async def test_releases_and_attachments(agent, site, opens):
    for link in (site.release["html_url"], f"{site.home}/releases/latest"):
        await opens(link, "get_release", tag="v/1.0")
    held = {"release_id": site.release["id"], "attachment_id": site.asset["id"]}
    await opens(link_on(site.release["html_url"], "/releases/download/"), "read_attachment", **held)
    uuid = site.attachment["uuid"]
    on_page = link_on(site.issue["html_url"], uuid)
    for link in (site.attachment["browser_download_url"], on_page, f"![é](/attachments/{uuid})"):
        (part,) = (await agent.json("open_link", link=link))["parts"]
        assert (part["name"], part["content"]) == ("é notes.txt", "Attached")


async def test_a_stored_attachment_is_not_served_to_one_who_may_not_see_it(agent, connect, site):
    private = SeededRepo.create(site.repo.account)
    private.api("POST", "/issues", {"title": "Private"})
    link = private.api("POST", "/issues/1/assets", files={"attachment": ("a.txt", "Hidden")})["browser_download_url"]
    assert "Hidden" in await agent.text("open_link", link=link)
    assert "not found" in await (await connect(forge=(site.url,))).error("open_link", link=link)


async def test_wiki_pages(agent, site, opens):
    for title, page in zip(TITLES, site.pages, strict=True):
        assert (await agent.json("open_link", link=page["html_url"]))["title"] == title
    await opens(link_on(site.home, "/wiki$"), "get_wiki_page", page_title="Home")
    page = site.pages[1]["html_url"]
    await opens(link_on(page, "action=_pages"), "list_wiki_pages")
    await opens(link_on(page, "action=_revision"), "list_wiki_revisions", page_title=TITLES[1])


async def test_runs_and_jobs(agent, site, opens):
    product = product_of(site.repo.account)
    if not product.has(RUNS):
        assert "no API for workflow runs" in await agent.error("open_link", link=f"{site.home}/actions/runs/1")
    skip_without(product, RUNS)
    runner = Runner.register(site.repo, "played")
    for task in (runner.fetch(), runner.fetch()):
        runner.finish(task["id"], "success", f"Log of {task['context']['job']}\n")
    (run,) = site.repo.api("GET", "/actions/runs")["workflow_runs"]
    await opens(run["html_url"], "get_workflow_run", run_id=run["id"])
    for number, name in enumerate(job["name"] for job in jobs_of(site.repo, run["id"])):
        link = f"{run['html_url']}/jobs/{number}"
        if product.has(JOB_LOGS):
            assert f"Log of {name}" in await agent.text("open_link", link=link)
        else:
            assert "no API for job logs" in await agent.error("open_link", link=link)
    assert "no run numbered 9" in await agent.error("open_link", link=f"{site.home}/actions/runs/9")


async def test_another_page_says_what_can_be_opened(agent, site):
    others = [link_on(site.home, pattern) for pattern in ("/activity$", "/explore/repos$", "/stars$")]
    for link in (*others, site.url, site.issue["url"], site.release["zipball_url"], f"{site.home}/issues/new"):
        assert "It opens owners, repositories" in await agent.error("open_link", link=link)
