"""A page's three names: its title, its address in a URL, and its file. Both products derive them alike."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import quote, quote_plus, unquote_plus

from forgehand.core.errors import InvalidInput, NotFound
from forgehand.core.names import suggestion
from forgehand.forgejo.tools.wiki.records import RawWikiPage

# Without it the forge reads a hyphen as a space, and ".md" as the end of a file's name.
_MARKER = ".-"


@dataclass(frozen=True)
class PageFile:
    """A page in the wiki's git repository, with the names under which the forge would list it."""

    title: str
    sub_url: str
    file: str


Listed = TypeVar("Listed", PageFile, RawWikiPage)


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


def pages_among(files: Iterable[str]) -> list[PageFile]:
    """The pages as the forge lists them. If two have the same title, it opens the one that it would write to."""
    pages: dict[str, PageFile] = {}
    for file in files:
        if "/" in file or not file.endswith(".md"):
            continue
        title = _title_of(file)
        if title not in pages or file == file_at(address_of(title)):
            pages[title] = PageFile(title, quote_plus(address_of(title)), file)
    return list(pages.values())


def _title_of(file: str) -> str:
    stem = file.removesuffix(".md")
    if stem.endswith(_MARKER):
        return unquote_plus(stem.removesuffix(_MARKER))
    return unquote_plus(stem.replace("-", " "))


def listed_address(page: PageFile | RawWikiPage) -> str:
    return unquote_plus(page.sub_url)


def folded(title: str) -> str:
    """The form in which `Getting-started`, `getting_started.md` and `Getting Started` are equal."""
    return re.sub(r"[\s_-]+", " ", title.casefold().strip().removesuffix(".md")).strip()


def entry_meant(wanted: str, pages: Sequence[Listed], place: str) -> Listed:
    tests: tuple[Callable[[Listed], bool], ...] = (
        lambda page: page.title == wanted,
        lambda page: page.title.casefold() == wanted.casefold(),
        lambda page: wanted in (page.sub_url, listed_address(page)),
        lambda page: folded(page.title) == folded(wanted),
    )
    for test in tests:
        matches = [page for page in pages if test(page)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            titles = ", ".join(repr(page.title) for page in matches)
            raise InvalidInput(f"More than one wiki page matches {wanted!r}", f"Pass one exactly: {titles}")
    next_step = suggestion(wanted, (page.title for page in pages)) + "list_wiki_pages shows the titles"
    raise NotFound(f"{place} has no wiki page {wanted!r}", next_step, status=404)
