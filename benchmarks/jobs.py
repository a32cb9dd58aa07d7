"""The nine jobs: what each reply must hold, and the cheapest way found through each server."""

import base64
import itertools
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from benchmarks.contenders import GOERN, IGOROLV, OURS, RAOHWORK, REST
from benchmarks.data import BIG_FILE, CHECKS, NEW_LINE, OLD_LINE, PULL, THREAD, ForgeData, RedmineData, Writer

Way = Callable[..., Awaitable[object]]
GITEA_MCP, TOOLKIT, REDMINE_SERVER, MCP_REDMINE = "gitea-mcp", "gitea-toolkit-mcp", "redmine-mcp-server", "mcp-redmine"
_SERIAL = itertools.count(1)


@dataclass(frozen=True)
class Job:
    title: str
    ways: dict[str, Way]  # each takes the contender; one that writes gives a check of what the server then holds
    needs: dict[str, list] = field(default_factory=dict)
    content: list[str] = field(default_factory=list)  # what people wrote
    counts_sent: bool = False


def in_turn(*calls: tuple) -> Way:
    """Calls that depend on no reply: a tool and its arguments, or a method and a path."""

    async def way(ask) -> None:
        for first, second in calls:
            await (ask(first, **second) if isinstance(second, dict) else ask(first, second))

    return way


def list_issues(data: ForgeData) -> Job:
    at, shown = data.repo.address, data.issues[:30]
    ways = {
        OURS: in_turn(("list_repo_issues", at)),
        GITEA_MCP: in_turn(("list_issues", at | {"limit": 30})),
        TOOLKIT: in_turn(("gitea_list_issues", at | {"limit": 30})),
        GOERN: in_turn(("list_repo_issues", at | {"limit": 30, "type": "issues"})),
        RAOHWORK: in_turn(("list_repo_issues", at | {"limit": 31})),  # it lists the pull request too
        REST: in_turn(("GET", f"{_home(data)}/issues?type=issues&limit=30")),
    }
    needs = {
        "titles": [issue["title"] for issue in shown],
        "labels": [label["name"] for issue in shown for label in issue["labels"]],
        "people": [user["login"] for issue in shown for user in (issue["user"], *issue["assignees"])],
        "dates": [issue["updated_at"][:10] for issue in shown],
    }
    return Job("List 30 issues", ways, needs)


def read_thread(data: ForgeData) -> Job:
    at, path = data.repo.address, f"{_home(data)}/issues/{THREAD}"
    issue = at | {"index": THREAD}
    ways = {
        OURS: in_turn(("get_issue_by_index", issue)),
        GITEA_MCP: in_turn(("get_issue", at | {"issue_number": THREAD})),
        TOOLKIT: in_turn(("gitea_get_issue", issue), ("gitea_list_issue_comments", issue | {"limit": 100})),
        GOERN: in_turn(("get_issue_by_index", issue), ("list_issue_comments", issue | {"limit": 100})),
        RAOHWORK: in_turn(("get_issue", issue), ("list_issue_comments", issue | {"limit": 50})),
        REST: in_turn(("GET", path), ("GET", f"{path}/comments")),
    }
    texts = [data.issues[-1]["title"], data.issues[-1]["body"], *(comment["body"] for comment in data.comments)]
    needs = {
        "texts": texts,
        "ids": [comment["id"] for comment in data.comments],
        "times": [comment["created_at"][11:16] for comment in data.comments],
    }
    return Job("Read an issue with 80 comments", ways, needs, texts)


def review(data: ForgeData) -> Job:
    at, path = data.repo.address, f"{_home(data)}/pulls/{PULL}"
    pull = at | {"index": PULL}

    async def by_rest(ask) -> None:
        await ask("GET", f"{_home(data)}/commits/{(await ask('GET', path))['head']['sha']}/status")
        await ask("GET", f"{path}.diff")
        await ask("GET", f"{_home(data)}/issues/{PULL}/comments")
        for found in await ask("GET", f"{path}/reviews"):
            await ask("GET", f"{path}/reviews/{found['id']}/comments")

    async def goern(ask) -> None:
        head = json.loads(await ask("get_pull_request_by_index", **pull))["Result"]["head"]["sha"]
        await ask.read(f"{data.repo.uri}/commit/{head}/status")
        await ask("get_pull_request_diff", **pull)
        for found in json.loads(await ask("list_pull_reviews", **pull))["Result"]:
            await ask("list_pull_review_comments", **pull, id=found["id"])

    ways = {
        OURS: in_turn(("get_pull_request_by_index", pull | {"diff": True})),
        GOERN: goern,
        RAOHWORK: in_turn(("get_pull_request", pull)),
        GITEA_MCP: in_turn(("get_pull_request", at | {"pull_number": PULL})),
        TOOLKIT: in_turn(
            ("gitea_get_pull", pull),
            ("gitea_get_pull_diff", pull | {"maxLength": len(data.diff)}),
            ("gitea_get_commit_status", at | {"ref": "rework"}),
        ),
        REST: by_rest,
    }
    added = [line for line in data.diff.splitlines() if line.startswith("+")]
    needs = {"the diff": added, "reviews": data.remarks, "checks": CHECKS}
    return Job("Review a pull request", ways, needs, [data.diff])


def change_a_line(data: ForgeData) -> Job:
    """Only forgehand can search, so the others are told the file's path."""
    at, repo, home = data.repo.address, data.repo, _home(data)
    wanted = repo.read(BIG_FILE).decode().replace(OLD_LINE, NEW_LINE)
    message = {"message": "Retry five times"}

    def on_a_branch(steps) -> Way:
        async def way(ask):
            branch = f"retries-{next(_SERIAL)}"
            await steps(ask, branch, {"title": "Retry five times", "head": branch, "base": "main"})
            return lambda: repo.read(BIG_FILE, branch).decode() == wanted and repo.api("GET", f"/pulls/main/{branch}")

        return way

    async def ours(ask, branch, pull) -> None:
        assert BIG_FILE in await ask("search_code", **at, pattern="RETRY_LIMIT =")
        edits = [{"old": OLD_LINE, "new": NEW_LINE}]
        await ask("edit_file", **at, filepath=BIG_FILE, edits=edits, new_branch=branch, **message)
        await ask("create_pull_request", **at, **pull)

    async def gitea_mcp(ask, branch, pull) -> None:
        await ask("read_file", **at, path=BIG_FILE)
        await ask("create_branch", **at, new_branch_name=branch, old_branch_name="main")
        await ask("commit_changes", **at, branch=branch, path=BIG_FILE, content=wanted, **message)
        await ask("create_pr", **at, **pull)

    async def toolkit(ask, branch, pull) -> None:
        await ask("gitea_get_file", **at, filePath=BIG_FILE)
        repo.api("POST", "/branches", {"new_branch_name": branch})  # for free, since both of its own ways fail
        await ask("gitea_commit_file", **at, filePath=BIG_FILE, content=wanted, branch=branch, **message)
        await ask("gitea_create_pull", **at, **pull)

    async def goern(ask, branch, pull) -> None:
        file = at | {"filePath": BIG_FILE}
        await ask("get_file_content", **file, ref="main")
        # A folder's list is a cheaper source of the sha than the file in base64.
        listed = json.loads(await ask("list_repo_contents", **at, ref="main", path="src"))["Result"]
        sha = next(entry["sha"] for entry in listed if entry["path"] == BIG_FILE)
        await ask("update_file", **file, content=wanted, sha=sha, branch_name="main", new_branch_name=branch, **message)
        await ask("create_pull_request", **at, **pull)

    async def by_rest(ask, branch, pull) -> None:
        path = f"{home}/contents/{BIG_FILE}"
        sha = (await ask("GET", path))["sha"]
        await ask("PUT", path, {"sha": sha, "content": _base64(wanted), "new_branch": branch, **message})
        await ask("POST", f"{home}/pulls", pull)

    steps = {OURS: ours, GITEA_MCP: gitea_mcp, TOOLKIT: toolkit, GOERN: goern, REST: by_rest}
    ways = {name: on_a_branch(way) for name, way in steps.items()}
    return Job("Change a line, open a pull request", ways, counts_sent=True)


def commit_five(data: ForgeData) -> Job:
    repo, content = data.repo, "\n".join(Writer(2).code(20))
    paths = [f"src/billing/part{number}.py" for number in range(5)]

    def with_(send, text: str) -> Way:
        async def way(ask):
            files = [{"operation": "create", "path": path, "content": text} for path in paths]
            branch = f"billing-{next(_SERIAL)}"
            await send(ask, {"files": files, "message": "Add billing", "new_branch": branch})
            return lambda: all(repo.read(path, branch).decode() == content for path in paths)

        return way

    ways = {
        OURS: with_(lambda ask, commit: ask("modify_files", **repo.address, **commit), content),
        REST: with_(lambda ask, commit: ask("POST", f"{_home(data)}/contents", commit), _base64(content)),
    }
    return Job("Commit five files at once", ways)


def list_tickets(data: RedmineData) -> Job:
    path, shown = f"/projects/{data.project}/issues.json", data.issues[:25]
    fields = ["id", "subject", "tracker", "status", "priority", "assigned_to", "updated_on"]
    ways = {
        OURS: in_turn(("listIssues", {"projectId": data.project})),
        REDMINE_SERVER: in_turn(("list_redmine_issues", {"project_id": data.project, "limit": 25, "fields": fields})),
        MCP_REDMINE: in_turn(("redmine_request", {"path": path})),
        IGOROLV: in_turn(("listIssues", {"projectId": data.project})),
        REST: in_turn(("GET", path)),
    }
    needs = {name: [issue[name]["name"] for issue in shown] for name in fields[2:6]}
    return Job("List 25 Redmine issues", ways, needs | {"subjects": [issue["subject"] for issue in shown]})


def read_ticket(data: RedmineData) -> Job:
    ticket, include = data.ticket, "journals,attachments,relations,children"
    path = f"/issues/{ticket['id']}.json"
    ways = {
        OURS: in_turn(("getIssue", {"issueId": ticket["id"]})),
        REDMINE_SERVER: in_turn(("get_redmine_issue", {"issue_id": ticket["id"]})),
        MCP_REDMINE: in_turn(("redmine_request", {"path": path, "params": {"include": include}})),
        IGOROLV: in_turn(("getIssue", {"issueId": ticket["id"]})),
        REST: in_turn(("GET", f"{path}?include={include}")),
    }
    texts = [ticket["subject"], ticket["description"], *(journal["notes"] for journal in ticket["journals"])]
    needs = {"texts": texts, "attachments": [file["filename"] for file in ticket["attachments"]]}
    return Job("Read a Redmine issue with 40 journals", ways, needs, texts)


def read_documents(data: RedmineData) -> Job:
    issue = {"issueId": data.ticket["id"]}
    by_attachment = in_turn(*(("getAttachment", issue | {"attachmentId": file}) for file in data.documents))
    ways = {
        OURS: by_attachment,
        IGOROLV: by_attachment,
        REDMINE_SERVER: in_turn(*(("get_redmine_attachment", {"attachment_id": file}) for file in data.documents)),
    }
    texts = [text for document in data.documents.values() for text in document]
    return Job("Read a PDF and a DOCX", ways, {"their text": texts}, texts)


def set_status(data: RedmineData) -> Job:
    """Each run takes a new issue. Verified means that the reply shows the status as it is stored."""
    note = "Fixed in the last release."

    def on_a_new_issue(steps) -> Way:
        async def way(ask):
            fields = {"project_id": data.spare_project, "subject": "The export drops the invoice"}
            issue = data.user.api("POST", "/issues", {"issue": fields})["issue"]["id"]
            await steps(ask, issue, f"/issues/{issue}.json")

            def is_stored() -> bool:
                held = data.user.api("GET", f"/issues/{issue}", params={"include": "journals"})["issue"]
                return (held["status"]["name"], held["journals"][0]["notes"]) == ("Resolved", note)

            return is_stored

        return way

    async def ours(ask, issue, _) -> None:
        await ask("updateIssue", issueId=issue, status="Resolved", notes=note)

    async def redmine_server(ask, issue, _) -> None:
        await ask("update_redmine_issue", issue_id=issue, fields={"status_name": "Resolved", "notes": note})

    async def mcp_redmine(ask, _, path) -> None:
        await ask("redmine_request", path="/issue_statuses.json")
        await ask("redmine_request", path=path, method="put", data={"issue": {"status_id": 3, "notes": note}})
        await ask("redmine_request", path=path)

    async def by_rest(ask, _, path) -> None:
        await ask("GET", "/issue_statuses.json")
        await ask("PUT", path, {"issue": {"status_id": 3, "notes": note}})
        await ask("GET", path)

    steps = {OURS: ours, REDMINE_SERVER: redmine_server, MCP_REDMINE: mcp_redmine, REST: by_rest}
    ways = {name: on_a_new_issue(way) for name, way in steps.items()}
    return Job("Set a status by name, verified", ways, {"the status": ["Resolved"]})


def all_jobs(forge: ForgeData, redmine: RedmineData) -> list[Job]:
    on_the_forge = (list_issues, read_thread, review, change_a_line, commit_five)
    return [job(forge) for job in on_the_forge] + [
        job(redmine) for job in (list_tickets, read_ticket, read_documents, set_status)
    ]


def _home(data: ForgeData) -> str:
    return f"/repos/{data.repo.owner}/{data.repo.name}"


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
