import json
import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgehand.links.mentions import Mentions
from tests.support.agent import next_call
from tests.support.forge import SeededRepo
from tests.support.proxy import Answer

SITE = "https://example.org/redmine"
BARE = "bare: may be the forge's own #123"
NOWHERE = ("https://nowhere.invalid",)  # never asked
match = Mentions(123, SITE).match


@pytest.mark.parametrize(
    ("how", "texts"),
    [
        ("keyword refs", ["refs #123", "(REFS: #123).", "refs #1, #123", "refs #1 @2h30 and #123", "refs #123-2"]),
        ("keyword fixes", ["Fixes #123", "Login\n\nfixes issue #123", "refs #1, fixes #123"]),
        ("keyword issueid", ["IssueID #123"]),
        ("url", [f"See {SITE}/issues/123.", "[x](http://EXAMPLE.org/redmine/issues/123#note-2)"]),
        (BARE, ["#123", "Fix (#123)", "Merge pull request 'fixes #1' (#123) from a", "prefixes #123", "fix\n\n#123"]),
        (None, ["refs #1234", "#0123x", "#123x", "fixes other/repo#123", "other/refs#123", "&#123;", "v1.123"]),
        (None, ["#123.4", f"{SITE}/issues/1234", "https://example.org/issues/123", f"{SITE}/wiki/#123"]),
        (None, ["https://not-example.org/redmine/issues/123", "123"]),
    ],
)
def test_text(how, texts):
    assert {text: match(text) for text in texts} == dict.fromkeys(texts, how)


def test_code_comments_and_colours_are_no_mentions():
    for text in ["`refs #123`", "```\nfixes #123\n```", "<!-- Closes #123 -->", "color: #123", f"`{SITE}/issues/123`"]:
        assert match(text) is match(body=text) is None, text
    assert match(body="[#123](https://github.com/a/b/issues/123)") is None
    assert match("Squashed\n\n    refs #123") == match(body="**refs** #123") == "keyword refs"
    assert Mentions(333333, SITE).match("As in #333333").startswith("bare")


def test_branch_names():
    named = ["123", "123-fix-login", "feature/123_x", "Issue-123", "me/rm123/x", "login-#123", "123-2fa"]
    others = ["1234-x", "0123-x", "v1.123", "release/123.1", "123-1-stable", "node-123", "123abc", "form123"]
    assert [name for name in named + others if match(branch=name)] == named


@given(
    st.lists(st.integers(1, 130), min_size=1, max_size=6),
    st.integers(1, 130),
    st.sampled_from(["refs", "References", "FIXES", "closes"]),
    st.sampled_from([" ", ",", ", ", " & ", " and ", " @1.5 "]),
    st.text(st.characters(exclude_characters="#`~<")),
)
def test_a_list_matches_its_own_numbers_and_no_other(numbers, other, keyword, separator, noise):
    text = f"{noise}\n{keyword} {separator.join(f'#{number}' for number in numbers)}\n{noise}"
    for number in [*numbers, other]:
        assert Mentions(number, SITE).match(text) == (f"keyword {keyword.lower()}" if number in numbers else None)


def new_issue(redmine):
    fields = {"project_id": redmine.add_project()["id"], "subject": "Login fails"}
    return redmine.manager.api("POST", "/issues", {"issue": fields})["issue"]["id"]


@pytest.fixture(scope="module")
def work(redmine, developer, reviewer, tmp_path_factory):
    """Sixty old commits and then the work on an issue. Pull 1 is merged and its branch deleted; 2 is open."""
    n, repo = new_issue(redmine), SeededRepo.create(developer, {"README.md": "x"})
    repo.share(reviewer)

    def history(folder, git):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("GIT_COMMITTER_DATE", "2020-01-02T12:00:00Z")
            for message in [f"Early, refs #{n}", *["Old"] * 59]:
                git("commit", "--allow-empty", "-m", message)
        for message in (f"Linked\n\n{redmine.url}/issues/{n}", f"Bare #{n}", f"Other, refs #{n}0"):
            git("commit", "--allow-empty", "-m", message)
        (folder / "a").write_text("a")
        git("add", "a")

    repo.push(tmp_path_factory.mktemp("trace") / "clone", history)
    redmine.ruby(f"""issue = Issue.find({n})
        issue.project.enable_module!(:repository)
        repository = Repository::Git.new(project: issue.project, url: '/none', identifier: 'web')
        repository.save!(validate: false)
        ['{repo.head()}', 'elsewhere'].each {{ |revision|
          Changeset.create!(repository: repository, revision: revision, committed_on: Time.now,
                            comments: "line\\n" * 2000).issues << issue }}
        nil""")
    repo.commit({"b": "b"}, new_branch=f"{n}-first", message=f"Squashed, refs #{n}")
    repo.api("POST", "/pulls", {"title": "First", "head": f"{n}-first", "base": "main"})
    sha = repo.commit({"c": "c"}, new_branch=f"feature/{n}_x", message=f"Pending, FIXES #{n}")
    repo.api(
        "POST", "/pulls", {"title": "WIP: Second", "body": f"Closes #{n}", "head": f"feature/{n}_x", "base": "main"}
    )
    repo.api("POST", f"/statuses/{sha}", {"context": "ci", "state": "failure"})
    for event in ("APPROVED", "COMMENT"):
        repo.api("POST", "/pulls/2/reviews", {"event": event, "body": "Fine"}, account=reviewer)
    return SimpleNamespace(n=n, repo=repo, call={**repo.address, "issue_id": n})


@pytest.fixture
async def both(connect, gitea, developer, redmine):
    return await connect(forge=(gitea.url, developer.token), redmine=(redmine.url, redmine.developer.key))


async def test_the_trail_of_an_issue(both, work, sent):
    n = work.n
    await both.json("merge_pull_request", **work.repo.address, index=1, style="squash", delete_branch=True)
    sent.clear()
    trace = await both.json("trace_issue", **work.call)
    assert {c["subject"]: (c["match"], c["on"]) for c in trace["commits"]} == {
        "Linked": ("url", ["main"]),
        f"Bare #{n}": (f"bare: may be the forge's own #{n}", ["main"]),
        "Push": ("Redmine changeset", ["main"]),
        f"Squashed, refs #{n}": ("keyword refs", ["pull 1"]),
        "First (#1)": ("keyword refs", ["main"]),
        f"Pending, FIXES #{n}": ("keyword fixes", [f"feature/{n}_x", "pull 2"]),
    }
    assert [branch["name"] for branch in trace["branches"]] == [f"feature/{n}_x"]
    assert [changeset["revision"] for changeset in trace["other_changesets"]] == ["elsewhere"]
    second, first = trace["pulls"]
    assert (first["state"], first["match"], first["head"]) == ("merged", "branch name", f"{n}-first")
    assert first["merge_commit_sha"] == work.repo.head()
    assert (second["match"], second["reviews"], second["ci"]) == ("keyword closes", ["reviewer APPROVED"], "failure")
    assert (second["can_merge"], second["merge_blockers"]) == (False, ["it is a draft"])
    assert "\treviewer APPROVED\tfailure\tfalse\tit is a draft" in await both.text("trace_issue", **work.call)
    lists = [request.url.params for request in sent if request.url.path.endswith("/commits")]
    assert {query[name] for query in lists for name in ("stat", "files", "verification")} == {"false"}


async def test_the_forges_own_pull_number_is_no_mention(connect, proxy, gitea, developer, redmine, repo):
    """Neither the `(#1)` of its squash commit, nor the `refs/pull/1/head` that stands for its deleted branch."""
    issue = redmine.manager.api("GET", f"/issues/{new_issue(redmine)}")
    front = proxy(redmine.url)
    front.on("GET", "/issues/1.json", Answer(200, issue))
    agent = await connect(forge=(gitea.url, developer.token), redmine=(front.url, redmine.developer.key))
    repo.commit({"a": "a"}, new_branch="tidy")
    repo.api("POST", "/pulls", {"title": "Tidy", "head": "tidy", "base": "main"})
    await agent.json("merge_pull_request", **repo.address, index=1, style="squash", delete_branch=True)
    assert "(#1)" in repo.api("GET", "/git/commits/main")["commit"]["message"]
    text = await agent.text("trace_issue", **repo.address, issue_id=1)
    assert "commits=all 2; pulls=all 1; branches=all 1" in text
    assert text.endswith("note: Nothing that was searched mentions it.")
    repo.api("PATCH", "", {"has_pull_requests": False})
    assert "switched off" in (await agent.json("trace_issue", **repo.address, issue_id=1))["searched"]["pulls"]


async def test_it_says_how_far_it_went_and_goes_further(both, work):
    near = await both.json("trace_issue", **work.call)
    assert re.fullmatch(r"the newest 50 of 6\d, back to 2020-01-02", near["searched"]["commits"])
    far = await both.json("trace_issue", **json.loads(near["further"].removeprefix("trace_issue")[1:-1]))
    assert far["searched"]["commits"].startswith("all 6") and "further" not in far
    assert [c["subject"] for c in far["commits"] if c not in near["commits"]] == [f"Early, refs #{work.n}"]
    shallow = await both.json("trace_issue", **work.call, depth=1)
    assert shallow["searched"]["pulls"].startswith("the newest 1 of 2") and '"depth":4' in shallow["further"]


async def test_each_list_can_be_walked(both, work):
    whole = await both.json("trace_issue", **work.call)
    for part in ("commits", "pulls"):
        page = await both.json("trace_issue", **work.call, limit=1)
        walked = page[part]
        while marker := page.get(f"{part}_truncated"):
            page = await both.json("trace_issue", **next_call(marker)[1])
            walked += page[part]
        assert walked == whole[part] and len(walked) > 1


async def test_each_instance_is_named_on_its_own(connect, gitea, developer, redmine, work, tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text(
        f'[forgejo.code]\nurl="{gitea.url}"\ntoken="{developer.token}"\n'
        f'[redmine.other]\nurl="{redmine.url}/other"\n'
        f'[redmine.tickets]\nurl="{redmine.url}"\ntoken="{redmine.developer.key}"\n'
    )
    agent = await connect(config=str(config), max_reply_bytes=5000)
    tool, arguments = next_call(
        await agent.text("trace_issue", **work.call, instance="code", redmine_instance="tickets")
    )
    assert arguments["instance"] == "tickets" and "line" in await agent.text(tool, **arguments)


async def test_a_failure_is_never_an_empty_trail(connect, proxy, gitea, developer, redmine, work):
    front = proxy(gitea.url)
    outsider = await connect(forge=(front.url, developer.token), redmine=(redmine.url, redmine.outsider.key))
    assert "refuses issues/" in await outsider.error("trace_issue", **work.call)
    assert "has no issues/" in await outsider.error("trace_issue", **work.call | {"issue_id": 10**8})
    assert not front.requests
    agent = await connect(forge=(front.url, developer.token), redmine=(redmine.url, redmine.developer.key))
    assert "no repository" in await agent.error("trace_issue", **work.call | {"repo": "missing"})
    front.on("GET", "/commits$", lambda asked: Answer(404) if "pull" in asked.query["sha"] else asked.forward())
    assert (await agent.json("trace_issue", **work.call))["searched"]["unfinished"].startswith("the commits of 2 of")
    front.on("GET", "/pulls$", Answer(500))
    assert "unavailable" in (await agent.error("trace_issue", **work.call)).lower()


async def test_plain_words_find_it(connect):
    agent = await connect(forge=NOWHERE, redmine=NOWHERE)
    for query in ("which commits fixed this ticket", "pull requests that mention a redmine issue", "trace a ticket"):
        assert "trace_issue" in [tool["name"] for tool in (await agent.json("find_tools", query=query))["items"][:3]]


@pytest.mark.parametrize(("backend", "missing"), [("forge", "REDMINE_URL"), ("redmine", "FORGEJO_URL")])
async def test_it_needs_both_back_ends(connect, backend, missing):
    agent = await connect(**{backend: NOWHERE}, toolsets="all")
    assert "trace_issue" not in [tool.name for tool in (await agent.client.list_tools()).tools]
    assert missing in await agent.error("trace_issue", owner="a", repo="b", issue_id=1)


async def test_a_comment_leads_to_its_pull(connect, gitea, redmine, developer, repo, project):
    issue = redmine.admin.api("POST", "/issues", {"issue": {"project_id": project["id"], "subject": "S"}})["issue"][
        "id"
    ]
    repo.commit({"a.txt": "a"}, new_branch="work")
    repo.api("POST", "/pulls", {"title": "Work", "head": "work", "base": "main"})
    for number in range(55):
        last = repo.api("POST", "/issues/1/comments", {"body": f"This fixes #{issue}" if number == 54 else "Hm"})
    agent = await connect(forge=(gitea.url, developer.token), redmine=(redmine.url, redmine.developer.key))
    trace = await agent.json("trace_issue", **repo.address, issue_id=issue, depth=10)
    assert [(pull["index"], pull["match"]) for pull in trace["pulls"]] == [(1, f"comment {last['id']}: keyword fixes")]
    assert trace["searched"]["comments"] == "the newest 20 of 55" and "further" in trace
