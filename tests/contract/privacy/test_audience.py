"""Every read of the forge tells its audience and marks outsiders, and every write knows whether the public sees it."""

import re

import pytest
from mcp import MCPError

from forgehand.core.operations import dispatch
from forgehand.core.operations.declaration import Effect
from forgehand.core.operations.index import all_tools
from forgehand.core.privacy.memory import Kind, Memory
from forgehand.core.privacy.reading import Reading
from tests.contract.privacy.opening import HIDDEN, PLANTED, opened
from tests.contract.world import for_each, is_write, skip_if_unsupported

OF_THE_FORGE = [tool for tool in all_tools() if tool.backend and tool.backend.name == "forgejo"]
READS = [tool for tool in OF_THE_FORGE if tool.effect is Effect.READ]
WRITES = [tool for tool in OF_THE_FORGE if tool.effect is not Effect.READ]

NEITHER = {
    "get_current_user": "The caller's own name and address are on each of their commits",
    **for_each("get_owner search_users list_orgs", "A profile is private only if its owner is, and is no place"),
}
NEVER_PUBLIC = {
    **for_each("list_ci_variables list_webhooks get_webhook", "Only members read these settings"),
    **for_each("list_branch_protections get_branch_protection list_tag_protections", "Only administrators read them"),
    **for_each("list_teams get_team list_org_members list_packages", "It is outside any repository"),
    "read_attachment_by_uuid": "The real server, which shows it to no visitor, decides",
}
PARTLY_PUBLIC = {
    **for_each("get_pull_request_by_index list_repo_pull_requests", "It reads the caller's pending review"),
    **for_each("list_pull_reviews list_pull_review_comments", "It reads the caller's pending review"),
    "list_collaborators": "Only members read the rights",
}
SHOWS_OUTSIDERS = """
get_issue_by_index get_issue_comment get_issue_timeline list_issue_comments list_issue_dependencies list_repo_issues
search_issues list_notifications get_notification list_attachments read_attachment list_stopwatches list_tracked_times
list_my_tracked_times get_pull_request_by_index get_pull_request_diff get_pull_review get_pull_review_comment
list_pull_request_commits list_pull_request_files list_pull_review_comments list_pull_reviews list_repo_pull_requests
list_workflow_runs get_workflow_run get_job_log get_ci_failures list_artifacts read_artifact
wait_for_checks wait_for_reply search_attachments
"""
NOT_PUBLISHED = {
    **for_each("set_ci_secret set_ci_variable delete_ci_variable", "Only administrators read it"),
    **for_each("create_webhook update_webhook delete_webhook test_webhook", "Only administrators read it"),
    **for_each("set_tag_protection delete_tag_protection", "Only administrators read it"),
    **for_each("add_collaborator remove_collaborator remove_org_member", "It stores a right, and no text"),
    **for_each("create_team update_team delete_team", "Only members see a team"),
    **for_each("add_team_member remove_team_member add_team_repo remove_team_repo", "Only members see a team"),
    **for_each("mark_notification_read mark_all_notifications_read", "Only the caller sees it"),
    **for_each("create_repo create_org", "It is private unless an argument says otherwise"),
}
ALWAYS_PUBLISHED = for_each("update_org delete_org", "The world's organizations are public")
# The servers are shared, so a search of everything would find other tests' data.
SCOPED = ("search_issues", "search_repos")


def each(tools):
    return pytest.mark.parametrize("tool", tools, ids=lambda tool: tool.name)


@pytest.fixture
def sights(monkeypatch):
    """The kinds of what is remembered."""
    kinds = set()

    async def remember(self, caller, new):
        kinds.update(sight.kind for sight in new)

    monkeypatch.setattr(Memory, "remember", remember)
    return kinds


@pytest.fixture
def replies(connect, front, world, tool, sights):
    """What the read gives as text, as JSON and as a resource, each with what was then remembered."""
    call = world.call_of(tool) | ({"owner": world.values["owner"][0]} if tool.name in SCOPED else {})

    async def read(**flags):
        agent = await connect(**world.credentials(front, tool), **flags)
        found = []
        for client in (agent.client, agent.json_client):
            sights.clear()
            result = await client.call_tool(tool.name, call)
            skip_if_unsupported(result)
            assert not result.is_error or (flags and "--outsiders hide" in result.content[0].text), result.content
            found.append((result.content[0].text, set(sights)))
        if tool.resource:
            sights.clear()
            values = call | {"sha": world.values["head_sha"][0], "kind": "issue", "index": call.get("index", 1)}
            uri = tool.resource.uri(**values, id=call.get("comment_id"))
            try:
                found.append(
                    ("\n".join(block.text for block in (await agent.client.read_resource(uri)).contents), set(sights))
                )
            except MCPError as error:
                assert flags and "--outsiders hide" in str(error)
        return found

    return read


def remarks(text):
    return re.findall(r'(?m)^(public\w*): |"(public\w*)":', text)


def test_each_exemption_names_a_tool():
    listed = [*NEITHER, *NEVER_PUBLIC, *PARTLY_PUBLIC, *SHOWS_OUTSIDERS.split(), *NOT_PUBLISHED, *ALWAYS_PUBLISHED]
    assert not set(listed) - {tool.name for tool in OF_THE_FORGE}


@each(READS)
async def test_a_private_read_is_remembered_and_says_nothing(replies, front, tool):
    for text, kinds in await replies():
        assert not remarks(text) and "outsider" not in text
        assert (Kind.PRIVATE in kinds) == (tool.name not in NEITHER) and Kind.PUBLIC not in kinds
    assert not [request for request in front.requests if request.path.endswith("/assignees")]


@each(READS)
async def test_a_public_read_says_so_once(replies, front, world, tool):
    front.on("*", "", opened(world))
    expected = (
        [] if tool.name in NEITHER | NEVER_PUBLIC else ["public_places" if tool.name in PARTLY_PUBLIC else "public"]
    )
    for text, kinds in await replies():
        assert ["".join(remark) for remark in remarks(text)] == expected
        assert (Kind.PRIVATE in kinds) == (tool.name in NEVER_PUBLIC | PARTLY_PUBLIC)
        assert "outsider" not in text


@each(READS)
async def test_an_outsiders_text_is_marked_or_withheld(replies, front, world, tool):
    front.on("*", "", opened(world, is_planted=True))
    shows_only_checks = tool.name in ("get_ci_failures", "wait_for_checks") and "list_workflow_runs" in world.lacking
    for text, kinds in await replies():
        assert HIDDEN not in text
        is_shown = PLANTED in text or tool.name == "read_artifact"  # whose packed files cannot be planted in
        assert is_shown == (tool.name in SHOWS_OUTSIDERS.split() and not shows_only_checks)
        if is_shown:
            assert re.search(r'\(outsider\)|"outsider":true|from_outsider', text) and Kind.OUTSIDER in kinds
    for text, _ in await replies(outsiders="hide"):
        assert PLANTED not in text and HIDDEN not in text


@each(WRITES)
@pytest.mark.parametrize("is_public", [False, True], ids=["private", "public"])
async def test_a_write_is_checked_if_the_public_would_see_it(connect, front, world, tool, is_public, monkeypatch):
    def with_a_copy(**fields):
        reading = Reading(**fields)
        reading.note_copy("a private place", b"")
        return reading

    monkeypatch.setattr(dispatch, "Reading", with_a_copy)
    if is_public:
        front.on("*", "", opened(world))
    agent = await connect(**world.credentials(front, tool), private_to_public="refuse")
    result = await agent.client.call_tool(tool.name, world.call_of(tool))
    skip_if_unsupported(result)
    text = result.content[0].text
    is_seen = tool.name in ALWAYS_PUBLISHED or (is_public and tool.name not in NOT_PUBLISHED)
    assert text.startswith("held: This write") == is_seen, text
    assert is_seen or any(map(is_write, front.requests))
