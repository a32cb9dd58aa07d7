"""What Redmine hides in either markup: it takes out macros first, and resolves wiki links last."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from forgehand.core.invisible import Span
from forgehand.core.privacy.markup import markdown, textile
from forgehand.core.privacy.markup.parts import Part, Spans, filled

_DIALECT = markdown.Dialect(dropped={"rp"}, pads_header=False)
_MACRO = textile.linear(
    r"(!)?\{\{(?i:(hello_world|macro_list|child_pages|recent_pages|include|collapse|thumbnail|issue))"
    r"(?:\(([^\n]*?)\))?(\n(?s:.*?)\n)?\}\}"
)
_WIKI_LINK = re.compile(r"(?<!!)\[\[((?:(?!\[\[)[^\]\n|])++)\|(?:(?!\[\[)[^\]\n|])++\]\]")

Reader = Callable[[str], tuple[list[Part], list[Span]]]  # gives what is hidden, and where code is


def hidden_in_markdown(text: str) -> Iterator[Part]:
    def read(source: str) -> tuple[list[Part], list[Span]]:
        page = markdown.parsed(source, _DIALECT)
        return page.hidden, page.code

    return _hidden(text, read)


def hidden_in_textile(text: str) -> Iterator[Part]:
    return _hidden(text, textile.parsed)


def _hidden(text: str, read: Reader) -> Iterator[Part]:
    macros = list(_MACRO.finditer(text)) if "{{" in text else []
    hidden, code_spans = read(filled(text, [macro.span() for macro in macros], "x"))
    yield from hidden
    code = Spans(code_spans)
    for macro in macros:
        if not macro[1] and macro.start() not in code:
            yield from _in_macro(text, macro, read)
    for link in _WIKI_LINK.finditer(text):
        if link.start() not in code:
            yield Part(*link.span(1), "a link's address", may_be_name=True)


def _in_macro(text: str, macro: re.Match[str], read: Reader) -> Iterator[Part]:
    arguments, block = macro[3], macro[4]
    folds = macro[2].lower() == "collapse"  # which shows its label, and on a click its block
    if arguments:
        label = len(arguments.partition(",")[0]) + 1 if folds else 0
        yield Part(macro.start(3) + label, macro.end(3), "a macro's arguments", may_be_name=True)
    if block and folds:
        start = macro.end(4) - len(block.lstrip())
        for part in _hidden(block.strip(), read):
            yield replace(part, start=start + part.start, end=start + part.end)
    elif block:
        yield Part(macro.start(4) + 1, macro.end(4) - 1, "a macro's arguments")
