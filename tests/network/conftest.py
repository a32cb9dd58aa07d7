from dataclasses import dataclass

import pytest

from tests.support.forge import SeededRepo

NOTES = "The pump leaks. " * 100


@dataclass(frozen=True)
class Site:
    """A real server that holds an issue with an attachment, and calls that give their text."""

    backend: str  # the keyword of `connect`
    table: str  # in the settings file
    url: str
    token: str
    calls: dict  # each kind's tool, its arguments, and the path that brings the text
    comments: object  # gives the texts that the server holds
    comment: object  # gives the tool and arguments that add one


@pytest.fixture(scope="session")
def forge_site(gitea, developer):
    repo = SeededRepo.create(developer)
    repo.api("POST", "/issues", {"title": "The pump leaks"})
    asset = repo.api("POST", "/issues/1/assets", files={"attachment": ("notes.txt", NOTES)})
    issue = {**repo.address, "index": 1}
    return Site(
        "forge",
        "forgejo",
        gitea.url,
        developer.token,
        {
            "read": ("get_issue_by_index", issue, "/issues/1$"),
            "download": ("read_attachment", issue | {"attachment_id": asset["id"]}, asset["uuid"]),
        },
        lambda: [comment["body"] for comment in repo.api("GET", "/issues/1/comments")],
        lambda text: ("create_issue_comment", issue | {"body": text}),
    )


@pytest.fixture(scope="session")
def redmine_site(redmine):
    user, project = redmine.developer, redmine.add_project()
    fields = {"project_id": project["id"], "subject": "The pump leaks", "uploads": [user.upload("notes.txt", NOTES)]}
    issue = {"issueId": user.api("POST", "/issues", {"issue": fields})["issue"]["id"]}

    def held(kind):
        return user.api("GET", f"/issues/{issue['issueId']}", params={"include": kind})["issue"][kind]

    return Site(
        "redmine",
        "redmine",
        redmine.url,
        user.key,
        {
            "read": ("getIssue", issue, r"/issues/\d+.json"),
            "download": ("getAttachment", issue | {"attachmentId": held("attachments")[0]["id"]}, "/download/"),
        },
        lambda: [journal["notes"] for journal in held("journals")],
        lambda text: ("updateIssue", issue | {"notes": text}),
    )


@pytest.fixture(params=[pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("forge", "redmine")])
def site(request):
    return request.getfixturevalue(f"{request.param}_site")
