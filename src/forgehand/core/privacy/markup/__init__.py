"""What Markdown and Textile keep off the page."""

from typing import Literal

from forgehand.core.invisible import short_id, spliced
from forgehand.core.privacy.markup.parts import Part, Source, settled

# The first is the forge's, and "either" is for a Redmine whose markup is not known.
Markup = Literal["markdown", "redmine markdown", "textile", "either"]

LONGEST_CHECKED = 100_000  # characters


def redmine_markup(setting: str | None) -> Markup:
    """What `--redmine-markup` means here."""
    if setting is None:
        return "either"
    return "textile" if setting == "textile" else "redmine markdown"


def without_hidden(text: str, markup: Markup) -> tuple[str, dict[str, str]]:
    """The text with a marker for each hidden part, and those parts by their markers."""
    found = _parts(text[:LONGEST_CHECKED], markup)
    found.append(Part(LONGEST_CHECKED, len(text), "the rest, which is too long to check"))
    hidden = {}
    changes = []
    for part in settled(text, found):
        content = text[part.start : part.end]
        marker = f"[withheld: {part.what} {short_id(content)}]"
        hidden[marker] = content
        changes.append((part.start, part.end, marker))
    return spliced(text, changes), hidden


def _parts(text: str, markup: Markup) -> list[Part]:
    # Imported on use, for a fast start.
    from forgehand.core.privacy.markup import forge, redmine

    source = Source.of(text)
    if markup == "markdown":
        return source.placed(forge.hidden_parts(source.text))
    found: list[Part] = []
    if markup != "textile":
        found += redmine.hidden_in_markdown(source.text)
    if markup != "redmine markdown":
        found += redmine.hidden_in_textile(source.text)
    return source.placed(found)
