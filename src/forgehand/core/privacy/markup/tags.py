"""What raw HTML hides, read as a browser reads it."""

import html
import re
from collections.abc import Collection, Iterator

from forgehand.core.privacy.markup.parts import Part

# Stands for the end of a piece of raw HTML. The renderer's own tags follow there.
END = "\0"

_OPENING = re.compile(r"<(?:(?P<comment>!--)|(?P<close>/)?(?P<name>[A-Za-z][^\t\n\f />\0]*)|[!?/])")
_COMMENT_REST = re.compile(r".*?(?:--!?>|\Z)", re.DOTALL)
_ATTRIBUTE = re.compile(
    r"""[\t\n\f /]*+(?P<whole>(?P<name>[^>\0][^\t\n\f />=\0]*+)"""
    r"""(?:[\t\n\f ]*+=[\t\n\f ]*+(?P<value>"[^"\0]*+"?|'[^'\0]*+'?|[^\t\n\f >\0]*+))?)"""
)
_TAG_END = re.compile(r"[\t\n\f /]*+>")
_VOID = frozenset(
    {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
)
_RAW_TEXT = ("textarea", "xmp")
_COMMON = frozenset(
    """a b blockquote br code dd del details div dl dt em h1 h2 h3 h4 h5 h6 hr i img ins kbd li ol p pre s span strong
    sub summary sup table tbody td th thead tr u ul""".split()  # noqa: SIM905
)
_LAYOUT = re.compile(
    r"(?i)open|controls|checked|disabled|(?:width|height|colspan|rowspan|start|border)=.?\d{1,4}(?:%|px)?.?"
    r"|v?align=.?(?:left|right|center|top|middle|bottom).?"
)
_ADDRESSES = {"a": "href", "img": "src", "video": "src"}
_ADDRESS = re.compile(r"(?i)(?:https?:|mailto:|ftp:|(?![\w+.-]*+:))[^\s<]{0,2000}")
_UNREADABLE = re.compile(
    r"(?i)(?<![\w-])(?:color\s*+:\s*+(?:transparent|white|#(?:[ef]{3}|[ef].[ef].[ef].|\w{3}0|\w{6}0\w)\b"
    r"|(?:rgb|hsl)a?\((?:\s*+2[45]\d\W++2[45]\d\W++2[45]\d|[^()]{5,40}[,/]\s*+0?(?:\.0\d*)?\s*+\)))"
    r"|font(?:-size)?\s*+:\s*+(?:0*+(?:\.[0-2]\d*+)?r?em|[0-3](?:\.\d++)?p[xt]|[12]?\d%|0(?![\d.])))"
)
_COLOUR = re.compile(r"(?i)(?<![\w-])(color|background(?:-color)?)\s*+:\s*+([#\w]++)")


def is_address(text: str) -> bool:
    """Whether a link leads there. A reader needs those, though a page shows them only on request."""
    return bool(_ADDRESS.fullmatch(text))


def hides_text(style: str) -> bool:
    """Whether CSS makes text tiny, transparent, white, or the colour of its background."""
    colours = {name.lower()[:5]: value.lower() for name, value in _COLOUR.findall(style)}
    if len(colours) == 2 and colours["backg"] not in ("white", "transparent", "#fff", "#ffffff"):
        if colours["color"] == colours["backg"]:
            return True
        style = re.sub(r"(?i)white|#f{3,6}\b", "", style)
    return bool(_UNREADABLE.search(style))


def hidden_in_html(text: str, dropped: Collection[str]) -> Iterator[Part]:
    """`text` has no `<` but those of raw HTML. The page does not show the content of the `dropped` elements."""
    position = 0
    inside: list[str] = []  # the outermost hidden element, and those that are open in it
    hidden_from = 0
    raw_text = None  # the open element in which a browser sees no tags
    while opening := _OPENING.search(text, position):
        start = opening.start()
        name = (opening["name"] or "").lower()
        attributes, position = _rest_of(opening)
        enclosing = inside[0] if inside else raw_text
        if position < 0 or (enclosing and f"</{enclosing}" in text[start + 1 : position].lower()):
            yield Part(hidden_from if inside else start, len(text), "all after broken HTML")
            return
        if not name:
            if not re.fullmatch(r"<!--\s*-->", text[start:position]):
                yield Part(start, position, "a comment")
        elif inside:
            if opening["close"] and name == inside[-1]:
                inside.pop()
            elif not opening["close"] and name not in _VOID:
                inside.append(name)
            if not inside:
                yield Part(hidden_from, position, "a hidden element")
        elif not opening["close"] and (name in dropped or any(map(_is_hiding_style, attributes))):
            inside, hidden_from = [name], start
        else:
            if name in _RAW_TEXT:
                raw_text = None if opening["close"] else name
            if name not in _COMMON:
                yield Part(*opening.span("name"), "a tag", may_be_name=True)
            has_address = not opening["close"] and text[position : position + 4].lower() != "</a>"
            for attribute in attributes:
                yield from _in_attribute(attribute, _ADDRESSES.get(name) if has_address or name != "a" else None)
    if inside:
        yield Part(hidden_from, len(text), "a hidden element")


def _rest_of(opening: re.Match[str]) -> tuple[list[re.Match[str]], int]:
    """The attributes of a tag, and where it or a comment ends. That is -1 if no end is certain."""
    text = opening.string
    position = opening.end()
    if opening["comment"]:
        rest = _COMMENT_REST.match(text, position)
        assert rest is not None
        is_disputed = rest[0].startswith((">", "->")) or rest[0].endswith("--!>")  # among the parsers
        return [], -1 if is_disputed else rest.end()
    if not opening["name"]:
        end = text.find(">", position)
        return [], -1 if end < 0 or END in text[position:end] else end + 1
    attributes = []
    while not (closing := _TAG_END.match(text, position)):
        attribute = _ATTRIBUTE.match(text, position)
        if attribute is None:
            return [], -1
        attributes.append(attribute)
        position = attribute.end()
    return attributes, closing.end()


def _is_hiding_style(attribute: re.Match[str]) -> bool:
    return attribute["name"].lower() == "style" and hides_text(html.unescape(attribute["value"] or ""))


def _in_attribute(attribute: re.Match[str], address_name: str | None) -> Iterator[Part]:
    name = attribute["name"].lower()
    value = attribute["value"] or ""
    if _LAYOUT.fullmatch(attribute["whole"]) or (name == address_name and is_address(value.strip("\"'"))):
        return
    if name == "alt" and value.startswith(("'", '"')):
        yield Part(attribute.start("value") + 1, attribute.end("value") - 1, "alt text", may_be_name=True)
    else:
        yield Part(*attribute.span("whole"), "attributes")
