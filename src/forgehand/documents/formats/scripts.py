"""Raised and lowered text. Flattened, 10⁵ would read as 105."""

import re

_PLAIN = "0123456789+-−=()n"
_RAISED, _LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ⁿ", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎ₙ"
_FORMS = {"sup": str.maketrans(_PLAIN, _RAISED), "sub": str.maketrans(_PLAIN, _LOWERED)}
# These mean the same on the line: the ending of an ordinal, and signs that are never anything but raised.
_HARMLESS = re.compile(r"st|nd|rd|th|er|re|ème|[®™©°*†‡§¶'’\"”,.\s]*|\[.*\]")

SMALL_FORMS = {plain: raised + lowered for plain, raised, lowered in zip(_PLAIN, _RAISED, _LOWERED, strict=True)}


def shifted(text: str, way: str) -> str:
    """`way` is sup or sub. Unicode's small forms where it has them all, and otherwise `^(…)` or `_(…)`."""
    core = text.strip()
    if _HARMLESS.fullmatch(core):
        return text
    small = core.translate(_FORMS[way]) if set(core) <= set(_PLAIN) else None
    return text.replace(core, small or f"{'^' if way == 'sup' else '_'}({core})", 1)


def struck(text: str) -> str:
    core = text.strip()
    return text.replace(core, f"~~{core}~~", 1) if core else text


def from_tags(markdown: str) -> str:
    """For a library's Markdown, in which people's own `<` is still escaped."""
    if "<su" not in markdown:
        return markdown
    joined = markdown.replace("</sup><sup>", "").replace("</sub><sub>", "")
    return re.sub(r"(?<!\\)<(su[pb])>(.*?)</\1>", lambda found: shifted(found[2].replace("\\", ""), found[1]), joined)
