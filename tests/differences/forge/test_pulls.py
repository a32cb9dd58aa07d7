import pytest

from tests.support.forge import SeededRepo
from tests.support.runner import eventually

pytestmark = pytest.mark.anyio

REQUIRING_CI = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": ["ci"]}


def propose(repo, branch="work", files=None):
    sha = repo.commit(files or {f"{branch}.txt": "new\n"}, new_branch=branch)
    return opened(repo, branch), sha


def opened(repo, head, account=None):
    index = repo.api("POST", "/pulls", {"title": "Work", "head": head, "base": "main"}, account=account)["number"]
    eventually(lambda: repo.api("GET", f"/pulls/{index}")["mergeable"])
    return {**repo.address, "index": index}


def fork_with_work(repo, account):
    repo.share(account, "read")
    repo.api("POST", "/forks", {}, account=account)
    fork = SeededRepo(account, account.login, repo.name)
    sha = fork.commit({"README.md": "# Sample\nMore\n", "new.txt": "a\nb\n"}, new_branch="idea")
    return fork, opened(repo, f"{account.login}:idea", account), sha


def report(repo, sha, state):
    repo.api("POST", f"/statuses/{sha}", {"context": "ci", "state": state})


async def test_a_green_pull_is_merged_at_once_and_reads_as_merged(agent, repo):
    repo.api("POST", "/branch_protections", REQUIRING_CI)
    pull, sha = propose(repo)
    report(repo, sha, "pending")
    guarded = {"when_checks_pass": True, "head_sha": sha, "delete_branch": True}
    assert "head_sha cannot guard it" in await agent.error("merge_pull_request", **pull, **guarded)
    assert "no scheduled merge" in await agent.error("cancel_scheduled_merge", **pull)
    report(repo, sha, "success")
    merged = await agent.json("merge_pull_request", **pull, **guarded)
    assert (merged["outcome"], merged["merge_commit_sha"]) == ("merged", repo.head())

    overview = await agent.json("get_pull_request_by_index", **pull)
    (row,) = await agent.walk("list_repo_pull_requests", **repo.address, state="closed")
    as_issue = await agent.json("get_issue_by_index", **pull)
    edited = [await agent.json(tool, **pull, title="Done") for tool in ("update_issue", "update_pull_request")]
    assert {reply["state"] for reply in (overview, row, as_issue, *edited)} == {"merged"}
    assert (overview["head"], row["head"]) == ({"ref": "work", "sha": sha, "deleted": True}, "work")


async def test_a_schedule_is_made_only_where_the_forge_will_keep_it(agent, repo, reviewer):
    pull, sha = propose(repo)
    report(repo, sha, "pending")
    assert "requires no checks" in await agent.error("merge_pull_request", **pull, when_checks_pass=True)
    repo.api("POST", "/branch_protections", REQUIRING_CI)
    _, foreign, foreign_sha = fork_with_work(repo, reviewer)
    assert "may not write to" in await agent.error("merge_pull_request", **foreign, when_checks_pass=True)

    assert (await agent.json("merge_pull_request", **pull, when_checks_pass=True))["outcome"] == "scheduled"
    assert not repo.api("GET", "/pulls/1")["merged"]
    eventually(lambda: repo.api("GET", "/pulls/1")["mergeable"])
    report(repo, sha, "success")
    eventually(lambda: repo.api("GET", "/pulls/1")["merged"])

    report(repo, foreign_sha, "success")
    eventually(lambda: repo.api("GET", "/pulls/2")["mergeable"])
    assert (await agent.json("merge_pull_request", **foreign, when_checks_pass=True))["outcome"] == "merged"


async def test_a_pull_whose_fork_is_deleted_is_read(agent, repo, reviewer):
    fork, pull, _ = fork_with_work(repo, reviewer)
    files = await agent.walk("list_pull_request_files", **pull)
    fork.api("DELETE")
    overview = await agent.json("get_pull_request_by_index", **pull)
    assert overview["files"] == files == await agent.walk("list_pull_request_files", **pull, limit=1)
    assert (overview["head"]["ref"], overview["head"]["deleted"]) == ("idea", True)
    assert len(await agent.walk("list_pull_request_commits", **pull)) == 1


async def test_a_token_for_chosen_repositories_carries_a_change(connect, site, developer, reviewer):
    org = f"org-{site.suffix}"
    developer.api("POST", "/orgs", {"username": org})
    label = developer.api("POST", f"/orgs/{org}/labels", {"name": "shared", "color": "#ff0000"})
    repo = SeededRepo.create(developer, {"README.md": "# Sample\n"}, name="shop", org=org)
    repo.api("POST", "/issues", {"title": "First", "labels": [label["id"]]})
    repo.share(reviewer)
    # Older forges have no such tokens, but the same scopes refuse the same requests.
    scopes, chosen = ["write:repository", "write:issue"], [{"owner": org, "name": repo.name}]
    tokens = [site.forge.limited(user, scopes, repositories=chosen).token for user in (reviewer, developer)]
    author, approver = [await connect(forge=(site.forge.url, token)) for token in tokens]
    at, pull = repo.address, {**repo.address, "index": 2}

    await author.json("create_file", **at, filepath="a.txt", content="a\n", new_branch="work")
    await author.json("create_pull_request", **at, title="Work", head="work", reviewers=[developer.login])
    await author.json("create_pull_review", **pull, event="COMMENT", body="A draft of it")
    comments = [{"path": "a.txt", "line": 1, "body": "Fine"}]
    await approver.json("create_pull_review", **pull, event="APPROVE", comments=comments)
    await approver.json("update_issue", **at, index=1, assignees=["me"])
    assert [one["index"] for one in await author.walk("list_repo_issues", **at, author=developer.login.upper())] == [1]
    assert [one["full_name"] for one in await author.walk("search_repos", owner=org)] == [f"{org}/shop"]
    await approver.json("update_issue", **pull, add_labels=["shared"])
    await author.json("merge_pull_request", **pull)

    stored = repo.api("GET", "/pulls/2")
    assert (stored["merged"], [one["name"] for one in stored["labels"]]) == (True, ["shared"])
    assert "APPROVED" in [review["state"] for review in repo.api("GET", "/pulls/2/reviews")]
    assert repo.api("GET", "/issues/1")["assignee"]["login"] == developer.login
    assert "not limited to chosen repositories" in await author.error("list_orgs")
