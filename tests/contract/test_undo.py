"""Every write tool can be undone, or says why not."""

import re

import pytest

from forgehand.changes.kinds import KINDS
from forgehand.core.operations.declaration import Effect
from forgehand.core.operations.index import all_tools, declaring_modules
from forgehand.core.undoing import Subject
from tests.contract.forge_world import seeded_forge
from tests.contract.holdings import forge_holdings, redmine_holdings
from tests.contract.redmine_world import seeded_redmine
from tests.contract.world import skip_if_unsupported

WRITES = [tool for tool in all_tools() if tool.backend and tool.effect is not Effect.READ]
# Where the usual call would change nothing, or could not be undone.
CALLS = {"addIssueWatcher": {"user": "reporter"}, "add_pull_reviewers": {"index": 5}}
# What the undo of a tool leaves, as the manual says.
STAYS = {
    "addIssueRelation": "/issues/1/watchers/",  # whom Redmine adds by itself
    "create_pull_review": "/reviews/ = .*REQUEST_REVIEW",
    "stop_stopwatch": "/stopwatches/",
    "update_release": "/releases/./name = ' '",  # the forge cannot empty a title
    "merge_pull_request": "(?!/branches/)",  # the pull request stays merged
    "copyIssue": r"/issues/0/relations/ = .*copied_to",  # the copy is closed, not deleted
}
# Those come last, since other tools need the world as it was.
UNDOABLE = [tool for tool in WRITES if not tool.one_way and tool.name not in STAYS]
UNDOABLE += [tool for name in STAYS for tool in WRITES if tool.name == name]


@pytest.fixture(scope="module")
def forgejo_world(gitea):
    """Not the shared one, which must never change."""
    return seeded_forge(gitea)


@pytest.fixture(scope="module")
def redmine_world(redmine):
    return seeded_redmine(redmine)


@pytest.fixture(scope="module")
def forgejo_holdings(gitea, forgejo_world):
    return forge_holdings(gitea, forgejo_world)


@pytest.fixture(scope="module", name="redmine_holdings")
def _redmine_holdings(redmine, redmine_world):
    return redmine_holdings(redmine, redmine_world)


@pytest.fixture
def holdings(request, tool):
    return request.getfixturevalue(f"{tool.backend.name}_holdings")


@pytest.fixture(scope="module")
def last_seen():
    """By back end, what the test before has left, which spares a third of the reading."""
    return {}


@pytest.mark.parametrize("tool", [tool for tool in WRITES if tool.one_way], ids=lambda tool: tool.name)
async def test_a_one_way_write_is_recorded_even_if_refused(connect, front, world, tool):
    """This comes first: the undos leave a pull request merged and a stopwatch stopped."""
    agent = await connect(**world.credentials(front, tool))
    result = await agent.json_client.call_tool(tool.name, world.call_of(tool))
    skip_if_unsupported(result)
    rows = [(row["tool"], row["can_undo"], row["outcome"]) for row in await agent.walk("list_my_changes")]
    # A caller sees no entry for a place that is not there.
    if tool.name in ("create_repo", "fork_repo", "createProject"):
        assert not rows
    else:
        assert rows == [(tool.name, False, "refused")]


@pytest.mark.parametrize("tool", UNDOABLE, ids=lambda tool: tool.name)
async def test_an_undo_leaves_the_server_as_before(connect, world, holdings, last_seen, tool):
    access = "full" if tool.full_access_if else tool.effect.access
    # A policy that forbids none of this, under which the gate refuses any request that it cannot judge.
    agent = await connect(**world.credentials(world, tool), access=access, deny="list_packages", branches="*")
    before = last_seen.pop(tool.backend, None) or holdings()
    result = await agent.json_client.call_tool(tool.name, world.call_of(tool) | CALLS.get(tool.name, {}))
    skip_if_unsupported(result)
    assert not result.is_error, result.content[0].text
    assert holdings() != before, "The call changed nothing that holdings.py reads"
    (row,) = (await agent.json("list_my_changes", limit=1))["items"]
    assert (row["tool"], row["can_undo"], row.get("outcome")) == (tool.name, True, None)
    assert row["url"].startswith(world.url) and row["user"]
    report = await agent.json("undo_change")
    assert report["change_id"] == row["id"] and "left" not in report
    last_seen[tool.backend] = holdings()
    remains = sorted(before ^ last_seen[tool.backend])
    assert not [fact for fact in remains if not re.match(STAYS.get(tool.name, "$"), fact)], remains


def test_each_subject_has_a_kind_of_its_own_that_an_undo_finds():
    def below(base):
        return [found for child in base.__subclasses__() for found in (child, *below(child))]

    list(declaring_modules())
    subjects = {subject for subject in below(Subject) if "kind" in vars(subject)}
    assert subjects == set(KINDS.values()), "See changes/kinds.py"
