"""Fonts that display different characters than they store: in Symbol, `³` is seen as `≥` and `m` as `μ`."""

_SYMBOL = {
    0x22: "∀#∃%&∋()∗+,−",
    0x40: "≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼",
    0xA1: "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑",
}
_WINGDINGS = {0x4A: "☺😐☹", 0x6C: "●❍■□", 0x71: "❑", 0xA7: "▪☐", 0xDF: "←→↑↓", 0xE7: "←→↑↓", 0xFB: "✗✓☒☑"}
_PRIVATE = 0xF000  # where Office stores these characters, if not at their own code


def _translation(rows: dict[int, str]) -> dict[int, str]:
    table = {}
    for first, signs in rows.items():
        for code, sign in enumerate(signs, first):
            table[code] = sign
            table[_PRIVATE + code] = sign
    return table


_FONTS = {"Symbol": _translation(_SYMBOL), "Wingdings": _translation(_WINGDINGS)}


def as_seen(text: str, font: str) -> str:
    return text.translate(_FONTS.get(font, {}))
