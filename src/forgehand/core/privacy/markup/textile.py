"""What Redmine's Textile hides.

Redmine renders it with a series of replacements, which no parser for Python follows. These are the ones that drop
text, in the same order.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import cast

import re2

from forgehand.core.invisible import Span
from forgehand.core.privacy.markup.parts import Part, Source, filled
from forgehand.core.privacy.markup.tags import hides_text


def linear(pattern: str) -> re.Pattern[str]:
    """A pattern that never backtracks."""
    return cast(re.Pattern[str], re2.compile(pattern))


_CONTROL = re.compile("[\x01-\x08\x0b-\x1f\x7f-\x9f\ufffd]+")
_VERBATIM_TAG = linear(r"(?i)</(code|pre|kbd|notextile)>|<(code|pre|kbd|notextile)\b([^>]*)>")
_NEXT_VERBATIM_TAG = re.compile(r"(?i)</?(?:code|pre|kbd|notextile)\W")
_LANGUAGE = re.compile(r"""\s*class=["']([^"']*)["']\s*""")
_COMMENT = linear(r"(?s)<!--.*?-->")
_BROKEN_TAG = re.compile(r"<(?:\?|/(?![!\w])|/(?:code|pre|kbd|notextile)\s)[^>]*+>?")
# Redmine loses verbatim text that is inside a tag's name, an image's address or inline code.
_SWALLOWING = re.compile(r"(?:</?[!\w]|(?<![^\s>])!)[^ \t\n>\0]*+\0*+")
_VERBATIM = re.compile("\0+")
_CODE = linear(r"\B@(?:\|(\w+)\|)?(?:.|\n[^\n*#|])+?@\B")

_ALIGNMENT = r"[<>=()^~-]*"
_ATTRIBUTES = r"""((?:\([^")]+\)|\{[^{][^"}]+\}|\[[a-z_-]+\]){1,3})"""
_GROUP = re.compile(r"\(([^)]*+)\)|\{([^}]*+)\}|\[([^\]]*+)\]")
_BLOCK = r"(?:p|bq|h[1-6]|fn\d+)"
# In each, group 1 is the attributes.
_BLOCKS = [
    linear(rf"(?m)^[> ]*(?:{_BLOCK}|table_?[\\/\d]*)?{_ALIGNMENT}{_ATTRIBUTES}\.(?::\S+)?[ \n]"),
    linear(rf"(?m)^[> ]*[*#]+{_ALIGNMENT}{_ATTRIBUTES} "),
    linear(rf"\|_?[\\/\d]*{_ALIGNMENT}{_ATTRIBUTES}\."),
]
_OF_LINKS = [
    linear(rf"""(?m)(?:^|[>\s|])![<=>]?{_ATTRIBUTES}(?:\. )?[^\s(!]+\s?(?:\([^!]*\))?!"""),
    linear(rf""""{_ATTRIBUTES}[^"\n]+":"""),
]
# The opening of a span such as `*(class)bold*`, and its closing.
_SPANS = [
    (linear(rf"(?m)(?:^|[>\s(|])[*?_%+^~-]{{0,4}}{mark}{_ATTRIBUTES}"), re.compile(rf"(?<=\S){mark}(?![^\W_])"))
    for mark in (r"\*", r"\?\?", "-", "_", "%", r"\+", r"\^", "~")
]
_BLOCK_END = re.compile(r"\n *+\n|\Z")
_CITATION = linear(rf"(?m)^[> ]*{_BLOCK}{_ALIGNMENT}{_ATTRIBUTES}?\.:(\S+) ")
_LINK_TITLE = linear(r'"[^"\n]+?\(([^)]+)\)":(?:/|[a-zA-Z]+://|www\.|mailto:)')
_IMAGE = linear(rf"(?m)(?:^|[>\s|])![<=>]?{_ATTRIBUTES}?(?:\. )?[^\s(!]+\s?(?:\(((?:[^()]|\([^)]+\))+?)\))?!")
_ABBREVIATION = linear(r"\b[A-Z][A-Z0-9]+\(([^)]*)\)")
_BEFORE_CELLS = re.compile(r"(?<=\|\n) *+(?:[#*=]++\s|\{)[^|\n]*+(?=\|)")


def parsed(text: str) -> tuple[list[Part], list[Span]]:
    """What is hidden, and where code is."""
    clean = Source.without(text, [found.span() for found in _CONTROL.finditer(text)])
    hidden, verbatim = _verbatim(clean.text)
    marked_up = filled(clean.text, verbatim, "\0")
    comments = [found.span() for found in _COMMENT.finditer(marked_up)]
    hidden += [Part(*span, "a comment") for span in comments]
    rest = Source.without(marked_up, comments)
    inline_code = list(_CODE.finditer(rest.text))
    for outer in [*inline_code, *_SWALLOWING.finditer(rest.text)]:
        lost = _VERBATIM.finditer(rest.text, *outer.span())
        hidden += rest.placed(Part(*found.span(), "a hidden element") for found in lost)
    prose = filled(rest.text, [found.span() for found in inline_code], ";")
    hidden += rest.placed(Part(*found.span(1), "attributes", may_be_name=True) for found in inline_code if found[1])
    hidden += rest.placed(Part(*found.span(), "a comment") for found in _BROKEN_TAG.finditer(prose))
    hidden += rest.placed(_in_prose(prose))
    code = [Part(*span, "code") for span in verbatim] + rest.placed(
        Part(*found.span(), "code") for found in inline_code
    )
    return clean.placed(hidden), [(part.start, part.end) for part in clean.placed(code)]


def _verbatim(text: str) -> tuple[list[Part], list[Span]]:
    """The hidden attributes of `<pre>` and its like, and the spans that those tags keep from being read as Textile.

    A tag protects the text up to the next such tag. A tag that repeats an open one is shown as text.
    """
    hidden: list[Part] = []
    spans: list[Span] = []
    if not any(">" in line.partition("<")[2] for line in text.split("\n")):
        return [], []
    depth = 0
    names: set[str] = set()
    for tag in _VERBATIM_TAG.finditer(text):
        next_tag = _NEXT_VERBATIM_TAG.search(text, tag.end())
        following = next_tag.start() if next_tag else len(text)
        if tag[2]:
            depth += 1
            names.add(tag[2])
            spans.append((tag.start(), following))
            if depth <= len(names):
                language = _LANGUAGE.fullmatch(text, *tag.span(3))
                hidden.append(Part(*(language.span(1) if language else tag.span(3)), "attributes", bool(language)))
        elif depth:
            if depth > len(names):
                spans.append((tag.start(), following))
            depth -= 1
            if not depth:
                names.clear()
    return hidden, spans


def _in_prose(text: str) -> Iterator[Part]:
    yield from _in_styled(text)
    for found in _CITATION.finditer(text):
        yield Part(*found.span(2), "a link's address")
    for found in _LINK_TITLE.finditer(text):
        yield Part(*found.span(1), "a link's title")
    for found in _IMAGE.finditer(text):
        if found[2]:
            yield Part(*found.span(2), "alt text", may_be_name=True)
    for found in _ABBREVIATION.finditer(text):
        yield Part(*found.span(1), "an abbreviation's title", may_be_name=True)
    yield from (Part(*found.span(), "surplus cells") for found in _BEFORE_CELLS.finditer(text))


def _in_styled(text: str) -> Iterator[Part]:
    block_ends = [found.start() for found in _BLOCK_END.finditer(text)]

    def block_end(found: re.Match[str]) -> int:
        return block_ends[bisect_left(block_ends, found.end(1))]

    for pattern in _BLOCKS:
        for found in pattern.finditer(text):
            yield from _in_attributes(text, found, block_end(found))
    for pattern in _OF_LINKS:
        for found in pattern.finditer(text):
            yield from _in_attributes(text, found, found.end())
    for opening, closing in _SPANS:
        closings = [found.end() for found in closing.finditer(text)]
        for found in opening.finditer(text) if closings else ():
            following = bisect_left(closings, found.end() + 2)
            if following < len(closings) and closings[following] <= block_end(found):
                yield from _in_attributes(text, found, closings[following])


def _in_attributes(text: str, found: re.Match[str], styled_to: int) -> Iterator[Part]:
    if hides_text(found[1]):
        yield Part(found.start(1), styled_to, "a hidden element")
    for group in _GROUP.finditer(text, *found.span(1)):
        yield Part(*group.span(group.lastindex or 0), "attributes", may_be_name=True)
