"""Many callers at once, each with tokens and private data of their own, and a check of what each saw and wrote."""

import asyncio
import random
import re
import secrets
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from mcp.shared.exceptions import MCPError

from tests.support.forge import SeededRepo
from tests.support.redmine import RedmineUser
from tests.support.serving import http_client

# How often each kind of call is made.
READS = {"search": 8, "commit": 10, "attachment": 6, "ticket": 5, "file": 25, "issues": 20, "repos": 10}
WRITES = {"comment": 12, "note": 3, "create_file": 1}
TRESPASSING = 0.2  # the share of reads that ask for a neighbour's data


@dataclass(frozen=True)
class Member:
    secret: str  # stands in everything that is theirs
    repo: SeededRepo
    commit: str
    attachment: int
    user: RedmineUser
    ticket: int
    written: dict = field(default_factory=dict)  # whether each text's write was acknowledged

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


class Crowd:
    def __init__(self, members, calls, after_call):
        """`after_call` is told how many calls have ended."""
        self.members, self.share, self.after_call = members, calls // len(members), after_call
        self.counts = Counter()
        self.faults = []

    async def run(self, urls):
        """A caller whose connection breaks goes on at the next of `urls`, and repeats nothing."""
        await asyncio.gather(*(self._work(number, urls) for number in range(len(self.members))))
        for member in self.members:
            held = member.held()
            for text, is_acknowledged in member.written.items():
                self.counts["acknowledged writes"] += is_acknowledged
                if held[text] > 1 or held[text] < is_acknowledged:
                    self.faults.append(f"{text} is stored {held[text]} times")

    async def _work(self, number, urls):
        member, chance = self.members[number], random.Random(number)
        headers = {"X-Forgejo-Token": member.repo.account.token, "X-Redmine-API-Key": member.user.key}
        kinds = chance.choices([*READS, *WRITES], [*READS.values(), *WRITES.values()], k=self.share)
        for connection in range(number, number + 10):
            with suppress(Exception):  # the client has many ways to say that its server died
                async with http_client(urls[connection % len(urls)], headers) as client:
                    while kinds:
                        is_trespass = kinds[-1] in READS and chance.random() < TRESPASSING
                        await self._call(client, member, self.members[number - is_trespass], kinds.pop())
                    return
        self.faults.append(f"Caller {number} could not go on")

    async def _call(self, client, member, owner, kind):
        text, outcome = f"write-{secrets.token_hex(6)}", "cut off"
        if kind in WRITES:
            member.written[text] = False
        try:
            is_ok, said = await _ask(client, owner, kind, text)
            outcome = "answered" if owner is member else "refused"
            if kind in WRITES:
                member.written[text] = is_ok
            expected = {member.secret} if owner is member and kind in READS else set()
            if set(re.findall(r"secret[0-9a-f]{12}", said)) != expected or (owner is member and not is_ok):
                self.faults.append(f"{kind} of {owner.repo.owner} gave {member.repo.owner}: {said[:300]}")
        finally:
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
