"""Many callers at once, each with tokens and private data of their own, and a check of what each saw and wrote."""

import asyncio
import random
import re
import secrets
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace

from mcp.shared.exceptions import MCPError

from tests.support.forge import SeededRepo
from tests.support.proxy import Answer
from tests.support.redmine import RedmineUser
from tests.support.serving import http_client

# How often each kind of call is made.
READS = {"search": 8, "commit": 10, "attachment": 6, "ticket": 5, "file": 25, "issues": 20, "repos": 10}
WRITES = {"comment": 12, "note": 3, "create_file": 1}
TRESPASSING = 0.2  # the share of reads that ask for a neighbour's data
TWINS = 0.25  # the share of comments and notes that are sent twice at once, and must both be stored


@dataclass(frozen=True)
class Member:
    secret: str  # stands in everything that is theirs
    repo: SeededRepo
    commit: str
    attachment: int
    user: RedmineUser
    ticket: int
    written: dict = field(default_factory=dict)  # how each write of a text ended: done, failed or unknown

    @classmethod
    def seeded(cls, gitea, redmine):
        name, secret = f"member-{secrets.token_hex(4)}", f"secret{secrets.token_hex(6)}"
        repo, user = SeededRepo.create(gitea.add_user(name), description=secret), redmine.add_user(name)
        commit = repo.commit({"a.txt": secret}, message=secret)
        repo.api("POST", "/issues", {"title": secret})
        attachment = repo.api("POST", "/issues/1/assets", files={"attachment": ("a.txt", secret)})["id"]
        project = redmine.add_project()["id"]
        membership = {"user_id": user.id, "role_ids": [redmine.roles["Developer"]]}
        redmine.admin.api("POST", f"/projects/{project}/memberships", {"membership": membership})
        ticket = user.api("POST", "/issues", {"issue": {"project_id": project, "subject": secret}})["issue"]["id"]
        return cls(secret, repo, commit, attachment, user, ticket)

    def call(self, kind, text):
        address = self.repo.address
        return {
            "search": ("search_code", address | {"pattern": "secret"}),
            "attachment": ("read_attachment", address | {"index": 1, "attachment_id": self.attachment}),
            "ticket": ("getIssue", {"issueId": self.ticket}),
            "file": ("get_file_contents", address | {"filepath": "a.txt"}),
            "issues": ("list_repo_issues", address),
            "repos": ("search_repos", {"owner": self.repo.owner}),
            "comment": ("create_issue_comment", address | {"index": 1, "body": text}),
            "note": ("updateIssue", {"issueId": self.ticket, "notes": text}),
            "create_file": ("create_file", address | {"filepath": text, "content": "new"}),
        }[kind]

    def held(self):
        journals = self.user.api("GET", f"/issues/{self.ticket}", params={"include": "journals"})["issue"]["journals"]
        comments = self.repo.api("GET", "/issues/1/comments")
        return Counter([*(j["notes"] for j in journals), *(c["body"] for c in comments), *self.repo.tree()])


class Faults:
    """A proxy's rule that spoils a share of the requests, at random."""

    KINDS = ("an error before", "an error after", "a dropped reply", "a cut body")

    def __init__(self, share):
        self.share, self.chance, self.counts = share, random.Random(0), Counter()

    def __call__(self, request):
        request.proxy.requests.clear()  # a long run would fill the memory
        if self.chance.random() >= self.share:
            return request.forward()
        kind = self.chance.choice(self.KINDS)
        self.counts[kind] += 1
        real = None if kind == "an error before" else request.forward()
        if kind == "a cut body":
            return replace(real, cut_after=len(real.body) // 2)
        return None if kind == "a dropped reply" else Answer(self.chance.choice([500, 502, 503, 504]))


class Crowd:
    def __init__(self, members, calls, after_call, *, has_faults=False):
        """`after_call` is told how many calls have ended."""
        self.members, self.share, self.after_call = members, calls // len(members), after_call
        self.excuses = ("conflict", "unavailable", "outcome unknown") if has_faults else ()
        self.counts = Counter()
        self.faults = []

    async def run(self, urls):
        """A caller whose connection breaks goes on at the next of `urls`, and repeats nothing."""
        await asyncio.gather(*(self._work(number, urls) for number in range(len(self.members))))
        for member in self.members:
            held = member.held()
            for text, outcomes in member.written.items():
                self.counts.update(f"writes {outcome}" for outcome in outcomes)
                if not outcomes.count("done") <= held[text] <= len(outcomes) - outcomes.count("failed"):
                    self.faults.append(f"{text} is stored {held[text]} times, after {outcomes}")
            if strange := {text for text in held if text.startswith("write-")} - member.written.keys():
                self.faults.append(f"{member.repo.owner} holds the writes of others: {strange}")

    async def _work(self, number, urls):
        member, chance = self.members[number], random.Random(number)
        headers = {"X-Forgejo-Token": member.repo.account.token, "X-Redmine-API-Key": member.user.key}
        kinds = chance.choices([*READS, *WRITES], [*READS.values(), *WRITES.values()], k=self.share)
        for connection in range(number, number + 10):
            with suppress(Exception):  # the client has many ways to say that its server died
                async with http_client(urls[connection % len(urls)], headers) as client:
                    while kinds:
                        kind, text = kinds.pop(), f"write-{secrets.token_hex(6)}"
                        owner = self.members[number - (kind in READS and chance.random() < TRESPASSING)]
                        async with asyncio.TaskGroup() as calls:
                            calls.create_task(self._call(client, member, owner, kind, text))
                            if kind in ("comment", "note") and kinds and chance.random() < TWINS:
                                kinds.pop()
                                self.counts["twins"] += 1
                                calls.create_task(self._call(client, member, owner, kind, text))
                    return
        self.faults.append(f"Caller {number} could not go on")

    async def _call(self, client, member, owner, kind, text):
        outcome, write = "cut off", "unknown"
        try:
            is_ok, said = await _ask(client, owner, kind, text)
            outcome = "refused" if owner is not member else "answered" if is_ok else "failed"
            write = "done" if is_ok else "unknown" if said.startswith("outcome unknown") else "failed"
            expected = {member.secret} if outcome == "answered" and kind in READS else set()
            # Redmine may refuse one of two writes to an issue that come at once.
            has_collided = kind == "note" and said.startswith("conflict")
            is_excused = outcome != "failed" or has_collided or said.startswith(self.excuses)
            if set(re.findall(r"secret[0-9a-f]{12}", said)) != expected or not is_excused:
                self.faults.append(f"{kind} of {owner.repo.owner} gave {member.repo.owner}: {said[:300]}")
        finally:
            if kind in WRITES:
                member.written.setdefault(text, []).append(write)
            self.counts.update(["calls", outcome])
            self.after_call(self.counts["calls"])


async def _ask(client, owner, kind, text):
    if kind != "commit":
        result = await client.call_tool(*owner.call(kind, text))
        return not result.is_error, result.content[0].text
    try:
        return True, (await client.read_resource(f"{owner.repo.uri}/commit/{owner.commit}")).contents[0].text
    except MCPError as error:
        if not error.data:  # no answer of the server's
            raise
        return False, error.message
