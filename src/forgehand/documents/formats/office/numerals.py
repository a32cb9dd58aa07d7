"""The numbers of list items, as word processors write them."""

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


def numeral(number: int, first: str) -> str:
    """`first` is how the series begins: `a`, `A`, `i`, `I`, `01` or `1`."""
    if first == "01":
        return f"{number:02}"
    if first.lower() not in ("a", "i") or not 0 < number < 4000:
        return str(number)
    text = ""
    if first.lower() == "a":
        rounds, letter = divmod(number - 1, 26)
        text = chr(ord("a") + letter) * (rounds + 1)
    else:
        for sign, value in _ROMAN.items():
            times, number = divmod(number, value)
            text += sign * times
    return text.upper() if first.isupper() else text
