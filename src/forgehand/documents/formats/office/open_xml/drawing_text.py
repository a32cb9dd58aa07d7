"""The text of a shape or a cell in DrawingML, which slides, charts and SmartArt share."""

import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from forgehand.documents.formats import equations
from forgehand.documents.formats.office import blocks
from forgehand.documents.formats.office.blocks import PLAIN, Block, Look, Span
from forgehand.documents.formats.office.numerals import numeral
from forgehand.documents.formats.office.open_xml.parts import Part, get, integer
from forgehand.documents.formats.office.symbols import as_seen

_BULLETS = ("{a}buNone", "{a}buChar", "{a}buAutoNum", "{a}buBlip")
_FIRST = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_AROUND = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}"}
_PRIVATE = re.compile("[\uf020-\uf0ff]+")


def paragraphs(body: Element | None, part: Part, inherited: Sequence[Element] = ()) -> list[Block]:
    """`inherited` are the list styles of the layout and the master, the nearest first."""
    if body is None:
        return []
    styles = [*body.findall("{a}lstStyle"), *inherited]
    counts: dict[int, tuple[str, int]] = {}
    found = []
    for paragraph in body.findall("{a}p"):
        level = integer(get(paragraph.find("{a}pPr"), "lvl"))
        formats = paragraph.findall("{a}pPr")
        for style in styles:
            formats += style.findall(f"{{a}}lvl{level + 1}pPr")
        defaults = [default for each in formats for default in each.findall("{a}defRPr")]
        spans = list(_spans(paragraph, part, defaults))
        if any(text.strip() for text, _ in spans):
            found += blocks.paragraph(spans, label=_label(formats, level, counts), depth=level)
    return found


def one_line(body: Element | None, part: Part) -> str:
    return " ".join(blocks.compact(paragraphs(body, part)).split())


def _spans(parent: Element, part: Part, defaults: list[Element]) -> Iterator[Span]:
    for child in parent:
        if child.tag in ("{a}r", "{a}fld"):
            yield _run(child, part, defaults)
        elif child.tag == "{a}br":
            yield "\n", PLAIN
        elif child.tag == "{m}oMath":
            yield equations.from_office_math(child), PLAIN
        elif child.tag in ("{mc}AlternateContent", "{a14}m", "{m}oMathPara"):
            yield from _spans(child, part, defaults)


def _run(run: Element, part: Part, defaults: list[Element]) -> Span:
    settings: dict[str, str] = {}
    children: dict[str, Element] = {}
    for each in [*reversed(defaults), *run.findall("{a}rPr")]:
        settings |= each.attrib
        children |= {child.tag: child for child in each}
    font = get(children.get("{a}latin"), "typeface")
    text = blocks.seen(run.findtext("{a}t", ""), font, capitals=settings.get("cap") == "all")
    # A font that is set only for symbols draws only the private-use characters.
    if symbol_font := get(children.get("{a}sym"), "typeface"):
        text = _PRIVATE.sub(lambda found: as_seen(found[0], symbol_font), text)
    shift = ""
    if baseline := integer(settings.get("baseline", "").rstrip("%").partition(".")[0]):
        shift = "sup" if baseline > 0 else "sub"
    return text, Look(
        link=part.address(get(children.get("{a}hlinkClick"), "{r}id")),
        highlighted="{a}highlight" in children,
        struck=settings.get("strike", "noStrike") != "noStrike",
        shift=shift,
    )


def _label(formats: list[Element], level: int, counts: dict[int, tuple[str, int]]) -> str:
    """`counts` has the scheme and the count of each level. Any other paragraph at that level or above ends a count."""
    bullet = next((child for each in formats for child in each if child.tag in _BULLETS), None)
    last_scheme, count = counts.get(level, ("", 0))
    for ended in [each for each in counts if each >= level]:
        del counts[ended]
    if bullet is None or bullet.tag == "{a}buNone":
        return ""
    if bullet.tag != "{a}buAutoNum":
        font = next((font for each in formats for font in each.findall("{a}buFont")), None)
        return blocks.bullet(as_seen(get(bullet, "char"), get(font, "typeface")))
    kind, start = get(bullet, "type"), integer(get(bullet, "startAt"), 1)
    scheme = f"{kind} from {start}"
    count = count + 1 if scheme == last_scheme else start
    counts[level] = scheme, count
    around = next((form for ending, form in _AROUND.items() if kind.endswith(ending)), "{}.")
    return around.format(numeral(count, _FIRST.get(kind[:7], "1")))
