"""Runs of text, paragraphs and tables as Markdown, the same for Word, PowerPoint, RTF and drawings."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from forgehand.documents.formats import markdown
from forgehand.documents.formats.office.symbols import as_seen
from forgehand.documents.formats.scripts import shifted, struck

BULLET = "-"
_TICKS = set("☐☑☒□❏❐❑❒✓✔✗✘✕✖✅❌⬜")  # bullets that say something
_HAS_CAPITAL = re.compile("[^µß]+")  # Office leaves these two as they are


class Look(NamedTuple):
    """The first four are marked in the text, each inside the one before it."""

    link: str = ""
    highlighted: bool = False
    struck: bool = False
    shift: str = ""  # sup or sub
    bold: bool = False


class Block(NamedTuple):
    """A paragraph or a table."""

    text: str
    in_cell: str  # a cell can hold no heading and no table
    is_item: bool = False


PLAIN = Look()
Span = tuple[str, Look]
Cell = list[Block]


def seen(text: str, font: str, *, capitals: bool) -> str:
    if capitals:
        text = _HAS_CAPITAL.sub(lambda found: found[0].upper(), text)
    return as_seen(text, font) if font else text


def line(spans: Sequence[Span]) -> str:
    """Neighbours with the same look are marked as one, so it does not matter where the file splits its runs."""
    if all(look == PLAIN for _, look in spans):
        text = "".join([text for text, _ in spans])
    else:
        text = _marked(spans, 0)
    return text.replace("\xad", "")


def _marked(spans: Iterable[Span], level: int) -> str:
    mark = Look._fields[level]
    if mark == "bold":
        return "".join([text for text, _ in spans])
    pieces = []
    for value, alike in groupby(spans, key=lambda span: span[1][level]):
        text = _marked(alike, level + 1)
        core = text.strip()
        if not value or not core:
            pieces.append(text)
        elif mark == "link":
            pieces.append(text.replace(core, markdown.link(core, str(value)), 1))
        elif mark == "highlighted":
            pieces.append(text.replace(core, f"=={core}==", 1))
        elif mark == "struck":
            pieces.append(struck(text))
        else:
            pieces.append(shifted(text, str(value)))
    return "".join(pieces)


def paragraph(spans: Sequence[Span], *, heading: int = 0, label: str = "", depth: int = 0) -> list[Block]:
    """One block, or none if it is empty. `label` is an item's number or bullet, and `depth` its level from 0."""
    text = line(spans).rstrip().lstrip("\n")
    if not text and label in ("", BULLET):
        return []
    if label:
        text = f"{label} {text.lstrip()}".rstrip()
    if heading:
        return [Block("#" * min(heading, 6) + " " + " ".join(text.split()), text)]
    if label:
        text = "  " * min(depth, 8) + text
        return [Block(text, text, is_item=True)]
    # A bold paragraph often serves as a heading. Marks within a sentence would keep a search from finding it.
    if all(look.bold or not piece.strip() for piece, look in spans):
        return [Block(f"**{text.strip()}**", text)]
    return [Block(text, text)]


def plain(text: str) -> list[Block]:
    return paragraph([(text, PLAIN)])


def bullet(sign: str) -> str:
    return f"{BULLET} {sign}" if sign in _TICKS else BULLET


def picture(name: str, description: str) -> str:
    """The marker in a picture's place. `name` is that of the part which it becomes."""
    description = " ".join(description.split())
    if name and description:
        return f"[image: {description} ({name})]"
    return f"[image: {description or name}]" if description or name else "[image]"


def chart(title: str) -> str:
    return f"[Chart: {title}]" if title else "[Chart]"


def hidden_slides(locations: Iterable[str]) -> str:
    return f"Hidden in the show, but given here: {', '.join(locations)}."


def place_of(part: str) -> str:
    return f"[Here stands the part {part}]"


def comment(author: str, content: Iterable[Block], about: str = "") -> list[Block]:
    lead = f"Comment ({author})" if author else "Comment"
    if about:
        lead += f' on "{about}"'
    return plain(f"{lead}: {compact(content)}")


def table(rows: Sequence[Sequence[Cell]]) -> list[Block]:
    if len(rows) == 1 and len(rows[0]) == 1:  # only a frame
        return rows[0][0]
    texts = [[compact(cell) for cell in row] for row in rows]
    whole = markdown.table(texts)
    if not whole:
        return []
    return [Block(whole, "\n".join(" ¦ ".join(row).rstrip(" ¦") for row in texts if any(row)))]


def compact(blocks: Iterable[Block]) -> str:
    return "\n".join(block.in_cell for block in blocks).strip()


def pieces(blocks: Iterable[Block]) -> Iterator[str]:
    """Each block's text, after what parts it from the one before."""
    previous = None
    for block in blocks:
        if previous is None:
            yield block.text
        else:
            yield ("\n" if previous.is_item and block.is_item else "\n\n") + block.text
        previous = block


def joined(blocks: Iterable[Block]) -> str:
    return "".join(pieces(blocks))
