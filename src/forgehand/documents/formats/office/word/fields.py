"""What Word's fields show, in DOCX and RTF alike, where the file stores no result."""

import re
from collections.abc import Sequence
from itertools import pairwise

from forgehand.documents.formats.office.symbols import as_seen

BOXES = "☐☒"
_ARGUMENT = re.compile(r'"([^"]*)"|(\S+)')
_RUBY = re.compile(r"\\o\s*(?:\\a\w\s*)?\(\\s\s*\\up\s*\d+\((.*?)\)[,;](.*)\)")


def link_of(code: str) -> str:
    words = _words(code)
    if len(words) < 2 or words[0].upper() != "HYPERLINK":
        return ""
    address = next((word for before, word in pairwise(words) if _is_address(before, word)), "")
    anchor = _switch(words, r"\l")
    return address.replace("\\\\", "\\") + (f"#{anchor}" if anchor else "")


def shown(code: str) -> str:
    """Some fields are drawn from their code alone."""
    words = _words(code)
    if len(words) < 2:
        return ""
    kind = words[0].upper()
    if kind == "SYMBOL" and re.fullmatch(r"\d{1,5}|0[xX][\da-fA-F]{1,4}", words[1]):
        number = int(words[1], 16 if "x" in words[1].lower() else 10)
        return as_seen(chr(number), _switch(words, r"\f"))
    if kind in ("MACROBUTTON", "GOTOBUTTON"):
        return "".join(code.split(maxsplit=2)[2:]).strip()
    if kind == "EQ":
        ruby = _RUBY.search(code)
        return f"{ruby[2]}({ruby[1]})" if ruby else f"[{code.strip()}]"
    return ""


def entry(entries: Sequence[str], chosen: int) -> str:
    return entries[chosen] if 0 <= chosen < len(entries) else ""


def _words(code: str) -> list[str]:
    return [quoted or bare for quoted, bare in _ARGUMENT.findall(code)]


def _is_address(before: str, word: str) -> bool:
    return before not in (r"\l", r"\o", r"\t", r"\*") and not re.fullmatch(r"\\.", word)


def _switch(words: list[str], name: str) -> str:
    return words[words.index(name) + 1] if name in words[:-1] else ""
