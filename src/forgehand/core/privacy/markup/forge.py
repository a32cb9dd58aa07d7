"""What the forge's Markdown hides, with its additions to CommonMark."""

import re
from collections.abc import Iterator

from forgehand.core.privacy.markup.markdown import Dialect, parsed
from forgehand.core.privacy.markup.parts import Part, Spans, filled
from forgehand.core.privacy.markup.tags import is_address

# The forge drops most of these, and a browser shows no text in the last three.
_DIALECT = Dialect(
    dropped={"iframe", "noembed", "noframes", "noscript", "nostyle", "object", "script", "style", "title"}
    | {"rp", "svg", "video"},
    pads_header=True,
)
_FRONT_MATTER = re.compile(r"[ \t]*+-{3,}+[ \t]*+\n(.*?)^[ \t]*+-{3,}+[ \t]*+$", re.DOTALL | re.MULTILINE)
_DASHES = re.compile(r"[ \t]*+-++[ \t]*+\n(.*?)(?:^[ \t]*+-++[ \t]*+$|\Z)", re.DOTALL | re.MULTILINE)
_YAML_COMMENT = re.compile(r"(?<!\S)#.*")
_PLAIN_FIELD = re.compile(
    r"\s*+(?:- ++)?(?!gitea\b)(?:[\w -]++:\s++)?(?:\w[^&!*]*+|\"[^\"]*+\"|'[^']*+'|\[[\w ,]*+\])?"
)
_PROSE = re.compile(
    r"\s*+(?!(?i:null)\s*+\Z)(?:[^\W_]|[*`>|])(?:[^:\n]|:(?=\S))*+(?:\n|\Z)"
)  # a first line with no key
_DEFINITION = re.compile(r"(?m)^([ \t>]*+):(?=[ \t])")
_HEADING_ATTRIBUTES = re.compile(r"\{\s*+(?:[#.]|[\w:.-]++\s*+=)")
_SHORT_LINK = re.compile(r"\[\[((?:(?!\[\[|\]\])[^|\n])*+)\|((?:(?!\[\[|\]\]).)*+)\]\]")
_PHANTOM = re.compile(r"\\[hv]?phantom\b[^$]*+")


def hidden_parts(text: str) -> Iterator[Part]:
    """The forge looks for front matter twice, and reads it as Markdown if it is not valid YAML."""
    yield from _from_start(text, 0)
    front = _FRONT_MATTER.match(text)
    if front and not _is_prose(front[1]):
        yield from _in_front_matter(front)
        yield from _from_start(filled(text, [front.span()], " "), front.end() + 1, is_second=True)


def _from_start(text: str, start: int, *, is_second: bool = False) -> Iterator[Part]:
    """The second look takes any line of dashes, needs no closing one, and shows no fields."""
    dashes = _DASHES.match(text, start)
    if dashes is None:
        yield from _in_body(text)
        return
    if not _is_prose(dashes[1]) and (is_second or not _is_front_matter(dashes)):
        yield Part(*dashes.span(1), "front matter")
    paragraph = "x" + dashes[0][1:].replace("\n", " ")
    if dashes.end() < len(text):
        paragraph = f"{paragraph[:-1]}\n"
    yield from _in_body(f"{text[:start]}{paragraph}{text[dashes.end() :]}")


def _is_front_matter(dashes: re.Match[str]) -> bool:
    front = _FRONT_MATTER.match(dashes.string)
    return front is not None and front.end() == dashes.end()


def _is_prose(text: str) -> bool:
    """Whether it is surely no YAML mapping."""
    return bool(_PROSE.match(_YAML_COMMENT.sub("", text)))


def _in_front_matter(front: re.Match[str]) -> Iterator[Part]:
    """The page shows its fields in a table, unless the field `gitea` says otherwise."""
    lines = _YAML_COMMENT.sub("", front[1]).splitlines()
    if all(map(_PLAIN_FIELD.fullmatch, lines)):
        yield from (Part(*found.span(), "a comment") for found in _YAML_COMMENT.finditer(front.string, *front.span(1)))
    else:
        yield Part(front.start(1), front.end(1) - 1, "front matter")


def _in_body(text: str) -> Iterator[Part]:
    # An entry of a definition list holds blocks as an item of a list does.
    page = parsed(_DEFINITION.sub(r"\1-", text), _DIALECT)
    yield from page.hidden
    if _DEFINITION.search(text):  # such a line starts no entry unless a paragraph comes before it
        yield from (part for part in parsed(text, _DIALECT).hidden if part.what != "an unused link")
    for start, end in page.headings:
        line_end = end if (line_break := text.find("\n", start, end)) < 0 else line_break
        closing = text.rfind("}", start, line_end)
        opening = _HEADING_ATTRIBUTES.search(text, start, max(closing, start))
        if opening and not text[closing + 1 : line_end].strip(" \t#"):
            yield Part(opening.start(), closing + 1, "attributes")
    code = Spans(page.code)
    for link in _SHORT_LINK.finditer(text):
        if link.start() not in code and not ("://" in link[2] and is_address(link[2])):
            yield Part(*link.span(2), "a link's address", may_be_name=True)
    yield from (Part(*found.span(), "a formula") for found in _PHANTOM.finditer(text) if found.start() not in code)
