"""Puts back what a reply's markers stood for, when a caller sends an edited text."""

import re
from dataclasses import replace
from typing import get_args

from forgehand.core.edits import Edit, edit_text
from forgehand.core.errors import InvalidInput
from forgehand.core.invisible import stretches
from forgehand.core.privacy.markup import Markup, without_hidden
from forgehand.core.privacy.reading import OUTSIDERS_TEXT

MARKER = re.compile(
    r"\[(?:withheld: [^\[\]\n]{1,60} ~[0-9a-f]{4}|invisible: (?:U\+[0-9A-F]{4,5}|\d+ characters ~[0-9a-f]{4}))\]"
    f"|{re.escape(OUTSIDERS_TEXT)}"
)


def given_or_edited(given: str | None, edits: list[Edit] | None, old: str | None, name: str) -> str | None:
    """The new text of a field that the caller either sends whole or edits. `name` is the name of its argument."""
    if given and edits:
        raise InvalidInput(f"{name} and edits are both given", "Pass the whole text, or the edits")
    if not edits:
        return given and restored([given], old or "")[0]
    return edit_text(old or "", restored_edits(edits, old or ""), f"the {name}")


def restored_edits(edits: list[Edit], old: str) -> list[Edit]:
    texts = restored([text for edit in edits for text in (edit.old, edit.new)], old)
    return [replace(edit, old=texts[2 * number], new=texts[2 * number + 1]) for number, edit in enumerate(edits)]


def restored(texts: list[str], old: str) -> list[str]:
    """The texts with the hidden parts of `old` in place of their markers. A marker that is not of `old` stays."""
    markers = {marker for text in texts for marker in MARKER.findall(text)} - set(MARKER.findall(old))
    if not markers:
        return texts
    parts = {OUTSIDERS_TEXT: old}
    views = [old]
    if any(marker.startswith("[withheld") for marker in markers):
        for markup in get_args(Markup):
            view, hidden = without_hidden(old, markup)
            parts |= hidden
            views.append(view)
    # A marker stands after the letters between which the invisible characters were.
    interleaved: dict[str, dict[str, str]] = {}
    for view in views:
        for found in stretches(view):
            parts[found.marker] = found.hidden
            interleaved.setdefault(found.marker, {})[found.letters] = view[found.start : found.end]

    def whole(text: str) -> str:
        pieces = []
        position = 0
        for marker in MARKER.finditer(text):
            before = text[position : marker.start()]
            part = parts.get(marker[0], marker[0]) if marker[0] in markers else marker[0]
            letters = max(filter(before.endswith, interleaved.get(marker[0], ())), key=len, default="")
            if letters and marker[0] in markers:
                before, part = before.removesuffix(letters), interleaved[marker[0]][letters]
            pieces += [before, part]
            position = marker.end()
        return "".join([*pieces, text[position:]])

    return [whole(text) for text in texts]
