"""Writes sheets as Markdown. Each value stays in its column, whatever the shape of the sheet."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from forgehand.documents.formats import markdown
from forgehand.documents.formats.interface import Sink
from forgehand.documents.formats.office import headers_and_footers
from forgehand.documents.formats.office.sheets.sheet import Place, Sheet, address_of, letters_of

DATES = "Dates are given as year-month-day, whatever their format in the sheet."
_MOST_NAMED = 20
_MOST_TITLES = 5
_WIDEST_GAP = 3  # of empty columns
_CELLS_AT_ONCE = 20_000
_MOST_CELLS_PER_VALUE = 30  # in a large table; beyond that, addresses are shorter than the empty cells
_PRINT_CODE = re.compile(r'&(&)|&([LCR])|&(?:"[^"]*"|K[\w+-]{6}|\d+|\[\w+\]|[A-Z])')  # fonts, the page number…
_ONLY_PAGE = re.compile(r"(page|of|[\W_])*", re.IGNORECASE)


def write(sheets: Iterable[Sheet], sink: Sink, application: str = "Excel") -> bool:
    """Returns whether there was any text."""
    has_text = False
    margins: list[str] = []
    hidden: list[str] = []
    coloured: list[str] = []
    for sheet in sheets:
        _settle(sheet)
        numbers = sorted(number for number, cells in sheet.rows.items() if cells)
        columns = sorted(set[int]().union(*sheet.rows.values()))
        titles = _count_titles(sheet, numbers, columns)
        has_text = has_text or bool(numbers or sheet.blocks)
        margins += map(_without_codes, sheet.margins)
        if sheet.struck:
            sink.note(f"Struck through in {sheet.name}: {_listed(list(map(address_of, sheet.struck)))}.")
        if sheet.has_dates:
            sink.note(DATES)
        if places := _standing_out(sheet, numbers[titles:]):
            coloured.append(f"{sheet.name} ({_listed(list(map(address_of, places)), 8)})")
        unseen = _hidden_lines(sheet, numbers, titles, columns)
        if sheet.is_hidden:
            hidden.append(f"the sheet {sheet.name}")
        if unseen:
            hidden.append(f"rows or columns of {sheet.name}")

        sink.mark(f"sheet {sheet.name}")
        sink.write(f"## {sheet.name}\n\n")
        for text in _cells(sheet, numbers, titles, columns):
            sink.write(text)
        if blocks := unseen + sheet.blocks:
            sink.write("\n\n".join(blocks) + "\n\n")
    if hidden:
        sink.note(f"Hidden in {application}, but given here: {'; '.join(hidden)}.")
    if coloured:
        sink.note(f"Colours are left out, and may mean something in {_listed(coloured, 5)}.")
    headers_and_footers.write(margins, sink)
    return has_text or any(margins)


def _settle(sheet: Sheet) -> None:
    """Applies what a format stores apart from its cells."""
    numbers = sorted(sheet.rows)
    for area in sheet.merged:
        for row, column in sheet.filled(area, numbers):
            if (row, column) != (area.top, area.left):
                del sheet.rows[row][column]
    targets = {place: target for area, target in sheet.links for place in sheet.filled(area, numbers)}
    for (row, column), target in targets.items():
        sheet.rows[row][column] = markdown.link(sheet.rows[row][column], target)
        sheet.colours[column].pop(row, None)
    for (row, column), text in sheet.remarks:
        cells = sheet.rows[row]
        cells[column] = f"{cells[column]} {text}" if column in cells else text


def _count_titles(sheet: Sheet, numbers: list[int], columns: list[int]) -> int:
    """The rows above the header that hold one text each, at the left edge. Elsewhere it may head a column."""
    for count, number in enumerate(numbers[: _MOST_TITLES + 1]):
        cells = sheet.rows[number]
        if len(cells) > 1:
            return count
        if columns[0] not in cells or (count == 0 and not any(map(str.isalpha, cells[columns[0]]))):
            break
    return 0


def _cells(sheet: Sheet, numbers: list[int], titles: int, columns: list[int]) -> Iterator[str]:
    """In pieces, so that a large sheet's text is never all in memory."""
    for number in numbers[:titles]:
        (title,) = sheet.rows[number].values()
        yield f"{_on_one_line(title).strip()}\n\n"
    numbers = numbers[titles:]
    if not numbers:
        return
    columns = _with_gaps(columns)
    values = sum(map(len, sheet.rows.values()))
    if len(numbers) * len(columns) > max(_CELLS_AT_ONCE, values * _MOST_CELLS_PER_VALUE):
        lines = _with_addresses(sheet, numbers)
    else:
        lines = _table(sheet, numbers, columns)
    while some := list(islice(lines, _CELLS_AT_ONCE // len(columns) + 1)):
        yield "".join(some)
    yield "\n"


def _with_gaps(filled: list[int]) -> list[int]:
    """Adds the empty columns, but just one for a wide gap."""
    columns: list[int] = []
    for column in filled:
        gap = range(columns[-1] + 1 if columns else 0, column)
        columns += gap if len(gap) <= _WIDEST_GAP else gap[:1]
        columns.append(column)
    return columns


def _table(sheet: Sheet, numbers: list[int], columns: list[int]) -> Iterator[str]:
    empty = dict.fromkeys(columns, "")
    for number in numbers:
        cells = (empty | sheet.rows[number]).values()
        line = " | ".join(cells)
        if "\n" in line or "\r" in line or line.count("|") >= len(columns):
            line = " | ".join(_on_one_line(cell).replace("|", r"\|") for cell in cells)
        yield f"| {line} |\n"
        if number == numbers[0]:
            yield "| --- " * len(columns) + "|\n"


def _with_addresses(sheet: Sheet, numbers: list[int]) -> Iterator[str]:
    for number in numbers:
        cells = sorted(sheet.rows[number].items())
        line = " | ".join(f"{address_of((number, column))}: {_on_one_line(text)}" for column, text in cells)
        yield f"{line}\n"


def _on_one_line(text: str) -> str:
    return "<br>".join(filter(None, map(str.rstrip, text.splitlines())))


def _hidden_lines(sheet: Sheet, numbers: list[int], titles: int, columns: list[int]) -> list[str]:
    """The table has no addresses, so each row or column is also named by its first text."""
    rows = []
    for number in filter(sheet.hidden_rows.__contains__, numbers):
        cells = sheet.rows[number]
        rows.append(_named(str(number + 1), cells[min(cells)]))
    hidden_columns = []
    for column in columns:
        if any(column in span for span in sheet.hidden_columns):
            heading = sheet.rows[numbers[titles]].get(column, "")
            hidden_columns.append(_named(letters_of(column), heading))
    found = {"rows": rows, "columns": hidden_columns}
    return [f"[Hidden {kind}: {_listed(names)}]" for kind, names in found.items() if names]


def _named(address: str, text: str) -> str:
    return f"{address} ({' '.join(text.split())[:30]})" if text else address


def _standing_out(sheet: Sheet, numbers: list[int]) -> list[Place]:
    """The coloured cells below the header, unless the whole column is alike or the rows merely alternate."""
    body = numbers[1:]
    body_set = set(body)
    places: list[Place] = []
    for column, colours in sheet.colours.items():
        rows = body_set.intersection(colours)
        if rows and len(rows) >= len(body) // 2:
            looks = list(map(colours.get, body))
            is_striped = len(looks) > 5 and looks[2:] == looks[:-2]
            if len(set(looks)) == 1 or is_striped:
                continue
        places += [(row, column) for row in rows]
    return sorted(places)


def _listed(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    text = ", ".join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most} more"
    return text


def _without_codes(margin: str) -> str:
    text = _PRINT_CODE.sub(lambda code: code[1] or (" " if code[2] else ""), margin)
    return "" if _ONLY_PAGE.fullmatch(text) else " ".join(text.split())
