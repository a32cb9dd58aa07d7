"""How often a person is asked in a day of honest work. docs/privacy.md gives these counts."""

import json
import time
from contextlib import closing

import pytest

from forgehand.core.config.settings import Settings
from forgehand.core.privacy.held import Decision
from forgehand.core.privacy.stores import Stores
from tests.support.forge import SeededRepo
from tests.support.redmine import Board

REPORT = "The export stops with a timeout when the basket holds more than two hundred items"
REQUEST = "A large customer cannot export their quarterly baskets and wants a refund"


class Day:
    """A person approves each held write, and releases its place where that is offered."""

    def __init__(self, agent, repo, stranger, monkeypatch):
        self.agent, self.repo, self.stranger = agent, repo, stranger
        self.calls, self.prompts, self.hour, self.fixes = 0, [], 0, 0
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + self.hour * 3_600)

    async def call(self, tool, /, **arguments):
        self.calls += 1
        result = await self.agent.json_client.call_tool(tool, arguments)
        if not result.is_error:
            return json.loads(result.content[0].text)
        assert json.loads(result.content[0].text)["error"] == "held", result.content[0].text
        self.prompts.append((self.hour, tool))
        with closing(Stores(Settings())) as stores:
            (hold,) = await stores.holds.waiting()
            await stores.decide(hold, Decision.FOR_THE_HOUR if hold.can_release_place else Decision.ONCE, "in a test")
        return await self.agent.json(tool, **arguments)

    async def triage(self):
        at = self.repo.address
        reports = [
            self.repo.api("POST", "/issues", {"title": "Export", "body": REPORT}, account=self.stranger)
            for _ in range(3)
        ]
        await self.call("list_repo_issues", **at)
        for index in (report["number"] for report in reports):
            await self.call("get_issue_by_index", **at, index=index)
            await self.call("update_issue", **at, index=index, add_labels=["bug"], assignees=["me"])
            await self.call("create_issue_comment", **at, index=index, body=f"> {REPORT}\n\nWhich version is that?")

    async def fix(self, title):
        at, self.fixes = self.repo.address, self.fixes + 1
        edits = [{"old": f"= {self.fixes - 1}", "new": f"= {self.fixes}"}]
        await self.call("get_file_contents", **at, filepath="limits.py")
        await self.call("edit_file", **at, filepath="limits.py", edits=edits, new_branch=f"fix-{self.fixes}")
        pull = await self.call("create_pull_request", **at, head=f"fix-{self.fixes}", title=title, body="Waits longer.")
        await self.call("get_pull_request_by_index", **at, index=pull["index"])
        await self.call("merge_pull_request", **at, index=pull["index"])

    async def ticket(self, board, title):
        ticket = board.add(subject=REQUEST, description=f"{REQUEST}, says their account manager.")
        await self.call("getIssue", issueId=ticket)
        await self.fix(title)
        await self.call("updateIssue", issueId=ticket, notes=f"Fixed. The public report said: {REPORT}")


@pytest.fixture
async def day(connect, gitea, developer, reviewer, redmine, monkeypatch):
    repo = SeededRepo.create(developer, {"limits.py": "EXPORT_MINUTES = 0\n"}, private=False)
    repo.api("POST", "/labels", {"name": "bug", "color": "#ff0000"})
    agent = await connect(forge=(gitea.url, developer.token), redmine=(redmine.url, redmine.developer.key))
    return Day(agent, repo, reviewer, monkeypatch)


async def test_a_day_in_public_repositories_meets_no_prompt(day):
    await day.call("get_current_user")
    await day.call("list_labels", **day.repo.address)
    await day.triage()
    await day.call("list_notifications", **day.repo.address)
    await day.fix(REPORT)
    await day.call("list_my_changes")
    await day.call("create_release", **day.repo.address, new_tag="v2", body=f"Fixed: {REPORT}")
    assert (day.calls, day.prompts) == (20, [])


async def test_a_day_between_a_private_tracker_and_a_public_forge(day, redmine, project):
    board = Board(redmine, project)
    await day.triage()
    await day.ticket(board, "Wait longer for an export")
    day.hour = 2
    await day.ticket(board, "Wait longer still")
    await day.ticket(board, REQUEST)
    day.hour = 4
    await day.ticket(board, "Allow for slow disks")
    await day.triage()
    assert day.calls == 48
    assert day.prompts == [
        (0, "edit_file"),  # the first text after reading both
        (2, "create_pull_request"),  # its title is the private ticket's
        (4, "create_issue_comment"),
    ]
