"""Takes a link out of what was pasted, and finds the instance that it is on. Nothing here sends a request."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlsplit

from forgehand.core.config.instances import DEFAULT, FORGEJO, Instance
from forgehand.core.errors import InvalidInput, Unsupported
from forgehand.core.replies import Delegation

LONGEST_LINK = 4000

# Markdown, angle brackets (with a chat's `|label`) and Textile.
_MARKUP = (r"""!?\[.*\]\(\s*<?(.+?)>?(?:\s+["'].*["'])?\s*\)""", r"<([^<>|]+)(?:\|[^<>]*)?>")
_TEXTILE = r'^"[^"]*":'
_OPENERS = "([\"'`*\u201c\u2018"
_CLOSERS = ".,;:!?]\"'`*\u201d\u2019"
_SSH = r"ssh://(?:[^@/]+@)?(?P<host>[^:/]+)(?::\d+)?/|[\w.-]+@(?P<short>[^:/]+):/?"


@dataclass(frozen=True)
class Address:
    """A place on a configured instance."""

    instance: Instance
    encoded: Sequence[str]  # the path's segments below the instance's root
    query: dict[str, str]
    fragment: str

    @property
    def path(self) -> list[str]:
        return [unquote(segment) for segment in self.encoded]

    def unfiltered(self, listing: Delegation, filters: Sequence[str]) -> Delegation:
        """Returns `listing`, unless the link has a filter that would be lost."""
        used = [name for name in filters if self.query.get(name, "") not in ("", "0", "all")]
        if lost := [name for name in used if (name, self.query[name]) != ("page", "1")]:
            cause = f"The link's {', '.join(lost)} cannot be carried over"
            raise Unsupported(cause, f"Add the filters that you need to {listing}")
        return listing


def unwrapped(pasted: str) -> str:
    """The link without the markup and punctuation around it. Inside markup, its trailing punctuation is kept."""
    if len(pasted) > LONGEST_LINK:
        raise InvalidInput(f"A link may have {LONGEST_LINK:,} characters at most", "Pass one link alone")
    text = re.sub(_TEXTILE, "", pasted.strip())
    for markup in _MARKUP:
        if found := re.fullmatch(f"[{re.escape(_OPENERS)}]*?{markup}[{re.escape(_CLOSERS)})]*", text):
            return _balanced(found[1].strip(), "")
    return _balanced(text.lstrip(_OPENERS), _CLOSERS)


def is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,18}", text))


def locate(link: str, instances: Sequence[Instance]) -> Address | None:
    """Where the link points, or None if that is on no instance. The longest matching root wins."""
    # The default instance wins among those with the same root.
    instances = sorted(instances, key=lambda instance: instance.name != DEFAULT)
    if ssh := re.match(_SSH, link, re.IGNORECASE):
        return _of_clone(ssh["host"] or ssh["short"], link[ssh.end() :], instances)
    if not re.match(r"([a-zA-Z+]+:)?//", link):
        link = f"//{link}"
    try:
        parts = urlsplit(link)
        server = _server(parts.geturl())
    except ValueError:
        return None
    if parts.scheme not in ("", "http", "https"):
        return None
    path = _segments(parts.path)
    found = []
    for instance in instances:
        root = [unquote(segment) for segment in _segments(urlsplit(instance.url).path)]
        if _server(instance.url) == server and [unquote(segment) for segment in path[: len(root)]] == root:
            found.append(Address(instance, path[len(root) :], dict(parse_qsl(parts.query)), unquote(parts.fragment)))
    return min(found, key=lambda address: len(address.encoded), default=None)


def _balanced(link: str, punctuation: str) -> str:
    link = link.rstrip(punctuation)
    while link.endswith(")") and link.count(")") > link.count("("):
        link = link[:-1].rstrip(punctuation)
    return link


def _server(url: str) -> tuple[str, int | None]:
    """Host and port. The scheme is ignored, since requests go to the configured URL in any case."""
    parts = urlsplit(url)
    host = (parts.hostname or "").rstrip(".")
    port = None if parts.port in (80, 443) else parts.port
    return host, port


def _segments(path: str) -> list[str]:
    return [segment for segment in path.split("/") if segment]


def _of_clone(host: str, path: str, instances: Sequence[Instance]) -> Address | None:
    """An SSH address has neither the web's port nor its sub-path."""
    forges = [each for each in instances if each.backend is FORGEJO and _server(each.url)[0] == host.lower()]
    if len({forge.url for forge in forges}) > 1:
        raise InvalidInput(f"More than one forge is on {host}", "Pass the repository's web URL")
    return Address(forges[0], _segments(path), {}, "") if forges else None
