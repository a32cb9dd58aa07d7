"""What a person is shown of a held write. The agent chose its text, and may want to mislead them."""

import regex

from forgehand.core.privacy.held import Hold

TITLE = "forgehand has held a write that could make something private public."
QUOTED = "│ "
# All that draws nothing or moves the cursor, spaces other than the plain one, and marks stacked into the next line.
_UNSEEN = regex.compile(r"(?V1)[[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]--[ ]]|(?<=\p{M}{3})\p{M}")
_WIDE = regex.compile(r"[\p{East_Asian_Width=Wide}\p{East_Asian_Width=Fullwidth}]")
_LABEL_COLUMNS = 6


def visible(text: str) -> str:
    """On one line."""
    return _UNSEEN.sub(lambda found: f"<U+{ord(found[0]):04X}>", text)


def facts_of(hold: Hold) -> list[tuple[str, str]]:
    """Labels and their values."""
    facts = [("To", f"{place} (public)") for place in hold.destinations]
    facts += [("Why", reason) for reason in hold.reasons]
    by = hold.tool
    if hold.user:
        by += f", as {hold.user}"
    if hold.client:
        by += f", through {hold.client}"
    return [(label, visible(value)) for label, value in [*facts, ("By", by)]]


def lines_of(hold: Hold) -> list[str]:
    return [visible(line.expandtabs(4)) for line in hold.text.split("\n")]


def in_columns(hold: Hold, columns: int) -> list[str]:
    """The facts and the whole text. Long lines are broken here, so that nothing of theirs reaches the left margin."""
    rows = []
    for label, value in facts_of(hold):
        first, *others = _broken(value, columns - _LABEL_COLUMNS)
        rows.append(f"{label}:".ljust(_LABEL_COLUMNS) + first)
        rows += [" " * _LABEL_COLUMNS + other for other in others]
    rows.append("It would write:")
    for line in lines_of(hold):
        rows += [QUOTED + part for part in _broken(line, columns - len(QUOTED))]
    return rows


def _broken(line: str, columns: int) -> list[str]:
    """After a space where there is one. `textwrap` would take quadratic time on a long line of base64."""
    most = max(columns // 2 if _WIDE.search(line) else columns, 2)
    return regex.findall(rf".{{1,{most}}}$|.{{1,{most - 1}}} |.{{{most}}}", line) or [""]
