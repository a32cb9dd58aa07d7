"""Issues and pull requests across repositories."""

import asyncio
from dataclasses import dataclass, replace
from datetime import date
from typing import Annotated, Literal

from forgehand.core.errors import InvalidInput, Unauthenticated
from forgehand.core.names import resolve_each
from forgehand.core.operations import Effect, Page, Paging, json_only, operation
from forgehand.core.times import Moment
from forgehand.core.untyped import Json, home_of
from forgehand.forgejo import uris
from forgehand.forgejo.client import Forge
from forgehand.forgejo.domain.archived import archived_among
from forgehand.forgejo.domain.issues.labels import label_names
from forgehand.forgejo.domain.issues.numbering import kind_of
from forgehand.forgejo.domain.owners import owners_to_search
from forgehand.forgejo.records import RawIssue
from forgehand.forgejo.tools.issues.reading import IssueRow, State
from forgehand.forgejo.tools.issues.word_search import WordSearch


@dataclass(frozen=True)
class FoundIssue:
    repository: str
    index: int
    kind: uris.Kind
    state: str
    title: str
    labels: list[str]
    assignees: list[str]
    author: str | None
    updated: date | None
    archived: bool | None  # its repository, so nothing can be done about it; only looked up for `mine`
    uri: str = json_only()


@operation(Effect.READ)
async def search_issues(
    forge: Forge,
    paging: Paging,
    query: str | None = None,
    owner: Annotated[str | None, "A user or organization"] = None,
    kind: uris.Kind | None = None,
    state: State = "open",
    labels: Annotated[list[str] | None, "All must match"] = None,
    mine: Literal["assigned", "created", "mentioned", "review_requested", "reviewed"] | None = None,
    since: Annotated[Moment | None, "Updated since"] = None,
    before: Moment | None = None,
) -> Page[FoundIssue]:
    """Search issues and pull requests across all repositories, or an owner's. mine finds those that are assigned
    to me, mention me or wait for my review."""
    if mine and not forge.http.token:  # the forge would return everyone's
        raise Unauthenticated("mine needs a token", forge.call.how_to_give_token(forge.http.instance))
    if labels and not (owner or mine or query):
        raise InvalidInput("labels alone would read every issue of the instance", "Add owner, mine or query")
    filters: Json = {
        "type": {"issue": "issues", "pr": "pulls", None: None}[kind],
        "state": state,
        "since": since and since.isoformat(),
        "before": before and before.isoformat(),
        **({mine: True} if mine else {}),
    }

    owners = [account and account["login"] for account in await owners_to_search(forge, owner)]
    search = WordSearch.of(forge, ("repos", "issues", "search"), query)
    if not labels and not forge.policy.is_confined:
        page = await search.page(paging, filters | {"owner": owners[0]})
    else:
        lists = await asyncio.gather(*(search.get_all(filters | {"owner": name}) for name in owners))
        page = _labelled_page([issue for found in lists for issue in found.issues], labels or [], paging)
        notes = dict.fromkeys(filter(None, [page.note, *(found.note for found in lists)]))
        page = replace(page, note=". ".join(notes) or None)
    archived = await archived_among(forge, set(map(home_of, page.items))) if mine else set()

    def view(issue: RawIssue) -> FoundIssue:
        home = forge.repo(issue["repository"]["owner"], issue["repository"]["name"])
        row = IssueRow.of(home, issue)
        about = (row.state, row.title, row.labels, row.assignees, row.author, row.updated)
        is_archived = home_of(issue) in archived
        return FoundIssue(home.full_name, row.index, kind_of(issue), *about, is_archived or None, uri=row.uri)

    return replace(paging.wrap([view(issue) for issue in page.items], page.total, more=page.more), note=page.note)


def _labelled_page(issues: list[RawIssue], labels: list[str], paging: Paging) -> Page[RawIssue]:
    """The forge's own filter is content with any one label, minds letter case, and drops names it does not know."""
    seen = [{"name": name} for name in sorted({name for issue in issues for name in _folded_labels(issue)})]
    try:
        wanted = {label["name"] for label in resolve_each("label", labels, seen)}
    except InvalidInput as miss:
        return replace(paging.slice([]), note=f"{miss.cause} on what the other filters find. {miss.next_step}")
    return paging.slice([issue for issue in issues if wanted <= _folded_labels(issue)])


def _folded_labels(issue: RawIssue) -> set[str]:
    return {name.casefold() for name in label_names(issue)}
