"""Excel's number formats, such as `#,##0.00;(#,##0.00)`. Dates and times are always given in one unambiguous form."""

import math
import operator
import re
from collections.abc import Callable
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import cached_property, lru_cache

_DATE = "yyyy-mm-dd"
# A workbook names these by number alone. The sign of a currency depends on the reader's country, so it is left out.
BUILT_IN = {
    **dict(enumerate(["General", "0", "0.00", "#,##0", "#,##0.00"])),
    **dict.fromkeys([5, 6, 37, 38, 41, 42], "#,##0;(#,##0)"),
    **dict.fromkeys([7, 8, 39, 40, 43, 44], "#,##0.00;(#,##0.00)"),
    **dict(enumerate(["0%", "0.00%", "0.00E+00", "# ?/?", "# ??/??"], 9)),
    **dict.fromkeys([*range(14, 18), *range(27, 32), *range(34, 37), *range(50, 59), *range(71, 75), 81], _DATE),
    **dict.fromkeys([18, 20, 32, 75], "h:mm"),
    **dict.fromkeys([19, 21, 33, 76], "h:mm:ss"),
    **dict(enumerate(["mm:ss", "[h]:mm:ss", "mm:ss.0", "##0.0E+0", "@"], 45)),
    22: f"{_DATE} h:mm",
}
_TOKEN = re.compile(r'"[^"]*"?|\[[^\]]*\]|[\\_*].|general|am/pm|a/p|e[-+]|([ymdhs])\1*|.', re.IGNORECASE | re.DOTALL)
# Charts may name the general format in their own language, such as `Standard` or `G/標準`.
_GENERAL = re.compile(r"@?|(g/)?(?![ymdhs]+$)[^\W\d_]+", re.IGNORECASE)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?\d*\.?\d+)\]")
_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_TIME_FIELD = re.compile(r"[ymdhs]+|\[(h+|m+|s+)\]|am/pm|a/p", re.IGNORECASE)
_DIGITS = ("0", "#", "?")
_ROUNDING = Context(prec=1000, rounding=ROUND_HALF_UP)
_DAYS_TO_10000 = 2_958_465.999_99  # the year after the last, less what would round up to it
_REMEMBERED = 4096
_DAYS_TO_1904 = 1462


def general(number: float) -> str:
    """All the 15 digits that Excel keeps."""
    text = f"{number + 0:.15g}"  # adding 0 turns -0 into 0
    if "e" not in text:
        return text
    if 1e-10 < abs(number) < 1:
        return f"{Decimal(text):f}"
    return text.upper()


class NumberFormat:
    def __init__(self, code: str, from_1904: bool = False) -> None:
        self.is_general = bool(_GENERAL.fullmatch(code))
        sections: list[list[str]] = [[]]
        for token in _TOKEN.finditer("General" if self.is_general else code):
            if token[0] == ";":
                sections.append([])
            else:
                sections[-1].append(token[0])
        self._for_text = None
        if len(sections) > 3 or "@" in sections[-1]:
            self._for_text = sections.pop()
        self._sections = [_Section(tokens, from_1904) for tokens in sections or [["General"]]]
        self.has_dates = any(section.is_date for section in self._sections)
        self.number = lru_cache(_REMEMBERED)(self._number)  # dates and prices repeat

    def text(self, text: str) -> str:
        if self._for_text is None:
            return text
        return "".join(text if token == "@" else _literal(token) for token in self._for_text)

    def _number(self, number: float) -> str:
        if self.is_general or not math.isfinite(number):
            return general(number)
        if number > 0 and not self._sections[0].condition:
            return self._sections[0].shown(number)
        for position, section in enumerate(self._sections):
            if self._applies(position, number):
                if number >= 0:
                    return section.shown(number)
                if section.is_date:
                    return general(number)
                text = section.shown(-number)
                # A section that is just for negative numbers has its own way to show the sign.
                has_own_sign = not self._applies(position, 0) or (position == 1 and not self._sections[0].condition)
                if len(self._sections) > 1 and has_own_sign:
                    return text
                return f"-{text}" if re.search("[1-9]", text) else text
        return general(number)

    def _applies(self, position: int, number: float) -> bool:
        if condition := self._sections[position].condition:
            return _COMPARISONS[condition[1]](number, float(condition[2]))
        if position == len(self._sections) - 1:
            return True
        if position == 1:
            return number < 0
        return number > 0 or (number == 0 and len(self._sections) == 2)


class _Section:
    """The part of a format between two semicolons."""

    def __init__(self, tokens: list[str], from_1904: bool) -> None:
        self.condition = next(filter(None, map(_CONDITION.fullmatch, tokens)), None)
        self._from_1904 = from_1904
        self._fields = [token.lower() for token in tokens if _TIME_FIELD.fullmatch(token)]
        units = {field.strip("[")[0] for field in self._fields}
        self._is_duration = any(field.startswith("[") for field in self._fields)
        self._has_time = self._is_duration or bool(units & {"h", "s", "a"})
        self._has_seconds = "s" in units
        self.is_date = not self._is_duration and (bool(units & {"y", "d"}) or units == {"m"})
        self._tokens, self._is_grouped, thousands = _without_commas(tokens)
        self._scale = 2 * tokens.count("%") - 3 * thousands
        self._exponent = next((at for at, token in enumerate(self._tokens) if token.lower() in ("e+", "e-")), None)

    def shown(self, number: float) -> str:
        """`number` is not negative."""
        if (self.is_date or self._has_time) and number >= _DAYS_TO_10000 - _DAYS_TO_1904 * self._from_1904:
            return general(number)
        if self.is_date:
            return self._date(number)
        if self._has_time:
            return self._time(self._seconds(number))
        if not self._has_digits:
            pieces = (general(number) if token.lower() == "general" else _literal(token) for token in self._tokens)
            return "".join(pieces).strip()
        value = Decimal(f"{number:.15g}").scaleb(self._scale)
        if self._exponent is not None:
            return self._scientific(value, self._exponent).strip()
        if self._slash:
            return self._fraction(value, self._slash).strip()
        return self._decimal.shown(value).strip()

    @cached_property
    def _has_digits(self) -> bool:
        return any(token in _DIGITS for token in self._tokens)

    @cached_property
    def _decimal(self) -> "_Digits":
        return _Digits(self._tokens[: self._exponent], self._is_grouped)

    @cached_property
    def _slash(self) -> int | None:
        for at, token in enumerate(self._tokens[1:-1], 1):
            if token == "/" and self._tokens[at - 1] in _DIGITS and self._tokens[at + 1] in "#?0123456789":
                return at
        return None

    def _scientific(self, value: Decimal, at: int) -> str:
        step = max(self._decimal.whole_places, 1)
        power = value.adjusted() // step * step if value else 0
        if self._decimal.rounded(value.scaleb(-power)) >= 10**step:
            power += step
        letter, plus = self._tokens[at][0], self._tokens[at][1]
        sign = "-" if power < 0 else plus.strip("-")
        exponent = _Digits(self._tokens[at + 1 :]).shown(Decimal(abs(power)))
        return self._decimal.shown(value.scaleb(-power)) + letter + sign + exponent

    def _fraction(self, value: Decimal, slash: int) -> str:
        tokens = self._tokens
        start, end = slash, slash + 1
        while start and tokens[start - 1] in _DIGITS:
            start -= 1
        while end < len(tokens) and tokens[end] in "#?0123456789":
            end += 1
        below = "".join(tokens[slash + 1 : end])
        if below.isdigit() and int(below):
            denominator = int(below)
        else:
            denominator = Fraction(value).limit_denominator(10 ** len(below) - 1).denominator
        numerator = int(_ROUNDING.to_integral_value(value * denominator))
        before = _Digits(tokens[:start], self._is_grouped)
        after = "".join(map(_literal, tokens[end:]))
        whole = 0
        if before.whole_places:
            whole, numerator = divmod(numerator, denominator)
            if not numerator:
                return (before.shown(Decimal(whole)).strip() or "0") + after
        return f"{before.shown(Decimal(whole))}{numerator}/{denominator}{after}"

    def _seconds(self, days: float) -> Decimal:
        places = min(self._tokens.count("0"), 3) if self._has_seconds else 0
        return _ROUNDING.quantize(Decimal(f"{days * 86400:.15g}"), Decimal(1).scaleb(-places))

    def _time(self, total: Decimal) -> str:
        minutes, seconds = _ROUNDING.divmod(total, 60)
        hours, minute = divmod(int(minutes), 60)
        if not self._is_duration:
            hours %= 24
        if not self._has_seconds:
            return f"{hours}:{minute:02}"
        return f"{hours}:{minute:02}:{'0' if seconds < 10 else ''}{seconds}"

    def _date(self, days: float) -> str:
        seconds = self._seconds(days)
        serial = int(seconds) // 86400 + _DAYS_TO_1904 * self._from_1904
        # Excel counts a 29 February 1900, which never was.
        day = date(1899, 12, 30) + timedelta(serial + (serial < 60))
        if self._has_time:
            return f"{day} {self._time(seconds)}"
        if len(self._fields) == 1:
            return _one_field(day, serial, self._fields[0])
        return str(day)


def _one_field(day: date, serial: int, field: str) -> str:
    """As in a calendar's headings, where the rest of the date is often meaningless."""
    if field.startswith("ddd"):
        return f"{date(1899, 12, 30) + timedelta(serial):%A}"
    if field.startswith("mmm"):
        return f"{day:%B}"
    return str({"y": day.year, "m": day.month, "d": day.day}[field[0]])


class _Digits:
    """Places for digits on both sides of a point, with any text among them."""

    def __init__(self, tokens: list[str], is_grouped: bool = False) -> None:
        places = [at for at, token in enumerate(tokens) if token in _DIGITS or token == "."]
        start, end = (places[0], places[-1] + 1) if places else (0, 0)
        self._before = "".join(map(_literal, tokens[:start]))
        self._after = "".join(map(_literal, tokens[end:]))
        tokens = tokens[start:end]
        point = tokens.index(".") if "." in tokens else len(tokens)
        self._whole, self._decimals = tokens[:point], tokens[point + 1 :]
        whole = "".join(token for token in self._whole if token in _DIGITS)
        decimals = "".join(token for token in self._decimals if token in _DIGITS)
        self.whole_places = len(whole)
        self._least_whole = len(whole.lstrip("#?"))
        self._least_decimals = len(decimals.rstrip("#?"))
        self._step = Decimal(1).scaleb(-len(decimals))
        self._is_grouped = is_grouped
        self._has_text_within = len(whole) + len(decimals) < len(self._whole) + len(self._decimals)

    def rounded(self, value: Decimal) -> Decimal:
        return _ROUNDING.quantize(value, self._step)

    def shown(self, value: Decimal) -> str:
        whole, _, decimals = f"{self.rounded(value):f}".partition(".")
        whole = whole.lstrip("0").zfill(self._least_whole)
        decimals = decimals.rstrip("0").ljust(self._least_decimals, "0")
        if self._has_text_within:
            whole = "".join(reversed(_filled(self._whole[::-1], whole[::-1])))
            decimals = "".join(_filled(self._decimals, decimals))
        elif self._is_grouped and len(whole) > 3:
            whole = f"{int(whole):0{len(whole) + (len(whole) - 1) // 3},}"
        if decimals:
            return f"{self._before}{whole}.{decimals}{self._after}"
        return f"{self._before}{whole}{self._after}"


def _filled(tokens: list[str], digits: str) -> list[str]:
    """Each place takes one digit, and those that are left over come last."""
    rest = iter(digits)
    pieces = [next(rest, "") if token in _DIGITS else _literal(token) for token in tokens]
    return [*pieces, *rest]


def _without_commas(tokens: list[str]) -> tuple[list[str], bool, int]:
    """A comma between digits groups them, and each one after the digits divides by a thousand."""
    kept: list[str] = []
    is_grouped = False
    thousands = 0
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        if token != "," or not kept or kept[-1] not in _DIGITS:
            kept.append(token)
        elif following in _DIGITS:
            is_grouped = True
        else:
            thousands += 1
    return kept, is_grouped, thousands


def _literal(token: str) -> str:
    if token.startswith('"'):
        return token.strip('"')
    if token.startswith("[$"):  # a currency and its country
        return token[2:-1].partition("-")[0]
    if len(token) > 1 and token[0] in "[_*":  # a colour, a condition or padding
        return ""
    return token.removeprefix("\\")
