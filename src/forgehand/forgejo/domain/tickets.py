"""References to tickets in commit messages and pull requests. A number may belong to the forge or to Redmine."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

# Redmine's default keywords and their other forms. Its API does not tell which ones a site has set.
_KEYWORD = r"refs?|references?|issueid|redmine|fix(?:e[sd])?|close[sd]?|resolve[sd]?"
END_OF_NUMBER = r"(?!\w|\.\d)"
_TICKET = rf"(?:[\w.-]+/[\w.-]+)?#[1-9]\d*{END_OF_NUMBER}"
_LISTED = rf"{_TICKET}(?: +@[\w:.]+)?"  # Redmine logs time from `#1 @2h`
_KEYWORD_LIST = re.compile(
    rf"(?<![\w/])({_KEYWORD})(?: issues?| tickets?)?(?![\w./-])[ \t:]*({_LISTED}(?:[ \t,;&]+(?:and +)?{_LISTED})*)",
    re.IGNORECASE,
)
ADDRESS = re.compile(r"https?://[^\s<>()]+", re.IGNORECASE)
_ISSUE_ADDRESS = re.compile(rf"(https?://.+)/issues/(\d+){END_OF_NUMBER}", re.IGNORECASE)
_BARE = re.compile(rf"(?<![\w&/.-]){_TICKET}")

_COLOUR_DIGITS = (3, 4, 6, 8)
_COLOUR_BEFORE = re.compile(
    r"(?:colou?r|background|\bfill|\bstroke|\bsolid|\bdashed|\bdotted)[ \t:=\"']*\Z", re.IGNORECASE
)
_TICKET_BEFORE = re.compile(r"(?:\A|\b(?:issue|ticket|bug|task|see))[ \t:(\[]*\Z", re.IGNORECASE)
_LOOK_BACK = 40


def keyword_references(prose: str) -> Iterator[tuple[str, str]]:
    """Each keyword with each ticket of its list, such as ("refs", "#7")."""
    for keyword, listed in _KEYWORD_LIST.findall(prose):
        for ticket in re.findall(_TICKET, listed):
            yield keyword, ticket


def bare_references(prose: str, *, long_numbers: bool) -> Iterator[str]:
    """Every ticket, keyword or not. Without `long_numbers`, `#333333` is a colour unless it is called a ticket."""
    for found in _BARE.finditer(prose):
        digits = len(found[0]) - 1
        if found[0].startswith("#") and digits in _COLOUR_DIGITS:
            start = max(found.start() - _LOOK_BACK, 0)
            if _COLOUR_BEFORE.search(prose, start, found.start()):
                continue
            if digits >= 6 and not long_numbers and not _TICKET_BEFORE.search(prose, start, found.start()):
                continue
        yield found[0]


@dataclass(frozen=True)
class TicketReader:
    """Reads references as they are meant in one repository, where `#7`, `acme/web#7` and its address are one."""

    forge_url: str
    full_name: str

    def references_in(self, proses: Iterable[str]) -> dict[str, str]:
        """Each ticket once, and the words that name it best: with a keyword, if it has one anywhere."""
        found: dict[str, str] = {}
        addresses: list[re.Match[str]] = []
        with_keywords: list[tuple[str, str]] = []
        for prose in proses:
            shortened = ADDRESS.sub(self._shortened, prose)
            addresses += _issue_addresses(shortened)
            words = ADDRESS.sub("\n", shortened)  # in a URL, `#123` is a fragment
            for ticket in map(self._local, bare_references(words, long_numbers=False)):
                found.setdefault(ticket.casefold(), ticket)
            with_keywords += keyword_references(words)

        numbers = set(found) | {self._local(ticket) for _, ticket in with_keywords}
        for address in addresses:
            site = address[1].partition("://")[2].casefold()
            is_redmine = site.count("/") < 2  # another forge has an owner and a repository in the path
            number = f"#{address[2]}"
            if is_redmine and number in numbers:
                found[number] = address[0]
            else:
                found[site + number] = address[0]

        for keyword, written in sorted(with_keywords, key=lambda pair: _closes(pair[0])):
            ticket = self._local(written)
            found[ticket.casefold()] = f"{keyword} {ticket}"
        return found

    def closed_in(self, proses: Iterable[str]) -> list[str]:
        """The tickets that have a closing keyword."""
        references = [words.rpartition(" ") for words in self.references_in(proses).values()]
        return [ticket for keyword, _, ticket in references if _closes(keyword)]

    def _shortened(self, address: re.Match[str]) -> str:
        """The address of an issue or pull request on this forge as `acme/web#7`. Other addresses are unchanged."""
        forge = urlsplit(self.forge_url)
        pattern = rf"https?://{re.escape(forge.netloc + forge.path)}/([\w.-]+/[\w.-]+)/(?:issues|pulls)/(\d+)"
        own = re.match(pattern + END_OF_NUMBER, address[0], re.IGNORECASE)
        return f"{own[1]}#{own[2]}" if own else address[0]

    def _local(self, ticket: str) -> str:
        home, _, number = ticket.partition("#")
        return f"#{number}" if home.casefold() == self.full_name.casefold() else ticket


def _issue_addresses(prose: str) -> Iterator[re.Match[str]]:
    for address in ADDRESS.findall(prose):
        if found := _ISSUE_ADDRESS.match(address):
            yield found


def _closes(keyword: str) -> bool:
    return keyword.lower().startswith(("fix", "clo", "res"))
