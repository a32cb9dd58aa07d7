"""Finds the issues that hold all the words of a query. Quotation marks make a phrase.

An issue holds a word if the forge's index says so, or if `RecentTexts` shows it there. Given several words, a forge
finds any of them, the exact phrase, or only the last, depending on its product and its indexer. All agree on a single
word, so each is asked for on its own.
"""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from forgehand.core.http.connection import Segment
from forgehand.core.names import search_terms
from forgehand.core.operations import Page, Paging
from forgehand.core.parallel import both
from forgehand.core.untyped import Json
from forgehand.forgejo.client import Api
from forgehand.forgejo.records import RawIssue
from forgehand.forgejo.tools.issues.recent_texts import PAGES_READ, RecentTexts


@dataclass(frozen=True)
class Found:
    issues: list[RawIssue]  # newest first
    note: str | None = None  # what was not fully searched


@dataclass(frozen=True)
class WordSearch:
    api: Api
    path: tuple[Segment, ...]
    terms: list[str]

    @classmethod
    def of(cls, api: Api, path: tuple[Segment, ...], query: str | None) -> Self:
        return cls(api, path, search_terms(query))

    async def page(self, paging: Paging, filters: Json) -> Page[RawIssue]:
        if not self.terms:
            return await self.api.page(*self.path, paging=paging, view=lambda issue: issue, key=None, **filters)
        if len(self.terms) > 1:
            found = await self.get_all(filters)
            return replace(paging.slice(found.issues), note=found.note)

        # A common word's list is read only as far as this page needs.
        (term,), (q,) = self.terms, await self._worded(filters)
        size, end = await self.api.page_cap(), paging.offset + paging.limit
        reading = self.api.get_first(*self.path, count=max(PAGES_READ * size, end + size), q=q, **filters)
        (indexed, left), recent = await both(reading, self._recent(filters))
        issues = _newest_first([*indexed, *(issue for issue in recent.issues if recent.shows(issue, term))])
        page = paging.wrap(issues[paging.offset : end], None, more=True) if left else paging.slice(issues)
        return replace(page, note=recent.note)

    async def get_all(self, filters: Json) -> Found:
        if not self.terms:
            return Found(await self.api.get_all(*self.path, key=None, **filters))
        worded, size = await self._worded(filters), await self.api.page_cap()
        reading = asyncio.gather(*(self.api.get_first(*self.path, count=size, q=q, **filters) for q in worded))
        starts, recent = await both(reading, self._recent(filters))

        candidates = [*recent.issues, *(issue for start, _ in starts for issue in start)]
        rarest_first = sorted(zip(self.terms, worded, starts, strict=True), key=lambda one: one[2][1])
        for position, (term, q, (indexed, left)) in enumerate(rarest_first):
            unsure = {issue["id"] for issue in candidates if not recent.shows(issue, term)}
            # A common word's long list is read only if it may stand in a comment of some candidate.
            if left and (unsure or position == 0):
                indexed = await self.api.get_all(*self.path, key=None, q=q, **filters)
            lacking = unsure - {issue["id"] for issue in indexed}
            candidates = [issue for issue in candidates if issue["id"] not in lacking]
            if position == 0:
                candidates += indexed
        return Found(_newest_first(candidates), recent.note)

    async def _recent(self, filters: Json) -> RecentTexts:
        return await RecentTexts.load(self.api, self.path, filters, self.terms)

    async def _worded(self, filters: Json) -> list[str]:
        """Each term as this forge takes it."""
        product = await self.api.product()
        if product.may_search_for_quotes:
            # An indexer that knows the syntax finds every issue that lacks a made-up word.
            probe = filters | {"q": '-"forgehandprobe"', "page": 1, "limit": 1}
            if not await self.api.get(*self.path, **probe):
                return self.terms
        return [product.search_term(term) for term in self.terms]


def _newest_first(issues: Iterable[RawIssue]) -> list[RawIssue]:
    once = {issue["id"]: issue for issue in issues}
    return sorted(once.values(), key=lambda one: (datetime.fromisoformat(one["created_at"]), one["id"]), reverse=True)
