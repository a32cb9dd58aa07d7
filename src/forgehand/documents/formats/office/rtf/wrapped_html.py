"""The HTML that Outlook wraps in RTF. The RTF around it is only a rough copy, with no tables."""

from collections.abc import Iterator

from forgehand.documents.formats.office.rtf.fonts import Fonts
from forgehand.documents.formats.office.rtf.groups import Group

_HEADER = ("fonttbl", "colortbl", "stylesheet", "info", "pntext", "listtext", "pict")


def unwrapped(group: Group, fonts: Fonts, font: int | None = None, is_copy: bool = False) -> Iterator[str]:
    for item in group:
        match item:
            case Group() if item.name == "htmltag":
                yield from unwrapped(item, fonts, -1)  # tags are in the document's own encoding
            case Group() if not item.is_optional and item.name not in _HEADER:
                yield from unwrapped(item, fonts, font, is_copy)
            case ("htmlrtf", int(value)):
                is_copy = bool(value)
            case ("f", int(value)):
                font = value
            case ("par", _) if not is_copy:
                yield "\n"
            case bytes() | str() if not is_copy:
                yield fonts.decoded(item, font)
