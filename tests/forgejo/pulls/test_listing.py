import pytest

from forgehand.forgejo.tools.pulls import branches
from tests.support.runner import eventually

STYLES = ("merge", "squash", "rebase", "rebase-merge", "fast-forward-only")


def propose(repo, name, base="main", account=None, **fields):
    """A pull request of two commits."""
    repo.commit({f"{name}-1.txt": "1"}, branch=base, new_branch=name, message=f"Start {name}\n\nrefs #70, #71 @2h")
    repo.commit({f"{name}-2.txt": "2"}, branch=name, message=f"Finish {name}, fixes #71")
    pull = {"title": name, "head": name, "base": base, **fields}
    return repo.api("POST", "/pulls", pull, account=account)["number"]


async def test_only_prose_names_tickets_and_each_once(agent, repo, gitea):
    own = f"{repo.owner}/{repo.name}"
    body = (
        f"Text is now #333333.\n\n<!-- Closes #1234 -->\n```\n#55\n```\n`#56`, {own}#70 and {gitea.url}/{own}/issues/71"
    )
    repo.api("POST", "/tags", {"tag_name": "v1"})
    await agent.json("merge_pull_request", **repo.address, index=propose(repo, "restyle", body=body))
    (pull,) = (await agent.json("list_merged_pulls", **repo.address, base_ref="v1", head_ref="main"))["pulls"]
    assert pull["tickets"] == ["refs #70", "fixes #71"]


async def test_the_pulls_between_two_refs_however_they_were_merged(agent, repo):
    repo.api("PATCH", "", {"has_pull_requests": True, "allow_fast_forward_only_merge": True})
    label = repo.api("POST", "/labels", {"name": "feature", "color": "#00ff00"})
    await agent.json("merge_pull_request", **repo.address, index=propose(repo, "before"))
    repo.api("POST", "/tags", {"tag_name": "v1"})
    for style in STYLES:
        index = propose(repo, style, labels=[label["id"]])
        if style != "fast-forward-only":
            repo.commit({f"beside-{style}.txt": "x"}, message=f"Beside {style}")
        eventually(lambda index=index: repo.api("GET", f"/pulls/{index}")["mergeable"])
        merged = await agent.json("merge_pull_request", **repo.address, index=index, style=style)
        if style == "squash":
            message = repo.api("GET", f"/git/commits/{merged['merge_commit_sha']}")["commit"]["message"]
            assert message.splitlines() == [f"squash (#{index})", "", "refs #70", "fixes #71"]
    repo.api("POST", "/tags", {"tag_name": "v2"})
    await agent.json("merge_pull_request", **repo.address, index=propose(repo, "after"))
    reply = await agent.json("list_merged_pulls", **repo.address, base_ref="v1", head_ref="v2")
    pulls, direct = reply["pulls"], reply["direct_commits"]
    assert [(pull["title"], pull["labels"], pull["tickets"]) for pull in pulls] == [
        (style, ["feature"], ["refs #70", "fixes #71"]) for style in STYLES
    ]
    assert sorted(commit["subject"] for commit in direct) == sorted(f"Beside {style}" for style in STYLES[:4])
    assert "no commit" in await agent.text("list_merged_pulls", **repo.address, base_ref="v2", head_ref="v1")


async def test_the_list_is_filtered_and_shows_checks_and_reviews(agent, repo, reviewer):
    repo.share(reviewer)
    repo.api("POST", "/branches", {"new_branch_name": "stable"})
    bug, ui = (repo.api("POST", "/labels", {"name": name, "color": "#ff0000"})["id"] for name in ("bug", "ui"))
    propose(repo, "red", labels=[bug, ui])
    propose(repo, "theirs", "stable", reviewer, labels=[bug])
    await agent.json("merge_pull_request", **repo.address, index=propose(repo, "merged"))
    repo.api("PATCH", f"/pulls/{propose(repo, 'dropped')}", {"state": "closed"})
    repo.api("POST", f"/statuses/{repo.head('red')}", {"state": "failure", "context": "ci"})
    repo.api("POST", "/pulls/1/reviews", {"event": "REQUEST_CHANGES", "body": "No"}, account=reviewer)

    async def titles(**filters):
        return [row["title"] for row in await agent.walk("list_repo_pull_requests", **repo.address, **filters)]

    assert await titles(state="merged") == ["merged"] and await titles(state="closed") == ["dropped", "merged"]
    assert await titles(base="stable") == await titles(author=reviewer.login.upper()) == ["theirs"]
    assert await titles(labels=["UI", "bug"]) == ["red"]
    assert "has no branch" in await agent.text("list_repo_pull_requests", **repo.address, base="stabel")
    assert f"failure\t{reviewer.login} REQUEST_CHANGES" in await agent.text("list_repo_pull_requests", **repo.address)


async def test_conflicts_are_marked_and_stacked_pulls_named(
    agent, connect, gitea, developer, repo, monkeypatch, product, request
):
    if str(product).startswith("Forgejo 11."):  # which ignores the filter by base, so the whole list is read
        request.applymarker(pytest.mark.undescribed("/pulls: query base"))
    lower = propose(repo, "lower")
    upper = propose(repo, "upper", "lower")
    repo.commit({"lower-1.txt": "other"})
    eventually(lambda: not repo.api("GET", f"/pulls/{lower}")["mergeable"])
    rows = await agent.walk("list_repo_pull_requests", **repo.address)
    assert {row["index"]: row.get("conflicts") for row in rows} == {lower: "yes", upper: None}
    without_git = await connect(forge=(gitea.url, developer.token), git="none")
    assert (await without_git.walk("list_repo_pull_requests", **repo.address, base="main"))[0]["conflicts"] == "maybe"

    async def stacked(index):
        return (await agent.json("get_pull_request_by_index", **repo.address, index=index)).get("stacked_pulls")

    assert await stacked(lower) == [upper] and not await stacked(upper)
    monkeypatch.setattr(branches, "FEW_PULLS", 0)  # so that the forge filters
    assert await stacked(lower) == [upper]
