"""Whether people's text, or a branch's name, refers to a Redmine issue, and how firmly."""

import re
from dataclasses import dataclass

from forgehand.forgejo.tickets import ADDRESS, END_OF_NUMBER, KEYWORD_LIST

_BRANCH_WORD = r"issue|ticket|task|bug|bugfix|hotfix|fix|feature|feat|redmine|rm|refs"


@dataclass(frozen=True)
class Mentions:
    issue_id: int
    redmine_url: str

    def match(self, *texts: str, branch: str = "") -> str | None:
        """The firmest way in which they refer to the issue, in words for a reply."""
        text = "\n".join(texts)
        prose = ADDRESS.sub("\n", text)  # in an address, `#123` is a place on a page
        number = re.compile(rf"#{self.issue_id}{END_OF_NUMBER}")
        if self._is_linked(text):
            return "url"
        for keyword, listed in KEYWORD_LIST.findall(prose):
            if number.search(listed):
                return f"keyword {keyword.lower()}"
        if self._names(branch):
            return "branch name"
        if re.search(rf"(?<![\w&]){number.pattern}", prose):
            return f"bare: may be the forge's own #{self.issue_id}"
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
