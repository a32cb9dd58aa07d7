"""Fits data into a reply. Each `Page` and `Text` gets the same allowance, so none starves another."""

import dataclasses
import json
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

from forgehand.core.replies import Page, Text, compact_json, fields_of, is_record, leaves

DEFAULT_BYTES = 36_000
# Codex cuts past 10,000 tokens, which it takes to be 40,000 bytes, and may count a reply as quoted in JSON. Gemini cuts
# past 40,000 characters, and opencode past 2,000 lines. Each also adds a little overhead.
MOST_QUOTED_BYTES = 39_000
MOST_LINES = 1_900


def size_against(bound: int, text: str) -> int:
    """The size of `text` in bytes, or more than `bound` if a common client would cut it.

    If the user has raised the bound, only bytes are counted.
    """
    size = len(text.encode(errors="replace"))
    if MOST_LINES <= size <= bound <= DEFAULT_BYTES:
        quoted = json.dumps(text, ensure_ascii=False).encode(errors="replace")
        if len(quoted) > MOST_QUOTED_BYTES or len(text.splitlines()) > MOST_LINES:
            return bound + 1
    return size


def cut_to_bound(bound: int, text: str, *, as_json: bool) -> str:
    """The last resort, for a reply that is too large even with every list and text cut."""
    encoded = text.encode(errors="replace")
    if size_against(bound, text) <= bound:
        return encoded.decode()

    def showing(kept: int) -> str:
        start = encoded[:kept].decode(errors="ignore")
        cut = f"[truncated: showing {kept} of {len(encoded)} bytes; ask for less, or raise --max-reply-bytes]"
        return compact_json({"start": start, "truncated": cut}) if as_json else f"{start}\n{cut}"

    return showing(bisect_right(range(1, bound), bound, key=lambda kept: size_against(bound, showing(kept))))


def fit(data: Any, size_of: Callable[[Any], int], bound: int) -> Any:
    """As much of `data` as fits in `bound`, measured by `size_of`. The smallest possible result may still exceed it."""
    generous = _shrunk(data, bound)
    if size_of(generous) <= bound:
        return generous
    fitting = bisect_right(range(1, bound), bound, key=lambda share: size_of(_shrunk(data, share)))
    return _shrunk(data, max(fitting, 1))


def _shrunk(data: Any, allowance: int) -> Any:
    if isinstance(data, Text):
        return data.cut_to(allowance)
    if isinstance(data, Page):
        page = data.cut_to(_items_within(data, allowance))
        return dataclasses.replace(page, items=[_shrunk(item, allowance) for item in page.items])
    if isinstance(data, list):
        return [_shrunk(item, allowance) for item in data]
    if is_record(data):
        return dataclasses.replace(data, **{k: _shrunk(v, allowance) for k, v in fields_of(data).items()})
    return data


def _items_within(page: Page[Any], allowance: int) -> int:
    """Counts at least one item, so that paging always advances."""
    spent = 0
    for count, item in enumerate(reversed(page.items) if page.keeps_newest else page.items):
        spent += _weight(item)
        if spent > allowance:
            return max(count, 1)
    return len(page.items)


def _weight(item: Any) -> int:
    # A low estimate: what fits must never be cut, and `fit` measures the true size anyway.
    shown = fields_of(item, in_text=True) if is_record(item) else item
    texts = (leaf.content if isinstance(leaf, Text) else leaf for leaf in leaves(shown))
    return 1 + sum(len(text) for text in texts if isinstance(text, str))
