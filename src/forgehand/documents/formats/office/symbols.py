"""Fonts that display different characters than they store: in Symbol, `³` is seen as `≥` and `m` as `μ`."""

_SYMBOL = {
    0x22: "∀#∃%&∋()∗+,−",
    0x40: "≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼",
    0xA1: "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑",
}
_WINGDINGS = {0x28: "☎✆✉✉", 0x4A: "☺😐☹", 0x6C: "●❍■□☐❑❒⬧⧫◆❖⬥☒", 0x81: "①②③④⑤⑥⑦⑧⑨⑩", 0x9F: "•○", 0xA1: "○"}
_WINGDINGS |= {0xA4: "◉◎○▪☐", 0xAB: "★", 0xD8: "➢", 0xDF: "←→↑↓", 0xE7: "←→↑↓", 0xEF: "⇦⇨⇧⇩", 0xFB: "✗✓☒☑"}
_WINGDINGS_2 = {0x2A: "☐", 0x4F: "✗✓☒☑☒☒", 0x6A: "①②③④⑤⑥⑦⑧⑨⑩", 0x97: "●●○", 0xA3: "☐"}
_WEBDINGS = {0x61: "✓", 0x63: "☐", 0x72: "✗"}
_PRIVATE = 0xF000  # where Office stores these characters, if not at their own code


def _translation(rows: dict[int, str]) -> dict[int, str]:
    table = {}
    for first, signs in rows.items():
        for code, sign in enumerate(signs, first):
            table[code] = sign
            table[_PRIVATE + code] = sign
    return table


_ROWS = {"Symbol": _SYMBOL, "Wingdings": _WINGDINGS, "Wingdings 2": _WINGDINGS_2, "Webdings": _WEBDINGS}
_FONTS = {font: _translation(rows) for font, rows in _ROWS.items()}


def is_symbolic(font: str) -> bool:
    return font in _FONTS


def as_seen(text: str, font: str) -> str:
    return text.translate(_FONTS.get(font, {}))
