"""Times of day and durations in a sheet, which the library would show as fractions of a day."""

import re
from collections.abc import Iterable

BUILT_IN = {18: "h:mm", 19: "h:mm:ss", 20: "h:mm", 21: "h:mm:ss", 45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0"}
_DECORATION = re.compile(r'"[^"]*"|\\.|_.|\[(?![hms]+\])[^\]]*\]|;.*|am/pm', re.IGNORECASE)


def _time_format(code: str) -> str | None:
    """The bare format, if it shows a time and no date."""
    bare = _DECORATION.sub("", code).lower()
    if re.fullmatch(r"[hms0\[\]:. ]+", bare) and re.search(r"[hs]|\[m", bare):
        return bare
    return None


def time_formats(codes: Iterable[str]) -> dict[int, str]:
    """The bare format of each code that shows a time, by its position."""
    formats = {}
    for position, code in enumerate(codes):
        if bare := _time_format(code):
            formats[position] = bare
    return formats


def shown(days: float, bare: str) -> str:
    digits = min(bare.count("0"), 3)
    minutes, seconds = divmod(round(abs(days) * 86400, digits), 60)
    hours, minutes = divmod(int(minutes), 60)
    if "[" not in bare:  # brackets mean a duration
        hours %= 24
    sign = "-" if days < 0 else ""
    text = f"{sign}{hours}:{minutes:02}"
    if "s" not in bare:
        return text
    if not digits:
        return f"{text}:{seconds:02.0f}"
    width = len("00.") + digits
    return f"{text}:{seconds:0{width}.{digits}f}"
