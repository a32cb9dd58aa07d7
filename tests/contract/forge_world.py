"""The forge of the contract tests."""

import base64
import json
import secrets

from forgehand.forgejo.products import ARTIFACTS, JOB_LOGS, JOBS, RUNS
from tests.contract.world import LONG_TEXT, World, for_each
from tests.support.documents import pdf_of
from tests.support.forge import SeededRepo, product_of
from tests.support.runner import Runner, jobs_of

SUGGESTION = f"{LONG_TEXT}```suggestion\nBetter\n```"
JOB = {"runs-on": "any", "steps": [{"run": "make"}]}
EVENTS = {"push": {}, "workflow_dispatch": {"inputs": {"note": {"type": "string"}}}}
WORKFLOW = json.dumps({"on": EVENTS, "jobs": {"test": JOB, "lint": JOB}})


def seeded_forge(gitea):
    suffix = secrets.token_hex(3)
    owner, helper, stranger = (gitea.add_user(f"{name}-{suffix}") for name in ("owner", "helper", "stranger"))
    org, empty_org = f"org-{suffix}", f"empty-{suffix}"
    for name in (org, empty_org):
        owner.api("POST", "/orgs", {"username": name})
    files = {"a.txt": LONG_TEXT, "docs/b.pdf": pdf_of("One", "Two"), ".gitea/workflows/ci.yml": WORKFLOW}
    files |= {
        f".gitea/ISSUE_TEMPLATE/{name}.md": f"---\nname: {name}\nabout: It\n---\nTell" for name in ("Bug", "Idea")
    }
    repo = SeededRepo.create(owner, files, org=org)
    SeededRepo.create(owner)
    head, post = repo.head(), lambda path, body, **options: repo.api("POST", path, body, **options)
    run_id, job_id = _failed_run(repo)
    fork = SeededRepo(helper, helper.login, repo.name)
    repo.commit({"a.txt": LONG_TEXT.upper(), "c.txt": "c\n"}, new_branch="work")
    repo.commit({"e.txt": "e\n"}, branch="work")
    for account in (helper, owner):
        repo.share(account, "admin" if account is owner else "write")
    post("/forks", {}, account=helper)
    post("/branches", {"new_branch_name": "spare", "old_ref_name": "work"})
    for name in ("team", "crew"):
        team = {"name": name, "permission": "read", "units_map": {"repo.code": "write"}}
        team_id = owner.api("POST", f"/orgs/{org}/teams", team)["id"]
    owner.api("PUT", f"/teams/{team_id}/members/{helper.login}")
    repo.api("PUT", "/teams/crew")
    for name in ("bug", "idea"):
        post("/labels", {"name": name, "color": "#ff0000"})
        post("/milestones", {"title": f"{name} week"})
        post("/issues", {"title": name, "body": LONG_TEXT})
    post("/pulls", {"title": "Work", "head": "work", "base": "main", "body": LONG_TEXT})
    post("/issues", {"title": "Free"})
    post("/branches", {"new_branch_name": "more", "old_ref_name": "work"})
    post("/pulls", {"title": "More", "head": "more", "base": "main"})
    for blocker in (2, 3):
        post("/issues/1/dependencies", {**repo.address, "index": blocker})
    comments = [post("/issues/1/comments", {"body": body}, account=helper) for body in (LONG_TEXT, "Short")]
    attachment = post("/issues/1/assets", None, files={"attachment": ("notes.txt", LONG_TEXT * 20)})
    post("/issues/1/assets", None, files={"attachment": ("more.txt", "More")})
    inline = [{"path": path, "new_position": 1, "body": SUGGESTION} for path in ("a.txt", "c.txt")]
    review = post(
        "/pulls/3/reviews", {"event": "REQUEST_CHANGES", "body": LONG_TEXT, "comments": inline}, account=helper
    )
    pending = post("/pulls/3/reviews", {"event": "PENDING", "body": "Later"})
    post("/pulls/3/requested_reviewers", {"reviewers": [helper.login]})
    releases = [post("/releases", {"tag_name": tag, "body": LONG_TEXT}) for tag in ("v1", "v2")]
    behind = repo.commit({"d.txt": "The pull request is now behind.\n"})
    for branch, side in (("left", "<"), ("right", ">")):
        repo.commit(dict.fromkeys(["x.txt", "y.txt"], LONG_TEXT.replace(".", side)), new_branch=branch)
    post("/pulls", {"title": "Stuck", "head": "left", "base": "right"})
    post("/tags", {"tag_name": "bare"})
    for title in ("Home", "Guide"):
        post("/wiki/new", {"title": title, "content_base64": base64.b64encode(LONG_TEXT.encode()).decode()})
    repo.api(
        "PATCH",
        "/wiki/page/Home",
        {"title": "Home", "content_base64": base64.b64encode(LONG_TEXT[1:].encode()).decode()},
    )
    time, _ = (post("/issues/1/times", {"time": seconds}) for seconds in (60, 120))
    post("/issues/2/stopwatch/start", None)
    for rule in ("release/*", "stable"):
        post("/branch_protections", {"rule_name": rule})
    for name in ("ONE", "TWO"):
        post(f"/actions/variables/{name}", {"value": name})
        post("/tag_protections", {"name_pattern": f"{name}*", "whitelist_usernames": [owner.login]})
        package = owner.client.base_url.copy_with(path=f"/api/packages/{org}/generic/{name}/1/file.txt")
        owner.client.put(package, content=b"x", headers={"Authorization": f"token {owner.token}"}).raise_for_status()
    repo.api("PUT", "/actions/secrets/HIDDEN", {"data": "hidden"})
    for reaction in ("+1", "eyes"):
        post("/issues/1/reactions", {"content": reaction})
    hook = post(
        "/hooks",
        {
            "type": "gitea",
            "active": True,
            "branch_filter": "main",
            "authorization_header": "Bearer x",
            "config": {"url": gitea.url, "content_type": "json"},
        },
    )
    post("/hooks", {"type": "gitea", "config": {"url": gitea.url, "content_type": "form"}})
    values = {
        "owner": [org, owner.login],
        "repo": [repo.name],
        "org": [org],
        "index": [1, 2],
        "indexes": [[1], [2]],
        "base_ref": ["v1", "work"],
        "head_ref": ["left", "work"],
        "artifact_id": [1, 2],
        "reaction": ["heart", "rocket"],
        "users": [[helper.login], [owner.login]],
        "ref": ["main", "work"],
        "head": ["spare"],
        "base": ["main", "work"],
        "branch": ["spare", "work"],
        "filepath": ["a.txt", "c.txt"],
        "sha": [repo.tree()["a.txt"]["sha"]],
        "head_sha": [head],
        "base_sha": [head],
        "edits": [[{"old": "Line 7 of", "new": "Row 7 of"}]],
        "filepaths": [["a.txt", "d.txt"], ["d.txt"]],
        "patch": [f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+new\n" for name in ("n.txt", "m.txt")],
        "replacement": [r"\0 new"],
        "pattern": ["Line 7[0-3]|^line 5", "line"],
        "uuid": [attachment["uuid"]],
        "files": [[{"operation": "create", "path": "new.txt", "content": "new"}]],
        "label": ["bug", "idea"],
        "labels": [["bug"]],
        "milestone": ["bug week"],
        "user": [helper.login],
        "reviewers": [[helper.login]],
        "team": ["crew"],
        "tag": ["v1"],
        "rule": ["release/*"],
        "page_title": ["Home", "Guide"],
        "revision": [repo.api("GET", "/wiki/revisions/Home")["commits"][-1]["sha"]],
        "comment_id": [comment["id"] for comment in comments],
        "attachment_id": [attachment["id"]],
        "review_id": [review["id"]],
        "release_id": [release["id"] for release in releases],
        "notification_id": [owner.api("GET", "/notifications", params={"all": True})[0]["id"]],
        "hook_id": [hook["id"]],
        "time_id": [time["id"]],
        "run_id": [run_id],
        "after": [str(comments[0]["id"])],
        "job_id": [job_id],
        "workflow": ["ci.yml"],
        "event": ["COMMENT"],
        "state": ["success"],
        "permission": ["read"],
        "duration": ["1h"],
        "url": [gitea.url],
        **for_each("blocked_by blocks", [4, 3]),
        **for_each("name title body content context filename new_branch new_tag new_name value secret", ["new"]),
    }
    pull, issue = {"index": 3}, {"index": 1}
    inline_id = repo.api("GET", f"/pulls/3/reviews/{review['id']}/comments")[0]["id"]
    calls = {
        **for_each(_ON_A_PULL, pull),
        **for_each("read_attachment list_attachments rename_attachment delete_attachment", issue),
        **for_each("list_labels create_label delete_label", repo.address),
        **for_each("stop_stopwatch cancel_stopwatch", {"index": 2}),
        **for_each("update_repo update_milestone update_org update_team", {"description": "new"}),
        **for_each("add_collaborator add_team_member", {"user": stranger.login}),
        "upload_attachment": issue | {"content": "new"},
        "update_label": repo.address | {"name": "new"},
        "create_file": {"filepath": "new.txt", "content": "new"},
        "update_file": {"content": "new"},
        "read_repo_document": {"filepath": "docs/b.pdf"},
        "get_diff": {"base": "main", "head": "work"},
        "cherry_pick": {"sha": behind, "branch": "work"},
        "revert_commit": {"sha": behind},
        "replace_in_files": {"pattern": "Line 7"},
        "search_code": repo.address,
        "search_attachments": {"query": "e"},
        "search_wiki": {"pattern": "Line 7[0-3]|^line 5"},
        "get_pull_request_conflicts": {"index": 6},
        "resolve_pull_request_conflicts": {"index": 6, "files": [{"path": f"{n}.txt", "take": "ours"} for n in "xy"]},
        **for_each("apply_suggestion resolve_review_thread", pull | {"comment_id": inline_id}),
        **for_each("update_issue update_issues update_issue_comment", {"body": "new"}),
        **for_each("list_reactions set_reaction", issue),
        "subscribe_to_issue": {"subscribed": False},
        "read_artifact": {"artifact_id": _artifact_id(repo)},
        "delete_ci_variable": {"name": "ONE"},
        "set_tag_protection": {"pattern": "v*", "users": [helper.login]},
        "delete_tag_protection": {"pattern": "ONE*"},
        "sync_fork": fork.address,
        "add_issue_dependency": {"blocked_by": 4},
        "remove_issue_dependency": {"blocked_by": 2},
        "merge_pull_request": pull | {"ignore_checks": True},
        "update_pull_request": pull | {"body": "new"},
        "create_pull_review": pull | {"body": "new"},
        "submit_pull_review": pull | {"review_id": pending["id"], "body": "new"},
        "delete_pull_review": pull | {"review_id": pending["id"]},
        "get_pull_review_comment": pull | {"comment_id": inline_id},
        **for_each("get_ci_failures get_commit get_commit_diff", {"ref": head}),
        "wait_for_checks": {"ref": head, "seconds": 0},
        "wait_for_reply": {"seconds": 0, "after": "0"},
        "create_release": {"new_tag": "v3"},
        "update_release": {"tag": "v1", "title": "new"},
        "delete_release": {"tag": "v1"},
        "delete_tag": {"tag": "bare"},
        "delete_org": {"org": empty_org},
        "add_team_repo": {"team": "team"},
        "create_team": {"name": "fresh"},
        "update_branch_protection": {"required_approvals": 3},
        "update_webhook": {"active": False},
        "update_wiki_page": {"content": "new"},
    }
    return World(
        "forge",
        gitea.url,
        owner.token,
        repo.name,
        values,
        calls,
        dict.fromkeys(["create_pull_review", "start_stopwatch", "sync_fork"], helper.token),
        _BEYOND_ONE_REPOSITORY.split(),
        [tool for tool, feature in _NEEDING.items() if not product_of(owner).has(feature)],
        {user.token: gitea.limited(user, ["write:repository", "write:issue"]).token for user in (owner, helper)},
        {(tool, "comment"): {"body": None} for tool in ("update_issue", "update_issues")}
        | {("wait_for_checks", "seconds"): {"ref": "work"}}
        | {("read_repo_document", "context"): {"filepath": "a.txt", "query": "Line 40 "}},
    )


def _failed_run(repo):
    runner = Runner.register(repo, "any")
    for task in (runner.fetch(), runner.fetch()):
        runner.upload(task, f"report-{task['id']}", {"report.txt": LONG_TEXT * 20})
        runner.finish(task["id"], "failure", LONG_TEXT)
    if not product_of(repo.account).has(JOBS):
        return 1, 1  # for tools that must then say that they are unsupported
    run_id = repo.api("GET", "/actions/runs")["workflow_runs"][0]["id"]
    return run_id, jobs_of(repo, run_id)[0]["id"]


def _artifact_id(repo):
    found = repo.api("GET", "/actions/artifacts") if product_of(repo.account).has(ARTIFACTS) else [{"id": 1}]
    return (found["artifacts"] if isinstance(found, dict) else found)[0]["id"]


_NEEDING = {"list_workflow_runs": RUNS, "get_workflow_run": RUNS, "get_job_log": JOB_LOGS}
_NEEDING |= for_each("list_artifacts read_artifact", ARTIFACTS)

_ON_A_PULL = """
merge_pull_request cancel_scheduled_merge get_pull_request_diff update_pull_request_branch get_pull_request_by_index
list_pull_request_files list_pull_request_commits add_pull_reviewers remove_pull_reviewers dismiss_pull_review
list_pull_reviews get_pull_review list_pull_review_comments
"""

_BEYOND_ONE_REPOSITORY = """
list_orgs create_org update_org delete_org list_org_members remove_org_member list_teams get_team create_team
update_team delete_team add_team_member remove_team_member read_attachment_by_uuid create_repo list_packages
"""
