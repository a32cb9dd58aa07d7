"""Fonts that draw other characters than they store: in Symbol, `³` is seen as `≥` and `m` as `μ`."""

_SYMBOL = {
    0x22: "∀#∃%&∋()∗+,−",
    0x40: "≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼",
    0xA1: "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑",
}
_WINGDINGS = {0x4A: "☺😐☹", 0x6C: "●❍■□", 0x71: "❑", 0xA7: "▪☐", 0xDF: "←→↑↓", 0xE7: "←→↑↓", 0xFB: "✗✓☒☑"}
_PRIVATE = 0xF000  # where Office stores these characters, if not at their own code
_FONTS = {
    name: {
        base + first + at: sign
        for first, signs in rows.items()
        for at, sign in enumerate(signs)
        for base in (0, _PRIVATE)
    }
    for name, rows in (("Symbol", _SYMBOL), ("Wingdings", _WINGDINGS))
}


def as_seen(text: str, font: str) -> str:
    return text.translate(_FONTS.get(font, {}))
