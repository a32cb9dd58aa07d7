"""Users, custom fields and the lists that all projects share."""

import secrets

from tests.support.agent import next_call


async def test_the_shared_lists(redmine, redmine_agent, project):
    statuses = {row["name"]: row["closed"] for row in await redmine_agent.walk("listStatuses", limit=4)}
    assert (statuses["New"], statuses["Rejected"]) == (False, True)
    assert (await redmine_agent.walk("listTrackers"))[0] == {"id": 1, "name": "Bug", "defaultStatus": "New"}
    assert [row["name"] for row in await redmine_agent.walk("listPriorities") if row.get("default")] == ["Normal"]
    assert {"id": redmine.roles["Manager"], "name": "Manager"} in await redmine_agent.walk("listRoles")
    (role,) = await redmine_agent.walk("listRoles", role="reporter")
    assert ("add_issues" in role["permissions"], "manage_members" in role["permissions"]) == (True, False)
    mine, theirs = (
        redmine.ruby(f"IssueQuery.create!(name: 'Triage', project_id: {project['id']}, user_id: {user.id}).id")
        for user in (redmine.developer, redmine.manager)
    )
    queries = {row["id"]: row for row in await redmine_agent.walk("listQueries")}
    assert queries[mine] == {"id": mine, "name": "Triage", "public": False, "projectId": project["id"]}
    assert theirs not in queries


async def test_users_are_found_as_people_name_them(redmine, redmine_agent, project):
    me = await redmine_agent.json("getCurrentUser", limit=1000)
    assert me["login"] == redmine.developer.login
    assert {"project": project["name"], "projectId": project["id"], "roles": ["Developer"]} in me["memberships"]
    manager = redmine.manager
    for typed in (manager.id, f"@{manager.login.upper()}", manager.name.lower(), "Account, Manager"):
        assert (await redmine_agent.json("getUser", user=typed))["login"] == manager.login
    assert "There is no person" in await redmine_agent.error("getUser", user="Account")
    listed = await redmine_agent.json("listUsers", query="MANAG acc")
    assert listed["items"] == [{"id": manager.id, "name": manager.name}]
    assert "Only the members of your projects" in listed["note"]
    ids = [row["id"] for row in await redmine_agent.walk("listUsers", projectId=project["id"], limit=2)]
    assert ids == [redmine.developer.id, manager.id, redmine.reporter.id]


async def test_an_administrator_sees_everyone_and_no_key(redmine, connect):
    admin, outsider = await connect(redmine=(redmine.url, redmine.admin.key)), redmine.outsider
    replies = [
        await admin.text("listUsers", query=outsider.login),
        await admin.text("getUser", user=outsider.login),
        await admin.text("getUser", user=outsider.name),
    ]
    assert all(f"{outsider.login}@example.org" in reply and outsider.key not in reply for reply in replies)
    assert redmine.admin.key not in await admin.text("getCurrentUser")


async def test_custom_fields_with_and_without_admin_rights(redmine, redmine_agent, connect):
    word = secrets.token_hex(3)
    tracker = redmine.ruby(f"Tracker.create!(name: 'Audit {word}', default_status_id: 1).id")
    try:
        project = redmine.add_project(tracker_ids=[tracker])
        everywhere, own = redmine.ruby(f"""[
            IssueCustomField.create!(name: 'Area {word}', field_format: 'list', possible_values: %w[Web API],
              is_for_all: true, is_required: true, tracker_ids: [{tracker}]).id,
            IssueCustomField.create!(name: 'Ticket {word}', field_format: 'int',
              project_ids: [{project["id"]}], tracker_ids: [{tracker}]).id]""")
        at = {"projectId": project["id"]}
        empty = await redmine_agent.json("listCustomFields", **at)
        assert own in [row["id"] for row in empty["items"]]
        assert f"No issue shows the fields of Audit {word}" in empty["note"]
        fields = {"project_id": project["id"], "subject": "First", "custom_field_values": {everywhere: "Web"}}
        redmine.admin.api("POST", "/issues", {"issue": fields})
        plain = {row["id"]: row for row in await redmine_agent.walk("listCustomFields", **at)}
        assert (plain[everywhere]["required"], plain[own]["trackers"]) == ("yes", [f"Audit {word}"])
        assert "Pass projectId" in await redmine_agent.error("listCustomFields")
        admin = await connect(redmine=(redmine.url, redmine.admin.key))
        for scope in (at, {}):
            full = {row["id"]: row for row in await admin.walk("listCustomFields", **scope)}
            assert (full[everywhere]["required"], full[everywhere]["choices"]) == ("yes", ["Web", "API"])
            assert (full[own]["required"], full[own]["format"]) == ("only if a workflow says so", "int")
    finally:
        redmine.ruby(f"""
            Issue.where(tracker_id: {tracker}).destroy_all
            Tracker.find({tracker}).then {{ |tracker| tracker.custom_fields.to_a.each(&:destroy); tracker.destroy }}
            nil""")


async def test_a_profile_continues_by_id_however_the_user_was_named(redmine_agent, redmine):
    for _ in range(2):
        redmine.add_project()
    text = await redmine_agent.text("getUser", user=redmine.manager.name, limit=1)
    assert next_call(text) == ("getUser", {"user": str(redmine.manager.id), "limit": 1, "offset": 1})
