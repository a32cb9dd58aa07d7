"""How many requests the everyday jobs send, and how many of them must wait for another's answer."""

import threading

import pytest

from tests.support.redmine import Board


class Rounds:
    """A proxy's rule that answers no request of a round until all of them have come.

    So a call ends only if it sends each round's requests together.
    """

    def __init__(self, *sizes):
        self.barriers = [threading.Barrier(size, timeout=20) for size in sizes]
        self._places = iter([barrier for barrier in self.barriers for _ in range(barrier.parties)])

    def __call__(self, request):
        if barrier := next(self._places, None):
            barrier.wait()
        return request.forward()


@pytest.fixture(scope="module")
def manager(redmine):
    """One whose projects fit on one page, whatever other tests have made."""
    return redmine.add_user("counting")


@pytest.fixture(scope="module")
def new_board(redmine, manager):
    def make(**fields):
        project = redmine.add_project(**fields)
        redmine.add_member(project, manager, "Manager")
        return Board(redmine, project)

    return make


@pytest.fixture(scope="module")
def sprint(new_board):
    board = new_board()
    return board, [board.add() for _ in range(10)]


@pytest.fixture
def front(proxy, redmine):
    return proxy(redmine.url)


@pytest.fixture
async def agent(connect, front, manager, monkeypatch):
    monkeypatch.setattr("forgehand.core.client.CACHED_SECONDS", 3600)
    monkeypatch.setattr("forgehand.redmine.audience.lookups.CACHED_SECONDS", 3600)
    return await connect(redmine=(front.url, manager.key))


@pytest.fixture
def in_rounds(agent, front):
    async def call(sizes, tool, **arguments):
        rounds = Rounds(*sizes)
        front.requests.clear()
        front.on("*", "", rounds, times=sum(sizes))
        reply = await agent.json(tool, **arguments)
        assert len(front.requests) == sum(sizes), [one.target for one in front.requests]
        assert not any(barrier.broken for barrier in rounds.barriers)
        return reply

    return call


async def test_a_status_is_set_in_three_round_trips_where_the_last_write_went(in_rounds, new_board, sprint):
    board, other = sprint[0], new_board(name="Elsewhere")
    first, second, elsewhere = *sprint[1][:2], other.add()
    change = {"status": "Resolved", "notes": "Fixed"}
    # The issue, the user, the statuses and the public projects; the project and the role; the write; its check.
    await in_rounds([4, 2, 1, 1], "updateIssue", issueId=first, **change)
    await in_rounds([4, 1, 1], "updateIssue", issueId=second, **change)
    await in_rounds([4, 1, 1, 1], "updateIssue", issueId=elsewhere, **change)
    assert {board.read(issue)["status"]["name"] for issue in (first, second, elsewhere)} == {"Resolved"}


async def test_what_is_asked_ahead_is_neither_stale_nor_in_the_way(agent, redmine, new_board):
    gone, board = new_board(), new_board()
    await agent.json("updateIssue", issueId=gone.add(), subject="First")
    redmine.ruby(f"Project.find({gone.id}).archive")
    issue = board.add()
    await agent.json("updateIssue", issueId=issue, subject="Second")
    board.post("issue_categories", "issue_category", name="New since")
    await agent.json("updateIssue", issueId=issue, category="New since")
    assert board.read(issue)["category"]["name"] == "New since"


async def test_reads_send_together_what_does_not_depend_on_an_answer(agent, in_rounds, sprint):
    board, issues = sprint
    project, period = {"projectId": board.id}, {"since": "2020-01-01"}
    await agent.json("getIssue", issueId=issues[-1])  # which finds that there are no plugins
    await agent.json("getActivity", **project, **period)  # and this the time zone and the statuses
    # In each first round, one request confirms the key.
    await in_rounds([2], "listIssues", **project)
    await in_rounds([2], "getIssue", issueId=issues[-1])
    await in_rounds([2], "listTimeEntries", **project, **period, groupBy="person")
    assert (await in_rounds([2, 10], "getActivity", **project, **period))["issues"] == 10
    # The project; its issues in four parts, and the subprojects; the wiki, the Files tab and the news.
    await in_rounds([2, 5, 3], "searchAttachments", **project, query="Zanzibar")
