"""The Redmine of the contract tests."""

import secrets

from tests.contract.world import LONG_TEXT, World, for_each
from tests.support.redmine import WITH_PLUGINS, Board

LACKING = [] if WITH_PLUGINS else ["listChecklistItems", "listIssueTemplates", "updateChecklistAndPoints"]

_WITHOUT_AN_API = """
project = Project.find(%(project)d)
repository = Repository::Git.new(project: project, url: '/nowhere/%(project)d')
repository.save!(validate: false)
%%w[aaaaaaa bbbbbbb].each do |revision|
  fields = {repository_id: repository.id, revision: revision, comments: 'Long. ' * 900, committed_on: Time.now}
  Changeset.insert(fields)
  Changeset.find_by(repository: repository, revision: revision).issues << Issue.find(%(issue)d)
end
%%w[Size Weight].each do |name|
  IssueCustomField.create!(name: "#{name} %(project)d", field_format: 'string',
                           trackers: Tracker.all, projects: [project])
  IssueQuery.create!(name: name, project: project, user: User.find(1), visibility: 2)
end
Issue.where(project: project).update_all(updated_on: 400.days.ago)
"""


def seeded_redmine(redmine):
    manager, developer, stranger = redmine.manager, redmine.developer, redmine.add_user(f"new-{secrets.token_hex(3)}")
    project, other = redmine.add_project(description=LONG_TEXT), redmine.add_project()
    child, home = redmine.add_project(parent_id=project["id"]), f"/projects/{project['id']}"

    def post(path, key, **fields):
        return (manager.api("POST", path, {key: fields}) or {}).get(key)

    def files(*names):
        return [manager.upload(name, LONG_TEXT.encode() * 20) for name in names]

    def issue(**fields):
        return post("/issues", "issue", **{"project_id": project["id"], "subject": "Pump", **fields})["id"]

    first, second = (post(f"{home}/versions", "version", name=name)["id"] for name in ("1.0", "2.0"))
    post(f"{home}/versions", "version", name="unused")
    shared = post(f"{home}/versions", "version", name="Shared", sharing="descendants")["id"]
    category, _ = (post(f"{home}/issue_categories", "issue_category", name=name)["id"] for name in ("ui", "api"))
    filled = {"fixed_version_id": first, "category_id": category, "assigned_to_id": developer.id}
    main = issue(description=LONG_TEXT, uploads=files("a.txt", "b.txt"), watcher_user_ids=[developer.id], **filled)
    free = issue(fixed_version_id=second)
    for _ in range(2):
        issue(parent_issue_id=main, fixed_version_id=first, due_date="2020-01-02", start_date="2020-01-01")
        blocker = issue(project_id=project["id"], assigned_to_id=manager.id)
        relation = post(f"/issues/{blocker}/relations", "relation", issue_to_id=main, relation_type="blocks")
        issue(project_id=child["id"], fixed_version_id=shared)
        manager.api("PUT", f"/issues/{issue(fixed_version_id=first)}", {"issue": {"status_id": 5}})
    for status, notes in ((2, LONG_TEXT), (4, "Short")):
        manager.api("PUT", f"/issues/{main}", {"issue": {"status_id": status, "notes": notes}})
    for title, text in (("Guide", "Old"), ("Guide", LONG_TEXT), ("Notes", "Pump")):
        manager.api("PUT", f"{home}/wiki/{title}", {"wiki_page": {"text": text, "uploads": files(f"{len(text)}.txt")}})
    for upload in files("c.txt", "d.txt"):
        post(f"{home}/files", "file", **upload)
    activity = manager.api("GET", "/enumerations/time_entry_activities")["time_entry_activities"][0]
    times = [post("/time_entries", "time_entry", issue_id=main, hours=n, activity_id=activity["id"]) for n in (1, 2)]
    for title in ("First", "Second"):
        post(f"{home}/news", "news", title=title, description=LONG_TEXT)
        group = {"name": f"{title} {project['id']}", "user_ids": [manager.id, redmine.reporter.id]}
        group = redmine.admin.api("POST", "/groups", {"group": group})["group"]
        post(f"{home}/memberships", "membership", user_id=group["id"], role_ids=[redmine.roles["Reporter"]])
    listed = issue() if WITH_PLUGINS else main  # an issue of its own, as members alone may read a checklist
    if WITH_PLUGINS:
        for name in ("First", "Second"):
            Board(redmine, project).add_item(listed, name, is_done=name == "Second")
            Board(redmine, project).add_template(name, description=LONG_TEXT)
    redmine.ruby(_WITHOUT_AN_API % {"project": project["id"], "issue": main})
    held = manager.api("GET", f"/issues/{main}", params={"include": "attachments,journals"})["issue"]
    page = manager.api("GET", f"{home}/wiki/Guide", params={"include": "attachments"})["wiki_page"]
    values = {
        "projectId": [project["identifier"], other["identifier"]],
        "issueId": [main, free],
        "issueIds": [[main], [free]],
        "newsId": [news["id"] for news in manager.api("GET", f"{home}/news")["news"]],
        "group": [group["name"]],
        "since": ["2000-01-01"],
        "status": ["closed"],
        "relatedIssueId": [free],
        "relationId": [relation["id"]],
        "attachmentId": [file["id"] for file in held["attachments"]],
        "journalId": [journal["id"] for journal in held["journals"] if journal["notes"]],
        "timeEntryId": [time["id"] for time in times],
        "revision": ["aaaaaaa"],
        "pageTitle": ["Guide", "Notes"],
        "version": ["1.0", "2.0"],
        "otherVersion": ["2.0"],
        "category": ["ui"],
        "user": [developer.login],
        "roles": [["Reporter"]],
        "sort": ["subject:desc"],
        "hours": ["1h30"],
        "untick": [["Second"]],
        **for_each("tick remove", [["First"]]),
        "searchQuery": ["pump"],
        **for_each("name subject text filename title description", ["new"]),
    }
    calls = {
        **for_each("attachFileToIssue attachFileToWikiPage uploadProjectFile", {"content": "new"}),
        **for_each("updateProject updateVersion updateCategory updateGroup", {"name": "new"}),
        **for_each("updateIssue updateIssues updateIssueNote", {"notes": "new"}),
        **for_each("listTimeEntries listCustomFields", {"projectId": project["identifier"]}),
        "getWikiAttachment": {"attachmentId": page["attachments"][0]["id"]},
        "getProjectFile": {"attachmentId": manager.api("GET", f"{home}/files")["files"][0]["id"]},
        "searchAttachments": {"query": "Line 7"},
        "listChecklistItems": {"issueId": listed},
        "updateChecklistAndPoints": {"issueId": listed, "add": ["new"]},
        "addMember": {"user": stranger.id},
        "waitForReply": {"seconds": 0, "after": min(values["journalId"]) - 1},
        "addIssueWatcher": {"user": "me"},
        "createProject": {"name": "Fresh"},
        "deleteProject": {"withSubprojects": True},
        "deleteVersion": {"version": "unused"},
        "deleteAttachment": {"issueId": main},
        "logTime": {"issueId": main, "activity": activity["name"]},
        "updateTimeEntry": {"comments": "new"},
        "updateNews": {"title": "new"},
        "createWikiPage": {"pageTitle": "new"},
        "updateWikiPage": {"text": "new"},
        "renameWikiPage": {"newTitle": "new"},
    }
    tokens = for_each("createProject deleteProject createGroup updateGroup deleteGroup", redmine.admin.key)
    tokens["waitForReply"] = developer.key  # to whom the manager's notes are someone else's
    beyond = ["getAttachmentById", "createProject", "deleteProject", "setProjectStatus"]
    beyond += ["createGroup", "updateGroup", "deleteGroup"]
    contexts = {
        ("updateIssue", "acceptLoss"): {"projectId": other["identifier"]},
        ("updateIssues", "acceptLoss"): {"projectId": other["identifier"]},
        ("updateVersion", "acceptLoss"): {"version": "Shared", "sharing": "none"},
        ("updateProject", "acceptLoss"): {"projectId": child["identifier"], "clear": ["parent"]},
    }
    home = project["identifier"]
    return World("redmine", redmine.url, manager.key, home, values, calls, tokens, beyond, LACKING, contexts=contexts)
