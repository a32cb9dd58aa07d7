"""References to tickets in commit messages and pull requests. A number may be the forge's own or Redmine's."""

import re

# Redmine's stock keywords and their other forms. Its API does not tell which ones a site has set.
_KEYWORD = r"refs?|references?|issueid|redmine|fix(?:e[sd])?|close[sd]?|resolve[sd]?"
END_OF_NUMBER = r"(?!\w|\.\d)"
_LISTED = rf"#\d+{END_OF_NUMBER}(?: +@[\w:.]+)?"  # Redmine logs time from `#1 @2h`
KEYWORD_LIST = re.compile(
    rf"(?<![\w/])({_KEYWORD})(?: issues?| tickets?)?[ \t:]*({_LISTED}(?:[ \t,;&]+(?:and +)?{_LISTED})*)", re.IGNORECASE
)
ADDRESS = re.compile(r"https?://[^\s<>()]+", re.IGNORECASE)
_BARE = re.compile(rf"(?<![\w&/.-])(?:[\w.-]+/[\w.-]+)?#\d+{END_OF_NUMBER}")


def references_in(*texts: str | None) -> dict[str, str]:
    """Each ticket that they name, and the words that name it best: with a keyword, if it has one anywhere."""
    text = "\n".join(filter(None, texts))
    links = (re.match(rf".+/issues/\d+{END_OF_NUMBER}", address) for address in ADDRESS.findall(text))
    prose = ADDRESS.sub("\n", text)  # in an address, `#123` is a place on a page
    found = {ticket: ticket for ticket in [*_BARE.findall(prose), *(link[0] for link in links if link)]}
    closing_last = sorted(KEYWORD_LIST.findall(prose), key=lambda pair: bool(re.match("(?i)fix|clo|res", pair[0])))
    for keyword, listed in closing_last:
        found |= {ticket: f"{keyword} {ticket}" for ticket in re.findall(r"#\d+", listed)}
    return found
