"""One caller's private data, the calls that reach it, and what the servers hold of their writes."""

import io
import re
import secrets
import zipfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.support.documents import docx_of, pdf_of
from tests.support.forge import SeededRepo
from tests.support.redmine import RedmineUser

SECRET = re.compile(r"secret[0-9a-f]{12}")
TEXT = re.compile(r"write-[0-9a-f]{12}")
HEAVY_DOCUMENTS, HEAVY_BYTES = 4, 400_000
BULK_ISSUES = [2, 3, 4]
_ANSWERED_ISSUE = 5


def new_text():
    return f"write-{secrets.token_hex(6)}"


@dataclass
class Member:
    secret: str  # stands in everything that is theirs
    repo: SeededRepo
    commit: str
    attachment: int
    user: RedmineUser
    project: int
    ticket: int
    documents: list = field(default_factory=list)
    ticket_document: int | None = None
    bulk_issues: list = field(default_factory=list)
    bulk_tickets: list = field(default_factory=list)
    # For each text and place, how each write of it ended: done, failed, unknown or undone.
    written: dict = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))

    @classmethod
    def seeded(cls, gitea, redmine):
        """With what the simple mix needs."""
        name, secret = f"member-{secrets.token_hex(4)}", f"secret{secrets.token_hex(6)}"
        repo, user = SeededRepo.create(gitea.add_user(name), description=secret), redmine.add_user(name)
        commit = repo.commit({"a.txt": secret}, message=secret)
        repo.api("POST", "/issues", {"title": secret})
        project = redmine.add_project()
        redmine.add_member(project, user, "Manager")  # who may take a note back
        ticket = _add_ticket(user, project["id"], secret)
        return cls(secret, repo, commit, _attach(repo, "a.txt", secret), user, project["id"], ticket)

    def seed_further(self, colleague):
        """Adds what the full mix needs. Everyone's documents have the same names, which a cache must not go by."""
        self.documents = [_attach(self.repo, "a.pdf", pdf_of(self.secret))]
        self.documents += [_attach(self.repo, f"{n}.docx", _heavy_docx(self.secret)) for n in range(HEAVY_DOCUMENTS)]
        self.bulk_issues = [self.repo.api("POST", "/issues", {"title": "Plain"})["number"] for _ in BULK_ISSUES]
        self.repo.api("POST", "/issues", {"title": "A question"})
        self.repo.api("POST", f"/issues/{_ANSWERED_ISSUE}/comments", {"body": "Well?"})
        self.repo.api("POST", f"/issues/{_ANSWERED_ISSUE}/comments", {"body": self.secret}, account=colleague)
        self.bulk_tickets = [_add_ticket(self.user, self.project, "Plain") for _ in range(2)]
        upload = self.user.upload("a.pdf", pdf_of(self.secret))
        self.user.api("PUT", f"/issues/{self.ticket}", {"issue": {"uploads": [upload]}})
        self.ticket_document = self._ticket(self.ticket, "attachments")[0]["id"]

    def headers(self):
        return {"X-Forgejo-Token": self.repo.account.token, "X-Redmine-API-Key": self.user.key}

    def read(self, kind, chance):
        """The tool and its arguments."""
        address = self.repo.address
        if kind == "document":
            return "read_attachment", address | {"index": 1, "attachment_id": chance.choice(self.documents)}
        return {
            "search": ("search_code", address | {"pattern": "secret"}),
            "attachment": ("read_attachment", address | {"index": 1, "attachment_id": self.attachment}),
            "ticket": ("getIssue", {"issueId": self.ticket}),
            "ticket's document": ("getAttachment", {"issueId": self.ticket, "attachmentId": self.ticket_document}),
            "file": ("get_file_contents", address | {"filepath": "a.txt"}),
            "issues": ("list_repo_issues", address),
            "repos": ("search_repos", {"owner": self.repo.owner}),
            "reply": ("wait_for_reply", address | {"index": _ANSWERED_ISSUE, "seconds": 20}),
            "silence": ("wait_for_reply", address | {"index": BULK_ISSUES[0], "seconds": 3}),
        }[kind]

    def write(self, kind, text):
        """The tool, its arguments, and the places where the text should then be."""
        address = self.repo.address
        patch = f"--- /dev/null\n+++ b/{text}\n@@ -0,0 +1 @@\n+new\n"
        issues = [("issue", number) for number in self.bulk_issues]
        tickets = [("ticket", number) for number in self.bulk_tickets]
        return {
            "comment": ("create_issue_comment", address | {"index": 1, "body": text}, [("issue", 1)]),
            "comments": ("update_issues", address | {"indexes": self.bulk_issues, "comment": text}, issues),
            "note": ("updateIssue", {"issueId": self.ticket, "notes": text}, [("ticket", self.ticket)]),
            "notes": ("updateIssues", {"issueIds": self.bulk_tickets, "notes": text}, tickets),
            "create_file": ("create_file", address | {"filepath": text, "content": "new"}, [("branch", "main")]),
            "patch": ("apply_patch", address | {"patch": patch, "message": text}, [("branch", "main")]),
        }[kind]

    def held(self):
        """How often the servers hold each text, by place."""
        texts = {("branch", "main"): list(self.repo.tree())}
        for number in (1, *self.bulk_issues):
            texts["issue", number] = [one["body"] for one in self.repo.api("GET", f"/issues/{number}/comments")]
        for number in (self.ticket, *self.bulk_tickets):
            texts["ticket", number] = [one["notes"] for one in self._ticket(number, "journals")]
        held = defaultdict(Counter)
        for place, found in texts.items():
            for text in TEXT.findall(" ".join(filter(None, found))):
                held[text][place] += 1
        return held

    def _ticket(self, number, part):
        return self.user.api("GET", f"/issues/{number}", params={"include": part})["issue"][part]


def _attach(repo, name, content):
    return repo.api("POST", "/issues/1/assets", files={"attachment": (name, content)})["id"]


def _add_ticket(user, project, subject):
    return user.api("POST", "/issues", {"issue": {"project_id": project, "subject": subject}})["issue"]["id"]


def _heavy_docx(text):
    """It fills the cache, and is quick to read."""
    packed = io.BytesIO(docx_of(text))
    with zipfile.ZipFile(packed, "a") as archive:
        archive.writestr("ballast.bin", secrets.token_bytes(HEAVY_BYTES))
    return packed.getvalue()
