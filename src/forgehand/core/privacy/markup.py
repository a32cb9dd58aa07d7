"""What Markdown and Textile keep off the page."""

import re
from typing import Literal

Markup = Literal["markdown", "textile", "either"]


def without_hidden(text: str, markup: Markup) -> tuple[str, list[str]]:
    """The text with a marker for each hidden part, and those parts."""
    return re.sub(r"(?s)<!--.*?-->", "[withheld: a comment]", text), re.findall(r"(?s)<!--.*?-->", text)
