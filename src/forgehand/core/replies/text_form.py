"""Data as text for a model: `key: value` lines, tab-separated rows, and bodies verbatim.

People's text cannot pass for structure. A value that could be mistaken for it is quoted as JSON,
and bodies stand between lines that begin with a delimiter that nothing in the reply holds.
"""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from functools import cached_property
from itertools import count
from typing import Any

from forgehand.core.escapes import on_one_line
from forgehand.core.replies import Image, Marker, Page, RawJson, Text, compact_json, fields_of, is_record, leaves
from forgehand.core.replies.json_form import Naming

_YEAR, _DAY = len("2000-"), len("2000-01-01 ")
_TABLE_HEADER = r"^(\w+ )?\((\d+( of \d+)?|none)\)( \w+)?$"
_NEEDS_QUOTES = re.compile(rf'[\x00-\x1f\x7f-\x9f\u2028\u2029]|^["\s]|\s$|\[truncated|^note:|{_TABLE_HEADER}')


def to_text(data: Any, naming: Naming) -> str:
    writer = _Writer(naming, data)
    return "\n".join(writer.table("", data) if _is_table(data) else writer.record(data))


def delimiter_for(texts: Iterable[str]) -> str:
    """`===`, or else the first of `=1=`, `=2=`, … that none of the texts holds."""
    everything = "\n".join(texts)
    if "===" not in everything:
        return "==="
    taken = {found[1] for found in re.finditer("=([0-9]+)(?==)", everything)}
    return next(f"={number}=" for number in count(1) if str(number) not in taken)


def as_own_block(name: str, text: Text) -> str:
    """A text that is sent with nothing around it, unless it holds what looks like a marker."""
    if "[truncated" not in text.content.lower():
        return "\n".join(filter(None, [text.content, text.truncated]))
    return "\n".join(_Writer(str, text).delimited(name, text))


@dataclasses.dataclass(frozen=True)
class _Writer:
    naming: Naming
    data: Any

    @cached_property
    def delimiter(self) -> str:
        texts = (leaf.content if isinstance(leaf, Text) else leaf for leaf in leaves(self.data))
        return delimiter_for(text for text in texts if isinstance(text, str))

    def record(self, record: Any) -> Iterator[str]:
        cells, blocks = _parted(record)
        for name, value in cells.items():
            yield f"{self.naming(name)}: {self.cell(value)}"
        for name, value in blocks.items():
            if isinstance(value, Text):
                yield from self.delimited(name, value)
            elif isinstance(value, Marker):
                yield value
            else:
                yield from self.table(f"{self.naming(name)} ", value)

    def delimited(self, name: str, text: Text) -> Iterator[str]:
        yield f"{self.delimiter} {self.naming(name)}"
        yield from self.verbatim(text)
        yield f"{self.delimiter} end"
        yield from filter(None, [text.truncated])

    def table(self, title: str, data: Page[Any] | Sequence[Any], lead: str = "") -> Iterator[str]:
        """`lead` starts each line of a table that stands inside another table's row."""
        page = data if isinstance(data, Page) else None
        items = data.items if isinstance(data, Page) else data
        rows = [_parted(item) for item in items]
        order = fields_of(items[0], in_text=True) if _has_records(items) else ["value"]
        columns = [name for name in order if any(name in cells for cells, _ in rows)]
        has_blocks = any(blocks for _, blocks in rows)
        row_lead = lead or (f"{self.delimiter} " if has_blocks else "")
        total = page.total if page and page.total is not None else len(rows)
        counted = f"{len(rows)} of {total}" if total != len(rows) else total or "none"
        yield f"{lead}{title}({counted}) " + "\t".join(map(self.naming, columns))
        above: dict[str, Any] = {}
        for item, (cells, blocks) in zip(items, rows, strict=True):
            yield row_lead + "\t".join(self.below(above.get(name), cells.get(name)) for name in columns).rstrip("\t")
            if blocks:
                yield from self.blocks_of(blocks, row_lead, _body_name(item))
            above = cells
        if has_blocks and not lead:
            yield f"{self.delimiter} end"
        if page and page.note:
            yield f"{lead}note: {on_one_line(page.note)}"
        if page and page.truncated:
            yield lead + page.truncated

    def blocks_of(self, blocks: dict[str, Any], lead: str, body_name: str | None) -> Iterator[str]:
        for position, (name, value) in enumerate(blocks.items()):
            if isinstance(value, Marker):
                yield lead + value
            elif isinstance(value, Text):
                if position or name != body_name:
                    yield f"{lead}{self.naming(name)}:"
                yield from self.verbatim(value)
                if value.truncated:
                    yield lead + value.truncated
            else:
                yield from self.table(f"{self.naming(name)} ", value, f"{lead.rstrip()}> ")

    def verbatim(self, text: Text) -> Iterator[str]:
        yield text.content.removesuffix("\n")

    def below(self, above: Any, value: Any) -> str:
        """A table's cell. To save tokens, a time leaves out the day or the year of the one above it."""
        text = self.cell(value)
        if not isinstance(value, date) or type(above) is not type(value):
            return text
        earlier = self.cell(above)
        if not isinstance(value, datetime):
            return "as above" if earlier == text else text
        return next((text[length:] for length in (_DAY, _YEAR) if earlier[:length] == text[:length]), text)

    def cell(self, value: Any, separators: str = "") -> str:
        if isinstance(value, str):
            return value if isinstance(value, Marker) else _unmistakable(value, separators)
        if isinstance(value, (list, tuple)):
            return ", ".join(self.cell(item, f"{separators},") for item in value)
        if isinstance(value, RawJson):
            return compact_json(value)
        if is_record(value):
            value = {self.naming(name): member for name, member in _shown_fields(value).items()}
        if isinstance(value, dict):
            return "; ".join(f"{self.cell(k, ';=')}={self.cell(v, ';')}" for k, v in value.items())
        if isinstance(value, datetime):
            return value.astimezone(UTC).strftime("%Y-%m-%d %H:%M")
        if isinstance(value, bool):
            return "true" if value else "false"
        return "" if value is None else _unmistakable(str(value), separators)


def _unmistakable(text: str, separators: str) -> str:
    if _NEEDS_QUOTES.search(text) or (separators and any(separator in text for separator in separators)):
        return compact_json(text)
    return text


def _parted(item: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields that fit on a line, and those that take lines of their own."""
    cells: dict[str, Any] = {}
    blocks: dict[str, Any] = {}
    for name, value in (_shown_fields(item) if is_record(item) else {"value": item}).items():
        (blocks if _is_block(value) else cells)[name] = value
    return cells, blocks


def _shown_fields(record: Any) -> dict[str, Any]:
    return {name: value for name, value in fields_of(record, in_text=True).items() if not _is_empty(value)}


def _body_name(item: Any) -> str | None:
    """The text that follows a row unlabelled. It is always the same field, even where that is empty."""
    fields = fields_of(item) if is_record(item) else {"value": item}
    return next((name for name, value in fields.items() if isinstance(value, Text)), None)


def _is_empty(value: Any) -> bool:
    if isinstance(value, Text):
        return not (value.content or value.truncated)
    if isinstance(value, Page):
        return not (value.items or value.more or value.note)
    return isinstance(value, Image) or value in (None, "", [], (), {})


def _has_records(items: Sequence[Any]) -> bool:
    return bool(items) and is_record(items[0])


def _is_table(value: Any) -> bool:
    return isinstance(value, Page | list)


def _is_block(value: Any) -> bool:
    return isinstance(value, (Text, Page, Marker)) or (isinstance(value, list) and _has_records(value))
