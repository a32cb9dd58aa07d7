"""Every read of Redmine says who can read its source, and marks or withholds what outsiders wrote."""

import json
import re
from contextlib import closing

import pytest

from forgehand.core.config.settings import Settings
from forgehand.core.operations.declaration import Effect
from forgehand.core.operations.index import all_tools
from forgehand.core.privacy.store import PrivacyStore
from tests.contract.redmine_world import LACKING
from tests.contract.world import for_each

READS = [tool for tool in all_tools() if tool.effect is Effect.READ and tool.backend and tool.backend.name == "redmine"]
IN_NO_PLACE = for_each("listPriorities listRoles listStatuses listTrackers", "shows only the site's settings")
ALWAYS_PRIVATE = for_each("getCurrentUser getUser getGroup listGroups", "users and groups are outside projects")
ACROSS_PROJECTS = for_each("listProjects listQueries", "takes no project, so it shows other tests' too")
WITH_OWN_FIELD = {"getProject": "the project's setting is also named public"}
OF_PLUGINS = for_each("listChecklistItems listIssueTemplates", "roles decide, as tests/differences/plugins checks")
NO_OUTSIDERS_TEXT = {
    **for_each("compareVersions getProjectSummary getWorkload", "shows only figures"),
    **for_each("getIssueChangeset listIssueChangesets", "only members commit"),
    **for_each("listWikiPages", "on this site only members may name pages"),
    **for_each(
        "getProject listActivities listCategories listCustomFields listMembers listUsers listVersions",
        "shows what only members set",
    ),
}
# The world's subjects, texts, files' names and news, and the name of the one who is made their author.
PLANTED = re.compile(r"Pump|small reply|Short|\w\.txt|First|Second|Outsider Account")
_REASSIGN = """
Project.where(id: %(projects)s).update_all(is_public: %(public)s)
[[Issue, :author_id], [Journal, :user_id], [Attachment, :author_id], [WikiContent, :author_id], [News, :author_id],
 [TimeEntry, :user_id]].each do |kind, column|
  kind.where(column => %(old)d).each do |record|
    project = record.is_a?(WikiContent) ? record.page.project : record.project
    record.update_columns(column => %(new)d) if project && %(projects)s.include?(project.id)
  end
end
nil
"""


def each(*left_out):
    tools = [tool for tool in READS if not any(tool.name in names for names in (LACKING, *left_out))]
    return pytest.mark.parametrize("tool", tools, ids=lambda tool: tool.name)


def call_of(world, tool):
    in_project = {"projectId": world.home} if "projectId" in tool.input_schema["properties"] else {}
    return in_project | world.call_of(tool)


async def remembered():
    store = PrivacyStore(Settings())
    with closing(store.database):
        rows = await store.database.run(lambda query: query("SELECT kind FROM forgehand_readings"), must_sync=False)
    return {kind for (kind,) in rows}


def unmarked(record):
    """The planted texts of each row that has no mark. A document's parts share the mark of its attachment."""
    if "attachment" in record:
        return unmarked(record["attachment"])
    rows = [row for value in record.values() for row in (value if isinstance(value, list) else [value])]
    inner = [row for row in rows if isinstance(row, dict)]
    found = [text for row in inner for text in unmarked(row)]
    if not (record.get("outsider") or record.get("quotesOutsider")):
        own = [row for row in rows if isinstance(row, str) and not row.endswith("(outsider)")]
        found += [text for text in own if PLANTED.search(text) and "://" not in text and "[truncated" not in text]
    return found


def test_each_exemption_names_a_read():
    exempt = [*IN_NO_PLACE, *ALWAYS_PRIVATE, *ACROSS_PROJECTS, *WITH_OWN_FIELD, *NO_OUTSIDERS_TEXT, *OF_PLUGINS]
    assert set(exempt) <= {tool.name for tool in READS}


@each()
async def test_a_private_read_is_remembered_and_says_nothing(connect, redmine, redmine_world, tool):
    agent = await connect(**redmine_world.credentials(redmine, tool))
    text = await agent.text(tool.name, **call_of(redmine_world, tool))
    kinds = await remembered()
    if tool.name in ACROSS_PROJECTS:
        assert "private" in kinds and "public: true" not in text
    else:
        assert kinds == (set() if tool.name in IN_NO_PLACE else {"private"})
        assert not re.search("public|outsider", text.replace("public: false", ""), re.IGNORECASE)


@pytest.fixture(scope="class")
def _opened(redmine, redmine_world):
    """The world's projects are public for these tests, and all that its manager wrote is an outsider's."""
    projects = redmine.ruby(f"Project.find('{redmine_world.home}').self_and_descendants.ids")
    member, outsider = redmine.manager.id, redmine.outsider.id
    redmine.ruby(_REASSIGN % {"projects": projects, "public": "true", "old": member, "new": outsider})
    yield
    redmine.ruby(_REASSIGN % {"projects": projects, "public": "false", "old": outsider, "new": member})


@pytest.mark.usefixtures("_opened")
class TestInPublic:
    @each(IN_NO_PLACE, ALWAYS_PRIVATE, ACROSS_PROJECTS, OF_PLUGINS)
    async def test_a_read_says_public_once_and_marks_outsiders(self, connect, redmine, redmine_world, tool):
        agent = await connect(redmine=(redmine.url, redmine_world.token))
        text = await agent.text(tool.name, **call_of(redmine_world, tool))
        assert text.startswith("public: true\n") and text.count("public: ") == 1 + (tool.name in WITH_OWN_FIELD)
        kinds = await remembered()
        assert "private" not in kinds
        if tool.name in NO_OUTSIDERS_TEXT:
            assert tool.name == "getProject" or not re.search(r"Pump|small reply|Outsider Account", text)
            return
        assert PLANTED.search(text) and re.search(r"\(outsider\)|outsider: true", text) and "outsider" in kinds
        reply = await agent.json(tool.name, **call_of(redmine_world, tool))
        assert reply["public"] is True and not unmarked(reply)

    @each(IN_NO_PLACE, ALWAYS_PRIVATE, ACROSS_PROJECTS, NO_OUTSIDERS_TEXT, OF_PLUGINS)
    async def test_a_read_can_withhold_all_of_an_outsiders_text(self, connect, redmine, redmine_world, tool):
        agent = await connect(redmine=(redmine.url, redmine_world.token), outsiders="hide")
        result = await agent.json_client.call_tool(tool.name, call_of(redmine_world, tool))
        said = json.dumps(result.model_dump(mode="json"))
        assert "outsider" in said and not PLANTED.search(said)
        assert not result.is_error or "--outsiders hide" in said
        assert "outsider" not in await remembered()

    @each([tool.name for tool in READS if tool.name not in ALWAYS_PRIVATE | ACROSS_PROJECTS])
    async def test_a_read_beyond_one_project_says_what_is_public(self, connect, redmine, redmine_world, tool):
        agent = await connect(redmine=(redmine.url, redmine.admin.key))
        reply = await agent.json(tool.name, **call_of(redmine_world, tool))
        if tool.name in ALWAYS_PRIVATE:
            assert not {"public", "publicPlaces"} & reply.keys() and await remembered() == {"private"}
        else:
            assert ("publicPlaces" if "private" in await remembered() else "public") in reply
