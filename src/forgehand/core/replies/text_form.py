"""Data as text for a model: `key: value` lines, tab-separated rows, and bodies verbatim.

People's text cannot imitate this structure. A value that could be mistaken for it is quoted as JSON, and bodies go
between lines that begin with a delimiter that occurs nowhere else in the reply.
"""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from functools import cached_property
from itertools import count
from typing import Any

from forgehand.core.escapes import on_one_line
from forgehand.core.invisible import invisible_runs
from forgehand.core.replies import (
    PLAIN_TYPES,
    Handle,
    Image,
    Marker,
    Outsider,
    Page,
    RawJson,
    Text,
    compact_json,
    field_names,
    fields_of,
    is_record,
    leaves,
)
from forgehand.core.replies.json_form import Naming

_YEAR = len("2000-")
_DAY = len("2000-01-01 ")
_MINUTE = len("2000-01-01 00:00")
# Each is searched on its own, which is several times faster than as alternatives of one pattern.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_MISLEADING_START = re.compile(r'["\s]|note:|(\w+ )?\((\d+( of \d+)?|none)\)( \w+)?$')  # the last is a table's header


def to_text(data: Any, naming: Naming) -> str:
    writer = _Writer(naming, data)
    if isinstance(data, Page | list):
        return "\n".join(writer.table("", data))
    return "\n".join(writer.record(data))


def delimiter_for(texts: Iterable[str]) -> str:
    """`===`, or else the first of `=1=`, `=2=`, … that none of the texts holds."""
    everything = "\n".join(texts)
    if "===" not in everything:
        return "==="
    taken = {found[1] for found in re.finditer("=([0-9]+)(?==)", everything)}
    return next(f"={number}=" for number in count(1) if str(number) not in taken)


def as_own_block(name: str, text: Text) -> str:
    """A text that is sent without delimiters, unless it contains something that looks like a marker."""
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
        cells, blocks = _cells_and_blocks(record)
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
        if text.truncated:
            yield text.truncated

    def table(self, title: str, data: Page[Any] | Sequence[Any], lead: str = "") -> Iterator[str]:
        """`lead` starts each line of a table that is nested in another table's row."""
        items = data.items if isinstance(data, Page) else data
        rows = [_cells_and_blocks(item) for item in items]
        names = fields_of(items[0], in_text=True) if _has_records(items) else ["value"]
        columns = [name for name in names if any(name in cells for cells, _ in rows)]
        has_blocks = any(blocks for _, blocks in rows)
        row_lead = lead
        if has_blocks and not lead:
            row_lead = f"{self.delimiter} "
        yield f"{lead}{title}({_count(data, len(rows))}) " + "\t".join(map(self.naming, columns))
        written = [self.column([cells.get(name) for cells, _ in rows]) for name in columns]
        for number, (item, (_, blocks)) in enumerate(zip(items, rows, strict=True)):
            yield row_lead + "\t".join([column[number] for column in written]).rstrip("\t")
            if blocks:
                yield from self.blocks_of(blocks, row_lead, _body_name(item))
        if has_blocks and not lead:
            yield f"{self.delimiter} end"
        if isinstance(data, Page) and data.note:
            yield f"{lead}note: {on_one_line(data.note)}"
        if isinstance(data, Page) and data.truncated:
            yield lead + data.truncated

    def column(self, values: list[Any]) -> list[str]:
        """A table's cells. To save tokens, a time leaves out the day or the year of the one above it."""
        whole = [self.cell(value) for value in values]
        shown = list(whole)
        for row in range(1, len(values)):
            kind = type(values[row])
            if kind is datetime and type(values[row - 1]) is datetime:
                shown[row] = _without_repeated_start(whole[row], whole[row - 1])
            elif kind is date and whole[row] == whole[row - 1]:
                shown[row] = "as above"
        return shown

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

    def cell(self, value: Any, separators: str = "") -> str:
        if value is None:
            return ""
        if isinstance(value, Marker):
            return value
        if isinstance(value, Outsider):
            return f"{_unmistakable(value, separators)} (outsider)"
        if isinstance(value, Handle) and invisible_runs(value, in_code=True):
            return compact_json(value)
        if isinstance(value, str):
            return _unmistakable(value, separators)
        if isinstance(value, int):
            return str(value).lower()  # also handles bool, a subclass of int
        if isinstance(value, datetime):
            return value.astimezone(UTC).isoformat(" ")[:_MINUTE]
        if isinstance(value, (list, tuple)):
            return ", ".join([self.cell(item, f"{separators},") for item in value])
        if isinstance(value, RawJson):
            return compact_json(value)
        if is_record(value):
            cells, blocks = _cells_and_blocks(value)
            value = {self.naming(name): member for name, member in (cells | blocks).items()}
        if isinstance(value, dict):
            return "; ".join(f"{self.cell(key, ';=')}={self.cell(member, ';')}" for key, member in value.items())
        return _unmistakable(str(value), separators)


def _count(data: Page[Any] | Sequence[Any], shown: int) -> str:
    if isinstance(data, Page) and data.total not in (None, shown):
        return f"{shown} of {data.total}"
    return str(shown or "none")


def _without_repeated_start(time: str, above: str) -> str:
    for length in (_DAY, _YEAR):
        if time[:length] == above[:length]:
            return time[length:]
    return time


def _unmistakable(text: str, separators: str) -> str:
    is_misleading = _MISLEADING_START.match(text) or text[-1:].isspace() or "[truncated" in text
    if is_misleading or _CONTROL.search(text) or any(separator in text for separator in separators):
        return compact_json(text)
    return text


def _cells_and_blocks(item: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields that fit on a line, and those that take lines of their own. Empty ones are left out."""
    if not is_record(item):
        if _is_block(item):
            return {}, {"value": item}
        return {"value": item}, {}
    cells: dict[str, Any] = {}
    blocks: dict[str, Any] = {}
    kind: type = type(item)
    for name in field_names(kind, in_text=True):
        value = getattr(item, name)
        if type(value) in PLAIN_TYPES:
            if value is not None and value != "":
                cells[name] = value
        elif _is_empty(value):
            continue
        elif _is_block(value):
            blocks[name] = value
        else:
            cells[name] = value
    return cells, blocks


def _body_name(item: Any) -> str | None:
    """The name of the text field that follows a row without a label. It is the same field even where it is empty."""
    if not is_record(item):
        return "value"
    kind: type = type(item)
    for name in field_names(kind, in_text=False):
        if isinstance(getattr(item, name), Text):
            return name
    return None


def _is_empty(value: Any) -> bool:
    if isinstance(value, Text):
        return not (value.content or value.truncated)
    if isinstance(value, Page):
        return not (value.items or value.more or value.note)
    return isinstance(value, Image) or value in (None, "", [], (), {})


def _has_records(items: Sequence[Any]) -> bool:
    return bool(items) and is_record(items[0])


def _is_block(value: Any) -> bool:
    return isinstance(value, (Text, Page, Marker)) or (isinstance(value, list) and _has_records(value))
