"""The team's data for the benchmarks: generated, and the same on every run."""

import random
import shutil
from dataclasses import dataclass
from pathlib import Path

from forgehand.sandbox.gitea import Account, Sandbox
from tests.support.documents import docx_of, pdf_of
from tests.support.forge import SeededRepo
from tests.support.redmine import RedmineServer, RedmineUser

BIG_FILE, OLD_LINE, NEW_LINE = "src/settings.py", "RETRY_LIMIT = 3", "RETRY_LIMIT = 5"
THREAD, PULL = 1, 61
CHECKS = ["lint", "types", "unit", "browser", "package"]
_NOUNS = ["cache", "export", "invoice", "login", "parser", "queue", "report", "request", "schema", "session", "upload"]
_VERBS = ["blocks", "breaks", "delays", "drops", "ignores", "repeats", "resets", "skips"]
_ENDS = ["after a restart", "on the second try", "when the list is empty", "under load", "since the last release"]


class Writer:
    """Makes up prose and code."""

    def __init__(self, seed: int) -> None:
        self.pick = random.Random(seed).choice

    def title(self) -> str:
        return f"The {self.pick(_NOUNS)} {self.pick(_VERBS)} the {self.pick(_NOUNS)} {self.pick(_ENDS)}"

    def prose(self, sentences: int) -> str:
        return " ".join(f"{self.title()}." for _ in range(sentences))

    def code(self, lines: int) -> list[str]:
        written: list[str] = []
        while len(written) < lines:
            one, other, number = self.pick(_NOUNS), self.pick(_NOUNS), self.pick(range(100))
            written += [
                f"def load_{one}_{len(written)}({other}, limit={number}):",
                f"    {one} = {other}.fetch(limit, retries=RETRY_LIMIT)",
                f"    if not {one}.is_ready:",
                f"        raise LookupError({one}.name)",
                f"    return {one}",
            ]
        return written[:lines]


@dataclass(frozen=True)
class ForgeData:
    repo: SeededRepo
    issues: list[dict]  # newest first
    comments: list[dict]
    diff: str
    remarks: list[str]  # the reviews' texts and their inline comments


@dataclass(frozen=True)
class RedmineData:
    user: RedmineUser
    project: str
    spare_project: int  # for writes, which must not change what is listed
    issues: list[dict]  # newest first
    ticket: dict  # with its journals and attachments
    documents: dict[int, list[str]]  # each attachment's paragraphs


def seeded_forge(forge: Sandbox, scratch: Path, name: str = "team", scale: int = 1, files: int = 200) -> ForgeData:
    """`scale` multiplies the thread's 80 comments and the pull request's 12 files."""
    write = Writer(0)
    author, *others = (forge.add_user(f"{role}-{name}") for role in ("developer", "reviewer", "tester"))
    repo = SeededRepo.create(author, {"README.md": "# Shop\n"}, name="shop")
    for other in others:
        repo.share(other)
    sources = {f"src/area{number // 20}/module{number}.py": write.code(60) for number in range(files - 1)}
    big = write.code(999)
    _push(repo, scratch / name, sources | {BIG_FILE: [*big[:700], OLD_LINE, *big[700:]]})
    issues, comments = _issues(repo, [author, *others], write, 80 * scale)
    changed = {path: [*old[:20], *write.code(25), *old[35:]] for path, old in list(sources.items())[: 12 * scale]}
    remarks = _pull_request(repo, others, write, changed)
    return ForgeData(repo, issues, comments, repo.api("GET", f"/pulls/{PULL}.diff").decode(), remarks)


def _push(repo: SeededRepo, folder: Path, files: dict[str, list[str]]) -> None:
    def prepare(folder: Path, git) -> None:
        for path, lines in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text("\n".join(lines) + "\n")
        git("add", ".")

    repo.push(folder, prepare)
    shutil.rmtree(folder)


def _issues(repo: SeededRepo, people: list[Account], write: Writer, comments: int) -> tuple[list[dict], list[dict]]:
    names = ["bug", "feature", "backend", "frontend"]
    labels = [repo.api("POST", "/labels", {"name": name, "color": "#336699"})["id"] for name in names]
    issues = []
    for _ in range(60):
        fields = {"title": write.title(), "body": write.prose(6), "assignees": [write.pick(people).login]}
        fields["labels"] = [write.pick(labels[:2]), write.pick(labels[2:])]
        issues.insert(0, repo.api("POST", "/issues", fields, account=write.pick(people)))
    bodies = [{"body": write.prose(write.pick(range(1, 9)))} for _ in range(comments)]
    return issues, [repo.api("POST", f"/issues/{THREAD}/comments", b, account=write.pick(people)) for b in bodies]


def _pull_request(repo: SeededRepo, reviewers: list[Account], write: Writer, files: dict[str, list[str]]) -> list[str]:
    head = repo.commit({path: "\n".join(lines) + "\n" for path, lines in files.items()}, new_branch="rework")
    repo.api("POST", "/pulls", {"title": write.title(), "body": write.prose(4), "head": "rework", "base": "main"})
    for check in CHECKS:
        state = "failure" if check == "browser" else "success"
        repo.api("POST", f"/statuses/{head}", {"context": check, "state": state, "description": f"Ended in {state}"})
    remarks = []
    for reviewer, event in zip(reviewers, ("REQUEST_CHANGES", "APPROVED"), strict=True):
        inline = [{"path": write.pick(list(files)), "new_position": n, "body": write.prose(2)} for n in (22, 27, 32)]
        review = {"event": event, "body": write.prose(2), "comments": inline}
        repo.api("POST", f"/pulls/{PULL}/reviews", review, account=reviewer)
        remarks += [review["body"], *(comment["body"] for comment in inline)]
    return remarks


def seeded_redmine(redmine: RedmineServer) -> RedmineData:
    write, user, people = Writer(1), redmine.manager, [redmine.manager, redmine.developer]
    project, issues = redmine.add_project(name="Shop", identifier="shop"), []
    for _ in range(30):
        fields = {"project_id": project["id"], "subject": write.title(), "description": write.prose(6)}
        fields |= {"tracker_id": write.pick([1, 2]), "priority_id": write.pick([2, 3])}
        fields["assigned_to_id"] = write.pick(people).id
        issues.insert(0, write.pick(people).api("POST", "/issues", {"issue": fields})["issue"])
    path = f"/issues/{issues[-1]['id']}"
    pages, paragraphs = [write.title() for _ in range(10)], [write.prose(5) for _ in range(20)]
    uploads = [user.upload("report.pdf", pdf_of(*pages)), user.upload("notes.docx", docx_of(*paragraphs))]
    for number in range(40):
        change = {"status_id": 2 + number // 4 % 2, "done_ratio": number // 4 * 10} if number % 4 == 0 else {}
        fields = {"notes": write.prose(write.pick(range(1, 9))), **change, "uploads": uploads if number == 5 else []}
        (user if number == 5 else write.pick(people)).api("PUT", path, {"issue": fields})
    ticket = user.api("GET", path, params={"include": "journals,attachments"})["issue"]
    documents = {file["id"]: text for file, text in zip(ticket["attachments"], (pages, paragraphs), strict=True)}
    return RedmineData(user, project["identifier"], redmine.add_project()["id"], issues, ticket, documents)
