"""The little Markdown that the formats share."""

import re
from collections.abc import Iterable, Sequence

# Nothing is escaped within a block of code, or in a comment on a cell or a slide.
_ESCAPE = re.compile(r"(?ms)^(```+)[^\n`]*\n.*?^\1$|^> \*\*[^\n]*|\\([\\`*_\[\]<>~#&$!+.()-])")


def unescaped(markdown: str) -> str:
    """A library's Markdown with the words as they were typed, so that a search for `max_size` finds them."""
    return _ESCAPE.sub(lambda found: found[2] or found[0], markdown) if "\\" in markdown else markdown


def table(rows: Iterable[Sequence[str]]) -> str:
    filled = [row for row in rows if any(row)]
    if not filled:
        return ""
    width = max(map(len, filled))
    lines = [_row([*filled[0], *[""] * (width - len(filled[0]))]), _row(["---"] * width), *map(_row, filled[1:])]
    return "\n".join(lines)


def link(text: str, target: str) -> str:
    if not target or target.startswith(("#", "javascript:", "data:")) or target.removeprefix("mailto:") == text:
        return text
    return f"[{text}]({target})"


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(re.sub(r"\n+", "<br>", cell.replace("|", r"\|")) for cell in cells) + " |"
