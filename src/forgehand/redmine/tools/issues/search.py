"""Redmine's full-text search, with a snippet in place of each whole text."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal
from urllib.parse import unquote, urlsplit

from forgehand.core.errors import Forbidden, InvalidInput, NotFound
from forgehand.core.operations import Effect, OffsetPaging, Page, operation
from forgehand.core.parallel import gather_limited
from forgehand.core.records import Record
from forgehand.core.writes import Fields
from forgehand.redmine.audience.screening import marked_like
from forgehand.redmine.client import Redmine
from forgehand.redmine.domain.custom_fields.labels import NO_LABELS
from forgehand.redmine.domain.projects import Project
from forgehand.redmine.records import RawProject, name_of
from forgehand.redmine.tools.issues.history.journals import in_order

MOST_TERMS = 5  # Redmine drops the rest
MOST_OPENED = 25
SNIPPET_LENGTH = 160

Kind = Literal["issues", "wiki", "news", "documents", "changesets", "messages", "projects"]

# The tool that reads each kind, for --deny.
_READERS = {
    "issues": "getIssue",
    "wiki": "getWikiPage",
    "news": "getNews",
    "changesets": "getIssueChangeset",
    "projects": "getProject",
}

# How the `type` of a result starts, for each kind.
_TYPES = {
    "issues": ("issue",),
    "wiki_pages": ("wiki",),
    "news": ("news",),
    "documents": ("document",),
    "changesets": ("changeset",),
    "messages": ("message", "reply"),
    "projects": ("project",),
}
_HAN = re.compile("[\u3005-\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]")


class RawResult(Record, frozen=True):
    id: int = 0
    type: str = ""
    title: str = ""
    url: str = ""
    description: str = ""
    datetime: str = ""


@dataclass(frozen=True)
class Hit:
    kind: str
    title: str | None
    issue_id: int | None = None
    closed: bool | None = None
    journal_id: int | None = None
    project_id: str | None = None
    page_title: str | None = None
    url: str | None = None  # only for results that no tool can read
    snippet: str | None = None


@operation(Effect.READ, listed=True, words="tickets find full keyword", includes=("listIssues",))
async def search_all(
    redmine: Redmine,
    search_query: Annotated[str, 'Up to 5 words or "phrases"; all must match'],
    paging: OffsetPaging,
    project_id: str | None = None,
    kinds: list[Kind] | None = None,
    attachments: Annotated[bool, "Also files' names and descriptions"] = True,
) -> Page[Hit]:
    """Search the text of issues, notes, wikis and more.

    Gives snippets of pages, newest first.
    """
    terms, left_out = terms_of(search_query)
    if not terms:
        raise InvalidInput("searchQuery has no word of 2 letters or more", "Pass one, or a number to getIssue")
    for name, reader in _READERS.items():
        if not kinds or name in kinds:
            redmine.call.denials.require(reader, subject=f"Unless kinds leaves out {name}, this call")
    project = await Project.provide(redmine, project_id) if project_id else None
    paging = paging.with_default_limit(10)
    query: dict[str, int | str] = {"q": as_question(terms)}
    parts = ["journals"]
    if attachments:
        query["attachments"] = 1
        parts.append("attachments")
    for kind in kinds or ():
        query["wiki_pages" if kind == "wiki" else kind] = 1
    if redmine.policy.is_confined:
        results, total = await _project_by_project(redmine, project, paging, query)
    else:
        # Within a single project, Redmine would search every kind if the requested one is switched off.
        scoped = {"scope": "subprojects", **query}
        path = (*project.path, "search") if project else ("search",)
        results, total = await redmine.window(RawResult, path, "results", paging.offset, paging.limit, scoped)
    reads = (_hit(redmine, raw, terms, parts, may_open=at < MOST_OPENED) for at, raw in enumerate(results))
    hits = await asyncio.gather(*reads)
    notes = [left_out] if left_out else []
    if not paging.offset:
        notes.append("Files' contents were not searched." if attachments else "Files were not searched.")
    if number := re.fullmatch(r"#?([0-9]{1,9})", search_query.strip()):
        notes.append(f"Only text is searched. By number: {redmine.continuation('getIssue', issueId=int(number[1]))}")
    return replace(paging.wrap(hits, total), note=" ".join(notes) or None)


async def _project_by_project(
    redmine: Redmine, root: Project | None, paging: OffsetPaging, query: Fields
) -> tuple[list[RawResult], int]:
    """A result does not name its project, so under --allow each admitted project is searched alone."""
    if root:
        projects = [root.raw, *await redmine.subprojects(root.id)]
    else:
        projects = await redmine.projects()
    types: tuple[str, ...] = ()
    for name in query:
        types += _TYPES.get(name, ())
    leading = replace(paging, position=0, asked_limit=paging.offset + paging.limit)

    async def search(project: RawProject) -> tuple[list[RawResult], int]:
        path = ("projects", project.id, "search")
        found, total = await redmine.window(RawResult, path, "results", leading.offset, leading.limit, query)
        # Redmine searches every kind if the project has switched off the requested one.
        if types and any(not raw.type.startswith(types) for raw in found):
            return [], 0
        return found, total

    answers = await gather_limited(search, [raw for raw in projects if redmine.policy.allows(raw.identifier)])
    results = [raw for found, _ in answers for raw in found]
    results.sort(key=lambda raw: raw.datetime, reverse=True)
    return results[paging.offset :][: paging.limit], sum(total for _, total in answers)


def snippet(text: str | None, terms: Sequence[str]) -> str | None:
    """The stretch of `text` that shows the most terms, on one line. None if it holds none."""
    line = " ".join((text or "").split())
    matches = (re.search(re.escape(term), line, re.IGNORECASE) for term in terms)
    starts = sorted(max(match.start() - SNIPPET_LENGTH // 4, 0) for match in matches if match)
    if not starts:
        return None
    return _excerpt(line, max(starts, key=lambda start: _count(terms, line[start : start + SNIPPET_LENGTH])))


def _excerpt(line: str, start: int) -> str:
    end = start + SNIPPET_LENGTH
    opening = "…" if start else ""
    closing = "…" if end < len(line) else ""
    return opening + line[start:end].strip() + closing


def _count(terms: Sequence[str], text: str) -> int:
    folded = text.casefold()
    return sum(term.casefold() in folded for term in terms)


def terms_of(typed: str) -> tuple[list[str], str | None]:
    """The words and phrases that Redmine will look for, and a note on any that it drops."""
    text = " ".join(re.sub("[“”„]", '"', typed).split())
    pieces = ((phrase or word).strip('" ') for phrase, word in re.findall(r'"([^"]+)"|(\S+)', text))
    every = [piece for piece in dict.fromkeys(pieces) if piece]
    terms = [term for term in every if len(term) > 1 or _HAN.match(term)][:MOST_TERMS]
    dropped = " ".join(term for term in every if term not in terms)
    if not terms or not dropped:
        return terms, None
    return terms, f"Not searched for: {dropped}. Redmine takes {MOST_TERMS} words of 2 letters or more."


def as_question(terms: Sequence[str]) -> str:
    """With a single space between two phrases, Redmine 5 would treat the second as separate words."""
    return "  ".join(f'"{term}"' if " " in term else term for term in terms)


async def _hit(redmine: Redmine, raw: RawResult, terms: Sequence[str], parts: Sequence[str], *, may_open: bool) -> Hit:
    hit = Hit(raw.type, raw.title, snippet=snippet(raw.description, terms))
    if raw.type.startswith("issue"):
        is_closed = raw.type == "issue-closed"
        hit = replace(hit, kind="issue", issue_id=raw.id, closed=is_closed or None)
        if _count(terms, f"{raw.title} {raw.description}") == len(terms):
            return hit
        places = "a note, file" if "attachments" in parts else "a note"
        hit = replace(hit, snippet=f"(matches in {places} or custom field)")
        if not may_open:
            return hit
        return await _in_notes_or_fields(redmine, raw.id, hit, terms, parts)
    if raw.type == "project":
        return replace(hit, project_id=str(raw.id))
    page = re.search(r"/projects/([^/]+)/wiki/([^/]+)$", urlsplit(raw.url).path)
    if raw.type == "wiki-page" and page:
        page_title = marked_like(raw.title, unquote(page[2]))
        return replace(hit, kind="wiki", title=None, project_id=page[1], page_title=page_title)
    return replace(hit, url=raw.url)


async def _in_notes_or_fields(
    redmine: Redmine, issue_id: int, hit: Hit, terms: Sequence[str], parts: Sequence[str]
) -> Hit:
    """A result carries the description even when the match is somewhere else."""
    try:
        issue = await redmine.issue(issue_id, *parts)
    except (NotFound, Forbidden):
        return hit
    texts: list[tuple[int | None, str]] = []
    for journal in in_order(issue):
        texts.append((journal.id, marked_like(name_of(journal.user), journal.notes)))
    for name, value in NO_LABELS.filled(issue.custom_fields).items():
        texts.append((None, marked_like(name_of(issue.author), f"{name}: {value}")))
    for file in issue.attachments:
        about = f"attachment {file.id}: {file.filename} {file.description or ''}"
        texts.append((None, marked_like(file.filename, about)))
    journal_id, text = max(texts, key=lambda entry: _count(terms, entry[1]), default=(None, ""))
    found = snippet(text, terms)
    return replace(hit, journal_id=journal_id, snippet=marked_like(text, found)) if found else hit
