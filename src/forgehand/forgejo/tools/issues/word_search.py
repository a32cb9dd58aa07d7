"""Finds the issues that hold all the words of a query. Quotation marks make a phrase.

An issue holds a word if the forge's index says so, or if `RecentTexts` shows it there. Given several words, a forge
finds any of them, the exact phrase, or only the last, depending on its product and its indexer. All agree on a single
word, so each is asked for on its own.
"""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from forgehand.core.http.connection import Segment
from forgehand.core.names import search_terms
from forgehand.core.operations import Page, Paging
from forgehand.core.parallel import both
from forgehand.core.records import Empty
from forgehand.forgejo.client import Api
from forgehand.forgejo.records import RawIssue
from forgehand.forgejo.tools.issues.orders import by_creation
from forgehand.forgejo.tools.issues.recent_texts import PAGES_READ, RecentTexts


@dataclass(frozen=True)
class Found:
    issues: list[RawIssue]  # newest first
    note: str | None = None  # what was not fully searched


@dataclass(frozen=True)
class _Hits:
    """The first page of what the index has for one term."""

    term: str
    q: str  # the term as the forge takes it
    issues: list[RawIssue]
    left: int


@dataclass(frozen=True)
class WordSearch:
    api: Api
    path: tuple[Segment, ...]
    terms: list[str]

    @classmethod
    def of(cls, api: Api, path: tuple[Segment, ...], query: str | None) -> Self:
        return cls(api, path, search_terms(query))

    async def page(self, paging: Paging, filters: dict[str, Any]) -> Page[RawIssue]:
        if not self.terms:
            return await self.api.page(RawIssue, *self.path, paging=paging, view=lambda issue: issue, **filters)
        if len(self.terms) > 1:
            found = await self.get_all(filters)
            return replace(paging.slice(found.issues), note=found.note)

        # A common word's list is read only as far as this page needs.
        (term,) = self.terms
        (q,) = await self._queries(filters)
        size = await self.api.page_cap()
        end = paging.offset + paging.limit
        reading = self.api.get_first(RawIssue, *self.path, count=max(PAGES_READ * size, end + size), q=q, **filters)
        (indexed, left), recent = await both(reading, self._recent(filters))
        unindexed = [issue for issue in recent.issues if recent.shows(issue, term)]
        issues = _newest_first(indexed + unindexed)
        if left:
            return replace(paging.wrap(issues[paging.offset : end], None, more=True), note=recent.note)
        return replace(paging.slice(issues), note=recent.note)

    async def get_all(self, filters: dict[str, Any]) -> Found:
        if not self.terms:
            return Found(await self.api.get_all(RawIssue, *self.path, **filters))
        queries = await self._queries(filters)
        size = await self.api.page_cap()

        async def first_page(term: str, q: str) -> _Hits:
            issues, left = await self.api.get_first(RawIssue, *self.path, count=size, q=q, **filters)
            return _Hits(term, q, issues, left)

        reading = asyncio.gather(*map(first_page, self.terms, queries))
        first_pages, recent = await both(reading, self._recent(filters))

        candidates = list(recent.issues)
        for hits in first_pages:
            candidates += hits.issues
        rarest_first = sorted(first_pages, key=lambda hits: hits.left)
        for hits in rarest_first:
            is_rarest = hits is rarest_first[0]
            unsure = {issue.id for issue in candidates if not recent.shows(issue, hits.term)}
            indexed = hits.issues
            # A common word's long list is read only if the word may be in a comment of some candidate.
            if hits.left and (unsure or is_rarest):
                indexed = await self.api.get_all(RawIssue, *self.path, q=hits.q, **filters)
            lacking = unsure - {issue.id for issue in indexed}
            candidates = [issue for issue in candidates if issue.id not in lacking]
            if is_rarest:
                candidates += indexed
        return Found(_newest_first(candidates), recent.note)

    async def _recent(self, filters: dict[str, Any]) -> RecentTexts:
        return await RecentTexts.load(self.api, self.path, filters, self.terms)

    async def _queries(self, filters: dict[str, Any]) -> list[str]:
        """Each term as this forge takes it."""
        product = await self.api.product()
        if product.may_search_for_quotes:
            # An indexer that supports the syntax finds every issue that lacks a made-up word.
            probe: dict[str, Any] = filters | {"q": '-"forgehandprobe"', "page": 1, "limit": 1}
            if not await self.api.get(list[Empty], *self.path, **probe):
                return self.terms
        return [product.search_term(term) for term in self.terms]


def _newest_first(issues: Iterable[RawIssue]) -> list[RawIssue]:
    by_id = {issue.id: issue for issue in issues}
    return sorted(by_id.values(), key=by_creation, reverse=True)
