"""Equations as LaTeX, from Office's own markup and from MathML. Signs such as `π` and `≤` stay as they are."""

import re
from html import unescape
from xml.etree.ElementTree import Element, ParseError, fromstring

_OPERATORS = {"∑": r"\sum", "∏": r"\prod", "∫": r"\int", "∬": r"\iint", "∭": r"\iiint", "∮": r"\oint"}
_ACCENTS = {
    "\u0302^ˆ": r"\hat",
    "\u0303~˜": r"\tilde",
    "\u0304\u0305¯‾": r"\overline",
    "\u0307˙": r"\dot",
    "\u0308¨": r"\ddot",
    "\u20d7→": r"\vec",
    "⏞": r"\overbrace",
}
_COMMANDS = {sign: command for signs, command in _ACCENTS.items() for sign in signs}
_SPECIAL = re.compile(r"[{}%#$]")
_INVISIBLE = re.compile("[\u2061-\u2064\u200b]")  # such as the "times" between two factors


def from_office_math(equation: Element) -> str:
    """It is an `oMath` element."""
    return _inline(_office(equation))


def from_mathml(equation: str) -> str:
    """It is a `math` element."""
    try:
        return _inline(_mathml(fromstring(equation)))
    except ParseError:  # a web page need not close its tags
        return _inline(unescape(re.sub(r"<[^>]*>", " ", equation)))


def _inline(formula: str) -> str:
    formula = " ".join(_INVISIBLE.sub("", formula).split())
    return f"${formula}$" if formula else ""


def _office(element: Element) -> str:
    name = _name(element)
    if name == "t":
        return _escaped(element.text or "")
    if name.endswith("Pr") or name in ("del", "moveFrom"):
        return ""
    if name == "m":
        return _matrix([[_office(cell) for cell in row] for row in element if _name(row) == "mr"])
    children = [(_name(child), _office(child)) for child in element]
    part = dict(children).get
    base = part("e", "")
    arguments = [text for kind, text in children if kind == "e"]
    settings = _settings(element)
    match name:
        case "f":
            return _fraction(part("num", ""), part("den", ""), has_bar=settings.get("type") != "noBar")
        case "sSup" | "sSub" | "sSubSup":
            return _grouped(base) + _scripts(part("sub", ""), part("sup", ""))
        case "sPre":
            return "{}" + _scripts(part("sub", ""), part("sup", "")) + base
        case "rad":
            return _root(base, part("deg", ""))
        case "nary":
            sign = settings.get("chr") or "∫"
            return f"{_OPERATORS.get(sign, sign)}{_scripts(part('sub', ''), part('sup', ''))} {base}"
        case "d":
            inside = settings.get("sepChr", "|").join(arguments)
            return _escaped(settings.get("begChr", "(")) + inside + _escaped(settings.get("endChr", ")"))
        case "func":
            return f" {part('fName', '')} {base}"
        case "limLow":
            return _grouped(base) + _scripts(part("lim", ""), "")
        case "limUpp":
            return _over(base, part("lim", ""))
        case "acc":
            return _over(base, settings.get("chr") or "^")
        case "bar":
            return _over(base, "‾") if settings.get("pos") == "top" else rf"\underline{{{base}}}"
        case "eqArr" if len(arguments) > 1:
            return _matrix([[line] for line in arguments])
    return "".join(text for _, text in children)


def _settings(element: Element) -> dict[str, str]:
    own = (setting for child in element if _name(child).endswith("Pr") for setting in child)
    return {_name(setting): next(iter(setting.attrib.values()), "") for setting in own}


def _mathml(element: Element) -> str:
    name = _name(element)
    if name in ("annotation", "annotation-xml", "mphantom"):
        return ""
    if name == "mtable":
        return _matrix([[_mathml(cell) for cell in row] for row in element])
    if not len(element):
        text = _escaped((element.text or "").strip())
        is_word = name in ("mtext", "mspace") or (name == "mi" and len(text) > 1)
        return f" {text} " if is_word else text
    parts = [_mathml(child) for child in element]
    first, second, third = (part.strip() for part in [*parts, "", ""][:3])
    match name:
        case "mfrac":
            return _fraction(first, second, has_bar=element.get("linethickness") not in ("0", "0pt"))
        case "msup":
            return _grouped(first) + _scripts("", second)
        case "msub" | "munder" | "msubsup" | "munderover":
            return _OPERATORS.get(first, _grouped(first)) + _scripts(second, third)
        case "mover":
            return _over(first, second)
        case "msqrt":
            return _root("".join(parts), "")
        case "mroot":
            return _root(first, second)
        case "mmultiscripts":
            return _with_many_scripts(element, parts)
        case "mfenced":
            inside = element.get("separators", ",")[:1].join(parts)
            return _escaped(element.get("open", "(")) + inside + _escaped(element.get("close", ")"))
    return "".join(parts)


def _with_many_scripts(element: Element, parts: list[str]) -> str:
    """After the base come pairs of lower and upper scripts. Those after `mprescripts` stand before the base."""
    border = [*map(_name, element), "mprescripts"].index("mprescripts")
    before, after = parts[border + 1 :], parts[1:border]
    text = _grouped(parts[0]) + "{}".join(map(_scripts, after[::2], after[1::2]))
    return "".join("{}" + scripts for scripts in map(_scripts, before[::2], before[1::2])) + text


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def _grouped(base: str) -> str:
    return base if len(base) == 1 or base.isdigit() else f"{{{base}}}"


def _scripts(lower: str, upper: str) -> str:
    return "".join(f"{sign}{{{text}}}" for sign, text in (("_", lower), ("^", upper)) if text)


def _fraction(above: str, below: str, *, has_bar: bool) -> str:
    return rf"\frac{{{above}}}{{{below}}}" if has_bar else rf"{{{above} \atop {below}}}"


def _root(base: str, degree: str) -> str:
    return rf"\sqrt[{degree}]{{{base}}}" if degree else rf"\sqrt{{{base}}}"


def _over(base: str, sign: str) -> str:
    command = _COMMANDS.get(sign, rf"\overset{{{sign}}}")
    return f"{command}{{{base}}}"


def _matrix(rows: list[list[str]]) -> str:
    return r"\begin{matrix}" + r" \\ ".join(map(" & ".join, rows)) + r"\end{matrix}"
