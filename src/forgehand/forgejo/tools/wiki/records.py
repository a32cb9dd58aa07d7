"""What the forge answers about a wiki."""

import base64

from forgehand.core.records import Record
from forgehand.forgejo.records import RawSignature


class RawWikiCommit(Record, frozen=True):
    sha: str = ""
    author: RawSignature | None = None
    message: str = ""


class RawWikiPage(Record, frozen=True):
    title: str = ""
    sub_url: str = ""
    html_url: str | None = None
    content_base64: str = ""  # a list leaves it out
    last_commit: RawWikiCommit = RawWikiCommit()

    @property
    def content(self) -> bytes:
        return base64.b64decode(self.content_base64)


class RawRevisions(Record, frozen=True):
    commits: list[RawWikiCommit] = []
    count: int = 0
