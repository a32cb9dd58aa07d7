"""Escapes control characters as JSON does, so that they cannot break a line or affect a terminal."""

import json
import re

from forgehand.core.invisible import invisible_runs, spliced

_BREAKS = re.compile("[\n\v\f\r\x1c-\x1e\x85\u2028\u2029]")
_CONTROLS = re.compile("\r(?!\n)|[\x00-\x08\v\f\x0e-\x1f\x7f-\x9f\u2028\u2029]")
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029]")


def on_one_line(text: str) -> str:
    """Escapes every character that some reader treats as a line break."""
    return _BREAKS.sub(_escape, text)


def for_terminal(text: str) -> str:
    """Escapes all control characters except tabs and line ends."""
    return _CONTROLS.sub(_escape, text)


def for_json(dumped: str) -> str:
    """Equivalent JSON, in which control characters, line breaks and invisible characters are escaped."""
    if dumped.isascii() and "\x7f" not in dumped:
        return dumped
    runs = invisible_runs(dumped, in_code=True)
    dumped = spliced(dumped, ((start, end, json.dumps(dumped[start:end])[1:-1]) for start, end in runs))
    return _RAW_IN_JSON.sub(_escape, dumped)


def _escape(found: re.Match[str]) -> str:
    return json.dumps(found[0])[1:-1]
