"""What the library would lose or alter in an XLSX."""

import re
import zipfile
from xml.etree.ElementTree import Element, fromstring

from forgehand.documents.formats.interface import NO_RESULT, Sink
from forgehand.documents.formats.office import times
from forgehand.documents.formats.office.package import mended, parts, with_text
from forgehand.documents.formats.scripts import shifted, struck

_MOST_NAMED = 20
# Some programs put a prefix before each name.
_FORMULA = re.compile(
    rb"<((?:\w+:)?)c ([^>]*)>\s*<\1f\b[^>]*?(?:/>|>([^<]*)</\1f>)\s*(?:<\1v\s*/>|<\1v>([^<]*)</\1v>)?\s*</\1c>"
)
_RUN = re.compile(rb"<((?:\w+:)?)r>\s*<\1rPr>(.*?)</\1rPr>.*?</\1r>", re.DOTALL)
_TEXT_CELL = b'<%(ns)bc %(attributes)b t="inlineStr"><%(ns)bis><%(ns)bt>%(text)b</%(ns)bt></%(ns)bis></%(ns)bc>'
_STRIKE = re.compile(rb'strike(?: val="(?:1|true)")?\s*/>')
_NEAR_HALF = re.compile(
    rb'( s="(\d+)"(?: t="n")?>(?:<f\b[^>]*?(?:/>|>[^<]*</f>))?<v>)(-?\d+\.\d*?(?:5|49{6,}\d{0,3}))<'
)
_FIXED = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 37, 38, 39, 40, 41, 42, 43, 44}  # built-in formats that round


def mend(package: zipfile.ZipFile, sink: Sink) -> dict[str, bytes]:
    """Returns the parts that had to be changed."""
    book = package.read("xl/workbook.xml")
    styles = _optional_part(package, r"xl/styles\.xml")
    formats = _formats_of(styles)
    crossed_out = _styles_that_strike(styles)
    rounding = {at for at, code in enumerate(formats) if _rounds(code)}
    of_times = times.time_formats(formats)
    sheets = list(fromstring(book).iterfind("{*}sheets/{*}sheet"))
    names = _names_by_file(package, sheets)
    hidden = [f"the sheet {one.get('name')}" for one in sheets if one.get("state", "visible") != "visible"]
    changed = mended(package, r"xl/sharedStrings\.xml", _with_marks)
    for part in parts(package, r"xl/worksheets/[^/]+\.xml"):
        old = package.read(part)
        name = names.get(part.rpartition("/")[2], part)
        if b'hidden="1"' in old or b'hidden="true"' in old:
            hidden.append(f"rows or columns of {name}")
        if cells := _cells_with(crossed_out, old):
            sink.note(f"Struck through in {name}: {_listed(cells)}.")
        new = _with_formulas(old, b"fullCalcOnLoad" in book)
        if new != old:
            sink.note(NO_RESULT)
        new = _with_marks(new)
        new = _with_times(new, of_times)
        new = _halves_up(new, rounding)
        if new != old:
            changed[part] = new
    if hidden:
        sink.note(f"Hidden in Excel, but given here: {'; '.join(hidden)}.")
    return changed


def _optional_part(package: zipfile.ZipFile, pattern: str) -> Element:
    xml = b"".join(package.read(name) for name in parts(package, pattern))
    return fromstring(xml or b"<none/>")


def _names_by_file(package: zipfile.ZipFile, sheets: list[Element]) -> dict[str | None, str | None]:
    links = _optional_part(package, r"xl/_rels/workbook\.xml\.rels")
    files = {link.get("Id"): link.get("Target", "").rpartition("/")[2] for link in links}
    names = {}
    for sheet in sheets:
        for attribute, value in sheet.items():
            if attribute.endswith("}id"):
                names[files.get(value)] = sheet.get("name")
    return names


def _listed(cells: list[str]) -> str:
    text = ", ".join(cells[:_MOST_NAMED])
    if len(cells) > _MOST_NAMED:
        text += f" and {len(cells) - _MOST_NAMED} more"
    return text


def _rounds(code: str) -> bool:
    return "0" in code and not re.search(r"\.[0#]{7}", code)


def _with_formulas(sheet: bytes, is_uncalculated: bool) -> bytes:
    if b"f>" not in sheet:
        return sheet
    # Some libraries store 0 for every result, and ask Excel to calculate on opening.
    has_stand_ins = is_uncalculated and all(cell[4] in (None, b"", b"0") for cell in _FORMULA.finditer(sheet))

    def shown(cell: re.Match[bytes]) -> bytes:
        prefix, attributes, formula, result = cell.groups()
        is_empty_text = result is not None and b't="str"' in attributes
        if (result and not has_stand_ins) or is_empty_text:
            return cell[0]
        attributes = re.sub(rb'\bt="\w*"', b"", attributes)
        formula = formula or b"(the formula before, filled in)"
        return _TEXT_CELL % {b"ns": prefix, b"attributes": attributes, b"text": b"=" + formula}

    return _FORMULA.sub(shown, sheet)


def _with_marks(xml: bytes) -> bytes:
    if b'script"' not in xml and b"strike" not in xml:
        return xml
    return _RUN.sub(_marked, xml)


def _marked(run: re.Match[bytes]) -> bytes:
    xml = run[0]
    properties = run[2]
    if b'"superscript"' in properties:
        xml = with_text(xml, lambda text: shifted(text, "sup"))
    elif b'"subscript"' in properties:
        xml = with_text(xml, lambda text: shifted(text, "sub"))
    if _STRIKE.search(properties):
        xml = with_text(xml, struck)
    return xml


def _with_times(sheet: bytes, formats: dict[int, str]) -> bytes:
    if not formats:
        return sheet
    styles = "|".join(map(str, formats)).encode()
    cells = rb'( s="(%b)")(?: t="n")?>(?:<f\b[^>]*?(?:/>|>[^<]*</f>))?<v>(-?[\d.]+(?:[Ee][-+]?\d\d?)?)</v>' % styles

    def shown(cell: re.Match[bytes]) -> bytes:
        style_attribute, style, days = cell.groups()
        text = times.shown(float(days), formats[int(style)])
        return b'%b t="inlineStr"><is><t>%b</t></is>' % (style_attribute, text.encode())

    return re.sub(cells, shown, sheet)


def _halves_up(sheet: bytes, rounding: set[int]) -> bytes:
    """Excel shows 0.125 as 0.13, and the library would show 0.12.

    This raises the value very slightly, past the digits that Excel keeps.
    """
    if not rounding:
        return sheet

    def raised(cell: re.Match[bytes]) -> bytes:
        before, style, value = cell.groups()
        if int(style) not in rounding:
            return cell[0]
        return b"%b%r<" % (before, float(value) * (1 + 5e-16))

    return _NEAR_HALF.sub(raised, sheet)


def _formats_of(styles: Element) -> list[str]:
    """The number format of each style."""
    own = {int(one.get("numFmtId", "0")): one.get("formatCode", "") for one in styles.iterfind("{*}numFmts/*")}
    codes = dict.fromkeys(_FIXED, "0") | times.BUILT_IN | own
    return [codes.get(int(style.get("numFmtId", "0")), "") for style in styles.iterfind("{*}cellXfs/*")]


def _styles_that_strike(styles: Element) -> list[int]:
    fonts = set()
    for at, font in enumerate(styles.iterfind("{*}fonts/*")):
        strike = font.find("{*}strike")
        if strike is not None and strike.get("val") not in ("0", "false"):
            fonts.add(str(at))
    return [at for at, style in enumerate(styles.iterfind("{*}cellXfs/*")) if style.get("fontId") in fonts]


def _cells_with(styles: list[int], sheet: bytes) -> list[str]:
    if not styles:
        return []
    any_style = "|".join(map(str, styles))
    pattern = rf' r="([A-Z]+\d+)" s="(?:{any_style})"[^>]*(?<!/)>'
    return [cell.decode() for cell in re.findall(pattern.encode(), sheet)]
