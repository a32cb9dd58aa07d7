"""Projects, and their members, versions and categories."""

import secrets

import pytest

from tests.support.agent import next_call
from tests.support.proxy import Answer


@pytest.fixture
async def manager(connect, redmine):
    return await connect(redmine=(redmine.url, redmine.manager.key))


@pytest.fixture
async def admin(connect, redmine):
    return await connect(redmine=(redmine.url, redmine.admin.key))


def held(redmine, project, key):
    return redmine.admin.api("GET", f"/projects/{project['id']}/{key}")[key]


def settings(redmine, project):
    query = {"include": "trackers,enabled_modules"}
    return redmine.admin.api("GET", f"/projects/{project['id']}", params=query)["project"]


def roles_of(redmine, project, person_id):
    found = [m for m in held(redmine, project, "memberships") if (m.get("user") or m["group"])["id"] == person_id]
    return sorted(role["name"] for membership in found for role in membership["roles"])


async def test_a_project_is_read_by_number_identifier_name_or_uri(redmine, redmine_agent):
    name, description = f"Café {secrets.token_hex(3)}", "A line of the description.\n" * 2000
    project = redmine.add_project(name=name, description=description, enabled_module_names=["issue_tracking"])
    redmine.admin.api("POST", f"/projects/{project['id']}/issue_categories", {"issue_category": {"name": "UI"}})
    for typed in (project["id"], project["identifier"].upper(), f" {name.upper()} "):
        read = await redmine_agent.json("getProject", projectId=typed)
        assert (read["id"], read["modules"], read["categories"]) == (project["id"], ["issue_tracking"], ["UI"])
    assert read["trackers"] == ["Bug", "Feature", "Support"]
    whole = read["description"]
    while "descriptionTruncated" in read:
        tool, arguments = next_call(read["descriptionTruncated"])
        read = await redmine_agent.json(tool, **arguments)
        whole += read["description"]
    assert whole == settings(redmine, project)["description"]
    resource = await redmine_agent.resource(f"redmine://project/{project['identifier']}")
    assert (resource["name"], resource["public"], resource["categories"]) == (name, False, ["UI"])
    assert "There is no project" in await redmine_agent.error("getProject", projectId="../users/current")


async def test_a_name_finds_a_new_project_even_if_it_spells_a_hidden_identifier(redmine, redmine_agent):
    word = f"web{secrets.token_hex(3)}"
    redmine.admin.api("POST", "/projects", {"project": {"name": "Hidden", "identifier": word, "is_public": False}})
    assert "Redmine refuses" in await redmine_agent.error("getProject", projectId=word)
    project = redmine.add_project(name=word.title())
    assert project["identifier"] in await redmine_agent.text("getProject", projectId=word.title())


async def test_the_list_holds_closed_projects_and_no_hidden_ones(redmine, redmine_agent, project, connect):
    child = redmine.add_project(parent_id=project["id"])
    redmine.ruby(f"Project.find({child['id']}).close")
    rows = {row["id"]: row for row in await redmine_agent.walk("listProjects", limit=3)}
    assert (rows[child["id"]]["status"], rows[child["id"]]["parent"]) == ("closed", project["name"])
    assert "status" not in rows[project["id"]]
    outsider = await connect(redmine=(redmine.url, redmine.outsider.key))
    assert project["id"] not in [row["id"] for row in await outsider.walk("listProjects")]


async def test_a_project_is_created_private_then_changed_and_deleted(connect, redmine, admin, project):
    manager = await connect(redmine=(redmine.url, redmine.manager.key), private_to_public="allow")
    word = secrets.token_hex(3)
    fields = {"parent": project["name"], "trackers": "bug, FEATURE", "modules": ["Issue tracking", "wiki"]}
    made = await manager.json("createProject", name=f"Über App {word}", description="One\nTwo", **fields)
    now = settings(redmine, made)
    assert (now["identifier"], now["is_public"], now["parent"]["id"]) == (f"uber-app-{word}", False, project["id"])
    assert [entry["name"] for entry in now["trackers"]] == ["Bug", "Feature"]
    assert {entry["name"] for entry in now["enabled_modules"]} == {"issue_tracking", "wiki"}
    assert "already" in await manager.error("createProject", name=f"Über App {word}")
    assert "Pass an identifier" in await manager.error("createProject", name="日本")
    at = {"projectId": made["identifier"]}
    assert "no module 'wikis'" in await manager.error("updateProject", **at, name="Lost", modules=["wikis"])
    assert "issue_tracking" in await manager.error("updateProject", **at, trackers=["Bug"], modules=["wiki"])
    assert settings(redmine, made) == now
    await manager.json("updateProject", **at, name=f"App {word}", public=True, modules="news", clear=["description"])
    now = settings(redmine, made)
    assert (now["name"], now["is_public"], now["description"]) == (f"App {word}", True, "")
    assert [entry["name"] for entry in now["enabled_modules"]] == ["news"]

    assert "exact identifier" in await admin.error("deleteProject", projectId=f"App {word}")
    assert made["identifier"] in await admin.error("deleteProject", projectId=project["id"])
    await admin.json("deleteProject", projectId=project["id"], withSubprojects=True)
    assert not {project["id"], made["id"]} & {row["id"] for row in await admin.walk("listProjects")}


async def test_an_empty_list_takes_all_trackers_or_modules_away(redmine, manager, project):
    await manager.json("updateProject", projectId=project["id"], name="Bare", trackers=[])
    assert settings(redmine, project)["trackers"] == []
    await manager.json("updateProject", projectId=project["id"], modules=[])
    assert settings(redmine, project)["enabled_modules"] == []


async def test_what_a_limited_role_would_lose_is_refused_or_reported(redmine, project, connect):
    role = redmine.ruby(f"""
        Role.create!(name: "Steward {secrets.token_hex(3)}", all_roles_managed: false,
          managed_role_ids: [{redmine.roles["Reporter"]}], permissions: [:edit_project, :manage_members]).id""")
    user = redmine.add_user(f"steward{secrets.token_hex(3)}")
    membership = {"user_id": user.id, "role_ids": [role]}
    redmine.admin.api("POST", f"/projects/{project['id']}/memberships", {"membership": membership})
    agent, at = await connect(redmine=(redmine.url, user.key)), {"projectId": project["id"]}
    assert "select_project_modules" in await agent.error("updateProject", **at, name="Lost", modules=["wiki"])
    assert settings(redmine, project)["name"] == project["name"]
    partly = await agent.error("addMember", **at, user=redmine.outsider.id, roles=["Manager", "Reporter"])
    assert "was added, but not as asked: roles is ['Reporter']" in partly
    assert "may not manage" in await agent.error("removeMember", **at, user=redmine.manager.name)
    assert roles_of(redmine, project, redmine.manager.id) == ["Manager"]


async def test_members_are_added_changed_and_removed(redmine, manager, admin, project):
    at, user = {"projectId": project["identifier"]}, redmine.add_user(f"guest{secrets.token_hex(3)}")
    assert "by id" in await manager.error("addMember", **at, user=user.login, roles=["Reporter"])
    assert "needs a role" in await manager.error("addMember", **at, user=user.id, roles=[])
    await manager.json("addMember", **at, user=user.id, roles=["reporter"])
    assert "already" in await manager.error("addMember", **at, user=user.id, roles=["Manager"])
    assert roles_of(redmine, project, user.id) == ["Reporter"]
    await manager.json("updateMember", **at, user=user.login.upper(), roles="developer, MANAGER")
    assert roles_of(redmine, project, user.id) == ["Developer", "Manager"]
    await manager.json("removeMember", **at, user=user.name.lower())
    assert roles_of(redmine, project, user.id) == []
    await admin.json("addMember", **at, user=user.name.upper(), roles=["Reporter"])

    group = redmine.admin.api("POST", "/groups", {"group": {"name": f"Team {user.id}", "user_ids": [user.id]}})["group"]
    await admin.json("addMember", **at, user=group["name"].lower(), roles=["Developer"])
    changed = await manager.json("updateMember", **at, user=user.id, roles=["Manager"])
    assert (changed["roles"], changed["inheritedRoles"]) == (["Manager"], ["Developer"])
    assert "inherits Developer" in await manager.error("removeMember", **at, user=user.login)
    members = await manager.walk("listMembers", **at, limit=2)
    assert (len(members), [member["name"] for member in members if member.get("group")]) == (5, [group["name"]])
    await manager.json("removeMember", **at, user=group["name"])
    assert roles_of(redmine, project, user.id) == ["Manager"]
    await manager.json("addMember", **at, user=group["id"], roles=["Reporter"])
    assert roles_of(redmine, project, group["id"]) == ["Reporter"]


async def test_versions(redmine, manager, project):
    at = {"projectId": project["id"]}
    assert await manager.walk("listVersions", **at) == []
    made = await manager.json("createVersion", **at, name=" Beta ", dueDate="3 March 2031", sharing="descendants")
    assert [(v["name"], v["due_date"]) for v in held(redmine, project, "versions")] == [("Beta", "2031-03-03")]
    assert "already" in await manager.error("createVersion", **at, name="Beta")
    assert "administrator" in await manager.error("createVersion", **at, name="Lost", sharing="system")
    child = {"projectId": redmine.add_project(parent_id=project["id"])["id"]}
    assert (await manager.walk("listVersions", **child))[0]["sharedFrom"] == project["name"]
    assert "belongs to" in await manager.error("deleteVersion", **child, version="beta")

    fields = {"project_id": project["id"], "subject": "Planned", "fixed_version_id": made["id"]}
    issue = redmine.manager.api("POST", "/issues", {"issue": fields})["issue"]
    assert "in use" in await manager.error("deleteVersion", **at, version="beta")
    changes = {"name": "1.0", "status": "Closed", "sharing": "none", "clear": ["due_date"]}
    await manager.json("updateVersion", **at, version="BETA", **changes)
    (now,) = held(redmine, project, "versions")
    assert (now["name"], now["status"], now["sharing"], now["due_date"]) == ("1.0", "closed", "none", None)
    assert await manager.walk("listVersions", **at, status="open") == []
    redmine.admin.api("DELETE", f"/issues/{issue['id']}")
    await manager.json("deleteVersion", **at, version="1.0")
    assert held(redmine, project, "versions") == []


async def test_categories(redmine, manager, project, connect):
    at = {"projectId": project["id"]}
    old = await manager.json("createCategory", **at, name="Old", assignee=redmine.developer.login)
    await manager.json("createCategory", **at, name="Spare", assignee="me")
    assert "already" in await manager.error("createCategory", **at, name="Old")
    assert "not a member" in await manager.error("createCategory", **at, name="Lost", assignee=redmine.outsider.id)
    await manager.json("updateCategory", **at, category="SPARE", name="New", clear=["assignee"])
    stored = {c["name"]: c.get("assigned_to", {}).get("id") for c in held(redmine, project, "issue_categories")}
    assert stored == {"Old": redmine.developer.id, "New": None}
    assert old in await manager.walk("listCategories", **at)
    reporter = await connect(redmine=(redmine.url, redmine.reporter.key))
    listed = await reporter.json("listCategories", **at)
    direct = f"{redmine.url}/projects/{project['id']}/issue_categories.json"  # refused in some versions
    is_refused = redmine.reporter.client.get(direct, params={"key": redmine.reporter.key}).status_code == 403
    assert ([row["name"] for row in listed["items"]], "assignees" in listed.get("note", "")) == (
        ["New", "Old"],
        is_refused,
    )
    fields = {"project_id": project["id"], "subject": "Filed", "category_id": old["id"]}
    issue = redmine.manager.api("POST", "/issues", {"issue": fields})["issue"]
    assert "Name another" in await manager.error("deleteCategory", **at, category="old", reassignTo="Old")
    await manager.json("deleteCategory", **at, category="old", reassignTo="new")
    assert redmine.admin.api("GET", f"/issues/{issue['id']}")["issue"]["category"]["name"] == "New"


async def test_a_lost_reply_is_looked_up_and_never_resent(redmine, project, proxy, connect):
    front = proxy(redmine.url)
    for method in ("POST", "PUT", "DELETE"):
        front.on(method, "", lambda request: request.forward() and None)
    agent, at = await connect(redmine=(front.url, redmine.manager.key)), {"projectId": project["id"]}
    await agent.json("createVersion", **at, name="1.0")
    assert (await agent.json("updateVersion", **at, version="1.0", status="locked"))["status"] == "locked"
    front.on("PUT", "", lambda request: None)
    assert "outcome unknown" in await agent.error("updateVersion", **at, version="1.0", status="closed")
    await agent.json("deleteVersion", **at, version="1.0")
    assert held(redmine, project, "versions") == []
    assert [r.method for r in front.requests if r.method != "GET"] == ["POST", "PUT", "PUT", "DELETE"]


@pytest.mark.parametrize("noun", ["Version", "Category"])
async def test_a_namesake_does_not_pass_for_a_lost_rename(redmine, project, proxy, connect, noun):
    front = proxy(redmine.url)
    front.on("PUT", "", lambda request: None)
    agent, at = await connect(redmine=(front.url, redmine.manager.key)), {"projectId": project["id"]}
    for name in ("Old", "Taken"):
        await agent.json(f"create{noun}", **at, name=name)
    assert "outcome unknown" in await agent.error(f"update{noun}", **at, **{noun.lower(): "Old"}, name="Taken")


async def test_no_deletion_is_claimed_while_the_thing_is_there(redmine, project, proxy, connect):
    front = proxy(redmine.url)
    front.on("DELETE", "", Answer(204))
    agent, at = await connect(redmine=(front.url, redmine.admin.key)), {"projectId": project["identifier"]}
    issue, other = [{"issueId": (await agent.json("createIssue", **at, subject=s))["id"]} for s in "AB"]
    relation = await agent.json("addIssueRelation", **issue, relatedIssueId=other["issueId"])
    file = await agent.json("attachFileToIssue", **issue, filename="a.txt", content="a")
    time = await agent.json("logTime", **issue, hours=1, activity="Design")
    await agent.json("createWikiPage", **at, pageTitle="Kept", text="Kept")
    for tool in ("createVersion", "createCategory"):
        await agent.json(tool, **at, name="Kept")
    for tool, arguments in [
        ("deleteIssue", issue),
        ("removeIssueRelation", issue | {"relationId": relation["relationId"]}),
        ("deleteAttachment", issue | {"attachmentId": file["id"]}),
        ("deleteTimeEntry", {"timeEntryId": time["id"]}),
        ("deleteWikiPage", at | {"pageTitle": "Kept"}),
        ("deleteVersion", at | {"version": "Kept"}),
        ("deleteCategory", at | {"category": "Kept"}),
        ("removeMember", at | {"user": redmine.reporter.id}),
        ("deleteProject", at),
    ]:
        assert "is still there" in await agent.error(tool, **arguments), tool

    def only_mark(request):  # as Redmine does from 5.1 on
        redmine.ruby(f"Project.find({project['id']}).update_columns(status: 10)")
        return Answer(204)

    front.on("DELETE", "", only_mark)
    assert "deleted" in await agent.json("deleteProject", **at)
    redmine.ruby(f"Project.find({project['id']}).destroy && true")


async def test_a_version_is_usable_as_soon_as_it_is_created(redmine, manager, project):
    at = {"projectId": project["id"]}
    assert "no version" in await manager.error("listIssues", **at, version="2.0")
    await manager.text("createVersion", **at, name="2.0")
    await manager.text("createIssue", **at, subject="Planned at once", version="2.0")
    assert "Planned at once" in await manager.text("listIssues", **at, version="2.0")
