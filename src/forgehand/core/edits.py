"""Replaces passages of a text or a file, and leaves every other character as it is."""

import re
from dataclasses import dataclass

from forgehand.core.arguments import Content
from forgehand.core.encoding import is_binary, is_utf8, marked_encoding
from forgehand.core.errors import Conflict, InvalidInput

_ANY_LINE_END = r"(?:\r\n|(?<!\r)\n)"


@dataclass(frozen=True)
class Edit:
    old: str
    new: Content
    replace_all: bool = False


def edit_text(text: str, edits: list[Edit], name: str, counts: list[int] | None = None) -> str:
    """Applies the edits in order, and appends to `counts` how many replacements each made.

    Line ends in `old` match either kind, and those in `new` follow the text's.
    """
    if not edits:
        raise InvalidInput("edits is empty", "Pass at least one {old, new}")
    for number, edit in enumerate(edits, 1):
        text, count = _applied(text, edit, f"The old text of edit {number}", name)
        if counts is not None:
            counts.append(count)
    return text


def are_made(edits: list[Edit] | None, text: str) -> bool:
    """Whether the edits were already applied: the text has each new passage, and the old one only inside it."""
    if not edits:
        return False
    plain = text.replace("\r\n", "\n")
    return all(_is_made(edit, plain) for edit in edits)


def _is_made(edit: Edit, text: str) -> bool:
    old = edit.old.replace("\r\n", "\n")
    new = edit.new.replace("\r\n", "\n")
    if new not in text:
        return False
    if old in new:
        text = text.replace(new, "\0")
    return old not in text


def edit_bytes(data: bytes, edits: list[Edit], name: str, counts: list[int] | None = None) -> bytes:
    """Changes no byte but those that an edit matches."""
    if is_binary(data):
        raise InvalidInput(f"{name} is binary, so it cannot be edited as text", "Send it whole as content_base64")
    is_known = is_utf8(data)
    if not is_known and not all((edit.old + edit.new).isascii() for edit in edits):
        cause = f"{name} is not UTF-8, so the bytes of non-ASCII text in it are unknown"
        raise InvalidInput(cause, "Keep old and new to ASCII, or send the whole file to update_file as content_base64")
    # The bytes of a legacy encoding pass through as they are, so it need not be known.
    codec = "utf-8"
    if not is_known:
        codec = marked_encoding(data) or "utf-8"
    errors = "surrogateescape" if codec == "utf-8" else "surrogatepass"
    try:
        edited = edit_text(data.decode(codec, errors), edits, name, counts)
        return edited.encode(codec, errors)
    except UnicodeDecodeError:
        raise InvalidInput(f"{name} is not the {codec} that it claims", "Send it whole as content_base64") from None


def _applied(text: str, edit: Edit, label: str, name: str) -> tuple[str, int]:
    # If `old` contains CRLF and matches exactly, the line ends of `old` and `new` are used as typed.
    as_typed = "\r\n" in edit.old and edit.old in text
    if as_typed:
        pattern = re.compile(re.escape(edit.old))
    else:
        old_lines = re.split(r"\r?\n", edit.old)
        pattern = re.compile(_ANY_LINE_END.join(map(re.escape, old_lines)))
    first = pattern.search(text)
    if first is None:
        cause = f"{label} is not in {name}{_near_miss(text, edit.old)}"
        raise Conflict(cause, "Read it again and copy the text exactly")
    if not edit.replace_all and (second := pattern.search(text, first.start() + 1)):
        lines = f"{_line_of(first)} and {_line_of(second)}"
        raise InvalidInput(f"{label} matches more than once in {name} (lines {lines})", "Widen it, or set replace_all")
    last_break = text.rfind("\n")

    def replacement(match: re.Match[str]) -> str:
        if as_typed or "\n" not in edit.new or last_break < 0:
            return edit.new
        nearest = text.find("\n", min(match.start(), last_break))
        line_end = "\r\n" if text[nearest - 1 : nearest] == "\r" else "\n"
        return re.sub(r"\r?\n", line_end, edit.new)

    if edit.replace_all:
        return pattern.subn(replacement, text)
    return pattern.subn(replacement, text, count=1)


def _line_of(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1


def _near_miss(text: str, old: str) -> str:
    squeezed = "".join(old.split())
    if squeezed and squeezed in "".join(text.split()):
        return ", though it is with other spacing"
    return ""
