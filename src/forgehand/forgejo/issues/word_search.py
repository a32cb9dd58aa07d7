"""Finds the issues that hold all the words of a query. Quotation marks make a phrase.

Given several words, a forge finds any of them, the exact phrase, or only the last, depending on its product and its
indexer. All agree on a single word, so each is asked for on its own.
"""

import asyncio
import re
from dataclasses import dataclass
from functools import partial
from typing import Self

from forgehand.core.http.connection import Segment
from forgehand.core.names import search_terms
from forgehand.core.operations import OffsetPaging, Page, Paging
from forgehand.forgejo.client import Api, Json
from forgehand.forgejo.records import RawIssue


@dataclass(frozen=True)
class WordSearch:
    api: Api
    path: tuple[Segment, ...]
    terms: list[str]

    @classmethod
    def of(cls, api: Api, path: tuple[Segment, ...], query: str | None) -> Self:
        return cls(api, path, search_terms(query))

    async def page(self, paging: Paging, filters: Json) -> Page[RawIssue]:
        if len(self.terms) > 1:
            return paging.slice(await self.get_all(filters))
        term = next(iter(await self._worded(filters)), None)
        return await self.api.page(*self.path, paging=paging, view=lambda issue: issue, key=None, q=term, **filters)

    async def get_all(self, filters: Json) -> list[RawIssue]:
        worded = await self._worded(filters)
        if len(worded) < 2:
            return await self.api.get_all(*self.path, key=None, q=next(iter(worded), None), **filters)
        first = OffsetPaging(self.api.call.again(), 0, await self.api.page_cap())
        search = partial(self.api.page, *self.path, paging=first, view=lambda issue: issue, key=None, **filters)
        starts = await asyncio.gather(*(search(q=q) for q in worded))

        async def whole(q: str, start: Page[RawIssue]) -> list[RawIssue]:
            return await self.api.get_all(*self.path, key=None, q=q, **filters) if start.more else list(start.items)

        rarest, *others = sorted(zip(worded, starts, self.terms, strict=True), key=lambda one: one[1].total or 0)
        found = await whole(*rarest[:2])
        for q, start, term in others:
            # A common word's long list is read only if it may stand in a comment of some candidate.
            if unsure := [issue for issue in found if not _shows(issue, term)]:
                lacking = {issue["id"] for issue in unsure} - {issue["id"] for issue in await whole(q, start)}
                found = [issue for issue in found if issue["id"] not in lacking]
        return sorted(found, key=lambda issue: (issue["created_at"], issue["id"]), reverse=True)

    async def _worded(self, filters: Json) -> list[str]:
        """Each term as this forge takes it."""
        if not self.terms:
            return []
        product = await self.api.product()
        if product.may_search_for_quotes:
            # An indexer that knows the syntax finds every issue that lacks a made-up word.
            probe = filters | {"q": '-"forgehandprobe"', "page": 1, "limit": 1}
            if not await self.api.get(*self.path, **probe):
                return self.terms
        return [product.search_term(term) for term in self.terms]


def _shows(issue: RawIssue, term: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(term)}(?!\w)", f"{issue['title']}\n{issue.get('body')}", re.IGNORECASE))
