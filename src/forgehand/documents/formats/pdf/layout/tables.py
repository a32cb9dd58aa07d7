"""Tables without lines. Only aligned columns with numbers make one, and each line of text is a row."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise

from forgehand.documents.formats import markdown
from forgehand.documents.formats.pdf.directions import runs_from_right
from forgehand.documents.formats.pdf.geometry import Line, Phrase
from forgehand.documents.formats.pdf.layout.prose import is_prose

_LEAST_ROWS = 3
_MOST_HEADER_LINES = 4
_WIDEST_ROW_GAP = 3.2  # between baselines, in the font's size
_CURRENCIES = {"$", "€", "£", "¥"}

Columns = list[tuple[float, float]]


def with_tables(lines: Sequence[Line]) -> Iterator[Sequence[Line] | str]:
    """Stretches of lines, and between them the tables as Markdown."""
    done = start = 0
    while start < len(lines):
        end, columns = _extent(lines, start)
        rows = [_cells(line, columns) for line in lines[start:end]]
        if not _is_table(rows):
            start += max(1, (end - start) // 4)
            continue
        body = start
        while start > max(done, body - _MOST_HEADER_LINES) and _is_heading(lines, start - 1, columns):
            start -= 1
        if start == body > done and _lacks_its_header(lines[start - 1], lines[start]):
            start = end
            continue
        if start > done:
            yield lines[done:start]
        yield _as_markdown([_cells(line, columns) for line in lines[start:end]])
        done = start = end
    if done < len(lines):
        yield lines[done:]


def _extent(lines: Sequence[Line], start: int) -> tuple[int, Columns]:
    """How far the columns of that line go on."""
    end, columns = start, []
    found: Columns = []
    for number in range(start, len(lines)):
        line = _with_currencies(lines[number])
        is_far = number > start and _is_far_below(lines[number - 1], line)
        widened = None if is_far or line[0].is_fixed_width or number - end > 3 else _widened(found, line)
        if widened is None or (number == start and len(line) < 2):
            break
        if number > start and len(line) >= len(found) and _is_new_header(lines, number):
            break
        found = widened
        if len(line) > 1:
            end, columns = number + 1, found
    return end, columns


def _is_new_header(lines: Sequence[Line], number: int) -> bool:
    """Words only, set apart from what is above, with numbers below."""
    if not 1 < number < len(lines) - 1 or len(lines[number]) < _LEAST_ROWS:
        return False
    before, above, line, below = lines[number - 2 : number + 2]
    is_apart = line[0].base - above[0].base > 1.4 * (above[0].base - before[0].base)
    return is_apart and not any(one.is_number for one in line) and any(one.is_number for one in below)


def _is_far_below(above: Line, below: Line) -> bool:
    return below[0].base - above[0].base > _WIDEST_ROW_GAP * below[0].size


def _with_currencies(line: Line) -> Line:
    """Accountants set the sign apart from its amount."""
    comes_first = line[-1].text not in _CURRENCIES
    joined: Line = []
    for phrase in line:
        if comes_first and joined and joined[-1].text in _CURRENCIES and phrase.is_number:
            sign = joined.pop()
            phrase = Phrase(sign.words + phrase.words, phrase.base, phrase.size, text=f"{sign.text} {phrase.text}")
        joined.append(phrase)
    return joined


def _widened(columns: Columns, line: Line) -> Columns | None:
    """None if a phrase lies across two columns, or two lie in one."""
    result = list(columns)
    previous = -1
    for phrase in line:
        first, last = _overlapped(result, phrase)
        if last - first > 1 or first <= previous:
            return None
        left, right = result[first] if first < last else (phrase.left, phrase.right)
        result[first:last] = [(min(left, phrase.left), max(right, phrase.right))]
        previous = first
    return result


def _overlapped(columns: Columns, phrase: Phrase) -> tuple[int, int]:
    first = bisect_right(columns, phrase.left, key=lambda column: column[1])
    return first, max(first, bisect_left(columns, phrase.right, key=lambda column: column[0]))


def _column_of(columns: Columns, phrase: Phrase) -> int:
    first, last = _overlapped(columns, phrase)
    if first < last or first == 0:
        return first
    is_nearer_left = first == len(columns) or phrase.left - columns[first - 1][1] < columns[first][0] - phrase.right
    return first - is_nearer_left


def _cells(line: Line, columns: Columns) -> list[Phrase | None]:
    cells: list[Phrase | None] = [None] * len(columns)
    for phrase in _with_currencies(line):
        cells[_column_of(columns, phrase)] = phrase
    return cells


def _is_heading(lines: Sequence[Line], number: int, columns: Columns) -> bool:
    """A heading may span several columns, and then stands in the first of them."""
    line = _with_currencies(lines[number])
    places = [_column_of(columns, phrase) for phrase in line]
    if (
        places == [0]
        or _is_new_header(lines, number + 1)
        or _is_far_below(line, lines[number + 1])
        or any(left >= right for left, right in pairwise(places))
    ):
        return False
    is_within = columns[0][0] - 3 * line[0].size < line[0].left and line[-1].right < columns[-1][1] + 5 * line[0].size
    return is_within and not (len(line) == 1 and is_prose(line[0]) and len(line[0].text) > 50)


def _lacks_its_header(above: Line, first: Line) -> bool:
    """If the header does not fit the columns, only alignment shows which value is under which word."""
    is_header = len(above) >= _LEAST_ROWS and not any(phrase.is_number for phrase in above)
    is_near = first[0].base - above[0].base < 1.5 * _WIDEST_ROW_GAP * first[0].size
    return is_header and is_near and any(phrase.is_number for phrase in first)


def _is_level(row: list[Phrase | None]) -> bool:
    cells = [cell for cell in row if cell]
    return max(cell.base for cell in cells) - min(cell.base for cell in cells) < 0.2 * cells[0].size


def _is_table(rows: list[list[Phrase | None]]) -> bool:
    full = [row for row in rows if sum(cell is not None for cell in row) > 1]
    if len(full) < _LEAST_ROWS or len(full) < 0.6 * len(rows):
        return False
    if sum(map(_is_level, full)) < 0.75 * len(full):  # blocks that merely stand side by side
        return False
    columns = [[cell for cell in column if cell] for column in zip(*full, strict=True)]
    numeric = [column for column in columns[1:] if sum(cell.is_number for cell in column) >= max(2, 0.6 * len(column))]
    if not numeric or sum(map(len, columns)) < 0.55 * len(columns) * len(full) or not all(map(_is_aligned, columns)):
        return False
    if any(len(column) < 2 for column in columns[1:]) and not all(full[0]):  # a heading that is not above its values
        return False
    if len(columns) == 2:  # labels with their values have no header
        heading, *values = columns[1]
        return not heading.is_number and all(value.is_number for value in values)
    return not any(sum(cell.text.endswith(":") for cell in column) > len(column) / 2 for column in columns)


def _is_aligned(column: list[Phrase]) -> bool:
    """By either edge or the middle. Indents and decimal points allow for some play."""
    if len(column) < _LEAST_ROWS:
        return True
    lefts, rights = [cell.left for cell in column], [cell.right for cell in column]
    for places in (lefts, rights, [(left + right) / 2 for left, right in zip(lefts, rights, strict=True)]):
        usual = sorted(places)[len(places) // 2]
        if sum(abs(place - usual) < 1.5 * column[0].size for place in places) >= 0.6 * len(places):
            return True
    return False


def _as_markdown(rows: list[list[Phrase | None]]) -> str:
    texts = [[cell.text if cell else "" for cell in row] for row in rows]
    if runs_from_right("".join(map("".join, texts))):
        texts = [row[::-1] for row in texts]
    return markdown.table(texts)
