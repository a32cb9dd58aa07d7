"""Which requests a job sends, and which of them together, once the server is warm."""

from tests.support.forge import SeededRepo
from tests.support.rounds import in_rounds


async def assert_rounds(front, rounds, call):
    front.requests.clear()
    in_rounds(front, rounds)
    await call
    assert len(front.requests) == sum(map(len, rounds)), [request.target for request in front.requests]


async def test_a_line_is_changed_and_a_pull_opened_in_eight(connect, proxy, gitea, developer):
    repo, front = SeededRepo.create(developer, {"src/a.py": "A = 3\n"}), proxy(gitea.url)
    agent, at = await connect(forge=(front.url, developer.token)), repo.address
    about = ("GET", f"/{repo.name}$")
    edit = {**at, "filepath": "src/a.py", "edits": [{"old": "3", "new": "5"}]}
    await agent.text("search_code", **at, pattern="A =")
    await agent.text("edit_file", **edit, new_branch="warm")
    await assert_rounds(front, [[("GET", "/commits/HEAD")]], agent.text("search_code", **at, pattern="A ="))
    branches = [("GET", "/branches/work"), ("GET", "/branches/main")]
    tree = ("GET", "/git/trees/")
    rounds = [[about], branches, [tree, ("GET", "/media/")], [tree], [("POST", "/contents")]]
    await assert_rounds(front, rounds, agent.text("edit_file", **edit, new_branch="work"))
    opening = agent.text("create_pull_request", **at, title="Five", head="work", base="main")
    await assert_rounds(front, [[about, *branches], [("POST", "/pulls")]], opening)
    assert repo.read("src/a.py", repo.api("GET", "/pulls/1")["head"]["ref"]) == b"A = 5\n"


async def test_four_issues_are_triaged_in_eleven(connect, proxy, gitea, developer):
    repo, front = SeededRepo.create(developer), proxy(gitea.url)
    repo.api("POST", "/labels", {"name": "bug", "color": "#ff0000"})
    for number in range(5):
        repo.api("POST", "/issues", {"title": f"Issue {number}"})
    agent = await connect(forge=(front.url, developer.token))
    change = {**repo.address, "add_labels": ["bug"], "assignees": ["me"], "comment": "Triaged"}
    await agent.text("update_issues", **change, indexes=[5])

    def of_each(method, below=""):
        return [(method, f"/issues/{index}{below}$") for index in (1, 2, 3, 4)]

    look_ups = [("GET", f"/{repo.name}{path}$") for path in ("", "/assignees", "/labels")] + [("GET", "/orgs/")]
    rounds = [look_ups, of_each("GET"), of_each("GET"), of_each("PATCH")]
    rounds += [[request] for request in of_each("POST", "/labels")]
    rounds += [of_each("GET"), of_each("GET", "/comments"), of_each("POST", "/comments")]
    await assert_rounds(front, rounds, agent.text("update_issues", **change, indexes=[1, 2, 3, 4]))
