"""The little Markdown that the formats share."""

import re
from collections.abc import Iterable, Sequence

# Nothing is escaped within a block of code, or in a comment on a cell or a slide.
_ESCAPE = re.compile(r"(?ms)^(```+)[^\n`]*\n.*?^\1$|^> \*\*[^\n]*|\\([\\`*_\[\]<>~#&$!+.()-])")


def unescaped(markdown: str) -> str:
    """A library's Markdown with the words as they were typed, so that a search for `max_size` finds them."""
    if "\\" not in markdown:
        return markdown
    return _ESCAPE.sub(lambda found: found[2] or found[0], markdown)


def table(rows: Iterable[Sequence[str]]) -> str:
    filled = [cells for cells in rows if any(cells)]
    if not filled:
        return ""
    width = max(map(len, filled))
    header = list(filled[0])
    header += [""] * (width - len(header))
    rule = ["---"] * width
    return "\n".join(row(cells) for cells in [header, rule, *filled[1:]])


def link(text: str, target: str) -> str:
    if not target or target.startswith(("#", "javascript:", "data:")) or target.removeprefix("mailto:") == text:
        return text
    return f"[{text}]({target})"


def row(cells: Sequence[str]) -> str:
    escaped = [re.sub(r"\n+", "<br>", cell.replace("|", r"\|")) for cell in cells]
    return "| " + " | ".join(escaped) + " |"
