"""Times of day and durations in a sheet, which the library would give as fractions of a day."""

import re

BUILT_IN = {18: "h:mm", 19: "h:mm:ss", 20: "h:mm", 21: "h:mm:ss", 45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0"}
_DECORATION = re.compile(r'"[^"]*"|\\.|_.|\[(?![hms]+\])[^\]]*\]|;.*|am/pm', re.IGNORECASE)


def time_format(code: str) -> str | None:
    """The bare format, if it shows a time and no date."""
    bare = _DECORATION.sub("", code).lower()
    return bare if re.fullmatch(r"[hms0\[\]:. ]+", bare) and re.search(r"[hs]|\[m", bare) else None


def shown(days: float, bare: str) -> str:
    digits = min(bare.count("0"), 3)
    minutes, seconds = divmod(round(abs(days) * 86400, digits), 60)
    hours, minutes = divmod(int(minutes), 60)
    rest = f":{seconds:0{2 + digits + bool(digits)}.{digits}f}" if "s" in bare else ""
    return f"{'-' * (days < 0)}{hours if '[' in bare else hours % 24}:{minutes:02}{rest}"
