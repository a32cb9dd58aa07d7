"""Superscripts and subscripts. Flattened, 10⁵ would read as 105."""

import re

_PLAIN = "0123456789+-−=()n"
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ⁿ"
_LOWERED = "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎ₙ"
_FORMS = {"sup": str.maketrans(_PLAIN, _RAISED), "sub": str.maketrans(_PLAIN, _LOWERED)}
_SIGNS = {"sup": "^", "sub": "_"}
# These need no superscript: the endings of ordinals, and signs that are always raised.
_HARMLESS = re.compile(r"st|nd|rd|th|er|re|ème|[®™©°*†‡§¶'’\"”,.\s]*|\[.*\]")

SMALL_FORMS = {plain: raised + lowered for plain, raised, lowered in zip(_PLAIN, _RAISED, _LOWERED, strict=True)}


def shifted(text: str, way: str) -> str:
    """`way` is sup or sub. Unicode's small forms where it has them all, and otherwise `^(…)` or `_(…)`."""
    core = text.strip()
    if _HARMLESS.fullmatch(core):
        return text
    if set(core) <= set(_PLAIN):
        marked = core.translate(_FORMS[way])
    else:
        marked = f"{_SIGNS[way]}({core})"
    return text.replace(core, marked, 1)


def struck(text: str) -> str:
    core = text.strip()
    if not core:
        return text
    return text.replace(core, f"~~{core}~~", 1)


def from_tags(markdown: str) -> str:
    """For a library's Markdown, in which people's own `<` is still escaped."""
    if "<su" not in markdown:
        return markdown
    joined = markdown.replace("</sup><sup>", "").replace("</sub><sub>", "")
    return re.sub(r"(?<!\\)<(su[pb])>(.*?)</\1>", _from_tag, joined)


def _from_tag(element: re.Match[str]) -> str:
    way, text = element.groups()
    return shifted(text.replace("\\", ""), way)
