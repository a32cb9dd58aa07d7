"""Custom fields of every format, for users who are no administrators."""

import secrets

import pytest

from tests.support.proxy import Answer
from tests.support.redmine import custom_values


def new_field(board, kind="IssueCustomField", **attributes):
    name = f"Field {secrets.token_hex(3)}"
    more = f", trackers: Tracker.all, project_ids: [{board.id}]" if kind == "IssueCustomField" else ""
    given = ", ".join(f"{key}: {value}" for key, value in attributes.items())
    board.site.ruby(f"{kind}.create!(name: '{name}', {given}{more}).id")
    return name


def with_labels(board, name, labels):
    return board.site.ruby(
        f"{labels}.map {{ |n| CustomField.find({board.field(name)}).enumerations.create!(name: n).id }}"
    )


@pytest.mark.parametrize(
    ("field", "typed", "held"),
    [
        ("string", "true", "true"),
        ("string", True, "true"),
        ("text", "no", "no"),
        ("bool", "yes", "1"),
        ("bool", " No", "0"),
        ("bool", True, "1"),
        ("list", "green", "Green"),
        ("date", "3 March 2031", "2031-03-03"),
        ("float", "1,5", "1.5"),
        ("int", 7.0, "7"),
    ],
)
async def test_a_value_is_read_by_its_fields_format(manager, board, field, typed, held):
    name, old = f"Issue {field}", board.add()
    await manager.json("updateIssue", issueId=old, customFields={name: typed})
    new = await manager.json("createIssue", projectId=board.id, subject="New", customFields={name: typed})
    assert custom_values(board.read(old)) == custom_values(board.read(new["id"])) == {name: held}


async def test_what_a_field_cannot_hold_is_refused(manager, board):
    issue = board.add()
    for values, said in [
        ({"Issue bool": "perhaps"}, "yes/no"),
        ({"Issue enumeration": "Tin"}, "Gold, Silver, Bronze"),
        ({"Issue list": ["Red", "Blue"]}, "one value"),
        ({"Issue date": "03/04/2031"}, "could be"),
    ]:
        assert said in await manager.error("updateIssue", issueId=issue, notes="Note", customFields=values)
    assert not board.read(issue)["journals"]


async def test_fields_that_hold_ids_go_by_name(manager, connect, redmine, board):
    version, issue = board.post("versions", "version", name="Spring - late"), board.add()
    names = {"Issue enumeration": "Silver", "Issue user": redmine.developer.name, "Issue version": "Spring - late"}
    typed = {"issue enumeration": "silver", "Issue user": redmine.developer.login, "Issue version": "spring - late"}
    changed = (await manager.json("updateIssue", issueId=issue, customFields=typed))["changed"]
    assert changed == {f"customFields.{name}": label for name, label in names.items()}
    ids = [board.choice("Issue enumeration", "Silver"), str(redmine.developer.id), str(version)]
    assert list(custom_values(board.read(issue)).values()) == ids
    board.add()
    for name, label in names.items():
        found = await manager.walk("listIssues", projectId=board.id, customFields={name: label})
        assert [row["id"] for row in found] == [issue]
    await manager.json("updateIssue", issueId=issue, customFields={"Issue user": "me"})
    viewer = redmine.add_user(f"viewer-{secrets.token_hex(3)}")
    board.site.add_member(board.project, viewer, "Viewer")
    for user in (redmine.manager, viewer):
        read = await (await connect(redmine=(redmine.url, user.key))).json("getIssue", issueId=issue)
        assert read["customFields"] == names | {"Issue user": redmine.manager.name}
        assert "Issue enumeration: +Silver" in read["journals"][0]["changes"]
        assert read["journals"][1]["changes"] == [f"Issue user: {redmine.developer.name} → {redmine.manager.name}"]


async def test_a_label_wins_over_an_id(manager, board):
    name = new_field(board, field_format="'enumeration'", multiple="true")
    ids = with_labels(board, name, ["a", "b", "c"])
    for number, label in zip(ids, reversed(ids), strict=True):
        board.site.ruby(f"CustomFieldEnumeration.find({number}).update!(name: '{label}')")
    issue = board.add()
    await manager.json("updateIssue", issueId=issue, customFields={name: f"{ids[0]}, {ids[1]}"})
    assert sorted(custom_values(board.read(issue))[name]) == sorted(map(str, ids[1:]))
    assert sorted((await manager.json("getIssue", issueId=issue))["customFields"][name]) == sorted(map(str, ids[:2]))


async def test_a_file_field_is_read_and_never_destroyed_by_text(manager, connect, redmine, board):
    issue = board.add({"Issue attachment": redmine.admin.upload("spec.txt", b"The pump leaks.")})
    number = int(custom_values(board.read(issue))["Issue attachment"])
    assert "file field" in await manager.error("updateIssue", issueId=issue, customFields={"Issue attachment": "new"})
    writer = await connect(redmine=(redmine.url, redmine.manager.key), access="write")
    assert "--access full" in await writer.error("updateIssue", issueId=issue, customFields={"Issue attachment": None})
    read = await manager.json("getIssue", issueId=issue)
    assert read["customFields"] == {"Issue attachment": f"spec.txt (attachment {number})"}
    assert [file["id"] for file in read["attachments"]] == [number]
    file = await manager.json("getAttachment", issueId=issue, attachmentId=number)
    assert file["parts"][0]["content"] == "The pump leaks."
    other = board.add({"Issue int": str(number)})
    assert "has no attachment" in await manager.error("getAttachment", issueId=other, attachmentId=number)


async def test_time_entries_versions_and_projects_take_them(manager, connect, redmine, board):
    version = board.post("versions", "version", name="Spring")

    def typed(owner):
        values = {"string": "true", "bool": "yes", "enumeration": "bronze", "user": "me", "version": "spring"}
        return {f"{owner} {kind}": value for kind, value in values.items()}

    def check(owner, path, key, shown):
        gold = board.choice(f"{owner} enumeration", "Bronze")
        held = ["true", "1", gold, str(redmine.manager.id), str(version)]
        assert list(custom_values(redmine.admin.api("GET", path)[key]).values()) == held
        assert list(shown["customFields"].values())[2:] == ["Bronze", redmine.manager.name, "Spring"]

    at = {"projectId": board.id}
    entry = await manager.json("logTime", **at, hours=1, activity="Design", customFields=typed("Entry"))
    made = await manager.json("createVersion", **at, name="Autumn", customFields=typed("Version"))
    await manager.json("updateProject", **at, customFields=typed("Project"))
    reader = await connect(redmine=(redmine.url, redmine.reporter.key), access="read")
    check("Entry", f"/time_entries/{entry['id']}", "time_entry", (await reader.walk("listTimeEntries", **at))[0])
    (autumn,) = (row for row in await reader.walk("listVersions", **at) if row["name"] == "Autumn")
    check("Version", f"/versions/{made['id']}", "version", autumn)
    check("Project", f"/projects/{board.id}", "project", await reader.json("getProject", **at))
    await manager.json("updateTimeEntry", timeEntryId=entry["id"], customFields={"Entry string": None})
    await manager.json("updateVersion", **at, version="Autumn", customFields={"Version bool": False})
    assert "Entry string" not in custom_values(redmine.admin.api("GET", f"/time_entries/{entry['id']}")["time_entry"])
    assert custom_values(redmine.admin.api("GET", f"/versions/{made['id']}")["version"])["Version bool"] == "0"


async def test_a_required_field_does_not_block_logging_time(redmine_agent, redmine, board):
    name = new_field(board, "TimeEntryCustomField", field_format="'bool'", is_required="true")
    try:
        entry = {"projectId": board.id, "hours": 1, "activity": "Design"}
        assert name in await redmine_agent.error("logTime", **entry)
        assert (await redmine_agent.json("logTime", **entry, customFields={name: "no"}))["customFields"] == {name: "0"}
    finally:
        redmine.ruby(f"CustomField.find_by(name: '{name}').destroy.id")


@pytest.mark.parametrize(
    ("field", "values"),
    [("int", [5, 6, 7]), ("float", [0.5, 2.25, 10.5]), ("date", ["2031-01-01", "2031-01-02", "2031-01-03"])],
)
async def test_a_filter_uses_every_value(manager, board, field, values):
    name = f"Issue {field}"
    first, _, last = (board.add({name: str(value)}) for value in values)
    found = await manager.json("listIssues", projectId=board.id, customFields={name: values[::2]})
    assert [row["id"] for row in found["items"]] == [last, first] and found["total"] == 2


async def test_a_filter_takes_a_range_or_a_negation(manager, board):
    async def found(name, typed):
        rows = await manager.walk("listIssues", projectId=board.id, customFields={f"Issue {name}": typed})
        return sorted(row["id"] for row in rows)

    rows = [("2031-01-01", "5", "Red"), ("2031-01-02", "6", "Green"), ("2031-01-03", "7", "Red")]
    ids = [board.add({"Issue date": day, "Issue int": number, "Issue list": colour}) for day, number, colour in rows]
    assert await found("date", ">2031-01-02") == ids[2:]
    assert await found("date", "<=2031-01-02") == await found("int", "5..6") == ids[:2]
    assert await found("int", ">= 6") == ids[1:]
    assert await found("list", "!Red") == [ids[1]]
    assert ">=5" in await manager.error("listIssues", projectId=board.id, customFields={"Issue int": ">5"})
    assert "one date" in await manager.error("updateIssue", issueId=ids[0], dueDate=">2031-01-02")


async def test_formats_and_choices_are_listed_for_a_plain_user(redmine_agent, board):
    board.add()
    fields = {field["name"]: field for field in await redmine_agent.walk("listCustomFields", projectId=board.id)}
    assert all(name == f"Issue {field['format']}" for name, field in fields.items() if name.startswith("Issue "))
    assert fields["Issue enumeration"]["choices"] == ["Gold", "Silver", "Bronze"]


async def test_without_the_web_pages_nothing_is_guessed(connect, proxy, redmine, board):
    front = proxy(redmine.url)
    front.on("*", r"(?<!\.json)$", Answer(302, headers={"location": "https://sso.invalid/login"}))
    agent = await connect(redmine=(front.url, redmine.manager.key))
    issue = board.add({"Issue attachment": redmine.admin.upload("spec.txt", b"Kept")})
    before = custom_values(board.read(issue))
    for values in ({"Issue bool": "yes"}, {"Issue attachment": "text"}):
        assert "invalid input" in await agent.error("updateIssue", issueId=issue, customFields=values)
    await agent.json("updateIssue", issueId=issue, customFields={"Issue bool": True, "Issue string": "Plain"})
    assert custom_values(board.read(issue)) == before | {"Issue bool": "1", "Issue string": "Plain"}
    assert len(board.issues()) == 1
