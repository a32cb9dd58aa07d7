"""Finds the thing that a person or a model meant by a name."""

import difflib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from forgehand.core.errors import InvalidInput, NotFound


class Named(Protocol):
    """A record whose name is in another field, such as `title`, returns it from a property."""

    @property
    def id(self) -> int | str: ...

    @property
    def name(self) -> str: ...


@dataclass(frozen=True)
class Choice:
    """A `Named` that does not come from a server."""

    id: int | str
    name: str


class UnknownName(InvalidInput):
    """Nothing has that name."""


Entry = TypeVar("Entry", bound=Named)

MOST_TERMS = 30
MOST_CANDIDATES = 40


def spelling(name: str) -> str:
    """The form in which `issue_id`, `issueId` and `Issue-ID` are equal."""
    return name.replace("_", "").replace("-", "").replace(" ", "").casefold()


def search_terms(query: str | None) -> list[str]:
    """The words of a query. Quotation marks make a phrase."""
    found = re.findall(r'["“„]([^"“”]+)["“”]|([^\s"“”„]+)', query or "")
    parts = [(phrase or word).strip() for phrase, word in found]
    # Search indexes do not store a lone dash, so it would make every search come back empty.
    searchable = [part for part in parts if re.search(r"\w", part)]
    if not searchable:
        searchable = [part for part in parts if part]
    terms = list(dict.fromkeys(searchable))
    if len(terms) > MOST_TERMS:
        raise InvalidInput(f"query has over {MOST_TERMS} words", "Pass the telling ones, or quote a phrase")
    return terms


def holds_all(terms: Iterable[str], *texts: str | None) -> bool:
    held = "\n".join(text for text in texts if text).casefold()
    return all(term.casefold() in held for term in terms)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A question that offers the nearest known name, or nothing if none is near."""
    by_spelling = {spelling(candidate): candidate for candidate in known}
    nearest = difflib.get_close_matches(spelling(name), by_spelling, n=1, cutoff=0.5)
    if not nearest:
        return ""
    return f"Did you mean {by_spelling[nearest[0]]}? "


def resolve(noun: str, wanted: str, entries: Sequence[Entry], *, by_id: bool = True) -> Entry:
    """The one entry with that name, in any letter case, or failing that with that id."""
    text = wanted.strip()
    tests: tuple[Callable[[Entry], bool], ...] = (
        lambda entry: entry.name == text,
        lambda entry: _folded(entry.name) == _folded(text),
        lambda entry: by_id and text in (str(entry.id), _with_number_sign(entry.id)),
    )
    for test in tests:
        matches = [entry for entry in entries if test(entry)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            ids = ", ".join(f"{entry.name} (id {entry.id})" for entry in matches)
            raise InvalidInput(f"More than one {noun} is named {text!r}", f"Pass the id of one: {ids}")
    raise UnknownName(f"There is no {noun} {text!r}", _candidates(text, [entry.name for entry in entries]))


def is_same_name(one: str, other: str) -> bool:
    """Whatever the letter case and the spacing."""
    return _folded(one) == _folded(other)


def resolve_name(noun: str, wanted: str, known: Iterable[str]) -> str:
    """`resolve` for things that have no id, such as branches."""
    return resolve(noun, wanted, [Choice(name, name) for name in known], by_id=False).name


def resolve_to_delete(noun: str, wanted: str, entries: Sequence[Entry]) -> Entry:
    """A bare number may be a mistaken name, so here an id is written `#7`."""
    text = wanted.strip()
    found = resolve(noun, wanted, entries)
    numbered = next((entry for entry in entries if str(entry.id) == text), None)
    if numbered is None or (numbered is found and found.name == text):
        return found
    meanings = " or ".join(dict.fromkeys(f"#{entry.id} for {entry.name}" for entry in (found, numbered)))
    raise InvalidInput(f"{text!r} could be the name or the id of a {noun}. Nothing was deleted", f"Pass {meanings}")


def resolve_each(noun: str, wanted: Iterable[str], entries: Sequence[Entry]) -> list[Entry]:
    """Resolves several names. `bug, ui` is two names, unless an entry has exactly that name."""
    known = {_folded(entry.name) for entry in entries}
    found: list[Entry] = []
    for typed in wanted:
        names = [typed] if _folded(typed) in known else typed.split(",")
        for name in filter(str.strip, names):
            entry = resolve(noun, name, entries)
            if entry not in found:
                found.append(entry)
    return found


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def _candidates(wanted: str, names: list[str]) -> str:
    if not names:
        return "There are none to choose from"
    if len(names) <= MOST_CANDIDATES:
        return f"Choose from: {', '.join(names)}"
    nearest = difflib.get_close_matches(wanted, names, n=MOST_CANDIDATES, cutoff=0)
    return f"The nearest {len(nearest)} of {len(names)}: {', '.join(nearest)}"


def attachment_among(attachments: Sequence[Entry], wanted: int, parent: str) -> Entry:
    """Finds an attachment in its parent's list. Both back ends would serve it by id without checking the parent."""
    for attachment in attachments:
        if attachment.id == wanted:
            return attachment
    newest = sorted(attachments, key=lambda attachment: int(attachment.id))[-MOST_CANDIDATES:]
    listed = ", ".join(f"{attachment.id} ({attachment.name})" for attachment in newest)
    lead = "It has"
    if len(newest) < len(attachments):
        lead = f"The newest of its {len(attachments)} are"
    raise NotFound(f"{parent} has no attachment {wanted}", f"{lead} {listed or 'none'}")


def _with_number_sign(id_: int | str) -> str | None:
    return f"#{id_}" if str(id_).isdecimal() else None
