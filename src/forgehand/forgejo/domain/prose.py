"""The prose of people's text: what is left without code, comments and markup."""

import re
from functools import cache
from html.parser import HTMLParser
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_NOT_PROSE = ("code", "pre", "script", "style")
_INLINE = ("a", "b", "em", "i", "s", "span", "strong")
_NUMBER_LABEL = re.compile(r"(?:[\w.-]+/[\w.-]+)?#\d+")


def prose_of_markdown(text: str) -> str:
    """The prose of a Markdown body or comment. A link's text is followed by its address."""
    return _ProseReader.read(_parser(is_markdown=True).render(text))


def prose_of_message(text: str) -> str:
    """The prose of a title or a commit message.

    These quote code as Markdown does, but indents and tags mean nothing.
    """
    parser = _parser(is_markdown=False)
    tokens = parser.parse(text + "\n")
    for token in tokens:
        if token.type == "fence" and not _is_closed(token):  # such as a heading underlined with ~~~
            token.type = "text"
            token.content = f"{token.info}\n{token.content}"
    return _without_comments(_ProseReader.read(parser.renderer.render(tokens, parser.options, {})))


@cache
def _parser(*, is_markdown: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt  # imported on use, for a fast start

    if is_markdown:
        return MarkdownIt("commonmark").enable("table")
    return MarkdownIt("commonmark", {"html": False}).disable(["code", "reference"])


def _is_closed(fence: "Token") -> bool:
    first, end = fence.map or (0, 0)
    return end - first == fence.content.count("\n") + 2


def _without_comments(text: str) -> str:
    """A squash may copy a pull request's template into its message."""
    *closed, rest = text.split("-->")
    before_comments = [part.partition("<!--")[0] for part in closed]
    return "\n".join([*before_comments, rest])


class _ProseReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.code_depth = 0
        self.address: str | None = None  # of the open link
        self.label_start = 0

    @classmethod
    def read(cls, html: str) -> str:
        reader = cls()
        # Browsers read these as comments, and HTMLParser raises an error on some of them.
        reader.feed(html.replace("<![", "<!-["))
        if html.rfind("<!--") > html.rfind("-->"):  # a comment is left open
            reader.feed("-->")
        reader.close()
        return "".join(reader.parts).strip()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _NOT_PROSE:
            self.code_depth += 1
        if tag not in _INLINE:
            self.parts.append("\n")
        if tag == "a" and not self.code_depth:
            self.address = dict(attrs).get("href")
            self.label_start = len(self.parts)

    def handle_endtag(self, tag: str) -> None:
        if tag in _NOT_PROSE and self.code_depth:
            self.code_depth -= 1
        if tag not in _INLINE:
            self.parts.append("\n")
        if tag == "a" and self.address and "://" in self.address:
            # In `[#12](address)`, as in a quoted changelog, only the address says which repository the number belongs
            # to.
            if _NUMBER_LABEL.fullmatch("".join(self.parts[self.label_start :])):
                del self.parts[self.label_start :]
            self.parts.append(f" {self.address} ")
            self.address = None

    def handle_data(self, data: str) -> None:
        if not self.code_depth:
            self.parts.append(data)
