"""A page's three names: its title, its address in a URL, and its file. Both products derive them alike."""

import re
from collections.abc import Callable, Iterable
from urllib.parse import quote, quote_plus, unquote_plus

from forgehand.core.errors import InvalidInput, NotFound
from forgehand.core.names import suggestion
from forgehand.core.untyped import Json

# Without it the forge reads a hyphen as a space, and ".md" as the end of a file's name.
_MARKER = ".-"


def address_of(title: str) -> str:
    """Not yet escaped."""
    if "-" in title or title.endswith(".md"):
        return title + _MARKER
    return title.replace(" ", "-")


def file_at(address: str) -> str:
    """The name under which the forge stores the page with that address."""
    if address.endswith(".md"):
        return address
    if not address.endswith(_MARKER):
        address = address.replace(" ", "-")
    return quote(address, safe=" ") + ".md"


def pages_among(files: Iterable[str]) -> list[Json]:
    """As the forge lists them, each with its `file`. Of two with one title, it opens the one that it would write."""
    pages: dict[str, Json] = {}
    for file in files:
        if "/" in file or not file.endswith(".md"):
            continue
        stem = file.removesuffix(".md")
        title = unquote_plus(stem.removesuffix(_MARKER) if stem.endswith(_MARKER) else stem.replace("-", " "))
        if title not in pages or file == file_at(address_of(title)):
            pages[title] = {"title": title, "sub_url": quote_plus(address_of(title)), "file": file}
    return list(pages.values())


def listed_address(page: Json) -> str:
    return unquote_plus(page["sub_url"])


def folded(title: str) -> str:
    """The form in which `Getting-started`, `getting_started.md` and `Getting Started` are equal."""
    return re.sub(r"[\s_-]+", " ", title.casefold().strip().removesuffix(".md")).strip()


def entry_meant(wanted: str, pages: list[Json], place: str) -> Json:
    tests: tuple[Callable[[Json], bool], ...] = (
        lambda page: page["title"] == wanted,
        lambda page: page["title"].casefold() == wanted.casefold(),
        lambda page: wanted in (page["sub_url"], listed_address(page)),
        lambda page: folded(page["title"]) == folded(wanted),
    )
    matches = next(filter(None, (list(filter(test, pages)) for test in tests)), [])
    if len(matches) > 1:
        titles = ", ".join(repr(page["title"]) for page in matches)
        raise InvalidInput(f"More than one wiki page matches {wanted!r}", f"Pass one exactly: {titles}")
    if not matches:
        next_step = suggestion(wanted, (page["title"] for page in pages)) + "list_wiki_pages shows the titles"
        raise NotFound(f"{place} has no wiki page {wanted!r}", next_step, status=404)
    return matches[0]
