"""Jobs of a team's day: the calls and tokens of each, with every answer checked."""

import asyncio
import json
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from benchmarks.contenders import GOERN, IGOROLV, OURS, RAOHWORK, Access, Server, Transcript, far_away, present, started
from benchmarks.data import Writer
from benchmarks.servers import real_servers
from benchmarks.tokens import tokens
from forgehand.core.errors import Unavailable
from forgehand.sandbox.gitea import Account
from tests.support.forge import SeededRepo
from tests.support.redmine import Board, RedmineServer
from tests.support.runner import eventually

Job = Callable[[Server], Awaitable[None]]

GROUPS = ("export", "invoice", "login", "parser", "queue")
write = Writer(5)


async def triage(ask: Server, me: Account) -> None:
    repo = SeededRepo.create(me)
    labels = {group: repo.api("POST", "/labels", {"name": group, "color": "#336699"})["id"] for group in GROUPS}
    for number in range(40):
        repo.api("POST", "/issues", {"title": write.title(), "body": f"In {GROUPS[number % 5]}: {write.prose(4)}"})
    ways = {OURS: _triage_by_group, GOERN: _triage_by_goern, RAOHWORK: partial(_triage_by_raohwork, labels=labels)}
    await ways[ask.name](ask, repo.address)
    for number in range(40):
        held = repo.api("GET", f"/issues/{number + 1}")
        assert ([label["name"] for label in held["labels"]], held["comments"]) == ([GROUPS[number % 5]], 1)


async def _triage_by_group(ask: Server, at: dict) -> None:
    groups = defaultdict(list)
    listed = await ask("list_repo_issues", **at, limit=40, body_chars=60)
    for index, group in re.findall(r"^(\d+)\t.*\tIn (\w+):", listed, re.MULTILINE):
        groups[group].append(int(index))
    await ask("find_tools", query="update_issues")
    for group, indexes in groups.items():
        change = {"add_labels": [group], "assignees": ["me"], "comment": f"This belongs to {group}."}
        await ask("call_write_tool", name="update_issues", arguments={**at, "indexes": indexes, **change})


async def _triage_by_goern(ask: Server, at: dict) -> None:
    labels = {label["name"]: label["id"] for label in json.loads(await ask("list_repo_labels", **at))["Result"]}
    for issue in json.loads(await ask("list_repo_issues", **at, limit=40))["Result"]:
        one, group = at | {"index": issue["number"]}, re.findall(r"In (\w+):", issue["body"])[0]
        await ask("add_issue_labels", **one, labels=str(labels[group]))
        await ask("update_issue", **one, assignee=at["owner"])
        await ask("create_issue_comment", **one, body=f"This belongs to {group}.")


async def _triage_by_raohwork(ask: Server, at: dict, labels: dict[str, int]) -> None:
    """Its list has no bodies, but the reply to an edit has one. It is told the labels' ids."""
    for index in re.findall(r"^#(\d+) ", await ask("list_repo_issues", **at, limit=40), re.MULTILINE):
        one = at | {"index": int(index)}
        group = re.findall(r"In (\w+):", await ask("edit_issue", **one, assignees=[at["owner"]]))[0]
        await ask("add_issue_labels", **one, labels=[labels[group]])
        await ask("create_issue_comment", **one, body=f"This belongs to {group}.")


def attention(me: Account, other: Account, redmine: RedmineServer) -> Job:
    """Each repository and project has something for me, among things for others."""
    wanted, unwanted = [], []
    for number in range(10):
        repo = SeededRepo.create(other, {"a.txt": "a\n"}, name=f"service-{number}")
        repo.share(me)
        at, kind = f"{repo.owner}/{repo.name}", number % 5
        repo.api("POST", "/issues", {"title": write.title()})
        unwanted.append(f"{at}#1\t")
        if kind < 3:
            sha = repo.commit({"b.txt": "b\n"}, new_branch="work")
            pull = {"title": write.title(), "head": "work", "base": "main"}
            repo.api("POST", "/pulls", pull, account=me if kind else other)
            path, body, why = [
                ("/pulls/2/requested_reviewers", {"reviewers": [me.login]}, "review requested"),
                (f"/statuses/{sha}", {"state": "failure", "context": "ci"}, "checks failed"),
                ("/pulls/2/reviews", {"event": "REQUEST_CHANGES", "body": write.prose(1)}, "changes requested"),
            ][kind]
        else:
            path, why = "/issues", "mentioned" if kind == 3 else "assigned"
            body = {"title": write.title(), **({"body": f"@{me.login}?"} if kind == 3 else {"assignees": [me.login]})}
        repo.api("POST", path, body)
        wanted.append(f"{at}#2\t{why}")
    for _ in range(3):
        board, mine = Board(redmine, redmine.add_project()), {"assigned_to_id": redmine.manager.id}
        late = board.add(subject=write.title(), start_date="2020-01-01", due_date="2020-02-01", **mine)
        wanted += [f"#{late}\toverdue", f"#{board.add(subject=write.title(), **mine)}\tassigned"]
        unwanted.append(f"Redmine #{board.add(subject=write.title())}\t")
    eventually(lambda: len(me.api("GET", "/repos/issues/search", params={"mentioned": True})) == 2)

    async def job(ask: Server) -> None:
        reply = await ask("my_work")
        assert all(row in reply for row in wanted) and not any(row in reply for row in unwanted), reply

    return job


async def sprint_report(ask: Server, redmine: RedmineServer) -> None:
    board, people = Board(redmine, redmine.add_project()), (redmine.developer, redmine.manager)
    issues = [board.add(subject=write.title()) for _ in range(25)]
    for number, issue in enumerate(issues[:18]):
        person = people[number % 2]
        person.api("POST", "/time_entries", {"time_entry": {"issue_id": issue, "hours": 2.5, "activity_id": 9}})
        done = {"status_id": 5, "notes": write.prose(1)} if number < 12 else {"assigned_to_id": redmine.developer.id}
        person.api("PUT", f"/issues/{issue}", {"issue": done})
    await {OURS: _report_by_activity, IGOROLV: _report_by_igorolv}[ask.name](ask, board, issues[12:18])


async def _report_by_igorolv(ask: Server, board: Board, reassigned: list[int]) -> None:
    """It is told which issues were reassigned, and leaves the sums to the model."""
    assert "Closed" in await ask("listIssues", projectId=str(board.id), statusId="*")
    for issue in reassigned:
        assert board.site.developer.name in await ask("getIssueHistory", issueId=issue)
    assert (await ask("listTimeEntries", projectId=str(board.id))).count("2.5") >= 18


async def _report_by_activity(ask: Server, board: Board, reassigned: list[int]) -> None:
    period = {"projectId": board.id, "since": str(datetime.now(UTC).date() - timedelta(14))}
    found = await ask("find_tools", query="sprint report, hours by person")
    assert "getActivity" in found and "groupBy" in found
    activity = await ask("call_read_tool", name="getActivity", arguments=period)
    hours = await ask("call_read_tool", name="listTimeEntries", arguments=period | {"groupBy": "person"})
    assert all(count in activity for count in ("created=25", "closed=12", f"reassigned={len(reassigned)}")), activity
    assert all(f"{person.name}\t22.5" in hours for person in (board.site.developer, board.site.manager)), hours


def _merges(repo: SeededRepo, index: int, style: str) -> bool:
    with suppress(Unavailable):  # the forge refuses while it checks the pull request
        repo.api("POST", f"/pulls/{index}/merge", {"Do": style})
    return repo.api("GET", f"/pulls/{index}")["merged"]


async def release(ask: Server, me: Account) -> None:
    repo, titles = SeededRepo.create(me, {"a.txt": "a\n"}), [write.title() for _ in range(12)]
    repo.api("POST", "/tags", {"tag_name": "v1"})
    for index, title in enumerate(titles, 1):
        repo.commit({f"{index}.txt": "x\n"}, new_branch=f"work-{index}", message=f"Mend it, refs #{index + 100}")
        repo.api("POST", "/pulls", {"title": title, "head": f"work-{index}", "base": "main"})
        eventually(partial(_merges, repo, index, ("merge", "squash", "rebase")[index % 3]))
    repo.commit({"a.txt": "b\n"}, message="Bump the version")
    notes = await {OURS: _release_by_merged_pulls, GOERN: _release_by_goern}[ask.name](ask, repo, titles)
    assert repo.api("GET", "/releases/tags/v2")["body"] == notes


async def _release_by_goern(ask: Server, repo: SeededRepo, titles: list[str]) -> str:
    """It is let off the references in squashed commits, which its list cannot have."""
    pulls = await ask("list_repo_pull_requests", **repo.address, state="closed")
    commits = await ask("list_repo_commits", **repo.address, page=1, limit=20)
    assert all(title in pulls for title in titles) and "Bump the version" in commits and "refs #103" in commits
    await ask("create_release", **repo.address, tag_name="v2", body="\n".join(titles))
    return "\n".join(titles)


async def _release_by_merged_pulls(ask: Server, repo: SeededRepo, titles: list[str]) -> str:
    span = {**repo.address, "base_ref": "v1", "head_ref": "main"}
    notes = await ask("call_read_tool", name="list_merged_pulls", arguments=span)
    assert all(f"{n}\t{title}\t{repo.owner}\trefs #{n + 100}" in notes for n, title in enumerate(titles, 1)), notes
    assert "direct_commits (1)" in notes and "Bump the version" in notes
    await ask("call_write_tool", name="create_release", arguments={**repo.address, "new_tag": "v2", "body": notes})
    return notes


async def measure(access: Access, me: Account, other: Account, redmine: RedmineServer) -> None:
    jobs = [  # each with the peers that can do it
        ("What needs me, in 10 repositories and 3 projects", attention(me, other, redmine), []),
        ("Triage 40 issues into five groups", lambda ask: triage(ask, me), [GOERN, RAOHWORK]),
        ("Report on a sprint of 25 issues, with hours", lambda ask: sprint_report(ask, redmine), [IGOROLV]),
        ("Write the notes of 12 pull requests, and release", lambda ask: release(ask, me), [GOERN]),
    ]
    names = present(OURS, GOERN, RAOHWORK, IGOROLV)
    print("| Job | Through | Calls | Tokens | Time, s | 50 ms away, s | There, our time ÷ the fastest peer's |")
    print("|---|---|--:|--:|--:|--:|--:|")
    async with AsyncExitStack() as stack:
        distant = stack.enter_context(far_away(access, 0.05))
        near = {name: await stack.enter_async_context(started(name, access)) for name in names}
        far = {name: await stack.enter_async_context(started(name, distant)) for name in names}
        for title, job, peers in jobs:
            runners = [name for name in (OURS, *peers) if name in names]
            runs = {name: await _run(job, near[name]) for name in runners}
            seconds = {name: (await _run(job, far[name])).seconds for name in runners}
            for name, run in runs.items():
                label, ratio = (title, _ratio(seconds)) if name == OURS else ("", "")
                cost = f"{len(run.sent)} | {tokens(run.returned):,} | {run.seconds:.1f} | {seconds[name]:.1f}"
                print(f"| {label} | {name} | {cost} | {ratio} |")


async def _run(job: Job, server: Server) -> Transcript:
    server.transcript = Transcript()
    await job(server)
    return server.transcript


def _ratio(seconds: dict[str, float]) -> str:
    """In bold if some peer is faster."""
    of_peers = [taken for name, taken in seconds.items() if name != OURS]
    if not of_peers:
        return ""
    ratio = seconds[OURS] / min(of_peers)
    return f"**{ratio:.2f}**" if ratio > 1 else f"{ratio:.2f}"


def run_with_team(measure: Callable[[Access, Account, Account, RedmineServer], Coroutine[None, None, None]]) -> None:
    with real_servers() as (forge, redmine, scratch):
        me, other = forge.add_user("developer"), forge.add_user("acme")
        asyncio.run(measure(Access(forge.url, me.token, redmine.url, redmine.manager.key, scratch), me, other, redmine))


if __name__ == "__main__":
    run_with_team(measure)
