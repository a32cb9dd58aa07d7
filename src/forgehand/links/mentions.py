"""Whether people's text, or a branch's name, refers to a Redmine issue, and how certainly."""

import re
from dataclasses import dataclass

from forgehand.forgejo.domain.prose import prose_of_markdown, prose_of_message
from forgehand.forgejo.domain.tickets import ADDRESS, END_OF_NUMBER, bare_references, keyword_references

_BRANCH_WORD = r"issue|ticket|task|bug|bugfix|hotfix|fix|feature|feat|redmine|rm|refs"


@dataclass(frozen=True)
class Mentions:
    issue_id: int
    redmine_url: str

    def match(self, message: str = "", *, body: str = "", branch: str = "") -> str | None:
        """The most certain way in which they refer to the issue, in words for a reply. `body` is Markdown."""
        text = ""
        if str(self.issue_id) in message + body:  # avoids parsing thousands of messages
            text = f"{prose_of_message(message)}\n{prose_of_markdown(body)}"
        words = ADDRESS.sub("\n", text)  # in a URL, `#123` is a fragment
        number = f"#{self.issue_id}"
        if self._is_linked(text):
            return "url"
        for keyword, ticket in keyword_references(words):
            if ticket == number:
                return f"keyword {keyword.lower()}"
        if self._names(branch):
            return "branch name"
        if number in bare_references(words, long_numbers=True):
            return f"bare: may be the forge's own {number}"
        return None

    def _is_linked(self, text: str) -> bool:
        site = re.escape(self.redmine_url.partition("://")[2])
        return bool(
            re.search(rf"(?:https?://|(?<![\w./@-])){site}/issues/{self.issue_id}{END_OF_NUMBER}", text, re.IGNORECASE)
        )

    def _names(self, branch: str) -> bool:
        start = rf"(?:^|/|#|(?<![^\W_])(?:{_BRANCH_WORD})[-_]?)"
        date_or_version = r"[-_]\d\d?(?![^\W_])"
        return bool(re.search(rf"{start}{self.issue_id}(?!{date_or_version})(?:$|[-_/])", branch, re.IGNORECASE))
