"""Writes that are held, and a person at a client's dialog."""

from contextlib import closing
from dataclasses import dataclass, field

from mcp_types import ElicitResult

from forgehand.core.config.settings import Settings
from forgehand.core.privacy.held import Decision
from forgehand.core.privacy.memory import Kind, Sight
from forgehand.core.privacy.stores import Stores
from tests.support.forge import SeededRepo

TOOL = "create_issue_comment"


@dataclass
class Thread:
    """A new issue in a public repository."""

    repo: SeededRepo
    index: int

    @classmethod
    def open(cls, repo):
        return cls(repo, repo.api("POST", "/issues", {"title": "Pump"})["number"])

    def comment(self, body):
        return {**self.repo.address, "index": self.index, "body": body}

    def leak(self, more=""):
        """The arguments of a comment that holds the token of the repository's owner."""
        return self.comment(f"Use {self.repo.account.token}{more}")

    @property
    def comments(self):
        return [comment["body"] for comment in self.repo.api("GET", f"/issues/{self.index}/comments")]


def choosing(decision):
    return ElicitResult(action="accept", content={"decision": decision.label})


@dataclass
class Person:
    """An elicitation callback. `answer` is a result, or an async function from the question to one."""

    answer: object = field(default_factory=lambda: choosing(Decision.ONCE))
    questions: list = field(default_factory=list)

    async def __call__(self, context, question):
        self.questions.append(question)
        return await self.answer(question) if callable(self.answer) else self.answer


async def waiting():
    with closing(Stores(Settings())) as stores:
        return await stores.holds.waiting()


async def make_suspect(caller="", **settings):
    """As if the caller had just read an outsider's text and something private."""
    with closing(Stores(Settings(**settings))) as stores:
        await stores.memory.remember(caller, [Sight(Kind.PRIVATE, "acme/plans"), Sight(Kind.OUTSIDER, "eve")])
